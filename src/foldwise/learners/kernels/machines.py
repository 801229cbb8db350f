"""One machine for each C, on the same rows and kernel. Each starts from the last one's solution."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.solvers.smo import Bounds, Dual, Gram, solve

_HARD = 1e100
"""Stands for an infinite C, whose product with a bound of zero would be NaN."""


def follow(
    gram: Gram, p: Floats, low: Floats, high: Floats, learners: Sequence[Any], tol: float
) -> list[Dual]:
    """`low` and `high` are the bounds for C = 1."""
    most_steps = learners[0].max_iter if learners[0].max_iter >= 0 else max(10**7, 100 * len(p))
    duals: dict[int, Dual] = {}
    for run in _runs(learners):
        dual = Dual(np.zeros(len(p)), p)
        bounds: Bounds | None = None
        for at in run:
            C, last = min(float(learners[at].C), _HARD), bounds
            bounds = Bounds(C * low, C * high, float(getattr(learners[at], "epsilon", 0)))
            start = dual if last is None else _stretched(dual, p, last, bounds)
            dual = duals[at] = solve(gram, start, bounds, tol, most_steps)
    return [duals[at] for at in range(len(learners))]


def _runs(learners: Sequence[Any]) -> Iterator[list[int]]:
    epsilons = [getattr(learner, "epsilon", 0) for learner in learners]
    for epsilon in set(epsilons):
        yield sorted((at for at, own in enumerate(epsilons) if own == epsilon), key=lambda at: learners[at].C)


def _stretched(dual: Dual, p: Floats, old: Bounds, new: Bounds) -> Dual:
    """The best multiple of a solution that the wider bounds allow. Its gradient needs no kernel value."""
    b, products = dual.b, p - dual.gradient
    if not b @ products > 0:
        return dual
    widening = float((new.high - new.low).sum() / (old.high - old.low).sum())
    factor = min(max((p @ b - new.epsilon * np.abs(b).sum()) / (b @ products), 1.0), widening)
    stretched = np.clip(factor * b, new.low, new.high)
    if factor == widening:
        stretched = np.where(b == old.high, new.high, np.where(b == old.low, new.low, stretched))
    return Dual(stretched, p - factor * products)
