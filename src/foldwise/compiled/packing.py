"""Centred, weighted copies of some rows, small enough to stay in the cache."""

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, load_some, store_some
from foldwise.core.arrays import Array, Floats, Rows, read_only

NO_WEIGHT = read_only(np.empty(0))
"""What kernels take for rows of equal weight."""


NO_TARGET = read_only(np.empty((0, 0)))
NO_LABELS = read_only(np.empty(0, np.intp))


@step
def pack_into(X: Array, Y: Floats, weight: Floats, rows: Rows, origin: Floats, packed: Floats) -> None:
    columns = X.shape[1]
    for position in range(len(rows)):
        row = rows[position]
        root = np.sqrt(weight[row]) if len(weight) else 1.0
        target = packed[position]
        for at in range(0, columns, DOUBLES):
            offsets = load_some(X, row * columns + at, columns - at) - load_some(origin, at, columns - at)
            store_some(target, at, columns - at, root * offsets)
        for column in range(Y.shape[1]):
            target[columns + column] = root * (Y[row, column] - origin[columns + column])
        for column in range(len(origin), len(target)):
            target[column] = root


@kernel
def pack_rows(X: Array, Y: Floats, weight: Floats, rows: Rows, origin: Floats, packed: Floats) -> None:
    """packed[i] = sqrt(w) [x - origin, y - origin, 1, 1 ...] for row rows[i]."""
    pack_into(X, Y, weight, rows, origin, packed)
