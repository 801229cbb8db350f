"""The units that a recipe trains in: centred columns and scores of like size, whatever the data's units."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.jit import kernel
from foldwise.compiled.moments import Moments, column_moments, merge
from foldwise.compiled.packing import NO_WEIGHT
from foldwise.compiled.sparse_rows import SparseRows, cells_of
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.threads import each, slices
from foldwise.core.training import mass_of
from foldwise.core.validation import densify


class Summary(NamedTuple):
    """Of each column."""

    weight: float
    mean: Floats
    scatter: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, X: Matrix, weight: Floats | None, rows: Rows) -> Summary:
        if sparse.issparse(X):
            return _of_sparse(X, weight, rows)

        def ends(part: slice) -> Array:
            found = np.tile(X[rows[part.start]], (2, 1))
            _stretch(X, rows[part], *found)
            return found

        found = np.vstack(each(ends, slices(len(rows), 2**20 // X.shape[1] + 64)), dtype=np.float64)
        return cls(*column_moments(X, weight, rows), found.min(axis=0), found.max(axis=0))

    def joined(self, other: Summary) -> Summary:
        moments = merge([Moments(*self[:3]), Moments(*other[:3])])
        return Summary(*moments, np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def origin(self, is_sparse: bool) -> Floats:
        """A sparse column is centred only if it has no zero."""
        return self.mean * ((self.low > 0) | (self.high < 0) | (not is_sparse))

    def squares(self, origin: Floats, bulk: float) -> Floats:
        """Each column's mean square about `origin`, or more if a rare value would outweigh `bulk` rows."""
        reach = np.maximum(self.high - origin, origin - self.low) ** 2
        return np.clip(self.scatter / self.weight + (self.mean - origin) ** 2, reach / max(bulk, 1), reach)


def _of_sparse(X: Matrix, weight: Floats | None, rows: Rows) -> Summary:
    """A column with some zeros is never centred, so it is taken as lying evenly about zero."""

    def of_part(part: slice) -> Floats:
        sums = np.zeros((X.shape[1], 2))
        _sum_cells(SparseRows.of(X), NO_WEIGHT if weight is None else read_only(weight), rows[part], sums)
        return sums

    sums = np.array(each(of_part, slices(len(rows), len(rows) // 2 + 10_000)))
    mass = mass_of(rows, weight)
    reach = sums[..., 1].max(axis=0)
    summary = Summary(mass, np.zeros(X.shape[1]), sums[..., 0].sum(axis=0), -reach, reach)
    few = X[rows[:: len(rows) // 50 + 1]]
    if len(full := np.flatnonzero(np.bincount(few.indices) == few.shape[0])):
        for whole, part in zip(summary[1:], Summary.of(densify(X[:, full]), weight, rows)[1:], strict=True):
            whole[full] = part
    return summary


@kernel
def _stretch(X: Array, rows: Rows, low: Array, high: Array) -> None:
    for row in rows:
        for column in range(X.shape[1]):
            value = X[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@kernel
def _sum_cells(X: SparseRows, weight: Floats, rows: Rows, sums: Floats) -> None:
    for row in rows:
        share = weight[row] if len(weight) else 1.0
        for at in cells_of(X, row):
            value, own = X.values[at], sums[np.uintp(X.columns[at])]
            own[0], own[1] = own[0] + share * value * value, max(own[1], abs(value))


class Units(NamedTuple):
    """The network sees (x - origin) x factor, and a score is level + unit x its output."""

    origin: Floats
    factor: Floats
    levels: Floats
    units: Floats
    loss: float
    """A typical change in a row's loss."""

    def outward(self, matrices: list[Floats]) -> tuple[list[Floats], list[Floats]]:
        """Each layer's coefficients and intercepts, for the data as it is."""
        coefs, intercepts = [one[:-1] for one in matrices], [one[-1] for one in matrices]
        coefs[0] = coefs[0] * self.factor[:, None]
        intercepts[0] = intercepts[0] - self.origin @ coefs[0]
        coefs[-1], intercepts[-1] = coefs[-1] * self.units, intercepts[-1] * self.units + self.levels
        return coefs, intercepts

    def inward(self, coefs: list[Floats], intercepts: list[Floats]) -> list[Floats]:
        matrices = [np.vstack(layer) for layer in zip(coefs, intercepts, strict=True)]
        matrices[-1][-1] -= self.levels
        matrices[-1] *= inverse(self.units)
        matrices[0][-1] += self.origin @ matrices[0][:-1]
        matrices[0][:-1] *= inverse(self.factor)[:, None]
        return matrices


def inverse(values: Floats) -> Floats:
    """Zero for zero: a constant column or target gets no weight."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-150)
