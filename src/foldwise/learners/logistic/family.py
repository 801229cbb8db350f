"""The family of logistic regression: C is its path, and all candidates share each pass over the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError
from foldwise.core.family import Candidate, Response, widened
from foldwise.core.training import class_weights, classes_to_learn
from foldwise.core.validation import check_some_weight
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.path import LinearPath
from foldwise.learners.linear.streamed import StreamingLinearFamily
from foldwise.learners.logistic.fit import Fit
from foldwise.learners.logistic.objectives import Objectives, RowSpace
from foldwise.losses.likelihoods import log_loss_of


class LogisticPath(LinearPath):
    to_predict = (*LinearPath.to_predict, "present", "loss")

    def __init__(self, training: TrainingSet, candidates: Sequence[Candidate]) -> None:
        design, learner = training.design, candidates[0].learner
        _, means, scatter = design.spreads(training.blocks, weighted=True)
        sizes, every = design.class_sizes(training), np.arange(design.data.n_classes)
        one_of_each = replace(design.data, y=every, weight=sizes)
        of_class = class_weights(one_of_each, every, learner.class_weight)
        check_some_weight(float(sizes @ of_class))
        self.present = classes_to_learn(one_of_each, np.flatnonzero(sizes * of_class))
        if learner.solver == "liblinear" and len(self.present) > 2:
            raise InputError(
                "The 'liblinear' solver does not support multiclass classification. Leave solver out."
            )
        self.loss, self.constant = log_loss_of(len(self.present)), learner.constant
        super().__init__(training, candidates, self.loss.outputs)
        codes = np.searchsorted(self.present, every).astype(float)
        intercept = bool(learner.fit_intercept)
        self.fits: dict[int, Fit] = {}
        for width, members in self.by_width():
            objectives = Objectives(self.loss, codes, of_class, means[:width], intercept, self.constant)
            whole = None if design.holds_rows else objectives.streamed(training, sizes, scatter[:width])
            objective = whole.held if whole else objectives.of(training)
            learners = {at: candidates[at].learner for at in members}
            scale = np.append(training.scale[:width], [1.0] * bool(self.constant))
            self.origin[:width] = objective.origin[:width]
            if whole is None and (space := RowSpace.of(objective, scale, scatter[:width], learners.values())):
                fit = Fit(space.objective, space.objective, np.ones(len(space.objective.origin)), learners)
                fit.objective = objective
                fit.points = {at: space.point(one) for at, one in fit.points.items()}
            else:
                fit = Fit(objective, whole or objective, scale, learners)
            for at in members:
                self.fits[at], point = fit, fit.points[at].reshape(self.loss.outputs, -1)
                self.slopes[at, :, :width] = point[:, :width]
                self.levels[at] = point[:, width] * (self.constant or 1.0) if intercept else 0.0

    def trouble(self, index: int) -> str:
        return self.fits[index].troubles[index]

    def respond(self, scores: Floats, response: Response) -> Array:
        binary = self.loss.outputs == 1
        if response == "predict":
            return np.asarray(
                self.present[(scores[..., 0] > 0).view(np.uint8) if binary else scores.argmax(axis=2)]
            )
        if response == "decision_function":
            return widened(scores[..., 0] if binary else scores, self.present, self.data.n_classes, response)
        shares = self.loss.probabilities(scores.transpose(0, 2, 1)).transpose(0, 2, 1)
        return widened(shares, self.present, self.data.n_classes, response)

    def model(self, index: int) -> Any:
        fit, (slopes, intercepts) = self.fits[index], self.coefficients(index)
        width, training = slopes.shape[1], self.training
        scale, zero = training.scale[:width], (training.shift - self.origin)[:width]
        if self.constant:
            scale, zero = np.append(scale, self.constant), np.append(zero, 0.0)
        errors = fit.standard_errors(index, scale, zero)
        assert self.data.classes is not None
        return self.candidates[index].learner.fitted(
            self.data,
            n_features_in_=width,
            classes_=self.data.classes[self.present],
            coef_=np.ascontiguousarray(slopes),
            intercept_=intercepts - (intercepts.mean() if len(intercepts) > 1 else 0),
            coef_stderr_=errors[:, :width],
            intercept_stderr_=errors[:, width],
            n_iter_=np.array([fit.rounds[index]], np.int32),
        )


class Logistics(StreamingLinearFamily):
    shares = "each pass over the rows, and a first Hessian, for every C"
    path_parameters = frozenset({"C", "alpha", "l1_ratio", "penalty"})

    def streams(self, learner: Any) -> bool:
        return not (learner.l1_share or learner.constant)

    def absorbs(self, learner: Any, steps: Sequence[Any]) -> int:
        """A penalty on the intercept depends on where a scaler puts zero."""
        return 0 if learner.constant else super().absorbs(learner, steps)

    def solve(self, shared: Design, training: Sequence[int], candidates: Sequence[Candidate]) -> LogisticPath:
        return LogisticPath(TrainingSet(shared, training), candidates)
