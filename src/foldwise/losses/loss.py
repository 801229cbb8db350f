"""What every loss offers, and all that a user's own needs to define."""

from typing import Any, ClassVar, Self

import numpy as np

from foldwise.compiled.vector import DOUBLES, padded
from foldwise.core.arrays import Floats
from foldwise.core.errors import ParameterError
from foldwise.core.part import Part
from foldwise.losses import formulas

NO_BENDS = np.empty((0, 0))
_PROBED_ROWS = 4096


class Loss(Part):
    """For a loss of your own, define `value(y, score)` and `gradient(y, score)` on NumPy arrays.

    Both give one number for each row. `y` is the target, or for a classifier 1 for a class and 0 for the
    rest. Define `predict(score)` too if a score is not itself the prediction or the class's probability is
    known, and set `smooth = False` if the loss has a corner.
    """

    formula: ClassVar[int] = formulas.IN_PYTHON
    smooth: ClassVar[bool] = True
    for_classes: ClassVar[bool | None] = None
    """None if it may serve both regression and classification."""
    outputs = 1

    def value(self, y: Floats, score: Floats) -> Floats:
        raise ParameterError(f"{type(self).__name__} must define value(y, score).")

    def gradient(self, y: Floats, score: Floats) -> Floats:
        raise ParameterError(f"{type(self).__name__} must define gradient(y, score).")

    def predict(self, score: Floats) -> Floats:
        return score

    @property
    def setting(self) -> float:
        """The one number that a compiled formula may take."""
        return 0.0

    def sized(self, outputs: int) -> Self:
        """A copy for so many targets or classes."""
        copy = object.__new__(type(self))
        copy.__dict__ = vars(self) | {"outputs": outputs}
        return copy

    def check_targets(self, y: Floats) -> None:
        """Raise InputError for targets on which the loss is not defined."""

    def offset(self, y: Floats, weight: Floats) -> float:
        """What the formula's weighted sum leaves out, since no score changes it."""
        return 0.0

    def value_and_gradient(self, scores: Floats, y: Floats, weight: Floats) -> Floats:
        """Each model's weighted sum of losses. `scores` is overwritten with that sum's gradient.

        `scores` is (models, outputs, rows), and the rows fill whole vectors.
        """
        y = y.reshape(-1, len(weight))
        if self.formula == formulas.IN_PYTHON:
            return np.array([self._in_python(one, y, weight) for one in scores])
        values = np.empty(len(scores))
        formulas.of_models(self.formula, self.setting, scores, y, weight, NO_BENDS, values)
        return values

    def _in_python(self, scores: Floats, y: Floats, weight: Floats) -> float:
        value, real = 0.0, np.flatnonzero(weight)
        for score, target in zip(scores, y, strict=True):
            values, slopes = (method(target[real], score[real]) for method in (self.value, self.gradient))
            if np.shape(values) != real.shape or np.shape(slopes) != real.shape:
                raise ParameterError(
                    f"{type(self).__name__}'s value and gradient must return one number for each row."
                )
            value, score[:] = value + float(values @ weight[real]), 0.0
            score[real] = slopes * weight[real]
        return value

    def at(self, scores: Floats, y: Floats, weight: Floats) -> tuple[float, Floats]:
        """The same for one model and any number of rows, leaving `scores` as it is."""
        rows = np.arange(padded(len(weight), DOUBLES)) % len(weight)
        slopes = np.broadcast_to(scores, (self.outputs, len(weight))).take(rows, axis=1)
        shares = np.append(weight, np.zeros(len(rows) - len(weight)))
        [value] = self.value_and_gradient(slopes[None], y.take(rows, axis=-1), shares)
        return float(value), slopes[:, : len(weight)]

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        """The scores that minimize the loss if every row has the same. `y` is (targets, rows)."""
        return np.array([_Probe(self, target, weight).root() for target in np.atleast_2d(y)])

    def scales(self, y: Floats, weight: Floats, levels: Floats) -> tuple[Floats, float]:
        """A typical move of each score away from its level, and a typical change in a row's loss.

        In these units every loss curves about as much as half a squared error with a spread of one.
        """
        units, changes = np.transpose(
            [_Probe(self, target, weight).scales(level) for target, level in zip(y, levels, strict=True)]
        )
        return units, float(changes.mean())


class _Probe:
    """One target's loss as a function of a constant score, on evenly spread rows."""

    def __init__(self, loss: Loss, y: Floats, weight: Floats) -> None:
        stride = len(y) // _PROBED_ROWS + 1
        self.loss = loss.sized(1)
        self.y = y[::stride]
        self.shares = weight[::stride] / weight[::stride].sum()
        self.spread = float(np.sqrt(self.shares @ (self.y - self.shares @ self.y) ** 2)) or 1.0

    def slopes(self, score: float) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.loss.at(np.array([[score]]), self.y, self.shares)[1][0])

    def _distance(self, start: float, side: int, wanted: float, halvings: int) -> float:
        """How far to one side of `start` the mean slope, taken towards that side, first reaches `wanted`."""

        def short(distance: float) -> Any:
            return side * self.slopes(start + side * distance).sum() < wanted

        near, far = 0.0, min(self.spread, 1.0) / 64
        while short(far):
            near, far = far, 4 * far
            if far > 1e4 * max(self.spread, abs(self.y).max(), 1.0):
                return np.inf
        for _ in range(halvings):
            near, far = ((near + far) / 2, far) if short((near + far) / 2) else (near, (near + far) / 2)
        return far

    def root(self) -> float:
        """Zero where the slope never changes sign, as with one class."""
        side = 1 if self.slopes(0.0).sum() < 0 else -1
        distance = self._distance(0.0, side, 0.0, 45)
        return side * distance if np.isfinite(distance) else 0.0

    def scales(self, level: float) -> tuple[float, float]:
        typical = float(np.sqrt(np.sum(self.slopes(level) ** 2 / self.shares)))
        unit = 2 * min(self._distance(level, side, typical / 2, 8) for side in (1, -1))
        return (unit, unit * typical) if 0 < unit * typical < np.inf else (1.0, 1.0)
