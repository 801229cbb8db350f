"""The distance from a row to its nearest normal rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats, Matrix, read_only
from foldwise.core.threads import slices
from foldwise.learners.components import spectrum
from foldwise.learners.neighbours.index import Index, Neighbours
from foldwise.learners.sparsity import dense

_MOST_AXES = 100
_SLACK = 0.03
"""A direction's variance counts as at least this share of a column's."""
_WILDEST = 0.01
"""This share of a column does not set its scale."""
_FARTHEST = 1e12


class NormalRows(NamedTuple):
    """References, in a space where a step counts by its size and by how unusual its direction is.

    For standardized z, the squared distance is |z|^2 + z^T (C + slack)^-1 z, with C their covariance.
    `stretches` has the factor along each of C's leading `axes`, and then that along all others. Sparse rows
    have no axes, which would make them dense.
    """

    origin: Floats
    scale: Floats
    axes: Floats
    stretches: Floats
    references: Matrix

    @classmethod
    def of(cls, X: Matrix, references: int) -> NormalRows:
        """All the rows shape the space, and the first few are kept in it."""
        if sparse.issparse(X):
            normal = cls(*_sparse_units(X), np.empty((0, X.shape[1])), np.ones(1), X)
        else:
            origin, scale = _units(X)
            Z = read_only(_standardized(X, origin, scale).clip(-6, 6))
            normal = cls(origin, scale, *_directions(Z), X)
        return normal._replace(references=normal.placed(X[:references]))

    def placed(self, X: Matrix) -> Matrix:
        """Rows in the space of the references. A missing cell counts as its column's median."""
        if not sparse.issparse(self.references):
            return self.stretched(_standardized(dense(X), self.origin, self.scale))
        # Distances do not depend on the origin, so the zeros can stay.
        Z = sparse.csr_array(X, dtype=np.float64, copy=True)
        cells = np.where(np.isnan(Z.data), self.origin[Z.indices], Z.data)
        Z.data = (cells / self.scale[Z.indices]).clip(-_FARTHEST, _FARTHEST)
        return Z

    def stretched(self, Z: Floats) -> Floats:
        along, across = self.stretches[:-1], self.stretches[-1]
        return np.asarray(Z * across + Z @ self.axes.T * (along - across) @ self.axes)

    def nearest(self, X: Matrix, count: int) -> Neighbours:
        size = self.references.shape[0]
        references = self.references if sparse.issparse(self.references) else read_only(self.references)
        return Index(references, np.arange(size), "euclidean", "auto").nearest(
            self.placed(X), min(count, size)
        )

    def oddness(self, X: Matrix, count: int) -> Floats:
        """The mean distance to the nearest `count` references."""
        parts = slices(X.shape[0], 2**15)
        return np.concatenate([self.nearest(X[part], count).distances.mean(axis=1) for part in parts])

    def gains(self, X: Matrix, count: int) -> Floats:
        """For each cell, how much of its row's squared gap to its neighbours' mean it alone could close."""
        near = self.nearest(X, count).rows
        gaps = dense(self.placed(X) - sum(self.references[one] for one in near.T) / near.shape[1])
        along, across = self.stretches[:-1] ** 2, self.stretches[-1] ** 2
        stiffness = across + (along - across) @ self.axes**2
        return np.asarray(self.stretched(gaps) ** 2 / stiffness * ~np.isnan(dense(X)))


def _standardized(X: Array, origin: Floats, scale: Floats) -> Floats:
    Z = (X - origin) / scale
    Z[np.isnan(Z)] = 0
    return np.asarray(Z.clip(-_FARTHEST, _FARTHEST, out=Z))


def _units(X: Array) -> tuple[Floats, Floats]:
    """Each column's median, and the root mean square of its offsets from that, with the wildest cut down."""
    columns, every = np.array(X.T, np.float64, order="C"), np.arange(X.shape[1])
    columns.sort()
    known = np.count_nonzero(~np.isnan(columns), axis=1)
    origin = np.nan_to_num(columns[every, (known - 1) // 2] / 2 + columns[every, known // 2] / 2)
    offsets = np.fmax(np.abs(columns - origin[:, None]), 0)
    offsets.sort()
    limits = offsets[:, [-1 - int(_WILDEST * (len(X) - 1))]]
    scale = np.sqrt(np.mean(np.minimum(offsets, np.where(limits > 0, limits, np.inf)) ** 2, axis=1))
    return origin, np.where(scale > 0, scale, 0.01 * np.maximum(np.abs(origin), 1))


def _sparse_units(X: Matrix) -> tuple[Floats, Floats]:
    """The same, but nothing is cut down in a column that is mostly zeros."""
    rows, width = X.shape
    origin = np.zeros(width)
    scale = np.sqrt(np.bincount(X.indices, np.nan_to_num(X.data) ** 2, width) / rows)
    scale[scale == 0] = 0.01
    busy = np.flatnonzero(np.bincount(X.indices, minlength=width) > rows / 4)
    origin[busy], scale[busy] = _units(X[:, busy].toarray(order="F"))
    return origin, scale


def _directions(Z: Floats) -> tuple[Floats, Floats]:
    """The leading axes, and the stretches. Few rows for their columns add to the slack."""
    rows, width = Z.shape
    found = spectrum.of_rows(Z, np.arange(rows), min(rows, width, _MOST_AXES))
    variances, others = found.scatters / rows, width - len(found.scatters)
    rest = (found.total / rows - variances.sum()) / others if others else variances[-1]
    return found.axes, np.sqrt(1 + 1 / (np.append(variances, rest) + _SLACK + width / rows))
