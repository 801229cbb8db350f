"""The axes of a covariance, largest first."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from foldwise.compiled.moments import NO_TARGET, Moments, checked, column_moments, moments_of
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each, slices

_UNLIKE_SCALES = 1e8


class Spectrum(NamedTuple):
    """`scatters` holds the sum of squares along each of the first `axes`, and `total` along all."""

    rows: int
    mean: Floats
    scatters: Floats
    axes: Floats
    total: float


def leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """A symmetric matrix's largest eigenvalues, and their vectors as rows."""
    if len(matrix) > max(8 * count, 40):
        values, vectors = linalg.eigh(
            matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1), check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def signed(axes: Floats) -> Floats:
    """Each row's largest entry is made positive."""
    sizes = np.abs(axes)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return np.ascontiguousarray(axes * np.where(axes[np.arange(len(axes)), largest] < 0, -1.0, 1.0)[:, None])


def of_moments(moments: Moments, count: int) -> Spectrum:
    squares = moments.scatter.diagonal()
    if squares.max() <= _UNLIKE_SCALES * squares.min(where=squares > 0, initial=np.inf):
        scatters, axes = leading(moments.scatter, count)
    else:
        # Jacobi's method keeps the small axes of a root whose columns differ in scale, as eigh does not.
        scales = np.sqrt(squares)
        values, vectors = leading(moments.scatter / np.outer(*[np.where(scales, scales, 1)] * 2), len(scales))
        singular, _, right, work, *_ = linalg.lapack.dgejsv(
            np.sqrt(values)[:, None] * vectors * scales, joba=0, jobu=3
        )
        scatters, axes = (singular[:count] * work[0] / work[1]) ** 2, right.T[:count]
    return Spectrum(round(moments.weight), moments.mean, scatters, signed(axes), float(squares.sum()))


def of_rows(X: Array, rows: Rows, count: int) -> Spectrum:
    """Wide data goes through the products of its rows."""
    if len(rows) >= X.shape[1]:
        return of_moments(checked(moments_of(X, NO_TARGET, None, rows), X), count)
    _, mean, squares = checked(column_moments(X, None, rows), X)

    def centred(part: slice) -> Floats:
        return np.asarray(X[rows, part] - mean[part])

    def products(part: slice) -> Floats:
        return (block := centred(part)) @ block.T

    parts = slices(X.shape[1], max(X.shape[1] // 4 + 1, 2**16 // len(rows)))
    scatters, left = leading(sum(each(products, parts[1:]) if parts[1:] else [], products(parts[0])), count)
    if scatters[-1] > scatters[0] / _UNLIKE_SCALES:
        axes = np.hstack(each(lambda part: left @ centred(part), parts)) / np.sqrt(scatters)[:, None]
    else:
        _, singular, axes = np.linalg.svd(centred(slice(None)), full_matrices=False)
        scatters, axes = singular[:count] ** 2, axes[:count]
    return Spectrum(len(rows), mean, scatters, signed(axes), float(squares.sum()))
