"""Grow the tree that `growing` would, from the cells that are not zero. A level costs their number.

A node is a stretch of the rows and a stretch of the cells. A column's zeros are one block, whose sums are
the node's less those of the other cells.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint
from foldwise.learners.trees.cells import Cells
from foldwise.learners.trees.criteria import GINI, SQUARES, Target, summarize, weight_of, x_log_x_of
from foldwise.learners.trees.growing import ROUNDING, Columns, Limits, Splits, keep_at_random, partition_rows
from foldwise.learners.trees.thresholds import between

_CELLS_PER_CALL = 2**24


class _Room(NamedTuple):
    node: Floats
    left: Floats
    starts: Rows
    """Of the cells of each column that is tried."""
    rows: Rows
    cells: Cells


class _Cut(NamedTuple):
    gain: float
    start: int
    """Of its column's cells, or -1 if there is no cut."""
    low: float
    high: float
    left_mass: float


def grow_sparse(columns: Columns, cells: Cells, target: Target, outputs: int, limits: Limits) -> Splits:
    """The rows and the cells are reordered."""
    count = len(columns.rows)
    size = len(cells.rows)
    splits = Splits.empty(len(columns.rows))
    room = _Room(
        np.empty(outputs),
        np.empty(outputs),
        np.empty(len(columns.orders), np.intp),
        np.empty(count + 1, np.intp),
        Cells(np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size)),
    )
    pending = np.empty((count + 1, 7), np.intp)
    waiting = int(count >= limits.rows_to_split)
    pending[0] = 0, count, 0, size, 0, 0, limits.seed
    while waiting:
        checkpoint()
        waiting = _grow(
            columns.rows, columns.goes_left, cells, target, limits, splits, room, pending, waiting
        )
    return splits


@kernel
def _grow(
    all_rows: Rows,
    goes_left: Array,
    all_cells: Cells,
    target: Target,
    limits: Limits,
    splits: Splits,
    room: _Room,
    pending: Rows,
    waiting: int,
) -> int:
    """Nodes are (start, stop, first cell, last cell, depth, place, seed). Returns how many still wait."""
    visited = 0
    while waiting and visited < _CELLS_PER_CALL:
        waiting -= 1
        node = pending[waiting]
        start, stop, first, last = node[0], node[1], node[2], node[3]
        depth, place, seed, rows = node[4], node[5], node[6], all_rows[start:stop]
        cells = Cells(all_cells.rows[first:last], all_cells.columns[first:last], all_cells.values[first:last])
        mass, impurity = summarize(target, rows, room.node)
        if impurity <= 0:
            continue
        visited += last - first
        best, slack = _Cut(-impurity, -1, 0.0, 0.0, 0.0), ROUNDING * impurity
        varying = _find_varying(cells, len(rows), room.starts)
        for at in room.starts[: keep_at_random(room.starts, varying, limits.columns, seed)]:
            best = _scan(target, cells, at, room, len(rows), mass, best, slack)
        if best.start < 0 or best.gain + slack < limits.gain:
            continue
        cut = start + _mark_sides(cells, rows, best, goes_left)
        splits.column[cut] = cells.columns[best.start]
        splits.threshold[cut] = between(best.low, best.high)
        splits.missing_left[cut] = 2 * best.left_mass > mass * (1 + ROUNDING)
        splits.gain[cut], splits.children[place] = best.gain + slack, cut
        partition_rows(rows, goes_left, room.rows)
        if depth + 1 >= limits.depth:
            continue
        middle = first + _partition(cells, goes_left, room.cells)
        for side in range(2):
            child = pending[waiting]
            child[0], child[1] = (cut, stop) if side else (start, cut)
            child[2], child[3] = (middle, last) if side else (first, middle)
            child[4], child[5], child[6] = depth + 1, 2 * cut + side, mix(2 * seed + side)
            waiting += child[1] - child[0] >= limits.rows_to_split
    return waiting


@step
def _end_of_column(cells: Cells, start: int) -> int:
    stop = start + 1
    while stop < len(cells.columns) and cells.columns[np.uintp(stop)] == cells.columns[start]:
        stop += 1
    return stop


@step
def _find_varying(cells: Cells, size: int, starts: Rows) -> int:
    count, start = np.int64(0), np.int64(0)
    while start < len(cells.columns):
        stop = _end_of_column(cells, start)  # type: ignore[arg-type]
        starts[count] = start
        count += stop - start < size or cells.values[start] != cells.values[stop - 1]
        start = np.int64(stop)
    return int(count)


@step
def _scan(
    target: Target, cells: Cells, start: int, room: _Room, size: int, mass: float, best: _Cut, slack: float
) -> _Cut:
    """The first cut of a column that beats `best` by more than rounding, as in `criteria`."""
    stop, values = _end_of_column(cells, start), cells.values
    at, lefts, left, low, zeros = start, 0, 0.0, 0.0, size - (stop - start)
    for output in range(len(room.left)):
        room.left[output] = 0.0
    while lefts < size:
        at_zeros = zeros > 0 and (at == stop or values[np.uintp(at)] > 0)
        high = 0.0 if at_zeros else values[np.uintp(at)]
        enough_rows = target.least_rows <= lefts <= size - target.least_rows
        if high != low and enough_rows and min(left, mass - left) > target.least_weight:
            gain = _gain(target, room, left, mass)
            if gain > best.gain + slack:
                best = _Cut(gain, start, low, high, left)
        if at_zeros:
            for output in range(len(room.left)):
                room.left[output] = 0.0 if target.criterion == SQUARES else room.node[output]
            left, lefts, zeros = mass, lefts + zeros, 0
            for row in cells.rows[at:stop]:
                left += _add(target, row, -1.0, room.left)
        else:
            left += _add(target, cells.rows[np.uintp(at)], 1.0, room.left)
            at, lefts = at + 1, lefts + 1
        low = high
    return best


@step
def _add(target: Target, row: int, sign: float, sums: Floats) -> float:
    """Returns the signed weight."""
    weight = sign * weight_of(target, row)
    if target.criterion != SQUARES:
        sums[target.labels[row]] += weight
    elif len(sums) == 1:
        sums[0] += sign * target.residuals[0, row]
    else:
        for output in range(len(sums)):
            sums[output] += sign * target.residuals[output, row]
    return weight


@step
def _gain(target: Target, room: _Room, left: float, mass: float) -> float:
    total = 0.0
    if target.criterion == SQUARES:
        total = room.left[0] ** 2
        for output in range(1, len(room.left)):
            total += room.left[output] ** 2
    elif target.criterion == GINI:
        for label in range(len(room.left)):
            total += (room.left[label] - room.node[label] * (left / mass)) ** 2
    else:
        for label in range(len(room.left)):
            own, whole = room.left[label], room.node[label]
            total += x_log_x_of(target, own) + x_log_x_of(target, whole - own) - x_log_x_of(target, whole)
        return total + x_log_x_of(target, mass) - x_log_x_of(target, left) - x_log_x_of(target, mass - left)
    return total * mass / (left * (mass - left))


@step
def _mark_sides(cells: Cells, rows: Rows, cut: _Cut, goes_left: Array) -> int:
    """Returns how many rows go left."""
    for row in rows:
        goes_left[row] = cut.low >= 0
    for at in range(cut.start, _end_of_column(cells, cut.start)):
        goes_left[cells.rows[at]] = cells.values[at] <= cut.low
    lefts = 0
    for row in rows:
        lefts += goes_left[row] != 0
    return lefts


@step
def _partition(cells: Cells, goes_left: Array, spare: Cells) -> int:
    lefts = rights = np.uint64(0)
    for at in range(len(cells.rows)):
        row, column, value = cells.rows[at], cells.columns[at], cells.values[at]
        cells.rows[lefts], cells.columns[lefts], cells.values[lefts] = row, column, value
        spare.rows[rights], spare.columns[rights], spare.values[rights] = row, column, value
        side = np.uint64(goes_left[row])
        lefts, rights = lefts + side, rights + (side ^ np.uint64(1))
    for moved in range(rights):
        to = lefts + np.uint64(moved)
        cells.rows[to], cells.columns[to] = spare.rows[moved], spare.columns[moved]
        cells.values[to] = spare.values[moved]
    return np.intp(lefts)  # type: ignore[return-value]
