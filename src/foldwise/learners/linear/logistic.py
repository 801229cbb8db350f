"""The family of logistic regression: C is its path, and all candidates share each pass over the rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError
from foldwise.core.family import Candidate, Response, widened
from foldwise.core.learner import class_weights, classes_to_learn
from foldwise.core.threads import slices
from foldwise.core.validation import as_matrix, check_some_weight
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.path import LinearPath
from foldwise.learners.linear.streamed import StreamingLinearFamily
from foldwise.losses.likelihoods import LogLoss, log_loss_of
from foldwise.solvers import newton
from foldwise.solvers.linear_objective import LinearObjective, linear_objective
from foldwise.solvers.proximal import ProximalNewton
from foldwise.solvers.streamed_objective import StreamedObjective

_SEPARABLE = "found the classes separable, so no optimum exists and some coefficients are arbitrary; set C"
_UNCONVERGED = "did not converge; raise max_iter or lower C"
_MOST_FOR_ERRORS = 2000


def _constant_of(learner: Any) -> float:
    """What liblinear's extra column holds, whose slope stands for the intercept. Zero if there is none."""
    return (
        float(learner.intercept_scaling) if learner.solver == "liblinear" and learner.fit_intercept else 0.0
    )


class _Fit:
    """The candidates that use the first `width` columns. Each minimizes sum w loss + penalty / C.

    `whole` is `objective` itself, unless that is of a sample of streamed rows.
    """

    def __init__(
        self,
        objective: LinearObjective,
        whole: LinearObjective | StreamedObjective,
        scale: Floats,
        learners: dict[int, Any],
    ) -> None:
        self.objective, self.whole, self.learners, loss = objective, whole, learners, objective.loss
        self.units = np.tile(np.append(scale, [0.0] * objective.intercept), loss.outputs)
        self.points: dict[int, Floats] = {}
        self.rounds: dict[int, int] = {}
        self.troubles: dict[int, str] = {}
        start = np.zeros((loss.outputs, objective.run))
        if objective.intercept:
            start[:, -1] = loss.best_constant(objective.y, objective.weight)
        if (earlier := next(iter(learners.values())).earlier) is not None:
            start = self._point_of(earlier)
        order = sorted(learners, key=lambda at: (learners[at].l1_share, -learners[at].strength))
        if smooth := [at for at in order if not learners[at].l1_share]:
            self._by_newton(smooth, start.ravel())
        for share in {learner.l1_share for learner in learners.values()} - {0}:
            solver = ProximalNewton(objective, start.ravel())
            for at in (at for at in order if learners[at].l1_share == share):
                l1 = share * learners[at].strength * self.units
                self._record(at, *solver.solve(l1, self.l2(at), learners[at].tol, learners[at].max_iter))

    def _point_of(self, model: Any) -> Floats:
        width, unit = model.coef_.shape[1], _constant_of(model) or 1.0
        levels = model.intercept_ / unit + model.coef_ @ self.objective.origin[:width]
        return np.ascontiguousarray(np.column_stack([model.coef_, levels])[:, : self.objective.run])

    def l2(self, at: int) -> Floats:
        return np.asarray((1 - self.learners[at].l1_share) * self.learners[at].strength * self.units**2)

    def _by_newton(self, members: list[int], start: Floats) -> None:
        """With many rows, most candidates lie close together, so a pilot on a few of them starts them all."""
        objective, learner, curvature = self.objective, self.learners[members[0]], None
        penalized = [at for at in members if self.learners[at].strength]
        is_tall = len(objective.rows) >= 200 * objective.size and len(objective.rows) * objective.size > 2**17
        if is_tall and learner.earlier is None:
            # A penalty of its own keeps a column that the pilot's rows separate from running off.
            pilot, l2 = (
                objective.sample(7),
                self.l2(penalized[len(penalized) // 2] if penalized else members[0])[None],
            )
            first = pilot.curvature(start[None])
            guard = 1e-4 * np.resize(first if first.ndim == 3 else first.diagonal(0, 2, 3), l2.shape)
            found = newton.minimize(pilot, start[None], l2 + guard, 0.01, 10, first)
            start = found.points[0]
            curvature = pilot.curvature(found.points) if objective.exact else None
            if len(penalized) > 5:
                start = newton.minimize(objective, found.points, l2, 1e-3, 5, curvature).points[0]
        together = min(2**18 // objective.size, 2**23 // objective.curvature_cells)
        groups = [penalized[part] for part in slices(len(penalized), together)]
        for group in filter(None, [*groups, members[len(penalized) :]]):
            l2 = np.array([self.l2(at) for at in group])
            floor = 0.0 if l2.any() else 1e-3 * objective.weight[objective.weight > 0].min()
            starts = np.tile(start, (len(group), 1))
            if self.whole is not objective and l2.any():
                starts, curvature = newton.minimize(objective, starts, l2, 1e-2, 20, curvature).points, None
            found = newton.minimize(self.whole, starts, l2, learner.tol, learner.max_iter, curvature, floor)
            for at, point, rounds, converged in zip(group, *found, strict=True):
                self._record(at, point, rounds, converged)
                if floor and self._is_separable(point, floor):
                    self.troubles[at] = _SEPARABLE
            start, curvature = found.points[-1], None

    def _record(self, at: int, point: Floats, rounds: int, converged: bool) -> None:
        self.points[at], self.rounds[at], self.troubles[at] = point, rounds, "" if converged else _UNCONVERGED

    def _is_separable(self, point: Floats, floor: float) -> bool:
        """Near an optimum Newton's step is tiny.

        Along a separating direction it stays about one in log odds.
        """
        [value], [gradient] = self.whole.evaluate(point[None])
        if value <= floor or self.objective.size > _MOST_FOR_ERRORS:
            return bool(value <= floor)
        move = newton.inverse_of(self.whole.hessian(point[None])[None], 0 * point[None])[0, 0] @ gradient
        scores = self.objective.scores(move)[0]
        shifts = np.abs(scores[0]) if len(scores) == 1 else np.ptp(scores, axis=0)
        return bool(gradient @ move < 1e-4 * value and shifts.max() > 0.5)

    def standard_errors(self, at: int, scale: Floats, zero: Floats) -> Floats:
        """Of scale x slopes and the score at `zero`. With M = (H + penalty)^-1, the covariance is M H M."""
        objective, learner, outputs = self.objective, self.learners[at], self.objective.loss.outputs
        affordable = (
            not learner.strength or len(objective.rows) * objective.size**2 + 4 * objective.size**3 <= 1e9
        )
        if learner.l1_share or self.troubles[at] or objective.size > _MOST_FOR_ERRORS or not affordable:
            return np.full((outputs, len(objective.origin) + 1), np.nan)
        [hessian], l2 = self.whole.hessian(self.points[at][None]), self.l2(at)
        to_learners_units = np.diag(np.append(scale, 1.0))
        to_learners_units[-1, :-1] = zero
        # Adding one number to every class's score changes nothing, so coefficients are measured from
        # their mean.
        contrasts = np.kron(np.eye(outputs) - (outputs > 1) / outputs, to_learners_units[:, : objective.run])
        shifts = np.kron(np.full((outputs, outputs), (outputs > 1) / outputs), np.eye(objective.run))
        gauge = shifts * (shifts @ hessian.diagonal())
        inverse = newton.inverse_of((hessian + gauge)[None, None], l2[None])[0, 0]
        weighted = contrasts @ inverse
        variances = np.vecdot(weighted @ hessian, weighted)
        if not learner.strength:
            # Where columns are collinear, the jitter in the inverse is all that bounds the variance.
            determined = np.abs(np.vecdot(weighted, contrasts) - variances) < 0.01 * variances
            variances = np.where(determined, variances, np.nan)
        return np.asarray(np.sqrt(np.maximum(variances, 0)).reshape(outputs, -1))


class _Objectives(NamedTuple):
    """Makes the objective of any rows. It holds none, so it can travel to where they are."""

    loss: LogLoss
    codes: Floats
    of_class: Floats
    """Each class's code and weight."""
    means: Floats
    intercept: bool
    constant: float

    def of(self, training: TrainingSet) -> LinearObjective:
        data, rows = training.design.data, training.rows
        weight = self.of_class[data.y[rows]] * (1.0 if data.weight is None else data.weight[rows])
        rows, weight, X = rows[weight > 0], weight[weight > 0], training.design.columns(len(self.means))
        means, y = self.means, self.codes[data.y[rows]]
        if self.constant:
            stack = sparse.hstack if sparse.issparse(X) else np.hstack
            X = as_matrix(stack([X, np.full((X.shape[0], 1), self.constant)]), keep_sparse=True)
            means = np.append(means, 0.0)
        return linear_objective(self.loss, X, rows, y, weight, means, self.intercept and not self.constant)

    def call(self, function: Callable[[LinearObjective], Any], training: TrainingSet) -> Any:
        return (
            function(self.of(training))
            if self.of_class[training.design.data.y[training.rows]].any()
            else None
        )

    def streamed(self, training: TrainingSet, sizes: Floats, scatter: Floats) -> StreamedObjective:
        design = training.design
        sampled = np.bincount(design.data.y[training.rows], minlength=len(sizes)).clip(1)
        held = self._replace(of_class=self.of_class * sizes / sampled).of(training)
        return StreamedObjective(
            held, lambda function: design.total(training, partial(self.call, function)), scatter
        )


class _RowSpace(NamedTuple):
    """With an L2 penalty the slopes are a mix of the rows, so a wide problem has only as many unknowns as
    rows.

    With Z Z^T = U S^2 U^T, `objective` is on the columns U S, and its slopes a stand for Z^T U a / S.
    """

    objective: LinearObjective
    Z: Floats
    mixing: Floats
    scale: Floats

    @classmethod
    def of(
        cls, wide: LinearObjective, scale: Floats, scatter: Floats, learners: Iterable[Any]
    ) -> "_RowSpace | None":
        suits = all(
            one.strength and not (one.l1_share or one.earlier or _constant_of(one)) for one in learners
        )
        if (
            not suits
            or sparse.issparse(wide.X)
            or wide.size <= _MOST_FOR_ERRORS
            or 2 * len(wide.rows) > len(scale)
        ):
            return None
        # The rows' products would lose small columns beside a huge one.
        squares = (scatter + wide.weight.sum() * (wide.X[wide.rows[0]] - wide.origin) ** 2) / scale**2
        if squares.max() > 1e5 * np.median(squares):
            return None
        real = np.flatnonzero(wide.weight)
        Z = (wide.X[wide.rows[real]] - wide.origin) / scale
        values, vectors = np.linalg.eigh(Z @ Z.T)
        roots, vectors = np.sqrt(values[kept := values > 1e-13 * values[-1]]), vectors[:, kept]
        if not len(roots):
            return None
        arguments = (
            np.arange(len(real)),
            wide.y[real],
            wide.weight[real],
            np.zeros(len(roots)),
            wide.intercept,
        )
        return cls(linear_objective(wide.loss, vectors * roots, *arguments), Z, vectors / roots, scale)

    def point(self, found: Floats) -> Floats:
        runs, count = found.reshape(self.objective.loss.outputs, -1), self.mixing.shape[1]
        return np.hstack([runs[:, :count] @ self.mixing.T @ self.Z / self.scale, runs[:, count:]]).ravel()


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
        self.loss, self.constant = log_loss_of(len(self.present)), _constant_of(learner)
        super().__init__(training, candidates, self.loss.outputs)
        codes, intercept = np.searchsorted(self.present, every).astype(float), bool(learner.fit_intercept)
        self.fits: dict[int, _Fit] = {}
        for width, members in self.by_width():
            objectives = _Objectives(self.loss, codes, of_class, means[:width], intercept, self.constant)
            whole = None if design.holds_rows else objectives.streamed(training, sizes, scatter[:width])
            objective = whole.held if whole else objectives.of(training)
            learners = {at: candidates[at].learner for at in members}
            scale = np.append(training.scale[:width], [1.0] * bool(self.constant))
            self.origin[:width] = objective.origin[:width]
            if whole is None and (
                space := _RowSpace.of(objective, scale, scatter[:width], learners.values())
            ):
                fit = _Fit(space.objective, space.objective, np.ones(len(space.objective.origin)), learners)
                fit.objective, fit.points = (
                    objective,
                    {at: space.point(one) for at, one in fit.points.items()},
                )
            else:
                fit = _Fit(objective, whole or objective, scale, learners)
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
    path_parameters = frozenset({"C", "l1_ratio", "penalty"})

    def streams(self, learner: Any) -> bool:
        return not (learner.l1_share or _constant_of(learner))

    def absorbs(self, learner: Any, steps: Sequence[Any]) -> int:
        """A penalty on the intercept depends on where a scaler puts zero."""
        return 0 if _constant_of(learner) else super().absorbs(learner, steps)

    def solve(self, shared: Design, training: Sequence[int], candidates: Sequence[Candidate]) -> LogisticPath:
        return LogisticPath(TrainingSet(shared, training), candidates)
