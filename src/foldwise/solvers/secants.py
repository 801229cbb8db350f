"""The memory of L-BFGS for several problems side by side, and its two-loop recursion."""

from collections.abc import Callable

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.runs import add_multiple, dot
from foldwise.core.arrays import Array, Floats

_MEMORY = 12


class Secants:
    """The latest moves s and changes of gradient y, in a ring of shape (memory, problems, d).

    `rho` is 1 / s.y, or zero for a pair that is to be ignored.
    """

    def __init__(self, problems: int, size: int) -> None:
        self.moves, self.changes = np.empty((2, _MEMORY, problems, size))
        self.rho = np.empty((_MEMORY, problems))
        self.count = 0

    def add(self, move: Floats, change: Floats, least_bend: Floats) -> None:
        at, bend = self.count % _MEMORY, np.vecdot(move, change)
        self.moves[at], self.changes[at] = move, change
        self.rho[at] = 1 / np.where(bend > least_bend, bend, np.inf)
        self.count += 1

    def keep(self, kept: Array) -> None:
        self.moves, self.changes, self.rho = (
            one.compress(kept, axis=1) for one in (self.moves, self.changes, self.rho)
        )

    def direction(self, gradient: Floats, preconditioned: Callable[[Floats], Floats]) -> Floats:
        """-H gradient, where H starts from a multiple of `preconditioned` and meets each secant in turn."""
        vectors = np.negative(gradient, order="C")
        if not self.count:
            return preconditioned(vectors)
        ring, shares = (self.moves, self.changes, self.rho, self.count), np.empty_like(self.rho)
        _take_out(*ring, shares, vectors)
        vectors = np.ascontiguousarray(preconditioned(vectors))
        newest = (self.count - 1) % _MEMORY
        stiffness = self.rho[newest] * np.vecdot(self.changes[newest], preconditioned(self.changes[newest]))
        _put_back(*ring, shares, stiffness, vectors)
        return vectors


@kernel
def _take_out(
    moves: Floats, changes: Floats, rho: Floats, count: int, shares: Floats, vectors: Floats
) -> None:
    problems, size = vectors.shape
    for problem in range(problems):
        for number in range(count - 1, max(count - _MEMORY, 0) - 1, -1):
            at = number % _MEMORY
            pair, own = (at * problems + problem) * size, problem * size
            shares[at, problem] = rho[at, problem] * dot(moves, pair, vectors, own, size)
            add_multiple(-shares[at, problem], changes, pair, vectors, own, size)


@kernel
def _put_back(
    moves: Floats,
    changes: Floats,
    rho: Floats,
    count: int,
    shares: Floats,
    stiffness: Floats,
    vectors: Floats,
) -> None:
    problems, size = vectors.shape
    for problem in range(problems):
        scale = 1 / stiffness[problem] if stiffness[problem] > 0 else 1.0
        for place in range(size):
            vectors[problem, place] *= scale
        for number in range(max(count - _MEMORY, 0), count):
            at = number % _MEMORY
            pair, own = (at * problems + problem) * size, problem * size
            share = shares[at, problem] - rho[at, problem] * dot(changes, pair, vectors, own, size)
            add_multiple(share, moves, pair, vectors, own, size)
