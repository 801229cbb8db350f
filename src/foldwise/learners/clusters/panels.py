"""Rows as panels one vector wide, and their squared distances to a few centres.

Rows are measured from an origin among them, in a unit of about their spread, so that |x|^2 - 2 x c + |c|^2
neither cancels nor overflows.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.vector import (
    BYTES,
    aligned,
    cell,
    if_less,
    lanes_of,
    load,
    multiply_add,
    padded,
    put,
    store,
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
        """-2 c as columns, over a row of |c|^2, filled up with centres that are never the nearest."""
        scaled = (points - self.origin) / self.unit
        centres: Array = np.zeros((len(self.origin) + 1, padded(len(points), TILE)), self.dtype)
        centres[-1] = np.inf
        centres[:-1, : len(points)], centres[-1, : len(points)] = -2 * scaled.T, np.vecdot(scaled, scaled)
        return centres


def distances(panels: Array | Scattered, centres: Array) -> Array:
    """Of shape (centres, rows), with the padding of both."""
    if isinstance(panels, Scattered):
        return panels.measured(centres)[0]
    found = np.empty((centres.shape[1], len(panels) * panels.shape[2]), panels.dtype)
    _distances(panels, centres, found)
    return found


def nearest(panels: Array | Scattered, centres: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, as a float, and its squared distance. The earlier centre wins a tie."""
    if isinstance(panels, Scattered):
        labels, squares = panels.measured(centres)[1]
        return labels, squares
    labels, squares = np.empty((2, len(panels) * panels.shape[2]), panels.dtype)
    _nearest(panels, centres, labels, squares)
    return labels, squares


@kernel
def _pack(X: Array, rows: Rows, origin: Floats, factor: float, panels: Array) -> None:
    lanes, width = lanes_of(panels), X.shape[1]
    for panel in range(len(panels)):
        first, lengths = panel * (width + 1) * lanes, zeros(panels)
        for lane in range(lanes):
            source = X[rows[min(panel * lanes + lane, len(rows) - 1)]]
            for column in range(width):
                put(
                    panels,
                    first + column * lanes + lane,
                    (cell(source, column) - cell(origin, column)) * factor,
                )
        for at in range(first, first + width * lanes, lanes):
            lengths = multiply_add(load(panels, at), load(panels, at), lengths)
        store(panels, first + width * lanes, lengths)


@step
def _tile(panels: Array, panel: int, centres: Array, first: int) -> Any:
    """|x|^2 - 2 x c for eight centres."""
    lanes, width = lanes_of(panels), len(centres) - 1
    at = panel * (width + 1) * lanes
    return product_tile(
        centres, first, centres.shape[1], panels, at, lanes, width, load(panels, at + width * lanes)
    )


@kernel
def _distances(panels: Array, centres: Array, found: Array) -> None:
    for panel in range(len(panels)):
        for first in range(0, centres.shape[1], TILE):
            centre = first
            for part in _tile(panels, panel, centres, first):
                store(
                    found,
                    centre * found.shape[1] + panel * lanes_of(panels),
                    larger(part + centres[-1, centre], 0.0),
                )
                centre += 1


@kernel
def _nearest(panels: Array, centres: Array, labels: Array, squares: Array) -> None:
    lengths = centres[-1]
    for panel in range(len(panels)):
        best, label = zeros(panels) + np.inf, zeros(panels)
        for first in range(0, centres.shape[1], TILE):
            centre = first
            for part in _tile(panels, panel, centres, first):
                square = part + cell(lengths, centre)
                label, best = if_less(square, best, centre, label), if_less(square, best, square, best)
                centre += 1
        store(labels, panel * lanes_of(panels), label)
        store(squares, panel * lanes_of(panels), larger(best, 0.0))
