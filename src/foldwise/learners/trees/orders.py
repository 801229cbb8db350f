"""Each column's rows in order of value, sorted once and then only filtered and partitioned.

An entry is `row << 1 | fresh`, where `fresh` says that its value differs from the entry before. So the
search for a split never looks at X, and no tolerance decides which values are equal. Missing values come
last, as one run.
"""

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each, slices

ONE = np.uint64(1)
"""Unsigned indices spare the inner loops Numba's test for negative ones."""


def sort_columns(X: Array) -> tuple[Array, Array]:
    """The entries as (columns, rows), and whether each column has a missing value."""
    orders, has_missing = np.empty(X.shape[::-1], np.uint32), np.zeros(X.shape[1], bool)

    def sort(part: slice) -> None:
        values = np.empty((part.stop - part.start, len(X)))
        _gather(X, part.start, values, has_missing[part])
        _encode(values, values.argsort(axis=1), orders[part])

    each(sort, slices(X.shape[1], max(2**15 // len(X), min(8, 2**19 // len(X)), 1)))
    return orders, has_missing


def keep_rows(orders: Array, rows: Rows) -> Array:
    """A copy of the entries of some rows only."""
    kept = np.zeros(orders.shape[1], np.uint8)
    kept[rows] = 1
    # `partition` writes one cell past the rows that it keeps.
    result = np.empty((len(orders), len(rows) + 1), np.uint32)
    each(lambda part: _filter(orders[part], kept, result[part]), slices(len(orders), 2**19 // len(kept)))
    return result


@kernel
def _gather(X: Array, first: int, values: Floats, has_missing: Array) -> None:
    for row in range(len(X)):
        for column in range(len(values)):
            value = X[row, first + column]
            if value != value:
                value, has_missing[column] = np.inf, True
            values[column, row] = value


@kernel
def _encode(values: Floats, ranked: Rows, orders: Array) -> None:
    for column in range(len(values)):
        before = -np.inf
        for position in range(values.shape[1]):
            row = ranked[column, position]
            value = values[column, row]
            orders[column, position] = row << 1 | (value != before)
            before = value


@kernel
def _filter(orders: Array, kept: Array, result: Array) -> None:
    spare = np.empty(orders.shape[1] + 1, np.uint32)
    for column in range(len(orders)):
        partition(orders[column], kept, result[column], spare)


@step
def partition(entries: Array, goes_left: Array, left: Array, right: Array) -> int:
    """Deal entries to two sides, in order and without a branch. `left` may be `entries` itself."""
    lefts = rights = fresh_left = fresh_right = np.uint64(0)
    for position in range(np.uint64(len(entries))):
        entry = np.uint64(entries[position])
        side = np.uint64(goes_left[entry >> ONE])
        # An entry is fresh on its side if any entry since that side's last one was.
        to_left, to_right = entry | fresh_left, entry | fresh_right
        left[lefts], right[rights] = to_left, to_right
        fresh_left, fresh_right = to_left & (side ^ ONE), to_right & side
        lefts += side
        rights += side ^ ONE
    return np.intp(lefts)  # type: ignore[return-value]
