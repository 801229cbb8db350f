"""The targets that predictions are judged against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.validation import as_label_sets, as_labels, as_sequences, as_values
from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.running.tasks import Trial, in_all_classes
from foldwise.selection.sample import Sample
from foldwise.stats.metric import Metric, Task


@dataclass(frozen=True)
class Truth:
    task: Task
    y: Array
    """Values, or positions in `classes`."""
    classes: Array | None
    weight: Floats

    @classmethod
    def of(cls, sample: Sample, blueprints: Sequence[Blueprint]) -> Truth:
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        if sample.y is None:
            return cls("density", np.zeros(len(sample)), None, weight)
        examples = {type(blueprint.learner): blueprint.learner for blueprint in blueprints}.values()
        if all(hasattr(learner, "sequence_metric") for learner in examples):
            return cls("sequence", as_sequences(sample.y), None, weight)
        kinds = {isinstance(learner, BaseEstimator) and is_classifier(learner) for learner in examples}
        if len(kinds) > 1:
            raise InputError("The grid mixes classifiers and regressors, which no one metric can compare.")
        if kinds == {True} and np.shape(sample.y)[1:] > (1,):
            return cls("multilabel", as_label_sets(sample.y), None, weight)
        if kinds == {True}:
            return cls("classification", *as_labels(sample.y), weight)
        y = as_values(sample.y, several=True)
        return cls("regression", y[:, 0] if y.shape[1:] == (1,) else y, None, weight)

    @property
    def labels(self) -> Rows | None:
        return None if self.classes is None else self.y

    def shaped(self, predicted: Array) -> Array:
        """One column of targets is a vector, however the learner returned it."""
        if self.task == "multilabel" and predicted.ndim == 4:
            # Some of scikit-learn's give a list that has both classes' probabilities for each label.
            return predicted[..., -1].swapaxes(1, 2)
        if self.task == "regression":
            return predicted.reshape(*predicted.shape[:2], *self.y.shape[1:])
        return predicted

    def predictions(self, metric: Metric, trial: Trial) -> Array:
        """As the metric takes them."""
        return self.shaped(trial.predictions(metric.response, self.classes))

    def predictions_of(self, model: Any, metric: Metric, X: Any) -> Array:
        """The same from a fitted estimator, as one candidate's."""
        found = getattr(model, metric.response)(X)
        found = (as_sequences(found) if self.task == "sequence" else np.asarray(found))[None]
        if self.classes is None:
            return self.shaped(found)
        if metric.response == "predict":
            return np.searchsorted(self.classes, found)
        return in_all_classes(found, model.classes_, self.classes, metric.response)

    def terms(self, metric: Metric, rows: Any, predicted: Array) -> Floats:
        return metric.terms(
            self.y[rows], predicted, self.weight[rows], 0 if self.classes is None else len(self.classes)
        )

    def risks(self, metric: Metric, rows: Rows, predicted: Array) -> Floats:
        """Each candidate's risk on some rows: NaN where they do not define it."""
        weight = self.weight[rows]
        return self.terms(metric, rows, predicted) @ weight / (weight.sum() or np.nan)


@dataclass(frozen=True)
class Predictions:
    """A judge that keeps a trial's predictions or, of the `inner` splits, only each candidate's risk."""

    metric: Metric
    truth: Truth
    inner: frozenset[int] = frozenset()

    def __call__(self, trial: Trial) -> Array:
        predicted = self.truth.predictions(self.metric, trial)
        if trial.split in self.inner:
            return self.truth.risks(self.metric, trial.rows, predicted)
        return predicted
