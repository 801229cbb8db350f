"""Sparse rows as kernels take them, and their products."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, cell, load_some, multiply_add, splat, store_some
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only


class SparseRows(NamedTuple):
    """The parts of a CSR matrix."""

    starts: Array
    columns: Array
    values: Floats
    width: int

    @classmethod
    def of(cls, X: Matrix) -> "SparseRows":
        X = X.tocsr()
        return cls(
            read_only(np.ascontiguousarray(X.indptr)),
            read_only(np.ascontiguousarray(X.indices)),
            read_only(np.ascontiguousarray(X.data, np.float64)),
            int(X.shape[1]),
        )


@step
def cells_of(X: SparseRows, row: int) -> range:
    """Unsigned, which spares each use Numba's test for a negative index."""
    return range(np.uintp(X.starts[row]), np.uintp(X.starts[row + 1]))


@step
def dot_row(X: SparseRows, row: int, vector: Floats) -> float:
    """`vector` is contiguous."""
    total = 0.0
    for at in cells_of(X, row):
        total += cell(X.values, at) * cell(vector, cell(X.columns, at))
    return total


@step
def add_row(X: SparseRows, row: int, factor: float, target: Array) -> None:
    for at in cells_of(X, row):
        target[np.uintp(X.columns[at])] += factor * X.values[at]


@step
def wipe_row(X: SparseRows, row: int, target: Floats) -> None:
    for at in cells_of(X, row):
        target[np.uintp(X.columns[at])] = 0.0


def times(X: SparseRows, rows: Rows, matrix: Floats) -> Floats:
    """X[rows] @ matrix, with no copy of the rows."""
    product = np.empty((len(rows), matrix.shape[1]))
    _times(X, read_only(rows), read_only(np.ascontiguousarray(matrix, np.float64)), product)
    return product


@kernel
def _times(X: SparseRows, rows: Rows, matrix: Floats, product: Floats) -> None:
    outputs = matrix.shape[1]
    for slot, row in enumerate(rows):
        if outputs == 1:
            product[slot, 0] = dot_row(X, row, matrix)
            continue
        for first in range(0, outputs, DOUBLES):
            sums = splat(0.0)
            for at in cells_of(X, row):
                theirs = load_some(matrix, np.intp(cell(X.columns, at)) * outputs + first, outputs - first)
                sums = multiply_add(cell(X.values, at), theirs, sums)
            store_some(product, slot * outputs + first, outputs - first, sums)
