"""The cells of a sparse matrix that are not zero, in the order that growing needs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats, Matrix, Rows


class Cells(NamedTuple):
    """Sorted by column, and then by value."""

    rows: Array
    columns: Array
    values: Floats

    @classmethod
    def of(cls, X: Matrix) -> Cells:
        order = np.argsort(X.data)
        order = order[X.data[order] != 0]
        # NumPy sorts short integers by radix.
        order = order[np.argsort(X.indices[order].astype(np.min_scalar_type(X.shape[1])), kind="stable")]
        rows = np.repeat(np.arange(X.shape[0], dtype=np.uint32), np.diff(X.indptr))
        return cls(rows[order], X.indices[order].astype(np.uint32), X.data[order])

    def within(self, rows: Rows) -> Cells:
        """A copy of the cells of some rows only."""
        kept = np.isin(self.rows, rows)
        return Cells(self.rows[kept], self.columns[kept], self.values[kept])


def stays_sparse(X: Matrix) -> bool:
    """Whether X is sparse, mostly zero and without a missing value."""
    return bool(sparse.issparse(X) and 3 * X.nnz < X.shape[0] * X.shape[1] and not np.isnan(X.data).any())
