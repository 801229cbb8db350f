"""The best split of a forest's node among eight columns, which are given as ranks.

A small node tries every value. A larger one tries up to 256 cuts, spread evenly over the ranks that it spans,
so a deeper node sees finer ones, and any two values can be parted in the end.

A strand is one output over some of the node's rows: a target's residuals over all of them, or a class over
its own. Each strand has a table of running sums, with a bin for each cut.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.eights import EIGHT, eight, floor, load_eight, log2, store_eight
from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import step
from foldwise.compiled.vector import cell, if_less, multiply_add, put
from foldwise.core.arrays import Array, Rows
from foldwise.learners.ensembles import histograms
from foldwise.learners.ensembles.histograms import BIN, MOST_BINS, sums_at
from foldwise.learners.forests.sparse_ranks import Listed, add_cells, gather
from foldwise.learners.trees.criteria import ENTROPY, SQUARES, Target

FEW_ROWS = 20
FAR = 1e6
"""A column with missing values is tried twice: with this rank for them, and with minus this."""


class Room(NamedTuple):
    """For one node at a time, by a row's position in it. Terms are scaled to a mean size of one."""

    strands: Rows
    """(first, last, row of `terms`)."""
    shares: Array
    """Of each class's strand in the node's weight."""
    terms: Array
    weight: Array
    packed: Array
    block: Array
    positions: Array
    ranks: Array
    values: Array
    buckets: Array
    cells: Array
    tables: Array

    @classmethod
    def empty(cls, rows: int, outputs: int, targets: int) -> Room:
        return cls(
            strands=np.empty((outputs, 3), np.intp),
            shares=np.empty(outputs, np.float32),
            terms=np.zeros((targets, rows), np.float32),
            weight=np.empty(rows, np.float32),
            packed=np.empty((targets, rows), np.int64),
            block=np.empty(histograms.BLOCK, np.int64),
            positions=np.arange(rows, dtype=np.uint32),
            ranks=np.empty((rows + 1) * EIGHT, np.uint16),
            values=np.empty((rows + MOST_BINS) * EIGHT, np.float32),
            buckets=np.empty((rows, EIGHT), np.uint8),
            cells=np.zeros(MOST_BINS * EIGHT, np.int64),
            tables=np.empty((outputs, MOST_BINS * BIN), np.float32),
        )


@step
def search(
    codes: Array,
    listed: Listed | None,
    rows: Rows,
    columns: Rows,
    fills: Any,
    target: Target,
    room: Room,
    strands: int,
    least_weight: float,
    shares: Array,
) -> tuple[Any, Any]:
    """Each lane's gain, or -1, and the highest rank that goes left.

    Any `shares` say how far along its ranks each lane is cut, and no other cut is tried.
    """
    count, width = len(rows), codes.shape[1]
    length = whole = count
    if listed is not None:  # noqa: SIM102
        if count > FEW_ROWS and not len(shares):
            length, whole = gather(listed, codes, rows, columns, room.ranks), 0
    for slot in range(whole):
        at = cell(rows, slot) * width
        for column in range(EIGHT):
            put(room.ranks, slot * EIGHT + column, cell(codes, at + cell(columns, column)))
    low, high = eight(FAR), eight(0.0)
    for at in range(0, length * EIGHT, EIGHT):
        ranks = load_eight(room.ranks, at)
        store_eight(room.values, at, if_less(0.0, ranks, ranks, fills))
        low = if_less(0.0, ranks, if_less(ranks, low, ranks, low), low)
        high = larger(high, ranks)
    cuts = room.values[count * EIGHT * (count > FEW_ROWS or len(shares) > 0) :]
    bins = 1 if len(shares) else count if count <= FEW_ROWS else min(count + 12, MOST_BINS)
    if len(shares):
        store_eight(cuts, 0, low + floor(load_eight(shares, 0) * (high - low)))
    if len(shares) or count <= FEW_ROWS:
        _tabulate_pairs(room, strands, cuts, bins)
    else:
        bins = _tabulate_evenly(room, listed, strands, count, length, cuts, bins, low, high)
    return _scan(target, room, strands, bins, count, least_weight, cuts)


@step
def _tabulate_evenly(
    room: Room,
    listed: Listed | None,
    strands: int,
    count: int,
    length: int,
    cuts: Array,
    bins: int,
    low: Any,
    high: Any,
) -> int:
    """The first and last buckets are for missing values. Returns how many bins are in use."""
    breadth = floor(larger(high - low, 0.0) * (1 / (bins - 2)) + 1.01)
    for at in range(0, length * EIGHT, EIGHT):
        bucket = larger((load_eight(room.values, at) - (low - breadth - 0.5)) * (1.0 / breadth), 0.0)
        store_eight(room.buckets, at, if_less(bucket, bins - 1, bucket, bins - 1))
    if listed is not None:
        bins = 0
        for at in range(length * EIGHT):
            bins = max(bins, int(cell(room.buckets, at)) + 1)
    for strand in range(strands):
        _tabulate_buckets(room, listed, strand, bins, count, length)
    for cut in range(bins):
        store_eight(cuts, cut * EIGHT, multiply_add(cut, breadth, low - 1.0))
    return bins


@step
def _tabulate_pairs(room: Room, strands: int, cuts: Array, bins: int) -> None:
    for strand in range(strands):
        table, terms = room.tables[strand], room.terms[room.strands[strand, 2]]
        for pivot in range(bins):
            bound = load_eight(cuts, pivot * EIGHT) + 0.5
            total = weight = rows = eight(0.0)
            for slot in range(room.strands[strand, 0], room.strands[strand, 1]):
                inside = if_less(load_eight(room.values, slot * EIGHT), bound, 1.0, 0.0)
                total = multiply_add(inside, cell(terms, slot), total)
                weight = multiply_add(inside, cell(room.weight, slot), weight)
                rows += inside
            store_eight(table, pivot * BIN, total)
            store_eight(table, pivot * BIN + EIGHT, weight)
            store_eight(table, pivot * BIN + 2 * EIGHT, rows)


@step
def _tabulate_buckets(
    room: Room, listed: Listed | None, strand: int, bins: int, rows: int, length: int
) -> None:
    first = room.strands[strand, 0]
    last = room.strands[strand, 1]
    output = room.strands[strand, 2]
    adds = False
    while first < last:
        count, block = last - first, room.packed[output, first:]
        if rows > histograms.BLOCK:
            count = histograms.take_block(room.packed[output], room.positions[first:last], room.block)
            block = room.block
        if listed is None:
            histograms.add_rows(room.buckets, 0, room.positions[first : first + count], block, room.cells)
        else:
            add_cells(listed, room.buckets, length, first, block[:count], room.cells)
        histograms.drain(room.cells, bins, 1.0, 1.0, room.tables[strand], 0, adds)
        first, adds = first + count, True


@step
def _x_log_x(x: Any) -> Any:
    return x * log2(larger(x, 1e-30))


@step
def _scan(
    target: Target, room: Room, strands: int, bins: int, count: int, least_weight: float, cuts: Array
) -> tuple[Any, Any]:
    """The weights add up to `count`. A class's terms are its weights."""
    best, chosen, tables, mass = eight(-1.0), eight(0.0), room.tables, np.float32(count)
    fewest = eight(target.least_rows - 0.5)
    lightest = eight(least_weight)
    shares = room.shares
    for cut in range(bins):
        total, left, rows = sums_at(tables, cut * BIN)
        if target.criterion == SQUARES:
            spread = total * total
            for strand in range(1, strands):
                total = load_eight(tables, strand * tables.shape[1] + cut * BIN)
                spread = multiply_add(total, total, spread)
        else:
            for strand in range(1, strands):
                _, weight, more = sums_at(tables, strand * tables.shape[1] + cut * BIN)
                left, rows = left + weight, rows + more
            spread = eight(0.0)
            for strand in range(strands):
                weight = load_eight(tables, strand * tables.shape[1] + cut * BIN + EIGHT)
                share = shares[strand]
                if target.criterion == ENTROPY:
                    spread += (
                        _x_log_x(weight) + _x_log_x(share * mass - weight) - _x_log_x(eight(share)) * mass
                    )
                else:
                    spread = multiply_add(weight - share * left, weight - share * left, spread)
        right = larger(mass - left, 1e-3)
        if target.criterion == ENTROPY:
            gain = larger(spread - _x_log_x(left) - _x_log_x(right), 0.0)
        else:
            gain = spread * mass / (larger(left, 1e-3) * right)
        gain = if_less(fewest, rows, if_less(rows, mass - fewest, gain, -1.0), -1.0)
        gain = if_less(left, lightest, -1.0, if_less(right, lightest, -1.0, gain))
        chosen = if_less(best, gain, load_eight(cuts, cut * EIGHT), chosen)
        best = larger(gain, best)
    return best, chosen
