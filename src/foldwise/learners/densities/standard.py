"""The units that a density is fitted in, so that no column's own units matter."""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.moments import Moments, checked, column_moments
from foldwise.compiled.vector import DOUBLES, load_some, store_some
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.threads import each, slices


class Standard(NamedTuple):
    """x = origin + scale z."""

    origin: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Array, weight: Floats | None, rows: Rows, is_spherical: bool) -> Standard:
        mass, origin, scatter = column_moments(X, weight, rows)
        variances = scatter / mass
        for column in np.flatnonzero(np.isnan(origin)):
            known = rows[~np.isnan(X[rows, column])]
            mass, [origin[column]], [spread] = column_moments(read_only(X[:, [column]].copy()), weight, known)
            variances[column] = spread / (mass or 1.0)
        checked(Moments(mass, origin, variances), origin[:0])
        variances = np.full(len(origin), variances.mean()) if is_spherical else variances
        return cls(origin, np.sqrt(np.where(variances > 0, variances, 1.0)))

    def applied(self, X: Array) -> Floats:
        Z = np.empty(X.shape)
        X, origin, scale = (read_only(np.ascontiguousarray(one)) for one in (X, *self))
        _standardize(X, origin, scale, Z)
        return Z


@kernel
def _standardize(X: Array, origin: Floats, scale: Floats, Z: Floats) -> None:
    width = X.shape[1]
    for start in range(0, X.size, width):
        for at in range(0, width, DOUBLES):
            offsets = load_some(X, start + at, width - at) - load_some(origin, at, width - at)
            store_some(Z, start + at, width - at, offsets / load_some(scale, at, width - at))


def typical_spreads(Z: Floats) -> Floats:
    """Of standardized columns, up to one: how spread each would be if all its gaps were like the median one.

    Unlike the variance, this is not inflated by a stray value or by the distance between clusters.
    """
    sample = Z[:: len(Z) // 500 + 1].T
    return np.concatenate(
        each(lambda part: _spreads(sample[part].copy()), slices(len(sample), 2**16 // sample.shape[1]))
    )


def _spreads(columns: Floats) -> Floats:
    columns.sort()
    gaps = np.empty(columns.shape, np.float32)
    counts = _find_gaps(columns, gaps)
    gaps.sort()
    medians = gaps[np.arange(len(columns)), [(counts - 1) // 2, counts // 2]].mean(axis=0, dtype=float)
    return np.where(counts > 5, np.clip(np.maximum(counts, 1) * medians, 1e-6, 1), 1.0)


@kernel
def _find_gaps(columns: Floats, gaps: Array) -> Rows:
    """Fill in the gaps between sorted values, or infinity where there is none, and count them."""
    counts = np.empty(len(columns), np.intp)
    for column, values in enumerate(columns):
        count = 0
        for at in range(len(values) - 1):
            gap = values[at + 1] - values[at]
            gaps[column, at], count = gap if gap > 0 else np.inf, count + (gap > 0)
        gaps[column, -1], counts[column] = np.inf, count
    return counts
