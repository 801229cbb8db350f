"""What the threads of one boosting fit share: its rows, its open leaves and its trees so far."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.eights import EIGHT
from foldwise.compiled.vector import (
    DOUBLES,
    aligned,
    padded,
)
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.boosting.splits import (
    Binned,
)
from foldwise.learners.ensembles.histograms import BIN, BLOCK, MOST_BINS

START, SEARCH, SPLIT, SUM, UPDATE = range(5)


TASK, TREE, NODES, PARENT, SMALL, LARGE = range(6)
"""The cells of the state. SMALL and LARGE are the slots of the two nodes to search, or NONE."""


NONE = -1


class Fit(NamedTuple):
    """Arrays are (outputs, rows). Tables count gradients and curvatures in the two units."""

    formula: int
    setting: float
    y: Floats
    weight: Floats
    scores: Floats
    slopes: Floats
    bends: Floats
    gradient_unit: float
    curvature_unit: float
    rate: float
    seed: int
    pauses: bool
    """Whether to return before each update, so that the caller can set the leaves."""


class Shards(NamedTuple):
    """`rows` and `packed` are cut at `bounds`. The others have a first axis for the shard."""

    bounds: Rows
    rows: Array
    spare_rows: Array
    packed: Array
    sizes: Floats
    spans: Rows
    sums: Floats
    blocks: Array
    cells: Array
    runs: Floats

    @classmethod
    def empty(cls, rows: int, width: int, nodes: int) -> Shards:
        """On few rows, passing the tables between cores costs more than it saves."""
        count = 1 if rows < 12_000 else 2 if rows * width < 2**23 else 4 if rows * width < 2**26 else 8
        room = padded(rows, DOUBLES)
        cells = aligned(count * MOST_BINS * width, np.int64).reshape(count, width // EIGHT, -1)
        cells[:] = 0
        return cls(
            bounds=room // DOUBLES * np.arange(count + 1) // count * DOUBLES,
            rows=np.empty(room, np.uint32),
            spare_rows=np.empty(room, np.uint32),
            packed=np.empty(room, np.int64),
            sizes=np.empty((count, 16)),
            spans=np.empty((count, nodes + 8, 2), np.intp),
            sums=np.empty((count, nodes + 8, 2)),
            blocks=np.empty((count, BLOCK), np.int64),
            cells=cells,
            runs=np.empty((count, MOST_BINS, 5)),
        )


class Open(NamedTuple):
    """A slot for each leaf that may still split. The last tables are for the shards after the first."""

    state: Rows
    nodes: Rows
    """The node in each slot, or NONE."""
    tables: Array
    splits: Floats
    sides: Array
    tried: Array
    facts: Rows
    goes_left: Array

    @classmethod
    def empty(cls, data: Binned, shards: int, leaves: int, slots: int) -> Open:
        tables = slots + shards - 1
        return cls(
            state=np.zeros(8, np.intp),
            nodes=np.empty(slots, np.intp),
            tables=aligned(tables * data.starts[-1] * BIN, np.float32).reshape(tables, -1),
            splits=np.zeros((slots, shards, 8)),
            sides=np.empty((slots, shards, MOST_BINS), np.uint8),
            tried=np.empty((shards, 2, len(data.kinds) + 64), bool),
            facts=np.empty((2 * leaves, 3), np.intp),
            goes_left=np.empty(MOST_BINS, np.uint8),
        )


class Grown(NamedTuple):
    """Trees as in `Ensemble`, with places for columns. `lefts` has a bit for each category that goes left."""

    starts: Rows
    routes: Array
    cuts: Array
    lefts: Array
    value: Floats
    losses: Floats
    """Of each shard, before each tree's round."""

    @classmethod
    def empty(cls, trees: int, leaves: int, shards: int) -> Grown:
        nodes = trees * 2 * leaves
        return cls(
            starts=np.zeros(trees + 1, np.intp),
            routes=np.empty((nodes, 4), np.uint32),
            cuts=np.zeros(nodes, np.uint8),
            lefts=np.zeros((nodes, MOST_BINS // 8), np.uint8),
            value=np.zeros(nodes),
            losses=np.zeros((trees, shards)),
        )
