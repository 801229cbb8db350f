"""A linear objective over rows that are elsewhere. A step costs one pass for all models together."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.solvers.linear.objective import LinearObjective

_STEPS = 15


def _evaluate(points: Floats, objective: LinearObjective) -> tuple[Floats, Floats]:
    return objective.evaluate(points)


def _hessian(points: Floats, objective: LinearObjective) -> Floats:
    return objective.hessian(points)


class StreamedObjective:
    """Values and gradients are of all the rows. Curvatures only steer, so they are `held`'s.

    `held` is a sample with the weight of all, and `total(f)` sums f over the objectives of all chunks.
    `scatter` is each column's: it keeps a column that the sample never varies from seeming flat.
    """

    exact = False

    def __init__(
        self, held: LinearObjective, total: Callable[[Callable[[LinearObjective], Any]], Any], scatter: Floats
    ) -> None:
        self.held, self.total, self.shifts = held, total, held.shifts
        self.least = 1e-4 * np.tile(np.append(scatter, [0.0] * held.intercept), held.loss.outputs)

    def evaluate(self, points: Floats, which: Any = None) -> tuple[Floats, Floats]:
        values, gradients = self.total(partial(_evaluate, points))
        return values, gradients

    def hessian(self, points: Floats) -> Floats:
        return np.asarray(self.total(partial(_hessian, points)))

    def curvature(self, points: Floats, which: Any = None) -> Floats:
        found = self.held.curvature(points)
        diagonal = found if found.ndim == 3 else np.einsum("prii->pri", found)
        np.maximum(diagonal, np.resize(self.least, diagonal.shape[1:]), out=diagonal)
        return found

    def steps_per_curvature(self, problems: int) -> int:
        return _STEPS
