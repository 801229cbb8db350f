"""What a metric is: a function of a risk, which is the weighted mean of one term per row.

For most metrics a row's term is its loss. For the others it is the risk plus the row's influence on it, so
one set of formulas gives all of them their intervals and comparisons. Predictions have a leading axis for
candidates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.family import Response

Loss = Callable[[Array, Array], Floats]
Terms = Callable[[Array, Array, Floats, int], Floats]
Task = Literal["regression", "classification", "density", "multilabel", "sequence"]


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    response: Response
    loss: Loss
    loss_name: str
    form: Literal["risk", "root", "one_minus", "minus"] = "risk"
    limits: tuple[float, float] = (0, math.inf)
    """Of the risk."""
    influence: Terms | None = None
    within_folds: bool = False

    @property
    def greater_is_better(self) -> bool:
        return self.form in ("one_minus", "minus")

    def terms(self, y: Array, predicted: Array, weight: Floats, classes: int) -> Floats:
        """Of shape (candidates, rows), and NaN where these rows do not define the metric."""
        if self.influence is None:
            return self.loss(y, predicted)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.influence(y, predicted, weight / weight.sum(), classes)

    def value(self, risk: Any) -> Any:
        """The metric in its natural direction."""
        if self.form == "root":
            return np.sqrt(risk)
        if self.form == "one_minus":
            return 1 - risk
        return -risk if self.form == "minus" else risk

    def gain(self, before: Any, after: Any) -> Any:
        """How much better the metric is at the second risk than at the first."""
        return (self.value(after) - self.value(before)) * (1 if self.greater_is_better else -1)
