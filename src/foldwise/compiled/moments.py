"""Weighted means and centred cross-products of sets of rows, in one pass, and how to merge them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.packing import NO_TARGET, NO_WEIGHT, pack_into, pack_rows
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.vector import (
    DOUBLES,
    aligned,
    load,
    padded,
    splat,
    store,
)
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.validation import check_finite

_WIDEST_BY_TILES = 512
_ROWS_PER_TASK = 8192


class Moments(NamedTuple):
    """Of the columns z: sum(w), the weighted mean, and sum(w (z - mean) (z - mean)^T) or its diagonal."""

    weight: float
    mean: Floats
    scatter: Floats

    def joined(self, other: Moments) -> Moments:
        return merge([self, other])


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of a union of rows. It only adds: subtracting a fold from the whole would cancel."""
    parts = [part for part in parts if part.weight > 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    weights = np.array([part.weight for part in parts])
    # Measured from the first mean, a constant column stays exactly constant.
    offsets = np.array([part.mean for part in parts]) - parts[0].mean
    shift = weights @ offsets / weights.sum()
    spread = (offsets - shift) * np.sqrt(weights)[:, None]
    scatter = spread.T @ spread if parts[0].scatter.ndim == 2 else (spread**2).sum(axis=0)
    for part in parts:
        scatter += part.scatter
    return Moments(weights.sum(), parts[0].mean + shift, scatter)


def checked(moments: Moments, X: Matrix) -> Moments:
    """A missing or infinite cell shows in the moments, which saves a pass to look for one."""
    if not np.isfinite(moments.scatter).all():
        check_finite(X)
        raise InputError("X or y holds values so large that their squares overflow. Rescale them.")
    return moments


def moments_of(X: Matrix, Y: Floats, weight: Floats | None, rows: Rows) -> Moments:
    """The moments of the columns of X followed by those of Y, over `rows`. It costs rows x columns^2."""
    if weight is not None:
        rows = rows[weight[rows] > 0]
    width = X.shape[1] + Y.shape[1]
    if len(rows) == 0:
        return Moments(0.0, np.zeros(width), np.zeros((width, width)))
    # Each task holds a width x width sum, so wide data gets few of them.
    tasks = slices(len(rows), max(min(_ROWS_PER_TASK, 2**26 // width**2), 4 * width))
    return merge(each(lambda task: _moments(X, Y, weight, rows[task]), tasks))


def column_moments(X: Matrix, weight: Floats | None, rows: Rows) -> Moments:
    """The same for each column of X alone, with a diagonal scatter. It costs one look at each cell."""
    if weight is not None:
        rows = rows[weight[rows] > 0]
    if len(rows) == 0:
        return Moments(0.0, np.zeros(X.shape[1]), np.zeros(X.shape[1]))
    if sparse.issparse(X):
        shares = np.ones(len(rows)) if weight is None else weight[rows]
        mean, variance = mean_variance_axis(X[rows], 0, shares)
        return Moments(shares.sum(), mean, variance * shares.sum())

    def of_part(part: slice) -> Moments:
        shares = NO_WEIGHT if weight is None else read_only(weight)
        origin, sums, squares = np.zeros((3, X.shape[1]))
        _typical_row(X, NO_TARGET, shares, rows[part], origin)
        mass = _sum_columns(X, shares, rows[part], origin, sums, squares)
        return Moments(mass, origin + sums / mass, np.maximum(squares - sums**2 / mass, 0))

    return merge(each(of_part, slices(len(rows), 2**20 // X.shape[1] + 64)))


@kernel
def _sum_columns(
    X: Array, weight: Floats, rows: Rows, origin: Floats, sums: Floats, squares: Floats
) -> float:
    mass = 0.0
    for row in rows:
        share = weight[row] if len(weight) else 1.0
        mass += share
        for column in range(len(origin)):
            offset = X[row, column] - origin[column]
            sums[column] += share * offset
            squares[column] += share * offset * offset
    return mass


def _moments(X: Matrix, Y: Floats, weight: Floats | None, rows: Rows) -> Moments:
    weight = NO_WEIGHT if weight is None else read_only(weight)
    if sparse.issparse(X):
        X, Y = read_only(X[rows].toarray()), read_only(Y[rows])
        weight = read_only(weight[rows]) if len(weight) else weight
        rows = np.arange(len(rows))
    width = X.shape[1] + Y.shape[1]
    origin = np.empty(width)
    _typical_row(X, Y, weight, rows, origin)
    # A last column of ones makes the product hold the sums and the total weight too.
    stride = padded(width + 1, max(DOUBLES, TILE))
    sums = np.zeros((stride, stride))
    if width <= _WIDEST_BY_TILES:
        chunk = aligned(max(32, 4096 // stride) * stride, np.float64).reshape(-1, stride)
        _sum_by_tiles(X, Y, weight, rows, origin, chunk, sums)
    else:
        chunk = np.empty((min(1024, len(rows)), stride))
        for part in slices(len(rows), len(chunk)):
            checkpoint()
            packed = chunk[: len(rows[part])]
            pack_rows(X, Y, weight, rows[part], origin, packed)
            sums += packed.T @ packed
    shift = sums[width, :width] / sums[width, width]
    return Moments(
        sums[width, width], origin + shift, sums[:width, :width] - np.outer(shift, sums[width, :width])
    )


@kernel
def _typical_row(X: Array, Y: Floats, weight: Floats, rows: Rows, origin: Floats) -> None:
    """The mean of a sample of rows. Near enough to the true mean, it keeps the sums from cancelling."""
    columns, first, mass = X.shape[1], rows[0], 0.0
    origin[:] = 0.0
    # Uneven weights can put the mean anywhere, so then the sample is every row.
    for position in range(0, len(rows), 1 if len(weight) else len(rows) // 64 + 1):
        row = rows[position]
        share = weight[row] if len(weight) else 1.0
        mass += share
        for column in range(columns):
            origin[column] += share * (np.float64(X[row, column]) - X[first, column])
        for column in range(Y.shape[1]):
            origin[columns + column] += share * (Y[row, column] - Y[first, column])
    for column in range(len(origin)):
        start = X[first, column] if column < columns else Y[first, column - columns]
        origin[column] = start + origin[column] / mass


@step
def _add_products(chunk: Floats, depth: int, used: int, sums: Floats) -> None:
    """Add to the lower triangle of Z^T Z, for the first rows of a chunk that is in the nearest cache."""
    stride = chunk.shape[1]
    for top in range(0, used, TILE):
        for left in range(0, min(top + TILE, used), DOUBLES):
            at = top * stride + left
            for lanes in product_tile(chunk, top, stride, chunk, left, stride, depth, splat(0.0)):
                store(sums, at, load(sums, at) + lanes)
                at += stride


@kernel
def _sum_by_tiles(
    X: Array, Y: Floats, weight: Floats, rows: Rows, origin: Floats, chunk: Floats, sums: Floats
) -> None:
    """sums = Z^T Z for the packed rows Z."""
    used = len(origin) + 1
    for start in range(0, len(rows), len(chunk)):
        part = rows[start : start + len(chunk)]
        pack_into(X, Y, weight, part, origin, chunk)
        _add_products(chunk, len(part), used, sums)
    for row in range(used):
        for column in range(row):
            sums[column, row] = sums[row, column]


def weighted_products(Z: Floats, weights: Floats) -> Floats:
    """Z^T diag(w) Z for each row w of `weights`, which are not negative."""
    width = Z.shape[1]
    stride = padded(width, max(DOUBLES, TILE))
    sums = np.zeros((len(weights), stride, stride))
    chunk = aligned(32 * stride, np.float64).reshape(-1, stride)
    chunk[:, width:] = 0
    _weighted_products(Z, weights, chunk, sums)
    return sums[:, :width, :width]


@kernel
def _weighted_products(Z: Floats, weights: Floats, chunk: Floats, sums: Floats) -> None:
    for which in range(len(weights)):
        for start in range(0, len(Z), len(chunk)):
            depth = min(len(chunk), len(Z) - start)
            for row in range(depth):
                root = np.sqrt(weights[which, start + row])
                source = Z[start + row]
                target = chunk[row]
                for column in range(len(source)):
                    target[column] = root * source[column]
            _add_products(chunk, depth, Z.shape[1], sums[which])
        for row in range(Z.shape[1]):
            for column in range(row):
                sums[which, column, row] = sums[which, row, column]
