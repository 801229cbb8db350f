"""For learners that measure rows from a centre or from each other: when sparse rows stay sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats, Matrix
from foldwise.core.validation import MOST_DENSIFIED_CELLS, check_finite, densify

_FEW_CELLS = 2**15
_FAIRLY_DENSE = 0.1
_FAR_IN_SPREADS = 100


def dense(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else densify(X)


def is_faster_dense(X: Matrix) -> bool:
    """Whether sparse rows are few, or fairly dense."""
    cells = X.shape[0] * X.shape[1]
    return bool(cells <= _FEW_CELLS or cells <= min(X.nnz / _FAIRLY_DENSE, MOST_DENSIFIED_CELLS))


def in_faster_form(X: Matrix) -> Matrix:
    """Rows that stay sparse are checked, as sparse moments pass over NaN."""
    if isinstance(X, np.ndarray):
        return X
    if is_faster_dense(X):
        return densify(X)
    check_finite(X)
    return X


def far_columns(origin: Floats, spread: Any) -> Array:
    """Where taking the origin off after a product would cancel, as for a timestamp. They hold few zeros."""
    return np.asarray(np.abs(origin) > _FAR_IN_SPREADS * spread)


def partly_centred(X: Matrix, origin: Floats, far: Array) -> tuple[Matrix, Floats]:
    """X with its `far` columns centred, and what is left of the origin."""
    if not far.any():
        return X, origin
    shift = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array((origin * far)[None])
    return X - shift, origin * ~far
