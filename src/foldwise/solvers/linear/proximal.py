"""Minimize f(x) + sum(l1 |x| + l2 x^2 / 2) by proximal Newton steps: each is a lasso on f's quadratic model.

The model is the whole Hessian where that is cheap, and otherwise its part for the coefficients that are in
play. Where those are too many, a step moves one output's coefficients, straight from the columns.
"""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.threads import checkpoint, each
from foldwise.solvers.lasso.descent import Descent
from foldwise.solvers.lasso.working_sets import Columns, WorkingSets
from foldwise.solvers.linear.objective import LinearObjective

_SWEEPS = 100


class ProximalNewton:
    """Solves one problem after another, each from where the last ended."""

    def __init__(self, objective: LinearObjective, start: Floats) -> None:
        self.objective, self.x = objective, start.copy()
        self.value, self.gradient = self._evaluate(self.x)
        self._steps_per_hessian = objective.steps_per_curvature(1)
        dense = not sparse.issparse(objective.X)
        self._most_in_play = 4000 if objective.loss.outputs > 1 else 1000 if dense else 0
        self._descent, self._steps_left = Descent(np.empty((0, 0))), 0

    def _evaluate(self, point: Floats) -> tuple[float, Floats]:
        values, gradients = self.objective.evaluate(point[None])
        return float(values[0]), gradients[0]

    def solve(self, l1: Floats, l2: Floats, tol: float, most_rounds: int) -> tuple[Floats, int, bool]:
        """The point, the rounds taken, and whether a round came to promise under tol^2 of the value."""
        outputs, tol, share = self.objective.loss.outputs, max(tol, 1e-8), 1.0
        # A step gains less on a stale Hessian, so a round has as many as one Hessian serves.
        steps = self._steps_per_hessian if self.objective.exact else 1
        for step in range(most_rounds * steps):
            checkpoint()
            inner = float(np.clip(np.sqrt(share) / 30, tol / 3, 0.02))
            if self.objective.exact:
                share = self._advance(self._target(self._whole_model(), slice(None), l1, l2, inner), l1, l2)
            elif len(chosen := self._in_play(l1)) <= self._most_in_play:
                share = self._advance(self._target(self._model_on(chosen), chosen, l1, l2, inner), l1, l2)
            else:
                share = sum(
                    self._advance(self._target_of(one, l1, l2, inner), l1, l2) for one in range(outputs)
                )
            if share <= tol**2 and inner <= tol:
                return self.x, step // steps + 1, True
        return self.x, most_rounds, False

    def _whole_model(self) -> Descent:
        if self._steps_left == 0:
            self._descent = Descent(np.ascontiguousarray(self.objective.hessian(self.x[None])[0]))
            self._steps_left = self._steps_per_hessian
        self._steps_left -= 1
        return self._descent

    def _in_play(self, l1: Floats) -> Rows:
        """The coefficients that are not zero, and the ones that most want not to be."""
        taken = (self.x != 0) | (l1 == 0)
        excess = np.where(taken, 0, np.abs(self.gradient) - l1) / self._lengths
        wanted = min(int((excess > 0).sum()), max(100, int(taken.sum())))
        taken[np.argpartition(-excess, min(wanted, len(excess) - 1))[:wanted]] = True
        return np.flatnonzero(taken)

    @cached_property
    def _lengths(self) -> Floats:
        squares = np.append((self._transposed**2).sum(axis=1), [1.0] * self.objective.intercept)
        return np.tile(np.sqrt(squares) + 1e-100, self.objective.loss.outputs)

    def _model_on(self, chosen: Rows) -> Descent:
        objective = self.objective
        hessian = np.empty((len(chosen),) * 2)
        outputs, columns = divmod(chosen, self.objective.run)
        scores = objective.scores(self.x)
        bends = objective.loss.curvature(scores)[0]
        coupling = objective.loss.coupling(scores)[0]
        spans = {k: slice(*np.searchsorted(outputs, [k, k + 1])) for k in np.unique(outputs).tolist()}
        taken = {k: self._columns(columns[span]) for k, span in spans.items()}

        def fill(pair: tuple[int, int]) -> None:
            one, other = pair
            weight = objective.weight * (bends[one] if one == other else -coupling[one] * coupling[other])
            block = (taken[one] * weight) @ taken[other].T
            block = block.toarray() if sparse.issparse(block) else block
            hessian[spans[one], spans[other]], hessian[spans[other], spans[one]] = block, block.T

        each(fill, list(combinations_with_replacement(spans, 2)))
        return Descent(hessian)

    def _columns(self, numbers: Rows) -> Matrix:
        """As rows. The number after the last column's is the intercept's."""
        real = numbers[numbers < len(self.objective.origin)]
        parts = [self._transposed[real], np.ones((len(numbers) - len(real), len(self.objective.rows)))]
        return (
            sparse.vstack([parts[0], sparse.csr_array(parts[1])], "csr")
            if sparse.issparse(parts[0])
            else np.vstack(parts)
        )

    def _target(self, model: Descent, chosen: Rows | slice, l1: Floats, l2: Floats, tol: float) -> Floats:
        target, part, gradient = self.x.copy(), self.x[chosen].copy(), self.gradient[chosen]
        pulled = model.gram @ part
        # As a least-squares problem, whose half residual sum is the value here.
        total = 2 * self.value + float(part @ (pulled - 2 * gradient))
        model.solve(pulled - gradient, abs(total), part, l1[chosen], l2[chosen], tol, _SWEEPS)
        target[chosen] = part
        return target

    @cached_property
    def _transposed(self) -> Matrix:
        return self.objective.transposed()

    def _target_of(self, output: int, l1: Floats, l2: Floats, tol: float) -> Floats:
        objective, target = self.objective, self.x.copy()
        slopes = slice(output * objective.run, output * objective.run + len(objective.origin))
        gradients = objective.scores(self.x)
        bend = objective.loss.curvature(gradients)[0, output]
        objective.loss.value_and_gradient(gradients, objective.y, objective.weight)
        gradient = gradients[0, output]
        # The floor keeps a row that is confidently wrong from asking for an endless step.
        weight = np.maximum(objective.weight * np.maximum(bend, 1e-12), 1e-3 * np.abs(gradient)) + 1e-300
        columns, means = Columns.weighted(self._transposed, weight, objective.intercept)
        shift = -gradient.sum() / weight.sum() if objective.intercept else 0.0
        y = columns.times(self.x[slopes]) - gradient / columns.root - shift * columns.root
        WorkingSets(columns, y).solve(target[slopes], l1[slopes], l2[slopes], tol, _SWEEPS)
        if objective.intercept:
            target[slopes.stop] += shift - means @ (target - self.x)[slopes]
        return target

    def _advance(self, target: Floats, l1: Floats, l2: Floats) -> float:
        """Go towards `target` as far as pays. Returns the share of the value that it promised."""

        def penalty(point: Floats) -> float:
            return float(l1 @ np.abs(point) + l2 @ point**2 / 2)

        before = self.value + penalty(self.x)
        promise = max(penalty(self.x) - penalty(target) - float(self.gradient @ (target - self.x)), 0)
        length = 1.0
        while length > 1e-9:
            point = target if length == 1 else self.x + length * (target - self.x)
            value, gradient = self._evaluate(point)
            if value + penalty(point) <= before * (1 + 1e-13) - 0.01 * length * promise:
                self.x, self.value, self.gradient = point, value, gradient
                break
            length, self._steps_left = length / 2, 0
        return float(promise / before)
