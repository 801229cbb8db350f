"""Coordinate descent on |y - Z b|^2 / 2 + sum(l1 |b| + l2 b^2 / 2), from G = Z^T Z and c = Z^T y alone.

A sweep costs columns x coordinates that move, whatever the number of rows. `positive` keeps b >= 0.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.runs import add_multiple, dot
from foldwise.core.arrays import Floats
from foldwise.core.threads import checkpoint
from foldwise.solvers.lasso.support import Support, cost_of_step, empty_support, take_step

_WORK_PER_CALL = 2**28
_FREE_WORK = 3e5


class Outcome(NamedTuple):
    gap: float
    """The duality gap, which the objective exceeds its minimum by at most."""
    sweeps: int
    converged: bool


@step
def _reach(pull: float, positive: bool) -> float:
    """How hard a coordinate is pulled away from zero, in a direction that it may take."""
    return pull if positive else abs(pull)


@step
def best_coordinate(now: float, gradient: float, size: float, l1: float, l2: float, positive: bool) -> float:
    """The soft threshold. `size` is the column's squared length."""
    pull = gradient + size * now
    return (
        np.copysign(abs(pull) - l1, pull) / (size + l2) if _reach(pull, positive) > l1 and size > 0 else 0.0
    )


@step
def gap_and_objective(
    gradient: Floats,
    sizes: Floats,
    b: Floats,
    l1: Floats,
    l2: Floats,
    residual: float,
    total: float,
    positive: bool,
) -> tuple[float, float]:
    """`residual` is |y - Z b|^2 and `total` is |y|^2.

    The residual itself is a dual point where l2 > 0, and where l1 > 0 once it is shrunk enough. The smaller
    gap counts. A coordinate with neither penalty adds what moving it alone would gain.
    """
    shrink, penalty, squares, along, conjugate, free = 1.0, 0.0, residual, 0.0, 0.0, 0.0
    for at in range(len(b)):
        pull, rounding = gradient[at] - l2[at] * b[at], 1e-14 * np.sqrt(sizes[at] * total)
        penalty += l1[at] * abs(b[at])
        squares += l2[at] * b[at] ** 2
        along += b[at] * pull
        if l1[at] == 0 and l2[at] == 0:
            free += (
                pull**2 / sizes[at] if sizes[at] > 0 and (b[at] != 0 or _reach(pull, positive) > 0) else 0.0
            )
        elif _reach(pull, positive) - rounding > l1[at]:
            shrink = min(shrink, l1[at] / (abs(pull) - rounding))
        excess = _reach(gradient[at], positive) - rounding - l1[at]
        if excess > 0 and l1[at] + l2[at] > 0:
            conjugate += excess**2 / (2 * l2[at])
    shrunk = (1 - shrink) ** 2 * squares / 2 + penalty - shrink * along
    unshrunk = penalty - along - (squares - residual) / 2 + conjugate
    return max(min(shrunk, unshrunk), 0.0) + free, squares / 2 + penalty


@step
def is_solved(gap: float, last_gain: float, objective: float, total: float, tol: float) -> bool:
    """A small gap proves the objective, and a small last sweep settles the coefficients too."""
    return gap <= tol * objective + 1e-13 * total and last_gain <= tol * tol * objective + 1e-26 * total


class Descent:
    """Solves one problem after another on the same columns, each from where the last ended.

    `gram` may have room for more columns than `cross` has so far.
    """

    def __init__(self, gram: Floats, positive: bool = False) -> None:
        self.positive = positive
        self.gram, self._support, self._l2 = gram, empty_support(len(gram)), np.empty(0)

    def solve(
        self, cross: Floats, total: float, b: Floats, l1: Floats, l2: Floats, tol: float, most_sweeps: int
    ) -> Outcome:
        """Improve `b` in place until the gap is at most `tol` times the objective."""
        if (l2[: len(self._l2)] != self._l2).any():
            self._support.size[0], self._support.held[:] = 0, False
        self._l2, done, state = l2, 0, np.zeros(2)
        while True:
            checkpoint()
            allowed = min(most_sweeps - done, _WORK_PER_CALL // (len(b) + 1) ** 2 + 10)
            sweeps, solved = _descend(
                self.gram, cross, total, b, l1, l2, self.positive, tol, allowed, self._support, state
            )
            done += sweeps
            if solved or done >= most_sweeps:
                return Outcome(state[0], done, solved)


@kernel
def _descend(
    gram: Floats,
    cross: Floats,
    total: float,
    b: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    tol: float,
    sweeps: int,
    support: Support,
    state: Floats,
) -> tuple[int, bool]:
    """`state` holds the gap and the work since the last Newton step, with interest.

    That pays for the next.
    """
    width, room, stale = len(b), len(gram), True
    gradient, sizes = np.empty(width), np.empty(width)
    for sweep in range(sweeps):
        for at in range(width if stale else 0):
            gradient[at], sizes[at] = cross[at], gram[at, at]
        for at in range(width if stale else 0):
            if b[at] != 0:
                add_multiple(-b[at], gram, at * room, gradient, 0, width)
        gain = 0.0
        for at in range(width):
            moved = best_coordinate(b[at], gradient[at], sizes[at], l1[at], l2[at], positive)
            if moved != b[at]:
                add_multiple(b[at] - moved, gram, at * room, gradient, 0, width)
                gain, b[at] = gain + sizes[at] * (moved - b[at]) ** 2, moved
                state[1] += width
        residual = max(total - dot(b, 0, cross, 0, width) - dot(b, 0, gradient, 0, width), 0.0)
        state[0], objective = gap_and_objective(gradient, sizes, b, l1, l2, residual, total, positive)
        if is_solved(state[0], gain, objective, total, tol):
            return sweep + 1, True
        stale = cost_of_step(support, b) <= 2 * state[1] + _FREE_WORK
        if stale:
            take_step(support, gram, gradient, b, l1, l2, positive)
        state[1] = 0.0 if stale else 1.1 * state[1]
    return sweeps, False
