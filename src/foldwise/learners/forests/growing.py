"""The compiled growth of a forest's trees. Each level costs rows x the columns drawn."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.eights import EIGHT, lane, load_eight
from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import cell, put
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.ensembles import histograms
from foldwise.learners.forests.bags import Bag, balance, draw_rows
from foldwise.learners.forests.sparse_ranks import Listed, mark
from foldwise.learners.forests.splits import FAR, FEW_ROWS, Room, search
from foldwise.learners.trees.criteria import SQUARES, Target, summarize
from foldwise.learners.trees.growing import Limits
from foldwise.learners.trees.thresholds import between

_MOST_RANKED = 512


class Ranked(NamedTuple):
    """The training rows, in order of class, with the codes and edges of `Bins`."""

    codes: Array
    edges: Floats
    has_missing: Array


class Nodes(NamedTuple):
    """As in `Ensemble`, with each node's left child next. `facts` is (rows, weight, weight x impurity)."""

    starts: Rows
    routes: Array
    threshold: Floats
    value: Floats
    facts: Floats

    @classmethod
    def empty(cls, trees: int, nodes_in_each: int, outputs: int) -> Nodes:
        count = trees * nodes_in_each
        return cls(
            starts=np.zeros(trees + 1, np.intp),
            routes=np.empty((count, 4), np.uint32),
            threshold=np.empty(count),
            value=np.empty((count, outputs)),
            facts=np.empty((count, 3)),
        )


class Work(NamedTuple):
    rows: Rows
    spare: Rows
    pending: Rows
    columns: Rows
    lanes: Rows
    fills: Array
    shares: Array
    """Empty unless cuts are drawn at random."""
    ranks: Floats
    """For a tree with a limit on its leaves: the best ranks of splits so far, and those on the path here.

    A split's rank is the least gain from the root down to it, since growth by best gain goes in that order.
    """

    @classmethod
    def empty(cls, rows: int, columns: int, cuts_at_random: bool, leaves: int | None) -> Work:
        lanes = 2 * columns + EIGHT
        return cls(
            rows=np.empty(rows + 1, np.intp),
            spare=np.empty(rows + 1, np.intp),
            pending=np.empty((rows + 1, 4), np.intp),
            columns=np.empty(columns, np.intp),
            lanes=np.zeros(lanes, np.intp),
            fills=np.zeros(lanes, np.float32),
            shares=np.zeros(lanes * cuts_at_random, np.float32),
            ranks=np.empty((2, leaves - 1 if leaves and leaves <= _MOST_RANKED else 0)),
        )


@kernel
def grow_trees(
    data: Ranked,
    listed: Listed | None,
    target: Target,
    limits: Limits,
    bag: Bag,
    seeds: Rows,
    room: Room,
    work: Work,
    nodes: Nodes,
) -> None:
    """`target.weight` is overwritten with each tree's draws. `limits.gain` is per unit of weight.

    Where `listed` is None, the code for sparse rows is not compiled.
    """
    for tree in range(len(seeds)):
        if bag.draws:
            draw_rows(bag, seeds[tree], target.weight)
            balance(bag, target.weight)
        count = 0
        for row in range(len(target.weight)):
            work.rows[count] = row
            count += target.weight[row] > 0
        for column in range(len(work.columns)):
            work.columns[column] = column
        work.ranks[:] = 0.0
        root = nodes.starts[tree]
        own = Nodes(
            nodes.starts, nodes.routes[root:], nodes.threshold[root:], nodes.value[root:], nodes.facts[root:]
        )
        nodes.starts[tree + 1] = root + _grow(
            data, listed, target, limits, bag, seeds[tree], count, room, work, own
        )


@step
def _grow(
    data: Ranked,
    listed: Listed | None,
    target: Target,
    limits: Limits,
    bag: Bag,
    seed: int,
    count: int,
    room: Room,
    work: Work,
    nodes: Nodes,
) -> int:
    """`pending` holds (start, stop, depth, the parent if this is its right child)."""
    pending, waiting, node = work.pending, 1, -1
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, count, 0, -1
    while waiting:
        waiting, node = waiting - 1, node + 1
        start = pending[waiting, 0]
        stop = pending[waiting, 1]
        depth = pending[waiting, 2]
        parent = pending[waiting, 3]
        if parent >= 0:
            nodes.routes[parent, 1] = node
            nodes.routes[parent, 3] = node if nodes.routes[parent, 3] == parent else parent + 1
        rows, route, value = work.rows[start:stop], nodes.routes[node], nodes.value[node]
        mass, impurity = summarize(target, rows, value)
        for label in range(len(value) * (target.criterion != SQUARES)):
            value[label] /= mass
        nodes.facts[node, 0], nodes.facts[node, 1], nodes.facts[node, 2] = len(rows), mass, impurity
        route[0], route[1], route[2], route[3], nodes.threshold[node] = node, node, 0, node, 0.0
        if impurity <= 0 or depth >= limits.depth or len(rows) < limits.rows_to_split:
            continue
        if _is_outranked(work.ranks, depth):
            continue
        strands, unit = _lay_strands(target, rows, mass, value, room)
        if len(rows) > FEW_ROWS and not len(work.shares):
            for output in range(len(room.terms)):
                histograms.pack(room.terms[output], room.weight, 1.0, 1.0, room.packed[output, : len(rows)])
        lightest = bag.least_share * nodes.facts[0, 1] * len(rows) / mass * (1 - 1e-6)
        gain, column, cut, fill = _best_split(
            data, listed, target, limits.columns, mix(~seed - node), rows, room, strands, lightest, work
        )
        if gain < 0 or gain * unit * (1 + 1e-5) < limits.gain * nodes.facts[0, 1]:
            continue
        _rank(work.ranks, depth, gain * unit)
        if _is_outranked(work.ranks, depth + 1):
            continue
        lefts, nodes.threshold[node], missing_left = _partition(data, rows, work.spare, column, cut, fill)
        route[0], route[2], route[3] = node + 1, column, node + missing_left
        for side in range(2):
            first, last = (start + lefts, stop) if side == 0 else (start, start + lefts)
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = first, last, depth + 1
            pending[waiting, 3], waiting = -1 if side else node, waiting + 1
    return node + 1


@step
def _is_outranked(ranks: Floats, depth: int) -> bool:
    """Whether pruning is sure to remove a node at this depth on the path."""
    return ranks.shape[1] > 0 and depth > 0 and ranks[1, depth - 1] * 1.001 < ranks[0, 0]


@step
def _rank(ranks: Floats, depth: int, gain: float) -> None:
    """Put a split on the path, and among the best, which are in rising order."""
    if ranks.shape[1]:
        rank = ranks[1, depth] = min(gain, ranks[1, depth - 1]) if depth else gain
        for place in range(ranks.shape[1]):
            if ranks[0, place] >= rank:
                break
            ranks[0, max(place - 1, 0)] = ranks[0, place]
            ranks[0, place] = rank


@step
def _lay_strands(target: Target, rows: Rows, mass: float, value: Floats, room: Room) -> tuple[int, float]:
    """Returns their number, and what a gain of one is in weight x impurity."""
    count, strands, size = len(rows), 0, 0.0
    for slot in range(count):
        put(room.weight, slot, cell(target.weight, cell(rows, slot)) * (count / mass))
    if target.criterion == SQUARES:
        strands = len(value)
        for output in range(strands):
            for row in rows:
                size += abs(cell(target.residuals[output], row))
        for output in range(strands):
            for slot in range(count):
                put(
                    room.terms[output],
                    slot,
                    cell(target.residuals[output], cell(rows, slot)) * (count / size),
                )
            room.strands[output, 0], room.strands[output, 1], room.strands[output, 2] = 0, count, output
    else:
        for slot in range(count):
            if slot == 0 or target.labels[rows[slot]] != target.labels[rows[slot - 1]]:
                room.strands[strands, 0], room.strands[strands, 2] = slot, 0
                room.shares[strands], strands = value[target.labels[rows[slot]]], strands + 1
            room.strands[strands - 1, 1] = slot + 1
    return strands, size * size / (mass * count) if target.criterion == SQUARES else mass / count


@step
def _best_split(
    data: Ranked,
    listed: Listed | None,
    target: Target,
    wanted: int,
    seed: int,
    rows: Rows,
    room: Room,
    strands: int,
    lightest: float,
    work: Work,
) -> tuple[float, int, float, float]:
    """(gain, column, cut, rank of a missing value). More columns are drawn if none so far can split."""
    best, drawn, columns = (-1.0, 0, 0.0, 0.0), 0, work.columns
    if listed is not None:
        is_small = mark(listed, rows, wanted, np.bool_(True))
    while best[0] < 0 and drawn < len(columns):
        lanes = 0
        for _ in range(min(wanted, len(columns) - drawn)):
            seed = seed * 6364136223846793005 + 1442695040888963407
            other = drawn + ((seed >> 33 & 2**31 - 1) * (len(columns) - drawn) >> 31)
            column, columns[other] = columns[other], columns[drawn]
            columns[drawn], drawn = column, drawn + 1
            if listed is not None:  # noqa: SIM102
                if is_small and not listed.used[column]:
                    continue
            for way in range(1 + data.has_missing[column]):
                if len(work.shares):
                    work.shares[lanes] = (mix(seed) >> 42) / 2.0**20
                work.lanes[lanes], work.fills[lanes], lanes = column, FAR * (1 - 2 * way), lanes + 1
        for first in range(0, lanes, EIGHT):
            gains, cuts = search(
                data.codes,
                listed,
                rows,
                work.lanes[first:],
                load_eight(work.fills, first),
                target,
                room,
                strands,
                lightest,
                work.shares[first:],
            )
            for at in range(min(EIGHT, lanes - first)):
                if lane(gains, at) > best[0]:
                    best = (
                        np.float64(lane(gains, at)),
                        work.lanes[first + at],
                        np.float64(lane(cuts, at)),
                        np.float64(work.fills[first + at]),
                    )
    if listed is not None:
        mark(listed, rows, wanted, np.bool_(False))
    return best


@step
def _partition(
    data: Ranked, rows: Rows, spare: Rows, column: int, cut: float, fill: float
) -> tuple[int, float, bool]:
    """(rows on the left, threshold, whether a missing value goes left)."""
    lefts = rights = missing = highest = 0
    lowest, bound, absent, width = 2**20, int(cut), int(fill), data.codes.shape[1]
    for slot in range(len(rows)):
        row = cell(rows, slot)
        code = int(cell(data.codes, row * width + column))
        rank = code if code else absent
        side = int(rank <= bound)
        highest, lowest = max(highest, rank * side), min(lowest, rank + (side << 21))
        put(rows, lefts, row)
        put(spare, rights, row)
        lefts, rights, missing = lefts + side, rights + 1 - side, missing + (code == 0)
    for slot in range(rights):
        put(rows, lefts + slot, cell(spare, slot))
    edges = data.edges[column]
    if highest == 0 or lowest >= FAR:  # One side holds the missing values alone.
        threshold = -np.inf if highest == 0 else np.inf
    else:
        threshold = between(edges[highest - 1], edges[lowest - 2])
    return lefts, threshold, fill < 0 if missing else lefts > rights
