"""Turn each column of a training set into small codes. Code 0 is for a missing value."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.threads import each, slices
from foldwise.learners.trees.thresholds import between

_SAMPLED_ROWS = 100_000
_ABREAST = 64


class Bins(NamedTuple):
    """A number's code is one more than the count of its column's `edges` below it.

    A column of categories has its commonest ones as edges, and any other counts as missing. Each row of
    `edges` is filled up with infinity, to a power of two.
    """

    edges: Floats
    counts: Rows
    """Of each column's codes, with the missing one."""
    categorical: Array

    @classmethod
    def of(cls, X: Array, rows: Rows, most: int, categorical: Array) -> Bins:
        size = 2 ** int(np.ceil(np.log2(min(most, len(rows)) + 1)))
        bins = cls(np.full((X.shape[1], size), np.inf), np.empty(X.shape[1], np.intp), categorical)
        if len(rows) > (sampled := max(_SAMPLED_ROWS, 4 * most)):
            rows = np.sort(np.random.default_rng(0).choice(rows, sampled, replace=False, shuffle=False))

        def fill(part: slice) -> None:
            values = np.empty((part.stop - part.start, len(rows)))
            _gather(X, rows, part.start, values)
            values.sort(axis=1)
            _cut(values, most, bins.edges[part], bins.counts[part])
            for at in np.flatnonzero(categorical[part]):
                levels, counts = np.unique(values[at][values[at] < np.inf], return_counts=True)
                kept = np.sort(levels[np.argsort(-counts, kind="stable")[:most]])
                bins.edges[part][at], bins.counts[part][at] = np.inf, len(kept) + 1
                bins.edges[part][at, : len(kept)] = kept

        each(fill, slices(X.shape[1], max(2**17 // len(rows), 8)))
        return bins

    def encode(self, X: Array, rows: Rows, places: Rows, codes: Array) -> None:
        """Fill `codes`, which has a row for each of `rows`, and each column at its place."""
        each(
            lambda part: _encode(read_only(X), rows[part], self, places, codes[part]),
            slices(len(rows), 2**17 // X.shape[1] + _ABREAST),
        )


@kernel
def _gather(X: Array, rows: Rows, first: int, values: Floats) -> None:
    for slot in range(len(rows)):
        for column in range(len(values)):
            value = X[rows[slot], first + column]
            values[column, slot] = value if value == value else np.inf


@kernel
def _cut(values: Floats, most: int, edges: Floats, counts: Rows) -> None:
    """A bin for each value if they are few. Otherwise bins share evenly the rows that are still left."""
    for column in range(len(values)):
        ordered, present, distinct = values[column], 0, 1
        while present < len(ordered) and ordered[present] < np.inf:
            distinct += present > 0 and ordered[present] > ordered[present - 1]
            present += 1
        made = start = 0
        for at in range(1, present):
            if ordered[at] > ordered[at - 1]:
                if distinct <= most - made or (at - start) * (most - made) >= present - start:
                    edges[column, made] = between(ordered[at - 1], ordered[at])
                    made = made + 1
                    start = at
                distinct -= 1
        counts[column] = made + 2


@kernel
def _encode(X: Array, rows: Rows, bins: Bins, places: Rows, codes: Array) -> None:
    """Binary searches without a branch, several abreast."""
    values, below = np.empty(_ABREAST), np.empty(_ABREAST, np.uintp)
    for first in range(0, len(rows), _ABREAST):
        count = min(_ABREAST, len(rows) - first)
        for column in range(X.shape[1]):
            edges, reach = bins.edges[column], bins.edges.shape[1] // 2
            for slot in range(count):
                values[slot], below[slot] = X[rows[first + slot], column], 0
            while reach:
                if reach < bins.counts[column]:
                    for slot in range(count):
                        below[slot] += np.uintp(reach) * (
                            edges[below[slot] + np.uintp(reach - 1)] < values[slot]
                        )
                reach //= 2
            for slot in range(count):
                known = values[slot] == (edges[below[slot]] if bins.categorical[column] else values[slot])
                codes[first + slot, places[column]] = (below[slot] + np.uintp(1)) * known
