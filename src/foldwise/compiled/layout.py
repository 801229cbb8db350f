"""Columns into rows."""

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array


@kernel
def transpose(columns: Array, rows: Array) -> None:
    """rows[:] = columns.T, faster than NumPy while both fit in the cache."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            rows[row, column] = columns[column, row]
