"""Kernel values of dense rows, a tile at a time. A value is the same whichever rows it is computed with."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.runs import add_multiple
from foldwise.compiled.sparse_rows import SparseRows, cells_of
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.vector import BYTES, aligned, cell, load, padded, put, store
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each, slices
from foldwise.learners.kernels.forms import RBF, Kernel, finished

_ROWS_AT_ONCE = 64


class Panels(NamedTuple):
    """Points as cells[panel, column, lane]."""

    cells: Array
    h: Array


class Points(NamedTuple):
    degree: int
    offset: float
    z: Array
    h: Array

    @classmethod
    def of(cls, form: Kernel, X: Array, rows: Rows) -> Points:
        z, h = np.empty((len(rows), X.shape[1]), form.dtype), np.empty(len(rows), form.dtype)
        scaling = form.centre, form.scale, form.limit, form.degree == RBF
        each(
            lambda part: _scale(X, rows[part], *scaling, z[part], h[part]),
            slices(len(rows), 2**19 // X.shape[1]),
        )
        return cls(form.degree, form.offset, z, h)

    def panels(self, rows: Rows) -> Panels:
        lanes, dtype = BYTES // self.z.itemsize, self.z.dtype.type
        count, width = padded(len(rows), lanes), self.z.shape[1]
        panels = Panels(aligned(count * width, dtype).reshape(-1, width, lanes), aligned(count, dtype))
        _pack(self, rows, panels.cells, panels.h)
        return panels

    def fill(self, rows: Rows, panels: Panels, result: Array, slots: Rows) -> None:
        """result[slots[i]] = the kernel between point rows[i] and each point of the panels."""
        size = max(2**25 // max(panels.cells.size, 1), _ROWS_AT_ONCE)
        each(
            lambda part: _fill(self, rows[part], panels, _room(self), result, slots[part]),
            slices(len(rows), size),
        )

    def fill_square(self, rows: Rows, square: Array) -> None:
        """The kernel among some points. Half of it is computed, and the rest mirrored."""
        panels, slots = self.panels(rows), np.arange(len(rows))
        each(
            lambda part: _fill_square(self, rows, panels, _room(self), square, slots, *part),
            _bands(len(rows), panels),
        )

    def expand(self, coefficients: SparseRows, queries: Points) -> Floats:
        """K(queries, self) coefficients, as (outputs, queries). The queries fill the vectors' lanes."""
        panels, slots = queries.panels(np.arange(len(queries.h))), np.arange(_ROWS_AT_ONCE)
        values = aligned(_ROWS_AT_ONCE * len(panels.h), self.z.dtype.type).reshape(_ROWS_AT_ONCE, -1)
        sums = np.zeros((coefficients.width, len(panels.h)))
        _expand(self, np.arange(len(self.h)), panels, _room(self), values, slots, coefficients, sums)
        return sums[:, : len(queries.h)]


def _bands(count: int, panels: Panels) -> list[tuple[int, int]]:
    """Ranges of rows of about equal work."""
    pieces = 1 + count * panels.cells.size // 2**26
    cuts = [
        min(padded(int(count * (piece / pieces) ** 0.5), _ROWS_AT_ONCE), count) for piece in range(pieces + 1)
    ]
    return list(pairwise(cuts))


def _room(points: Points) -> tuple[Array, Array]:
    packed = np.empty((_ROWS_AT_ONCE // TILE, points.z.shape[1], TILE), points.z.dtype)
    return packed, np.empty(_ROWS_AT_ONCE, points.z.dtype)


@kernel
def _scale(
    X: Array, rows: Rows, centre: Floats, scale: float, limit: float, rbf: bool, z: Array, h: Array
) -> None:
    for place in range(len(rows)):
        source, target = X[rows[place]], z[place]
        for column in range(len(source)):
            target[column] = min(max((source[column] - centre[column]) * scale, -limit), limit)
        size = 0.0
        for column in range(len(source) if rbf else 0):
            size += np.float64(target[column]) ** 2
        h[place] = -size / 2


@step
def _interleave(points: Points, rows: Rows, cells: Array, h: Array) -> None:
    """cells[i, :, j] is point rows[i * lanes + j]. The last point fills the rest of its panel."""
    lanes = cells.shape[2]
    for place in range((len(rows) + lanes - 1) // lanes * lanes):
        row = rows[min(place, len(rows) - 1)]
        source = points.z[row]
        target = cells[place // lanes]
        lane = np.uintp(place % lanes)
        h[place] = points.h[row]
        for column in range(np.uintp(len(source))):
            target[column, lane] = source[column]


@kernel
def _pack(points: Points, rows: Rows, cells: Array, h: Array) -> None:
    _interleave(points, rows, cells, h)


@kernel
def _fill(
    points: Points, rows: Rows, panels: Panels, room: tuple[Array, Array], result: Array, slots: Rows
) -> None:
    (packed, h), width, lanes = room, points.z.shape[1], BYTES // result.itemsize
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE]
        _interleave(points, some, packed, h)
        for panel in range(len(panels.cells)):
            theirs = load(panels.h, panel * lanes)
            for top in range(0, len(some), TILE):
                tile = product_tile(
                    packed, top * width, TILE, panels.cells, panel * width * lanes, lanes, width, theirs * 0.0
                )
                for place in range(min(TILE, len(some) - top)):
                    at = slots[first + top + place] * result.shape[1] + panel * lanes
                    store(result, at, finished(points, tile[place], theirs + h[top + place]))


@kernel
def _fill_square(
    points: Points,
    rows: Rows,
    panels: Panels,
    room: tuple[Array, Array],
    square: Array,
    slots: Rows,
    first: int,
    last: int,
) -> None:
    width, lanes = square.shape[1], panels.cells.shape[2]
    for top in range(first, last, _ROWS_AT_ONCE):
        bottom = min(top + _ROWS_AT_ONCE, last)
        left = Panels(panels.cells[: (bottom + lanes - 1) // lanes], panels.h)
        _fill(points, rows[top:bottom], left, room, square, slots[top:bottom])
        for column in range(top):
            for row in range(top, min(top + _ROWS_AT_ONCE, width)):
                put(square, column * width + row, cell(square, min(row, bottom - 1) * width + column))


@kernel
def _expand(
    points: Points,
    rows: Rows,
    panels: Panels,
    room: tuple[Array, Array],
    values: Array,
    slots: Rows,
    coefficients: SparseRows,
    sums: Floats,
) -> None:
    width = values.shape[1]
    for first in range(0, len(rows), len(values)):
        some = rows[first : first + len(values)]
        _fill(points, some, panels, room, values, slots)
        for slot, row in enumerate(some):
            for at in cells_of(coefficients, row):
                to = np.intp(coefficients.columns[at]) * width
                add_multiple(coefficients.values[at], values, slot * width, sums, to, width)
