"""What k-means needs of sparse rows, at a cost of stored cells x centres."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import kernel
from foldwise.compiled.sparse_rows import SparseRows, add_row, cells_of
from foldwise.compiled.vector import (
    DOUBLES,
    cell,
    load_some,
    multiply_add,
    store_some,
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
    def of(cls, X: Matrix, rows: Rows, origin: Floats, unit: float) -> "Scattered":
        if (far := far_columns(origin, unit)).any():
            (X, origin), rows = partly_centred(X[rows], origin, far), np.arange(len(rows))
        return cls(X, rows, origin, unit)

    def measured(self, centres: Floats) -> tuple[Floats, Floats]:
        """Against centres that a `Frame` laid out: the results of `distances` and of `nearest`."""
        origin, columns = self.origin / self.unit, np.ascontiguousarray(centres.T)
        of_zeros = centres[:, -1] - centres[:, :-1] @ origin + origin @ origin
        found, best = np.empty((len(self.rows), len(centres))), np.empty((2, len(self.rows)))
        _squares(SparseRows.of(self.X), self.rows, 1 / self.unit, origin, columns, of_zeros, found)
        _least(found, best)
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
                own, share = sums[labels[slot] if sign < 0 else np.intp(found[slot])], sign * weight[slot]
                add_row(X, row, share, own)
                own[width], own[width + 1] = own[width] + share, own[width + 1] + sign
            labels[slot] = found[slot]
    for centre in range(len(sums)):
        for column in range(width):
            sums[centre, column] -= sums[centre, width] * origin[column]


@kernel
def _least(found: Floats, best: Floats) -> None:
    for slot in range(len(found)):
        label, least = 0, found[slot, 0]
        for centre in range(1, found.shape[1]):
            square = found[slot, centre]
            label, least = centre if square < least else label, square if square < least else least
        best[0, slot], best[1, slot] = label, least


@kernel
def _squares(
    X: SparseRows,
    rows: Rows,
    factor: float,
    origin: Floats,
    centres: Floats,
    of_zeros: Floats,
    found: Floats,
) -> None:
    """Each stored cell corrects the squared distances of a row of zeros."""
    count = centres.shape[1]
    for slot, row in enumerate(rows):
        for first in range(0, count, DOUBLES):
            products, length = load_some(of_zeros, first, count - first), 0.0
            for at in cells_of(X, row):
                value, column = cell(X.values, at) * factor, np.intp(cell(X.columns, at))
                products = multiply_add(
                    value, load_some(centres, column * count + first, count - first), products
                )
                length += value * (value - 2 * cell(origin, column))
            store_some(found, slot * count + first, count - first, larger(products + length, 0.0))
