"""Minimize f(x) + sum(l1 |x| + l2 x^2 / 2) by proximal Newton steps: each is a lasso on f's quadratic model.

Where the Hessian is cheap, a step moves every coefficient. Otherwise it moves one output's, from the columns.
"""

from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Matrix
from foldwise.core.threads import checkpoint
from foldwise.solvers.descent import Descent
from foldwise.solvers.linear_objective import LinearObjective
from foldwise.solvers.working_sets import Columns, WorkingSets

_SWEEPS = 100


class ProximalNewton:
    """Solves one problem after another, each from where the last ended."""

    def __init__(self, objective: LinearObjective, start: Floats) -> None:
        self.objective, self.x = objective, start.copy()
        self.value, self.gradient = self._evaluate(self.x)
        self._steps_per_hessian = objective.steps_per_curvature(1)
        self._by_hessian = objective.exact and self._steps_per_hessian <= 15
        self._descent, self._steps_left = Descent(np.empty((0, 0))), 0

    def _evaluate(self, point: Floats) -> tuple[float, Floats]:
        values, gradients = self.objective.evaluate(point[None])
        return float(values[0]), gradients[0]

    def solve(self, l1: Floats, l2: Floats, tol: float, most_rounds: int) -> tuple[Floats, int, bool]:
        """The point, the rounds taken, and whether a round came to promise under tol^2 of the value."""
        outputs, tol, share = self.objective.loss.outputs, max(tol, 1e-8), 1.0
        # A round gains less on a stale Hessian, or one output at a time, so it is given more steps.
        steps = self._steps_per_hessian if self._by_hessian else 1 if outputs == 1 else 5
        for step in range(most_rounds * steps):
            checkpoint()
            inner = float(np.clip(np.sqrt(share) / 30, tol / 3, 0.02))
            if self._by_hessian:
                share = self._advance(self._target(l1, l2, inner), l1, l2)
            else:
                share = sum(self._advance(self._target_of(one, l1, l2, inner), l1, l2) for one in range(outputs))
            if share <= tol**2 and inner <= tol:
                return self.x, step // steps + 1, True
        return self.x, most_rounds, False

    def _target(self, l1: Floats, l2: Floats, tol: float) -> Floats:
        if self._steps_left == 0:
            self._descent = Descent(self.objective.hessian(self.x[None])[0])
            self._steps_left = self._steps_per_hessian
        self._steps_left -= 1
        target, pulled = self.x.copy(), self._descent.gram @ self.x
        # As a least-squares problem, whose half residual sum is the value here.
        total = 2 * self.value + self.x @ (pulled - 2 * self.gradient)
        self._descent.solve(pulled - self.gradient, abs(total), target, l1, l2, tol, _SWEEPS)
        return target

    @cached_property
    def _transposed(self) -> Matrix:
        return self.objective.transposed()

    def _target_of(self, output: int, l1: Floats, l2: Floats, tol: float) -> Floats:
        objective, target = self.objective, self.x.copy()
        slopes = slice(output * objective.run, output * objective.run + len(objective.origin))
        gradients = objective.scores(self.x)
        bend = objective.loss.curvature(gradients, across=False)[0, output]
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
        promise, length = max(penalty(self.x) - penalty(target) - self.gradient @ (target - self.x), 0), 1.0
        while length > 1e-9:
            point = target if length == 1 else self.x + length * (target - self.x)
            value, gradient = self._evaluate(point)
            if value + penalty(point) <= before * (1 + 1e-13) - 0.01 * length * promise:
                self.x, self.value, self.gradient = point, value, gradient
                break
            length, self._steps_left = length / 2, 0
        return float(promise / before)
