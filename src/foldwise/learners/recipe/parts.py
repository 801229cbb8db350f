"""A recipe's models and penalties."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from foldwise.compiled.activations import ACTIVATIONS
from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.part import Part
from foldwise.core.rules import Rule

LAYER_SIZES = rules.whole(1) | Rule(
    lambda value: rules.SEQUENCE.accepts(value) and all(map(rules.whole(1).accepts, value)), "a list of those"
)


class Model(Part):
    @property
    def hidden(self) -> list[int]:
        return []

    def start(self, widths: list[int], random: Any) -> list[Floats]:
        """A matrix for each layer, with the biases as its last row."""
        return [np.zeros((widths[0] + 1, widths[1]))]


class Linear(Model):
    """Each score is a weighted sum of the columns. A penalty is on the coefficients, in the data's units."""

    rules: ClassVar[dict[str, Rule]] = {"fit_intercept": rules.BOOLEAN}
    activation = "identity"

    def __init__(self, fit_intercept: bool = True) -> None:
        self._keep(locals())


class Multilayer(Model):
    """Dense hidden layers. A penalty is on the weights for standardized columns and targets."""

    rules: ClassVar[dict[str, Rule]] = {
        "hidden_layer_sizes": LAYER_SIZES,
        "activation": rules.one_of(*ACTIVATIONS),
    }
    fit_intercept = True

    def __init__(self, hidden_layer_sizes: Any = (100,), activation: str = "relu") -> None:
        self._keep(locals())

    @property
    def hidden(self) -> list[int]:
        return [int(size) for size in np.atleast_1d(self.hidden_layer_sizes)]

    def start(self, widths: list[int], random: Any) -> list[Floats]:
        """Glorot and Bengio's uniform draws."""
        gain = 2.0 if self.activation == "logistic" else 6.0
        return [random.uniform(-1, 1, (a + 1, b)) * np.sqrt(gain / (a + b)) for a, b in pairwise(widths)]


class Penalty(Part):
    rules: ClassVar[dict[str, Rule]] = {"alpha": rules.number()}

    def __init__(self, alpha: float = 1e-4) -> None:
        self._keep(locals())

    def strengths(self, batch_weight: float) -> tuple[float, float]:
        """Of |w| and of w^2 / 2, beside the mean loss."""
        return float(self.alpha * self.l1_ratio), float(self.alpha * (1 - self.l1_ratio))


class L2(Penalty):
    """alpha |w|^2 / 2, added to the mean loss."""

    l1_ratio = 0.0


class L1(Penalty):
    """alpha times the sum of |w|, added to the mean loss."""

    l1_ratio = 1.0


class ElasticNet(Penalty):
    """`L1` with the share `l1_ratio` of alpha, and `L2` with the rest."""

    rules: ClassVar[dict[str, Rule]] = {**Penalty.rules, "l1_ratio": rules.number(0, 1)}

    def __init__(self, alpha: float = 1e-4, l1_ratio: float = 0.5) -> None:
        self._keep(locals())
