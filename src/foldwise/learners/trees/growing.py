"""Grow one tree from sorted columns. It costs rows x columns for each level.

A node is a stretch of `rows` and of every column's entries, so nodes can be split in any order and on any
thread. A split is filed under its cut, the position where its right child starts, which no other shares.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each
from foldwise.learners.trees.arrangements import Runs, by_mean_target, missing_first
from foldwise.learners.trees.criteria import SQUARES, Sums, Target, best_cut, summarize, weight_of
from foldwise.learners.trees.orders import partition
from foldwise.learners.trees.thresholds import between

ROUNDING = 1e-10
"""Gains closer than this share of a node's impurity are a tie."""


class Columns(NamedTuple):
    X: Array
    orders: Array
    rows: Rows
    has_missing: Array
    categorical: Array
    goes_left: Array


class Limits(NamedTuple):
    depth: int
    rows_to_split: int
    gain: float
    columns: int
    seed: int


class Splits(NamedTuple):
    """By cut. `children[2 cut + side]` is a child's own cut, or 0 for a leaf; `children[0]` is the root's."""

    column: Rows
    threshold: Floats
    missing_left: Array
    gain: Floats
    children: Rows

    @classmethod
    def empty(cls, rows: int) -> Splits:
        column, children = np.empty(rows, np.intp), np.zeros(2 * rows, np.intp)
        return cls(column, np.empty(rows), np.empty(rows, bool), np.empty(rows), children)


def grow(columns: Columns, target: Target, outputs: int, limits: Limits) -> Splits:
    count, width = len(columns.rows), len(columns.orders)
    splits = Splits.empty(count)
    # A call splits one node and all below it up to this size. Larger ones come back, to go to the threads.
    small = max(2**15, min(2**20, count * width // 8)) // width

    def split(node: Rows) -> Rows:
        size = int(node[1] - node[0])
        sums = Sums(np.empty(outputs), np.empty(outputs), np.empty(size + 1))
        runs = Runs(np.empty(size + 1, np.uint32), np.empty(size + 1, np.intp), np.empty(size))
        pending = np.empty((min(size, small) + 2, 5), np.intp)
        large = np.empty((2, 5), np.intp)
        pending[0] = node
        spare = np.empty(size + 1, np.uint32), np.empty(width, np.intp)
        return large[: _grow(columns, target, limits, splits, sums, runs, *spare, pending, small, large)]

    nodes = [np.array([0, count, 0, 0, limits.seed], np.intp)] if count >= limits.rows_to_split else []
    while nodes:
        nodes.sort(key=lambda node: node[0] - node[1])
        nodes = [child for children in each(split, nodes) for child in children]
    return splits


@kernel
def _grow(
    columns: Columns,
    target: Target,
    limits: Limits,
    splits: Splits,
    sums: Sums,
    runs: Runs,
    spare: Array,
    drawn: Rows,
    pending: Rows,
    small: int,
    large: Rows,
) -> int:
    """Nodes are (start, stop, depth, place in `children`, seed). Returns how many were left in `large`."""
    waiting, deferred = 1, 0
    while waiting:
        waiting -= 1
        node = pending[waiting]
        start, stop, depth, place, seed = node[0], node[1], node[2], node[3], node[4]
        mass, impurity = summarize(target, columns.rows[start:stop], sums.node)
        if impurity <= 0:
            continue
        for left in range(1, stop - start):
            sums.factors[left] = (stop - start) / (left * np.float64(stop - start - left))
        tried = drawn[: _draw_columns(columns, start, stop, limits.columns, seed, drawn)]
        gain, column, way, lefts = _best_split(
            columns, target, sums, runs, tried, start, stop, mass, impurity
        )
        if lefts == 0 or gain + ROUNDING * impurity < limits.gain:
            continue
        entries = columns.orders[column, start:stop]
        if _rearrange(target, entries, columns.categorical[column], way, runs):
            entries = runs.entries[: stop - start]
        cut = _record(columns, target, splits, entries, column, start, lefts, mass)
        splits.gain[cut], splits.children[place] = gain + ROUNDING * impurity, cut
        partition_rows(columns.rows[start:stop], columns.goes_left, runs.starts)
        grows = False
        for side in range(2):
            first, last = (start, cut) if side == 0 else (cut, stop)
            if depth + 1 < limits.depth and last - first >= limits.rows_to_split:
                is_large, grows = last - first > small, True
                child = large[deferred] if is_large else pending[waiting]
                deferred, waiting = deferred + is_large, waiting + (not is_large)
                child[0] = first
                child[1] = last
                child[2] = depth + 1
                child[3] = 2 * cut + side
                child[4] = mix(2 * seed + side)
        if grows:
            _partition_columns(columns, start, stop, spare)
    return deferred


@step
def _draw_columns(columns: Columns, start: int, stop: int, wanted: int, seed: int, drawn: Rows) -> int:
    """A random few of the columns that vary in a node, in order. Its place in the tree sets the seed."""
    count = 0
    for column in range(len(drawn)):
        varies = wanted >= len(drawn)
        for entry in columns.orders[column, start + 1 : stop]:
            if varies or entry & 1:
                drawn[count], count = column, count + 1
                break
    return keep_at_random(drawn, np.intp(count), wanted, seed)  # type: ignore[arg-type]


@step
def keep_at_random(drawn: Rows, count: int, wanted: int, seed: int) -> int:
    """Move some of the first `count` to the front, in order. Returns how many."""
    taken = 0
    for position in range(count):
        if wanted >= count or mix(seed ^ mix(position)) % (count - position) < wanted - taken:
            drawn[taken], taken = drawn[position], taken + 1
    return taken


@step
def _rearrange(target: Target, entries: Array, categorical: bool, way: int, runs: Runs) -> bool:
    """Whether this way of scanning a column has another order than its own, which is then in `runs`."""
    if categorical:
        by_mean_target(target, entries, way, runs)
    elif way:
        missing_first(entries, runs)
    return categorical or way > 0


@step
def _best_split(
    columns: Columns,
    target: Target,
    sums: Sums,
    runs: Runs,
    tried: Rows,
    start: int,
    stop: int,
    mass: float,
    impurity: float,
) -> tuple[float, int, int, int]:
    # A split that gains nothing is still made: the next may gain, as with exclusive or.
    best, slack, chosen = -impurity, ROUNDING * impurity, (0, 0, 0)
    for column in tried:
        ways = len(sums.node) if columns.categorical[column] else 1
        if columns.has_missing[column] and not columns.categorical[column]:
            ways += np.isnan(columns.X[columns.orders[column, stop - 1] >> 1, column])
        for way in range(ways):
            if columns.categorical[column] and target.criterion != SQUARES and sums.node[way] == 0:
                continue
            entries = columns.orders[column, start:stop]
            if _rearrange(target, entries, columns.categorical[column], way, runs):
                entries = runs.entries[: stop - start]
            best, lefts = best_cut(target, entries, sums, mass, best, slack)
            if lefts:
                chosen = column, way, lefts
        if best + slack >= impurity:
            break
    return best, chosen[0], chosen[1], chosen[2]


@step
def _record(
    columns: Columns,
    target: Target,
    splits: Splits,
    entries: Array,
    column: int,
    start: int,
    lefts: int,
    mass: float,
) -> int:
    """Mark each row's side and file the split. Returns its cut."""
    left_mass, missing_side = 0.0, -1
    for position in range(len(entries)):
        row = entries[position] >> 1
        left_mass += weight_of(target, row) * (position < lefts)
        if columns.has_missing[column] and np.isnan(columns.X[row, column]):
            missing_side = position < lefts
    heavier_left = 2 * left_mass > mass * (1 + ROUNDING)
    # Of categories, the lighter side goes left and is listed, so that unseen ones join the heavier.
    swap = columns.categorical[column] and heavier_left
    for position in range(len(entries)):
        columns.goes_left[entries[position] >> 1] = (position < lefts) != swap
    cut = start + (len(entries) - lefts if swap else lefts)
    low = columns.X[entries[lefts - 1] >> 1, column]
    high = columns.X[entries[lefts] >> 1, column]
    splits.column[cut] = column
    splits.threshold[cut] = (
        np.nan if columns.categorical[column] else between(np.float64(low), np.float64(high))
    )
    splits.missing_left[cut] = (heavier_left if missing_side < 0 else missing_side == 1) != swap
    return cut


@step
def partition_rows(rows: Rows, goes_left: Array, spare: Rows) -> None:
    lefts = rights = 0
    for position in range(len(rows)):
        row = rows[position]
        side = int(goes_left[row] != 0)
        rows[lefts], spare[rights] = row, row
        lefts, rights = lefts + side, rights + 1 - side
    for position in range(rights):
        rows[lefts + position] = spare[position]


@step
def _partition_columns(columns: Columns, start: int, stop: int, spare: Array) -> None:
    for column in range(len(columns.orders)):
        entries = columns.orders[column, start:stop]
        right = entries[partition(entries, columns.goes_left, entries, spare) :]
        for position in range(len(right)):
            right[position] = spare[position]
