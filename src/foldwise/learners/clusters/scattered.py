"""What k-means needs of sparse rows, at a cost of stored cells x centres."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.sparse_rows import SparseRows, add_row, cells_of, times
from foldwise.compiled.vector import (
    cell,
)
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.learners.sparsity import far_columns, partly_centred


class Scattered(NamedTuple):
    """In place of panels: (X[rows] - origin) / unit, which is never formed."""

    X: Matrix
    rows: Rows
    origin: Floats
    unit: float

    @classmethod
    def of(cls, X: Matrix, rows: Rows, origin: Floats, unit: float) -> Scattered:
        if (far := far_columns(origin, unit)).any():
            (X, origin), rows = partly_centred(X[rows], origin, far), np.arange(len(rows))
        return cls(X, rows, origin, unit)

    def measured(self, centres: Floats) -> tuple[Floats, Floats]:
        """Against centres that a `Frame` laid out: the results of `distances` and of `nearest`."""
        origin, cells = self.origin / self.unit, SparseRows.of(self.X)
        found, best = times(cells, self.rows, centres.T), np.empty((2, len(self.rows)))
        of_zeros = centres[:, -1] - centres[:, :-1] @ origin + origin @ origin
        _to_squares(cells, self.rows, 1 / self.unit, origin, of_zeros, found, best)
        return found.T, best


@kernel
def move_scattered_rows(
    X: SparseRows,
    rows: Rows,
    weight: Floats,
    origin: Floats,
    found: Array,
    labels: Array,
    sums: Floats,
) -> None:
    """Fill zeroed sums with the change from the rows that move. The origin comes off once, at the end."""
    width = X.width
    for slot, row in enumerate(rows):
        if found[slot] != labels[slot]:
            for sign in range(-1 if labels[slot] >= 0 else 1, 2, 2):
                own = sums[labels[slot] if sign < 0 else np.intp(found[slot])]
                share = sign * weight[slot]
                add_row(X, row, share, own)
                own[width], own[width + 1] = own[width] + share, own[width + 1] + sign
            labels[slot] = found[slot]
    for centre in range(len(sums)):
        for column in range(width):
            sums[centre, column] -= sums[centre, width] * origin[column]


@kernel
def _to_squares(
    X: SparseRows, rows: Rows, factor: float, origin: Floats, of_zeros: Floats, products: Floats, best: Floats
) -> None:
    """Each row's products with the centres correct the squared distances of a row of zeros."""
    for slot, row in enumerate(rows):
        length, label, least = 0.0, 0, np.inf
        for at in cells_of(X, row):
            value = cell(X.values, at) * factor
            length += value * (value - 2 * cell(origin, cell(X.columns, at)))
        for centre in range(len(of_zeros)):
            square = products[slot, centre] = max(
                of_zeros[centre] + factor * products[slot, centre] + length, 0.0
            )
            label, least = centre if square < least else label, min(square, least)
        best[0, slot], best[1, slot] = label, least
