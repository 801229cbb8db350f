"""Columns into rows, a cacheful at a time."""

from collections.abc import Sequence

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array

_COLUMNS_TOGETHER = 8


def by_rows(columns: Sequence[Array]) -> Array:
    """A row-major matrix, in float32 if every column is, and otherwise in float64."""
    dtype = np.float32 if all(column.dtype == np.float32 for column in columns) else np.float64
    matrix = np.empty((len(columns[0]), len(columns)), dtype)
    few = np.empty((_COLUMNS_TOGETHER, len(matrix)), dtype)
    for first in range(0, len(columns), len(few)):
        some = columns[first : first + len(few)]
        _place(np.stack(some, out=few[: len(some)]), first, matrix)
    return matrix


@kernel
def _place(columns: Array, first: int, matrix: Array) -> None:
    for row in range(len(matrix)):
        target = matrix[row, first:]
        for column in range(len(columns)):
            target[column] = columns[column, row]
