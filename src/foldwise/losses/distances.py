"""The losses that measure how far a score lies from a target, or from its side of a margin."""

from typing import ClassVar

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.rules import Rule
from foldwise.losses import formulas
from foldwise.losses.loss import Loss


class Squared(Loss):
    """(s - y)^2 / 2, which the mean minimizes."""

    formula, for_classes = formulas.SQUARED, False

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        y = np.atleast_2d(y)
        return np.asarray(y[:, 0] + (y - y[:, :1]) @ weight / weight.sum())

    def scales(self, y: Floats, weight: Floats, levels: Floats) -> tuple[Floats, float]:
        variances = (y - levels[:, None]) ** 2 @ weight / weight.sum()
        return np.sqrt(variances), float(variances.mean()) or 1.0


class Huber(Loss):
    """`Squared` for errors up to `delta`, in the target's units, and a straight line beyond."""

    formula, for_classes = formulas.HUBER, False
    rules: ClassVar[dict[str, Rule]] = {"delta": rules.POSITIVE}

    def __init__(self, delta: float = 1.0) -> None:
        self._keep(locals())

    @property
    def setting(self) -> float:
        return float(self.delta)


class Quantile(Loss):
    """The pinball loss, which the score with that share of the targets under it minimizes."""

    formula, for_classes, smooth = formulas.QUANTILE, False, False
    rules: ClassVar[dict[str, Rule]] = {"quantile": rules.SHARE}

    def __init__(self, quantile: float = 0.5) -> None:
        self._keep(locals())

    @property
    def setting(self) -> float:
        return float(self.quantile)

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        return np.asarray(
            np.quantile(np.atleast_2d(y), self.quantile, axis=1, weights=weight, method="inverted_cdf")
        )


class Absolute(Quantile):
    """|s - y|, which the median minimizes."""

    formula, quantile = formulas.ABSOLUTE, 0.5
    rules: ClassVar[dict[str, Rule]] = {}

    def __init__(self) -> None:
        pass


class Hinge(Loss):
    """max(0, 1 - t s), where t is 1 for a class and -1 for the rest. It gives no probabilities."""

    formula, for_classes, smooth = formulas.HINGE, True, False
