"""A k-d tree for few columns. Its leaves are scanned a vector at a time, in float64.

The tree is complete: node i has the children 2i + 1 and 2i + 2, and the leaves differ by at most one row.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.tiles import with_gap, with_one_gap
from foldwise.compiled.vector import DOUBLES, aligned, at_most, load, lowest_bit, splat, store
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each

_LEAF = 32


class KdTree(NamedTuple):
    """cells[leaf, column, place] and rows[leaf, place] hold the references; boxes[node] is (low, high)."""

    norm: float
    cells: Floats
    rows: Rows
    boxes: Floats


def build(X: Array, rows: Rows, norm: float) -> KdTree:
    leaves, width = 1 << ((len(rows) - 1) // _LEAF).bit_length(), X.shape[1]
    tree = KdTree(
        norm,
        aligned(leaves * width * _LEAF, np.float64).reshape(leaves, width, _LEAF),
        np.empty((leaves, _LEAF), np.intp),
        np.empty((2 * leaves - 1, 2, width)),
    )
    columns, order = np.array(X[rows].T, np.float64, order="C"), rows.copy()
    spare = np.empty(len(rows)), np.empty(len(rows), np.intp), np.empty(len(rows), np.intp)

    def grow(node: int) -> None:
        # The upper levels go one at a time, for the threads' sake; each small subtree goes in one call.
        levels = 1 if len(rows) >> (node + 1).bit_length() > 8192 else leaves.bit_length()
        _grow(tree, columns, order, node, levels, *spare)
        if levels == 1 and node < leaves - 1:
            each(grow, [2 * node + 1, 2 * node + 2])

    grow(0)
    return tree


@kernel
def _grow(
    tree: KdTree, columns: Floats, order: Rows, top: int, levels: int, keys: Floats, moves: Rows, spare: Rows
) -> None:
    first_leaf, depth = len(tree.rows) - 1, 0
    while (top + 1) >> (depth + 1):
        depth += 1
    for level in range(levels):
        first, span = ((top + 1) << level) - 1, 1 << (depth + level)
        for node in range(first, min(first + (1 << level), len(tree.boxes))):
            place = node + 1 - span
            start, stop = len(order) * place // span, len(order) * (place + 1) // span
            widest = _bound(columns, start, stop, tree.boxes[node])
            if node >= first_leaf:
                _fill_leaf(tree, node - first_leaf, columns, order, start, stop)
            else:
                middle = len(order) * (2 * place + 1) // (2 * span)
                _halve(columns, order, widest, start, middle, stop, keys, moves, spare)


@step
def _bound(columns: Floats, start: int, stop: int, box: Floats) -> int:
    widest = 0
    for column in range(len(columns)):
        low, high = np.inf, -np.inf
        for value in columns[column, start:stop]:
            low, high = min(low, value), max(high, value)
        box[0, column], box[1, column] = low, high
        if high - low > box[1, widest] - box[0, widest]:
            widest = column
    return widest


@step
def _fill_leaf(tree: KdTree, leaf: int, columns: Floats, order: Rows, start: int, stop: int) -> None:
    for place in range(_LEAF):
        taken = start + place < stop
        tree.rows[leaf, place] = order[start + place] if taken else -1
        for column in range(len(columns)):
            tree.cells[leaf, column, place] = columns[column, start + place] if taken else np.nan


@step
def _halve(
    columns: Floats,
    order: Rows,
    column: int,
    start: int,
    middle: int,
    stop: int,
    keys: Floats,
    moves: Rows,
    spare: Rows,
) -> None:
    """Put the rows that are lowest in one column before `middle`, by quickselect."""
    for position in range(start, stop):
        keys[position], moves[position] = columns[column, position], position
    low, high, state = start, stop, stop
    while high - low > 1:
        state = (state * 48271 + 1) % 2147483647
        pivot = keys[low + state % (high - low)]
        below = _move_to_front(keys, moves, low, high, pivot)
        if below == low:
            below = _move_to_front(keys, moves, low, high, np.nextafter(pivot, np.inf))
            if below >= middle:
                break
        low, high = (low, below) if middle < below else (below, high)
    for values in columns:
        for position in range(start, stop):
            keys[position] = values[moves[position]]
        for position in range(start, stop):
            values[position] = keys[position]
    for position in range(start, stop):
        spare[position] = order[moves[position]]
    for position in range(start, stop):
        order[position] = spare[position]


@step
def _move_to_front(keys: Floats, moves: Rows, low: int, high: int, pivot: float) -> int:
    front = np.uintp(low)
    for position in range(np.uintp(low), np.uintp(high)):
        key, move = keys[position], moves[position]
        keys[position], moves[position] = keys[front], moves[front]
        keys[front], moves[front] = key, move
        front += np.uintp(key < pivot)
    return np.intp(front)  # type: ignore[return-value]


def search(X: Array, tree: KdTree, queries: Floats, distances: Floats, neighbours: Rows) -> None:
    """Fill in each query's nearest rows of X and their distances, squared for Euclid."""
    _search(tree, queries, np.empty(64, np.intp), np.empty(64), np.empty(DOUBLES), distances, neighbours)


@kernel
def _search(
    tree: KdTree,
    queries: Floats,
    pending: Rows,
    gaps: Floats,
    lanes: Floats,
    distances: Floats,
    neighbours: Rows,
) -> None:
    first_leaf = len(tree.rows) - 1
    for query in range(len(queries)):
        point, nearest, rows = queries[query], distances[query], neighbours[query]
        for rank in range(len(rows)):
            nearest[rank], rows[rank] = np.inf, 2**62
        pending[0], gaps[0], waiting = 0, 0.0, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            if gaps[waiting] > nearest[-1]:
                continue
            if node >= first_leaf:
                _scan_leaf(tree, node - first_leaf, point, lanes, nearest, rows)
                continue
            left, right = _gap(tree, 2 * node + 1, point), _gap(tree, 2 * node + 2, point)
            pending[waiting], gaps[waiting] = 2 * node + 1 + (left <= right), max(left, right)
            pending[waiting + 1], gaps[waiting + 1] = 2 * node + 2 - (left <= right), min(left, right)
            waiting += 2


@step
def _gap(tree: KdTree, node: int, point: Floats) -> float:
    """The distance to a node's box. It rounds as a row's distance does, so it never exceeds one."""
    box, distance = tree.boxes[node], 0.0
    for column in range(len(point)):
        gap = max(box[0, column] - point[column], point[column] - box[1, column], 0.0)
        distance = with_one_gap(tree.norm, distance, gap)
    return distance


@step
def _scan_leaf(tree: KdTree, leaf: int, point: Floats, lanes: Floats, nearest: Floats, rows: Rows) -> None:
    for first in range(0, _LEAF, DOUBLES):
        sums = splat(0.0)
        for column in range(len(point)):
            gap = load(tree.cells, (leaf * len(point) + column) * _LEAF + first) - point[column]
            sums = with_gap(tree.norm, sums, gap)
        close = at_most(sums, nearest[-1])
        store(lanes, 0, sums)
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            distance, row, rank = lanes[lane], tree.rows[leaf, first + lane], len(rows)
            while rank and (
                distance < nearest[rank - 1] or (distance == nearest[rank - 1] and row < rows[rank - 1])
            ):
                rank -= 1
                if rank + 1 < len(rows):
                    nearest[rank + 1], rows[rank + 1] = nearest[rank], rows[rank]
            if rank < len(rows):
                nearest[rank], rows[rank] = distance, row
