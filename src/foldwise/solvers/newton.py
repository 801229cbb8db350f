"""Minimize several smooth convex problems side by side: f(x) + sum(l2 x^2) / 2.

A round starts from the inverse of the curvature, and takes L-BFGS steps until they have cost as much as a
new curvature would. On a small problem that is Newton's method. Nothing in it depends on the units of x.
"""

from typing import NamedTuple, Protocol

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint, each

_MEMORY = 12
_JITTER = 1e-12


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


def inverse_of(curvature: Floats, l2: Floats) -> Floats:
    """(curvature + diag(l2))^-1, found on equilibrated coordinates. Zero for one that nothing depends on."""
    runs, size = curvature.shape[1:3]
    diagonal = curvature if curvature.ndim == 3 else curvature.diagonal(0, 2, 3)
    diagonal = diagonal + l2[:, : runs * size].reshape(-1, runs, size)
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)
    if curvature.ndim == 3:
        return inverse
    roots = np.sqrt(inverse)
    systems = curvature * roots[..., None]
    systems *= roots[..., None, :]
    systems[..., np.arange(size), np.arange(size)] = 1 + _JITTER
    if size < 100:
        systems[:] = np.linalg.inv(systems)
    else:
        each(_invert, list(systems.reshape(-1, size, size)))
    systems *= roots[..., None]
    systems *= roots[..., None, :]
    return np.asarray(systems)


def _invert(system: Floats) -> None:
    """In place. With system = L L^T, that is a third of the work of a general inverse."""
    try:
        root = inverse_of_triangle(np.asarray(np.linalg.cholesky(system), float))
        system[:] = root.T @ root
    except np.linalg.LinAlgError:
        system[:] = np.linalg.inv(system + 1e-9 * np.eye(len(system)))


def inverse_of_triangle(lower: Floats) -> Floats:
    """By halves, in products, which unlike SciPy's LAPACK calls leave other threads running."""
    if lower.shape[-1] <= 48:
        return np.tril(np.linalg.inv(lower))
    half, inverse = lower.shape[-1] // 2, np.zeros_like(lower)
    inverse[..., :half, :half] = top = inverse_of_triangle(lower[..., :half, :half])
    inverse[..., half:, half:] = bottom = inverse_of_triangle(lower[..., half:, half:])
    inverse[..., half:, :half] = -(bottom @ (lower[..., half:, :half] @ top))
    return inverse


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.vecdot(a, b))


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
        self.history: list[tuple[Floats, Floats, Floats]] = []

    def evaluate(self, points: Floats, some: Rows | slice) -> tuple[Floats, Floats]:
        values, gradients = self.objective.evaluate(points, self.which[some])
        pull = self.l2[some] * points
        return values + _dots(pull, points) / 2, gradients + pull

    def keep(self, kept: Array) -> None:
        for name in ("which", "x", "l2", "value", "gradient", "inverse", "decrement"):
            setattr(self, name, getattr(self, name)[kept])
        self.history = [(move[kept], change[kept], rho[kept]) for move, change, rho in self.history]

    def _preconditioned(self, vectors: Floats) -> Floats:
        runs = vectors.reshape(len(vectors), -1, self.inverse.shape[2])
        scaled = runs * self.inverse if self.inverse.ndim == 3 else runs[:, :, None] @ self.inverse
        if self.objective.shifts > 1:
            # The optimum's runs sum to zero. Staying there saves blocks, which miss that, most of their
            # steps.
            scaled = scaled.reshape(len(vectors), self.objective.shifts, -1)
            scaled -= scaled.mean(axis=1, keepdims=True)
        return np.asarray(scaled.reshape(vectors.shape))

    def direction(self) -> Floats:
        """The two-loop recursion of L-BFGS."""
        vectors, shares = -self.gradient, []
        for move, change, rho in reversed(self.history):
            shares.append(rho * _dots(move, vectors))
            vectors -= shares[-1][:, None] * change
        vectors = self._preconditioned(vectors)
        if self.history:
            _, change, rho = self.history[-1]
            stiffness = rho * _dots(change, self._preconditioned(change))
            vectors /= np.where(stiffness > 0, stiffness, 1)[:, None]
        for (move, change, rho), share in zip(self.history, reversed(shares), strict=True):
            vectors += (share - rho * _dots(change, vectors))[:, None] * move
        return vectors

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
            bend = np.nan_to_num(value - self.value - slope, nan=np.inf)[trying]
            cut = np.clip(-slope[trying] / (2 * bend), 0.1, 0.5)
            move[trying] *= cut[:, None]
            slope[trying] *= cut
            value[trying], gradient[trying] = self.evaluate(self.x[trying] + move[trying], trying)
        change = gradient - self.gradient
        bend = _dots(move, change)
        rho = np.divide(1, bend, out=np.zeros_like(bend), where=bend > -1e-8 * slope)
        self.history = [*self.history[1 - _MEMORY :], (move, change, rho)]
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
        batch.history, is_newton = [] if objective.exact else batch.history, steps == 1
        while steps > 0 or not is_newton:
            checkpoint()
            move, before = batch.direction(), batch.decrement
            batch.decrement = -_dots(batch.gradient, move)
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
