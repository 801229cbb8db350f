"""Kernel values, a tile at a time, with the exponential fused in.

Rows are scaled so that every kernel is a function of z.z' + h + h', where h is -|z|^2 / 2 for the RBF and
otherwise zero. They are centred where that changes nothing, and are float32 where that is as good. A value
is the same whichever rows it is computed with.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.elementary import exp
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.runs import add_multiple
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.vector import BYTES, aligned, cell, if_less, load, padded, put, store
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import each, slices, thread_count

_RBF, _SIGMOID = -1, -2
_ROWS_AT_ONCE = 64


class Kernel(NamedTuple):
    """z = scale (x - centre). The value is (z.z' + offset)^degree, but for `_RBF` and `_SIGMOID`."""

    degree: int
    offset: float
    scale: float
    centre: Floats
    dtype: Any
    is_linear: bool = False


class Points(NamedTuple):
    degree: int
    offset: float
    z: Array
    h: Array


class Panels(NamedTuple):
    """Points as cells[panel, column, lane]."""

    cells: Array
    h: Array


def kernel_for(learner: Any, gamma: float, X: Array, rows: Rows) -> Kernel | None:
    """For these rows, or None if the user computes it."""
    if learner.kernel in ("poly", "sigmoid"):
        degree = int(learner.degree) if learner.kernel == "poly" else _SIGMOID
        return Kernel(degree, float(learner.coef0), gamma**0.5, np.zeros(X.shape[1]), np.float64)
    if learner.kernel == "precomputed" or callable(learner.kernel):
        return None
    form = rbf_kernel(gamma, X, rows, precise=learner.tol < 1e-4)
    # With an intercept in the model, a linear kernel too may be measured from any centre.
    return form if learner.kernel == "rbf" else Kernel(1, 0.0, 1.0, form.centre, np.float64, is_linear=True)


def rbf_kernel(gamma: float, X: Array, rows: Rows, precise: bool) -> Kernel:
    sample = X[rows[:: len(rows) // 64 + 1]].astype(np.float64) if len(rows) else np.zeros((1, X.shape[1]))
    centre = sample.mean(axis=0)
    # The exponent's error is a rounding of |z|^2.
    coarse = not precise and 2 * gamma * np.square(sample - centre).sum(axis=1).mean() < 30
    return Kernel(_RBF, 0.0, (2 * gamma) ** 0.5, centre, np.float32 if coarse else np.float64)


def points_of(form: Kernel, X: Array, rows: Rows) -> Points:
    points = Points(
        form.degree,
        form.offset,
        np.empty((len(rows), X.shape[1]), form.dtype),
        np.empty(len(rows), form.dtype),
    )
    limit = 1e15 if form.dtype == np.float32 else 1e150
    each(
        lambda part: _scale(
            X, rows[part], form.centre, form.scale, limit, form.degree == _RBF, points.z[part], points.h[part]
        ),
        slices(len(rows), 2**19 // X.shape[1]),
    )
    return points


def panels_of(points: Points, rows: Rows) -> Panels:
    lanes, dtype = BYTES // points.z.itemsize, points.z.dtype.type
    count, width = padded(len(rows), lanes), points.z.shape[1]
    panels = Panels(aligned(count * width, dtype).reshape(-1, width, lanes), aligned(count, dtype))
    _pack(points, rows, panels.cells, panels.h)
    return panels


def fill(points: Points, rows: Rows, panels: Panels, result: Array, slots: Rows) -> None:
    """result[slots[i]] = the kernel between point rows[i] and each point of the panels."""
    size = max(2**25 // panels.cells.size, _ROWS_AT_ONCE)
    each(
        lambda part: _fill(points, rows[part], panels, _room(points), result, slots[part]),
        slices(len(rows), size),
    )


def fill_square(points: Points, rows: Rows, room: Array) -> Array:
    """The kernel among some points, in a flat `room`. Half of it is computed, and the rest mirrored."""
    panels, slots = panels_of(points, rows), np.arange(len(rows))
    square = room[: len(rows) * len(panels.h)].reshape(len(rows), -1)
    each(
        lambda part: _fill_square(points, rows, panels, _room(points), square, slots, *part),
        _bands(len(rows), panels),
    )
    return square


def _bands(count: int, panels: Panels) -> list[tuple[int, int]]:
    """Ranges of rows of about equal work."""
    pieces = 1 + count * panels.cells.size // 2**26
    cuts = [
        min(padded(int(count * (piece / pieces) ** 0.5), _ROWS_AT_ONCE), count) for piece in range(pieces + 1)
    ]
    return list(pairwise(cuts))


def kernel_values(form: Kernel, X: Array, others: Array) -> Array:
    """The whole matrix, for few `others`."""
    rows, columns = np.arange(len(X)), np.arange(len(others))
    panels = panels_of(points_of(form, others, columns), columns)
    values = aligned(len(X) * len(panels.h), form.dtype).reshape(len(X), -1)
    fill(points_of(form, X, rows), rows, panels, values, rows)
    return values[:, : len(others)]


def expand(form: Kernel, points: Points, coefficients: Matrix, X: Array, rows: Rows) -> Floats:
    """K(X[rows], points) coefficients, as (outputs, rows).

    `coefficients` is a CSR matrix with a row for each point.
    """
    result = np.empty((coefficients.shape[1], len(rows)))
    starts, outputs = coefficients.indptr.astype(np.intp), coefficients.indices.astype(np.intp)
    used = np.flatnonzero(np.diff(starts))

    def of_part(part: slice) -> None:
        count = part.stop - part.start
        panels = panels_of(points_of(form, X, rows[part]), np.arange(count))
        values = aligned(_ROWS_AT_ONCE * len(panels.h), form.dtype).reshape(_ROWS_AT_ONCE, -1)
        sums, room, slots = np.zeros((len(result), len(panels.h))), _room(points), np.arange(_ROWS_AT_ONCE)
        _expand(points, used, panels, room, values, slots, starts, outputs, coefficients.data, sums)
        result[:, part] = sums[:, :count]

    share = max(-(-len(rows) // thread_count()), 2**24 // max(points.z.size, 1), 32)
    each(of_part, slices(len(rows), min(share, 512)))
    if not np.isfinite(result).all():
        raise InputError("X holds values so large that the kernel overflows. Rescale them.")
    return result


def _room(points: Points) -> tuple[Array, Array]:
    return np.empty((_ROWS_AT_ONCE // TILE, points.z.shape[1], TILE), points.z.dtype), np.empty(
        _ROWS_AT_ONCE, points.z.dtype
    )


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
        source, target, lane, h[place] = (
            points.z[row],
            cells[place // lanes],
            np.uintp(place % lanes),
            points.h[row],
        )
        for column in range(np.uintp(len(source))):
            target[column, lane] = source[column]


@kernel
def _pack(points: Points, rows: Rows, cells: Array, h: Array) -> None:
    _interleave(points, rows, cells, h)


@step
def _finished(points: Points, product: Any, h: Any) -> Any:
    if points.degree == _RBF:
        exponent = product + h
        return exp(if_less(exponent, 0.0, exponent, 0.0))
    if points.degree == _SIGMOID:
        doubled = (product + points.offset) * 2.0
        growth = exp(if_less(doubled, 40.0, doubled, 40.0))
        return (growth - 1.0) / (growth + 1.0)
    value = product * 0.0 + 1.0
    for _ in range(points.degree):
        value *= product + points.offset
    return value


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
                    store(result, at, _finished(points, tile[place], theirs + h[top + place]))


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
    used: Rows,
    panels: Panels,
    room: tuple[Array, Array],
    values: Array,
    slots: Rows,
    starts: Rows,
    outputs: Rows,
    coefficients: Floats,
    sums: Floats,
) -> None:
    width = values.shape[1]
    for first in range(0, len(used), len(values)):
        some = used[first : first + len(values)]
        _fill(points, some, panels, room, values, slots)
        for slot, row in enumerate(some):
            for at in range(starts[row], starts[row + 1]):
                add_multiple(coefficients[at], values, slot * width, sums, outputs[at] * width, width)
