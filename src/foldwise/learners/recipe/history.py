"""What training has reached after each pass, and whether to go on."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.errors import DivergenceError
from foldwise.core.threads import checkpoint

RUNAWAY = 1e4
"""Times the objective at the start."""


class Stop(NamedTuple):
    """The model to deliver after some passes, and its objective."""

    passes: int
    weights: Array
    value: float


class History:
    """A pass is an epoch or an iteration. `stops` gets the model for each of the `wanted` numbers of them."""

    def __init__(
        self, wanted: Collection[int], tol: float, patience: float, validate: Callable[[Array], float] | None
    ) -> None:
        self.wanted, self.tol, self.patience, self.validate = wanted, tol, patience, validate
        self.most, self.start = max(wanted), 1.0
        """A fit's objective starts near one, by the choice of its units."""
        self.values: list[float] = []
        self.scores: list[float] = []
        self.stops: dict[int, Stop] = {}
        self.converged, self.idle, self._best, self.cause = False, 0, -np.inf, ""
        self._latest: Stop | None = None
        self.report: Callable[[int, float], None] | None = None

    def note(self, value: float, weights: Array) -> None:
        checkpoint()
        self.values.append(float(value))
        passes = len(self.values)
        if self.report:
            self.report(passes, value)
        if not (value < RUNAWAY * self.start and np.isfinite(weights).all()):
            state = f"grew {value / self.start:.1g}-fold" if np.isfinite(value) else "overflowed"
            raise DivergenceError(f"Training diverged: the loss {state} in pass {passes}. {self.cause}")
        merit = self.validate(weights) if self.validate else -value
        self.scores += [merit] * bool(self.validate)
        self.idle = 0 if merit >= self._best + self.tol else self.idle + 1
        if not self.validate or merit > self._best or self._latest is None:
            self._latest = Stop(passes, weights.copy(), value)
        self._best = max(self._best, merit)
        if passes in self.wanted:
            self.stops[passes] = self._latest._replace(passes=passes)

    @property
    def stalled(self) -> bool:
        return self.idle > self.patience

    @property
    def spent(self) -> bool:
        return len(self.values) >= self.most

    def stop(self, most: int) -> Stop:
        assert self._latest is not None
        return self.stops.get(most, self._latest._replace(passes=len(self.values)))
