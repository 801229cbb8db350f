"""Linear scores of rows, in float64 and without a copy of X."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.packing import NO_TARGET, NO_WEIGHT, pack_rows
from foldwise.compiled.sparse_rows import SparseRows, times
from foldwise.compiled.vector import (
    DOUBLES,
    cell,
    load,
    load_doubles,
    load_some,
    multiply_add,
    put,
    total,
)
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.threads import each, slices, working

_FEW_OUTPUTS = 6


def affine(X: Matrix, rows: Rows | None, origin: Floats, slopes: Floats, levels: Floats) -> Floats:
    """slopes (X[rows] - origin)^T + levels, of shape (outputs, rows). X may be in any order, or CSR."""
    chosen, width = np.arange(X.shape[0]) if rows is None else rows, X.shape[1]
    if not isinstance(X, np.ndarray):
        return np.asarray((times(SparseRows.of(X), chosen, slopes.T) + (levels - slopes @ origin)).T)
    X, result = read_only(X), np.empty((len(slopes), len(chosen)))
    if len(slopes) <= _FEW_OUTPUTS and X.flags.c_contiguous:
        origin, slopes, levels = (np.array(one, np.float64, order="C") for one in (origin, slopes, levels))
        each(
            lambda task: _few_products(X, chosen, task.start, task.stop, origin, slopes, levels, result),
            slices(len(chosen), 2**19 // width + 64),
        )
        return result
    has_levels = levels.any()

    def fill(task: slice) -> None:
        size = min(2**15 // width + 64, task.stop - task.start)
        chunk = np.empty((size, width), order="C" if X.flags.c_contiguous else "F")
        for start in range(task.start, task.stop, size):
            part = slice(start, min(start + size, task.stop))
            packed = chunk[: part.stop - start]
            if X.flags.c_contiguous:
                pack_rows(X, NO_TARGET, NO_WEIGHT, chosen[part], origin, packed)
            else:
                np.subtract(X[part if rows is None else rows[part]], origin, out=packed)
            scores = np.matmul(slopes, packed.T, out=result[:, part])
            if has_levels:
                scores += levels[:, None]

    with working(), np.errstate(invalid="ignore"):
        each(fill, slices(len(chosen), 2**20 // width + 64))
    return result


@kernel
def _few_products(
    X: Array,
    rows: Rows,
    first: int,
    last: int,
    origin: Floats,
    slopes: Floats,
    levels: Floats,
    result: Floats,
) -> None:
    """With few outputs, packing the rows for BLAS would cost more than the products."""
    width = X.shape[1]
    whole, rest = width - width % DOUBLES, width % DOUBLES
    for position in range(first, last):
        start = cell(rows, position) * width
        end = load_some(X, start + whole, rest) - load_some(origin, whole, rest)
        for output in range(len(slopes)):
            lanes = end * load_some(slopes, output * width + whole, rest)
            for at in range(0, whole, DOUBLES):
                offsets = load_doubles(X, start + at) - load(origin, at)
                lanes = multiply_add(offsets, load(slopes, output * width + at), lanes)
            put(result, output * len(rows) + position, total(lanes) + cell(levels, output))
