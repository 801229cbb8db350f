"""Solve every candidate's problem on one training set, and find the standard errors."""

from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.threads import slices
from foldwise.solvers import newton
from foldwise.solvers.inverses import inverse_of
from foldwise.solvers.linear.objective import LinearObjective
from foldwise.solvers.linear.proximal import ProximalNewton
from foldwise.solvers.linear.streamed import StreamedObjective

_SEPARABLE = "found the classes separable, so no optimum exists and some coefficients are arbitrary; set C"
_UNCONVERGED = "did not converge; raise max_iter or lower C"
_MOST_FOR_HESSIAN = 2000
FEW_COEFFICIENTS = 60
"""Their standard errors cost little beside any fit."""


class Fit:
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
        width, unit = model.coef_.shape[1], model.constant or 1.0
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
            pilot = objective.sample(7)
            l2 = self.l2(penalized[len(penalized) // 2] if penalized else members[0])[None]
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
                starts = newton.minimize(objective, starts, l2, 1e-2, 20, curvature).points
                curvature = None
            elif l2.any() and not objective.exact and len(objective.rows) < 4 * objective.run:
                # With few rows, most are solved from the diagonal in the time that a fuller curvature takes.
                curvature = objective.diagonals(start[None])
            found = newton.minimize(self.whole, starts, l2, learner.tol, learner.max_iter, curvature, floor)
            for at, point, rounds, converged in zip(group, *found, strict=True):
                self._record(at, point, rounds, converged)
                if floor and self._is_separable(point, floor):
                    self.troubles[at] = _SEPARABLE
            start, curvature = found.points[-1], None

    def _record(self, at: int, point: Floats, rounds: int, converged: bool) -> None:
        self.points[at] = point
        self.rounds[at] = rounds
        self.troubles[at] = "" if converged else _UNCONVERGED

    def _is_separable(self, point: Floats, floor: float) -> bool:
        """Near an optimum Newton's step is tiny.

        Along a separating direction it stays about one in log odds.
        """
        [value], [gradient] = self.whole.evaluate(point[None])
        if value <= floor or self.objective.size > _MOST_FOR_HESSIAN:
            return bool(value <= floor)
        move = inverse_of(self.whole.hessian(point[None])[None], 0 * point[None])[0, 0] @ gradient
        scores = self.objective.scores(move)[0]
        shifts = np.abs(scores[0]) if len(scores) == 1 else np.ptp(scores, axis=0)
        return bool(gradient @ move < 1e-4 * value and shifts.max() > 0.5)

    def standard_errors(self, at: int, scale: Floats, zero: Floats) -> Floats:
        """Of scale x slopes and the score at `zero`. With M = (H + penalty)^-1, the covariance is M H M."""
        objective = self.objective
        learner = self.learners[at]
        outputs = self.objective.loss.outputs
        work = len(objective.rows) * objective.size**2 + 4 * objective.size**3
        is_narrow = objective.size <= max(len(objective.rows) // 5, FEW_COEFFICIENTS)
        affordable = not learner.strength or (work <= 1e9 and is_narrow)
        if learner.l1_share or self.troubles[at] or objective.size > _MOST_FOR_HESSIAN or not affordable:
            return np.full((outputs, len(objective.origin) + 1), np.nan)
        [hessian], l2 = self.whole.hessian(self.points[at][None]), self.l2(at)
        to_learners_units = np.diag(np.append(scale, 1.0))
        to_learners_units[-1, :-1] = zero
        # Adding one number to every class's score changes nothing, so coefficients are measured from
        # their mean.
        contrasts = np.kron(np.eye(outputs) - (outputs > 1) / outputs, to_learners_units[:, : objective.run])
        inverse = inverse_of(objective.gauged(hessian)[None, None], l2[None])[0, 0]
        weighted = contrasts @ inverse
        variances = np.vecdot(weighted @ hessian, weighted)
        if not learner.strength:
            # Where columns are collinear, the jitter in the inverse is all that bounds the variance.
            determined = np.abs(np.vecdot(weighted, contrasts) - variances) < 0.01 * variances
            variances = np.where(determined, variances, np.nan)
        return np.asarray(np.sqrt(np.maximum(variances, 0)).reshape(outputs, -1))
