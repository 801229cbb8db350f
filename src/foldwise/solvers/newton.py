"""Minimize several smooth convex problems side by side: f(x) + sum(l2 x^2) / 2.

A round starts from the inverse of the curvature, and takes L-BFGS steps until they have cost as much as a
new curvature would. On a small problem that is Newton's method. Nothing in it depends on the units of x.
"""

from typing import NamedTuple, Protocol

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint
from foldwise.solvers.inverses import inverse_of
from foldwise.solvers.secants import Secants


class Objective(Protocol):
    """Points have the shape (problems, d), and `which` numbers their problems."""

    exact: bool
    """Whether `curvature` is the Hessian itself."""

    shifts: int
    """If above one, a point has that many equal runs, and f is the same when one vector is added to each."""

    def evaluate(self, points: Floats, which: Rows) -> tuple[Floats, Floats]:
        """f and its gradient."""

    def curvature(self, points: Floats, which: Rows) -> Floats:
        """Blocks (problems, runs, q, q) or diagonals (problems, runs, q). A length of one stands for all."""

    def steps_per_curvature(self, problems: int) -> int: ...


class Solution(NamedTuple):
    points: Floats
    rounds: Rows
    converged: Array


class _Batch:
    """The problems that are not yet solved."""

    def __init__(self, objective: Objective, start: Floats, l2: Floats) -> None:
        self.objective = objective
        self.which = np.arange(len(start))
        self.x = start.copy()
        self.l2 = l2
        self.value, self.gradient = self.evaluate(self.x, slice(None))
        self.inverse: Floats = np.empty((len(start), 0, 0))
        self.decrement: Floats = np.full(len(start), np.inf)
        self.secants = Secants(*start.shape)

    def evaluate(self, points: Floats, some: Rows | slice) -> tuple[Floats, Floats]:
        values, gradients = self.objective.evaluate(points, self.which[some])
        pull = self.l2[some] * points
        return values + np.vecdot(pull, points) / 2, gradients + pull

    def keep(self, kept: Array) -> None:
        for name in ("which", "x", "l2", "value", "gradient", "inverse", "decrement"):
            setattr(self, name, getattr(self, name)[kept])
        self.secants.keep(kept)

    def _preconditioned(self, vectors: Floats) -> Floats:
        runs = vectors.reshape(len(vectors), -1, self.inverse.shape[2])
        scaled = runs * self.inverse if self.inverse.ndim == 3 else runs[:, :, None] @ self.inverse
        if self.objective.shifts > 1:
            # The optimum's runs sum to zero. Blocks miss that, and staying there saves most of their steps.
            scaled = scaled.reshape(len(vectors), self.objective.shifts, -1)
            scaled -= scaled.mean(axis=1, keepdims=True)
        return np.asarray(scaled.reshape(vectors.shape))

    def direction(self) -> Floats:
        return self.secants.direction(self.gradient, self._preconditioned)

    def advance(self, move: Floats) -> None:
        """Go along each `move`, cut back until the value falls enough."""
        slope = -self.decrement
        trying = np.arange(len(move))
        value, gradient = self.evaluate(self.x + move, slice(None))
        for _ in range(100):
            trying = trying[~(value <= self.value * (1 + 1e-13) + 1e-4 * slope)[trying]]
            if not len(trying):
                break
            checkpoint()
            bend = np.fmin(value - self.value - slope, np.inf)[trying]
            cut = np.clip(-slope[trying] / (2 * bend), 0.1, 0.5)
            move[trying] *= cut[:, None]
            slope[trying] *= cut
            value[trying], gradient[trying] = self.evaluate(self.x[trying] + move[trying], trying)
        self.secants.add(move, gradient - self.gradient, -1e-8 * slope)
        self.x, self.value, self.gradient = self.x + move, value, gradient


def minimize(
    objective: Objective,
    start: Floats,
    l2: Floats,
    tol: float,
    most_rounds: int,
    curvature: Floats | None = None,
    floor: float = 0.0,
) -> Solution:
    """Stop where a step promises to gain under tol^2 of the value, or where the value is under `floor`.

    A `curvature` from near the start saves the first.
    """
    batch, count = _Batch(objective, start, l2), len(start)
    points = start.copy()
    rounds = np.full(count, most_rounds)
    converged = np.zeros(count, bool)
    for number in range(most_rounds):
        if number or curvature is None:
            curvature = objective.curvature(batch.x, batch.which)
        batch.inverse = inverse_of(curvature, batch.l2)
        steps = objective.steps_per_curvature(len(batch.x))
        is_newton = steps == 1
        if objective.exact:
            batch.secants.count = 0
        while steps > 0 or not is_newton:
            checkpoint()
            move, before = batch.direction(), batch.decrement
            batch.decrement = -np.vecdot(batch.gradient, move)
            quick = batch.decrement < 0.03 * before
            done = (batch.decrement <= max(tol**2, 1e-22) * batch.value) | (batch.value <= floor)
            if steps <= 0 and not (quick | done).all():
                batch.decrement = before
                break
            if done.any():
                finished = batch.which[done]
                points[finished] = (batch.x + move)[done]
                rounds[finished] = number + 1
                converged[finished] = True
                if done.all():
                    return Solution(points, rounds, converged)
                batch.keep(~done)
            batch.advance(move[~done])
            steps -= 1
    points[batch.which] = batch.x
    return Solution(points, rounds, converged)
