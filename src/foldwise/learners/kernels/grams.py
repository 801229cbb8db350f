"""The kernel matrix of some training rows, as the solver asks for it: blocks, and sums of rows."""

from typing import Any

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.runs import add_multiple
from foldwise.compiled.vector import (
    BYTES,
    DOUBLES,
    aligned,
    cell,
    load,
    load_doubles,
    multiply_add,
    padded,
    store,
)
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.learners.kernels.points import Points
from foldwise.learners.kernels.sparse_points import SparsePoints

_FEWEST_SLOTS = 512
_DEAR_WIDTH = 100
_STREAMS = 8


class Stored:
    """For a matrix that the user computed. It is not copied."""

    def __init__(self, matrix: Array, rows: Rows) -> None:
        self.matrix, self.rows = matrix, rows

    def block(self, rows: Rows) -> Array:
        return _block_of(self.matrix, self.rows[rows], self.rows[rows])

    def subtract(self, rows: Rows, factors: Floats, target: Floats) -> None:
        sums = np.zeros(self.matrix.shape[1])
        _subtract(self.matrix, self.rows[rows], factors, sums)
        target += sums[self.rows]


class Cached:
    """Computes rows when they are first needed, and keeps those used most lately within `megabytes`."""

    def __init__(self, points: Points | SparsePoints, rows: Rows, megabytes: float) -> None:
        self.points, self.rows = points, rows
        self.panels: Any = points.panels(rows)
        width = len(self.panels.h)
        slots = min(len(rows), max(int(megabytes * 2**20 / (width * points.h.itemsize)), _FEWEST_SLOTS))
        self.kept = aligned(slots * width, points.h.dtype.type).reshape(slots, width)
        self.slot_of, self.row_in = np.full(len(rows) + 1, -1), np.full(slots, len(rows))
        self.last_used, self.clock, self.filled = np.zeros(slots, np.intp), 0, 0
        self.room = self.kept[0, :0]
        # With many columns, picking a block out of whole rows is cheaper than computing it each time.
        self.picks = slots == len(rows) and (points.z.shape[1] > _DEAR_WIDTH or slots <= _FEWEST_SLOTS)

    def _slots(self, rows: Rows) -> Rows:
        slots, self.clock = self.slot_of[rows], self.clock + 1
        self.last_used[slots[slots >= 0]] = self.clock
        if len(absent := rows[slots < 0]):
            if self.filled + len(absent) <= len(self.kept):
                free = np.arange(self.filled, self.filled + len(absent))
                self.filled = self.filled + len(absent)
            else:
                free = np.argpartition(self.last_used, len(absent) - 1)[: len(absent)]
                self.filled = len(self.kept)
                self.slot_of[self.row_in[free]] = -1
            self.slot_of[absent], self.row_in[free], self.last_used[free] = free, absent, self.clock
            self.points.fill(self.rows[absent], self.panels, self.kept, free)
        return self.slot_of[rows]

    def block(self, rows: Rows) -> Array:
        if self.picks:
            block = _block_of(self.kept, self._slots(rows), rows)
        else:
            cells = len(rows) * padded(len(rows), BYTES // self.kept.itemsize)
            if len(self.room) < cells:
                self.room = aligned(2 * cells, self.kept.dtype.type)
            block = self.room[:cells].reshape(len(rows), -1)
            self.points.fill_square(self.rows[rows], block)
        if not np.isfinite(block.diagonal()).all():
            raise InputError("X holds values so large that the kernel overflows. Rescale them.")
        return block

    def subtract(self, rows: Rows, factors: Floats, target: Floats) -> None:
        for first in range(0, len(rows), len(self.kept)):
            some = slice(first, first + len(self.kept))
            _subtract(self.kept, self._slots(rows[some]), factors[some], target)


def _block_of(matrix: Array, rows: Rows, columns: Rows) -> Array:
    width = padded(len(rows), BYTES // matrix.itemsize)
    block = aligned(len(rows) * width, matrix.dtype.type).reshape(len(rows), width)
    _pick(matrix, rows, columns, block)
    return block


@kernel
def _pick(matrix: Array, rows: Rows, columns: Rows, block: Array) -> None:
    for place in range(len(rows)):
        source, target = matrix[rows[place]], block[place]
        for other in range(len(columns)):
            target[other] = source[np.uintp(columns[other])]
        target[len(columns) :] = 0


@kernel
def _subtract(matrix: Array, rows: Rows, factors: Floats, target: Floats) -> None:
    """Several rows at a time, so that their reads from memory overlap."""
    whole = len(target) // DOUBLES * DOUBLES
    for first in range(0, len(rows), _STREAMS):
        some = range(first, min(first + _STREAMS, len(rows)))
        for at in range(0, whole, DOUBLES):
            sums = load(target, at)
            for place in some:
                sums = multiply_add(
                    -cell(factors, place),
                    load_doubles(matrix, cell(rows, place) * matrix.shape[1] + at),
                    sums,
                )
            store(target, at, sums)
        for place in some:
            add_multiple(
                -factors[place],
                matrix,
                rows[place] * matrix.shape[1] + whole,
                target,
                whole,
                len(target) - whole,
            )
