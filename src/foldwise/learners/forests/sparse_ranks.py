"""Let a forest's search for splits skip the zeros of a sparse matrix.

A histogram's cells are integers, so the zeros' share is exactly the node's less that of the other rows, and
the trees are those that the dense matrix gives.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.eights import EIGHT
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import cell, put
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.learners.trees.cells import Cells
from foldwise.learners.trees.thresholds import between


class Listed(NamedTuple):
    """The cells that are not zero, by column and by row, and room for one node at a time."""

    column_starts: Rows
    rows: Array
    codes: Array
    zero_codes: Array
    row_starts: Rows
    columns: Array
    slots: Array
    """Each row's position in the node, or -1."""
    used: Array
    """Marks the columns that the node's rows have cells in."""
    lane_slots: Array
    """The position of each of the ranks that `gather` found."""
    lane_counts: Rows

    def with_own_room(self) -> Listed:
        return Listed(*self[:-4], *(array.copy() for array in self[-4:]))


def rank_cells(X: Matrix) -> tuple[Array, Floats, Listed]:
    """The codes and edges that `Bins` gives where each value has its own bin."""
    cells, (count, width) = Cells.of(X), X.shape
    starts = np.append(0, np.bincount(cells.columns, minlength=width).cumsum())
    listed = Listed(
        starts,
        cells.rows,
        np.empty(len(cells.rows), np.uint16),
        np.ones(width, np.uint16),
        X.indptr.astype(np.intp),
        X.indices.astype(np.uint32),
        np.full(count, -1, np.int32),
        np.zeros(width, bool),
        np.empty((count + 1) * EIGHT, np.int32),
        np.empty(EIGHT, np.intp),
    )
    edges = np.empty((width, np.diff(starts).max() + 1))
    codes = np.empty(X.shape, np.uint16)
    _rank(cells.values, listed, edges)
    codes[:] = listed.zero_codes
    codes[cells.rows, cells.columns] = listed.codes
    return codes, edges, listed


@kernel
def _rank(values: Floats, listed: Listed, edges: Floats) -> None:
    for column in range(len(edges)):
        at, stop = listed.column_starts[column], listed.column_starts[column + 1]
        has_zeros, code, low = stop - at < len(listed.slots), 0, -np.inf
        while at < stop or has_zeros:
            at_zeros = has_zeros and (at == stop or values[at] > 0)
            high = 0.0 if at_zeros else values[at]
            if code and high > low:
                edges[column, code - 1] = between(low, high)
            code, low = code + (high > low), high
            if at_zeros:
                listed.zero_codes[column], has_zeros = code, False
            else:
                listed.codes[at], at = code, at + 1
        if stop - listed.column_starts[column] == len(listed.slots):
            listed.zero_codes[column] = 0


@step
def mark(listed: Listed, rows: Rows, wanted: int, enters: np.bool_) -> bool:
    """Enter a node or leave it. Returns whether it is small enough for `used` to be worth filling."""
    is_small = len(rows) * len(listed.columns) < 32 * wanted * len(listed.slots)
    for slot in range(len(rows)):
        row = cell(rows, slot)
        put(listed.slots, row, slot if enters else -1)
        if is_small:
            for at in range(cell(listed.row_starts, row), cell(listed.row_starts, row + 1)):
                listed.used[cell(listed.columns, at)] = enters
    return is_small


@step
def gather(listed: Listed, codes: Array, rows: Rows, columns: Rows, ranks: Array) -> int:
    """Fill eight lanes with the ranks of the node's cells, and then with that of zero. Returns how far."""
    longest = 0
    for lane in range(EIGHT):
        column, found = columns[lane], 0
        first, last = listed.column_starts[column], listed.column_starts[column + 1]
        if last - first < 2 * len(rows):
            for at in range(first, last):
                slot = cell(listed.slots, cell(listed.rows, at))
                put(ranks, found * EIGHT + lane, cell(listed.codes, at))
                put(listed.lane_slots, found * EIGHT + lane, slot)
                found += slot >= 0
        else:
            for position in range(len(rows)):
                code = cell(codes, cell(rows, position) * codes.shape[1] + column)
                put(ranks, found * EIGHT + lane, code)
                put(listed.lane_slots, found * EIGHT + lane, position)
                found += code != listed.zero_codes[column]
        listed.lane_counts[lane], longest = found, max(longest, found)
    length = min(longest + 1, len(rows))
    for lane in range(EIGHT):
        zero = listed.zero_codes[columns[lane]]
        for at in range(listed.lane_counts[lane], length):
            put(ranks, at * EIGHT + lane, zero)
    return length


@step
def add_cells(listed: Listed, buckets: Array, length: int, first: int, block: Array, cells: Array) -> None:
    """`histograms.add_rows` for what `gather` found. The block has the rows from position `first` on."""
    whole = 0
    for terms in block:
        whole += terms
    for lane in range(EIGHT):
        zeros = whole
        for at in range(lane, listed.lane_counts[lane] * EIGHT, EIGHT):
            slot = cell(listed.lane_slots, at) - first
            if 0 <= slot < len(block):
                to = np.intp(cell(buckets, at)) * EIGHT + lane
                put(cells, to, cell(cells, to) + cell(block, slot))
                zeros -= cell(block, slot)
        to = np.intp(cell(buckets, (length - 1) * EIGHT + lane)) * EIGHT + lane
        put(cells, to, cell(cells, to) + zeros)
