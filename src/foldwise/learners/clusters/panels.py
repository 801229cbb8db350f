"""Rows as panels one vector wide, and their squared distances to a few centres.

Rows are measured from an origin among them, in a unit of about their spread, so that |x|^2 - 2 x c + |c|^2
neither cancels nor overflows.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.transposing import SIDE, transpose_square
from foldwise.compiled.vector import (
    BYTES,
    DOUBLES,
    aligned,
    cell,
    if_less,
    lanes_of,
    load,
    load_some,
    multiply_add,
    padded,
    put,
    splat,
    store,
    store_some,
    total,
    zeros,
)
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.learners.clusters.scattered import Scattered


class Frame(NamedTuple):
    origin: Floats
    unit: float
    dtype: type

    def panels(self, X: Matrix, rows: Rows) -> Array | Scattered:
        """Of shape (panels, columns + 1, lanes). The last row of each holds the squared lengths."""
        if not isinstance(X, np.ndarray):
            return Scattered.of(X, rows, self.origin, self.unit)
        lanes = BYTES // np.dtype(self.dtype).itemsize
        panels = aligned(padded(len(rows), lanes) * (X.shape[1] + 1), self.dtype).reshape(
            -1, X.shape[1] + 1, lanes
        )
        _pack(read_only(X), rows, self.origin, 1 / self.unit, panels)
        return panels

    def centres(self, points: Floats) -> Array:
        """A row [-2 c, |c|^2] for each, filled up with centres that are never the nearest."""
        centres: Array = np.empty((padded(len(points), TILE), len(self.origin) + 1), self.dtype)
        _lay_out(read_only(np.ascontiguousarray(points, np.float64)), self.origin, 1 / self.unit, centres)
        return centres


def distances(panels: Array | Scattered, centres: Array) -> Array:
    """Of shape (centres, rows), with the padding of both."""
    if isinstance(panels, Scattered):
        return panels.measured(centres)[0]
    found = np.empty((len(centres), len(panels) * panels.shape[2]), panels.dtype)
    _distances(panels, centres, found)
    return found


def nearest(panels: Array | Scattered, centres: Array) -> Array:
    """Each row's nearest centre, over its squared distance. The earlier centre wins a tie."""
    if isinstance(panels, Scattered):
        return panels.measured(centres)[1]
    found = np.empty((2, len(panels) * panels.shape[2]), panels.dtype)
    _nearest(panels, centres, *found)
    return found


@kernel
def _lay_out(points: Floats, origin: Floats, factor: float, centres: Array) -> None:
    width = len(origin)
    centres[len(points) :] = 0
    centres[len(points) :, width] = np.inf
    for at, point in enumerate(points):
        own, squares = centres[at], splat(0.0)
        for column in range(width):
            own[column] = -2 * factor * (point[column] - origin[column])
        for column in range(0, width, DOUBLES):
            doubled = load_some(own, column, width - column)
            squares = multiply_add(doubled, doubled, squares)
        own[width] = total(squares) / 4


@kernel
def _pack(X: Array, rows: Rows, origin: Floats, factor: float, panels: Array) -> None:
    lanes, width = lanes_of(panels), X.shape[1]
    centred = np.empty((SIDE, width))
    for panel in range(len(panels)):
        first, lengths = panel * (width + 1) * lanes, zeros(panels)
        for lane in range(0, lanes, SIDE):
            for slot in range(SIDE):
                start = rows[min(panel * lanes + lane + slot, len(rows) - 1)] * width
                for at in range(0, width, DOUBLES):
                    offsets = load_some(X, start + at, width - at) - load_some(origin, at, width - at)
                    store_some(centred, slot * width + at, width - at, offsets * factor)
            _transpose(centred, panels, first + lane, lanes)
        for at in range(first, first + width * lanes, lanes):
            lengths = multiply_add(load(panels, at), load(panels, at), lengths)
        store(panels, first + width * lanes, lengths)


@step
def _transpose(rows: Floats, target: Array, to: int, stride: int) -> None:
    """The last square overlaps the one before, unless the rows are too short for any."""
    width = rows.shape[1]
    for at in range(0, width, SIDE if width >= SIDE else 1):
        if width >= SIDE:
            column = min(at, width - SIDE)
            transpose_square(rows, column, width, target, to + column * stride, stride)
        else:
            for slot in range(SIDE):
                put(target, to + at * stride + slot, rows[slot, at])


@step
def _tile(panels: Array, panel: int, centres: Array, first: int) -> Any:
    """|x|^2 - 2 x c for eight centres."""
    lanes, width = lanes_of(panels), centres.shape[1] - 1
    at = panel * (width + 1) * lanes
    lengths = load(panels, at + width * lanes)
    return product_tile(centres, first * (width + 1), 1, panels, at, lanes, width, lengths, width + 1)


@kernel
def _distances(panels: Array, centres: Array, found: Array) -> None:
    for panel in range(len(panels)):
        for first in range(0, len(centres), TILE):
            centre = first
            for part in _tile(panels, panel, centres, first):
                store(
                    found,
                    centre * found.shape[1] + panel * lanes_of(panels),
                    larger(part + centres[centre, -1], 0.0),
                )
                centre += 1


@kernel
def _nearest(panels: Array, centres: Array, labels: Array, squares: Array) -> None:
    for panel in range(len(panels)):
        best, label = zeros(panels) + np.inf, zeros(panels)
        for first in range(0, len(centres), TILE):
            centre = first
            for part in _tile(panels, panel, centres, first):
                square = part + cell(centres, (centre + 1) * centres.shape[1] - 1)
                label = if_less(square, best, centre, label)
                best = if_less(square, best, square, best)
                centre += 1
        store(labels, panel * lanes_of(panels), label)
        store(squares, panel * lanes_of(panels), larger(best, 0.0))
