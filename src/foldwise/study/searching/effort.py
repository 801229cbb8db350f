"""How much work an effort allows, and about how much each family takes.

Work is counted from a table's shape alone, so the same table gets the same candidates on any machine. The
unit is roughly a second of one core.
"""

import math
from typing import NamedTuple

EFFORTS = {"quick": 0.2, "standard": 1.0, "thorough": 8.0}
_NANO = 1e-9


class Size(NamedTuple):
    """`width` is after encoding, and `outputs` counts a model's scores.

    Each cost is of one fit on all rows.
    """

    rows: int
    columns: int
    width: int
    classes: int

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    def allowance(self, effort: str) -> float:
        """For all folds and the final fit together."""
        return EFFORTS[effort] * (7 + 0.01 * math.sqrt(self.rows * self.columns * self.outputs))

    def linear(self, width: float) -> float:
        passes = 90 * self.outputs if self.classes else 0.03 * min(width, self.rows)
        return _NANO * (self.rows * width * (25 + passes) + 0.5 * min(width, self.rows) ** 3)

    def class_densities(self) -> float:
        per_row = 400 + self.width * (20 + self.width * (0.1 + 0.05 * self.classes))
        return _NANO * (self.rows * per_row + self.classes * (5 * self.width**3 + 2e6))

    def sparse_linear(self, cells: int) -> float:
        return _NANO * cells * (100 + 300 * self.outputs)

    def graph(self, unlabelled: int) -> float:
        return self._replace(rows=self.rows + unlabelled).neighbours() + _NANO * 3000 * unlabelled

    def tree(self) -> float:
        return _NANO * self.rows * self.columns * (40 + 8 * math.log2(self.rows))

    def neighbours(self) -> float:
        return _NANO * self.rows * (self.rows * (self.width + 8) * 0.012 + 3000 + 30 * self.width)

    def machine(self) -> float:
        pairs = self.classes * (self.classes - 1) / 2
        return _NANO * (self.rows**2 * (20 + 0.2 * self.width) * max(self.classes * 0.7, 1) + 3e6 * pairs)

    def kernel_features(self, landmarks: int) -> float:
        return self.linear(landmarks) + _NANO * landmarks * (self.rows * self.width * 0.1 + landmarks**2)

    def boosting_round(self, leaves: int) -> float:
        per_row = 8 + math.log2(leaves) * (2.5 + 0.3 * self.columns)
        return _NANO * self.outputs * (self.rows * per_row + 150 * leaves * self.columns + 5000)

    def forest_tree(self, share: float, leaf: int) -> float:
        per_level = (25 + 22 * math.ceil(share * self.columns / 8)) * (
            0.5 + self.classes / 20 if self.classes else 1
        )
        return _NANO * self.rows * math.log2(self.rows / leaf + 2) * per_level

    def epoch(self, hidden: tuple[int, ...]) -> float:
        weights = self.width * hidden[0] + sum(hidden[1:]) * hidden[0] + hidden[-1] * self.outputs
        return _NANO * (self.rows * (100 + 0.08 * weights) + 100_000)
