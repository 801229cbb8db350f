"""Sparse rows as kernels take them, and their products with contiguous arrays."""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, cell, load_some, multiply_add, put, splat, store_some
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.threads import each, slices


class SparseRows(NamedTuple):
    """The parts of a CSR matrix."""

    starts: Array
    columns: Array
    values: Floats
    width: int

    @classmethod
    def of(cls, X: Matrix) -> SparseRows:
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
    total = 0.0
    for at in cells_of(X, row):
        total += cell(X.values, at) * cell(vector, cell(X.columns, at))
    return total


@step
def add_row(X: SparseRows, row: int, factor: float, target: Array) -> None:
    for at in cells_of(X, row):
        column = cell(X.columns, at)
        put(target, column, cell(target, column) + factor * cell(X.values, at))


@step
def wipe_row(X: SparseRows, row: int, target: Floats) -> None:
    for at in cells_of(X, row):
        target[np.uintp(X.columns[at])] = 0.0


@step
def _row_times(X: SparseRows, row: int, matrix: Floats, first: int) -> Any:
    """A row's products with one vector's worth of the matrix's columns."""
    outputs, sums = matrix.shape[1], splat(0.0)
    for at in cells_of(X, row):
        theirs = load_some(matrix, np.intp(cell(X.columns, at)) * outputs + first, outputs - first)
        sums = multiply_add(cell(X.values, at), theirs, sums)
    return sums


def times(X: SparseRows, rows: Rows, matrix: Floats) -> Floats:
    """X[rows] @ matrix, with no copy of the rows. For few cells, nor of a matrix that lies by columns."""
    product = np.empty((len(rows), matrix.shape[1]))
    by_columns = matrix.flags.f_contiguous
    if by_columns and (matrix.shape[1] == 1 or len(X.values) * len(rows) < X.width * len(X.starts)):
        _dots(X, read_only(rows), read_only(np.asarray(matrix.T, np.float64)), product)
    else:
        _times(X, read_only(rows), read_only(np.ascontiguousarray(matrix, np.float64)), product)
    return product


@kernel
def _dots(X: SparseRows, rows: Rows, vectors: Floats, product: Floats) -> None:
    for output, vector in enumerate(vectors):
        for slot, row in enumerate(rows):
            product[slot, output] = dot_row(X, row, vector)


@kernel
def _times(X: SparseRows, rows: Rows, matrix: Floats, product: Floats) -> None:
    outputs = matrix.shape[1]
    for slot, row in enumerate(rows):
        for first in range(0, outputs, DOUBLES):
            store_some(product, slot * outputs + first, outputs - first, _row_times(X, row, matrix, first))


def centred_gram_times(X: SparseRows, mean: Floats, weight: Floats, matrix: Floats) -> Floats:
    """Z^T diag(weight) Z matrix for Z = X - mean, in one pass over the cells."""
    matrix, shifts = np.ascontiguousarray(matrix), mean @ matrix

    def of_part(part: slice) -> Floats:
        images, sums = np.zeros(matrix.shape), np.zeros(len(shifts))
        _add_images(X, weight, part.start, part.stop, matrix, shifts, images, sums)
        return images - mean[:, None] * sums

    parts = 1 + min(len(X.values) * len(shifts) // 2**18, len(X.values) // (8 * X.width), 3)
    return np.asarray(sum(each(of_part, slices(len(weight), len(weight) // parts + 1))))


@kernel
def _add_images(
    X: SparseRows,
    weight: Floats,
    first: int,
    last: int,
    matrix: Floats,
    shifts: Floats,
    images: Floats,
    sums: Floats,
) -> None:
    outputs = matrix.shape[1]
    for row in range(first, last):
        if outputs == 1:
            score = weight[row] * (dot_row(X, row, matrix) - shifts[0])
            add_row(X, row, score, images)
            sums[0] += score
            continue
        for output in range(0, outputs, DOUBLES):
            left = outputs - output
            scores = weight[row] * (_row_times(X, row, matrix, output) - load_some(shifts, output, left))
            store_some(sums, output, left, load_some(sums, output, left) + scores)
            for at in cells_of(X, row):
                to = np.intp(cell(X.columns, at)) * outputs + output
                store_some(
                    images, to, left, multiply_add(cell(X.values, at), scores, load_some(images, to, left))
                )
