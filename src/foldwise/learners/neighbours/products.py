"""Euclidean and cosine search among sparse rows, by blocks of |q|^2 - 2 q r + |r|^2.

That sum cancels where two rows are close for their lengths, so such pairs are measured again cell by cell.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint, slices
from foldwise.learners.neighbours.distances import OVERFLOW, first_of_each

METRICS = ("euclidean", "cosine")
_CLOSE = 2.0**-8


class References(NamedTuple):
    """`columns` is -2 X[rows]^T, and `lengths` are squared."""

    rows: Rows
    columns: Matrix
    lengths: Floats
    cosine: bool


def unit_rows(X: Matrix) -> Matrix:
    """A row of zeros stays one."""
    unit, counts = X.copy(), np.diff(X.indptr)
    largest = np.zeros(len(counts))
    largest[counts > 0] = np.maximum.reduceat(np.abs(X.data), X.indptr[:-1][counts > 0])
    unit.data /= np.repeat(np.where(largest, largest, 1), counts)
    unit.data /= np.repeat(np.maximum(row_norms(unit), 1), counts)
    return unit


def _lengths(X: Matrix, cosine: bool) -> Floats:
    """By cosine, rows that share no column are all at exactly one, and so is a row of zeros."""
    lengths = np.ones(X.shape[0]) if cosine else row_norms(X, squared=True)
    if not lengths.max() < np.finfo(float).max / 8:
        raise InputError(OVERFLOW)
    return lengths


def build(X: Matrix, rows: Rows, cosine: bool) -> References:
    taken = X[rows]
    return References(rows, sparse.csr_array(-2 * taken.T), _lengths(taken, cosine), cosine)


def _bound_on_kth(table: Floats, k: int) -> Floats:
    """The k-th least of the minima of many groups is seldom much over the k-th of all, and costs less."""
    groups = min(table.shape[1], max(16 * k, 128))
    grouped = table[:, : table.shape[1] // groups * groups].reshape(len(table), -1, groups)
    return np.partition(grouped.min(axis=1), k - 1)[:, k - 1]


def search(X: Matrix, references: References, queries: Matrix, distances: Floats, nearest: Rows) -> None:
    """Fill in each query's nearest rows of X and their squared distances."""
    rows, columns, lengths, cosine = references
    k, longest = distances.shape[1], int(np.diff(queries.indptr).max())
    for part in slices(len(distances), max(2**18 // len(rows), 4)):
        checkpoint()
        block = queries if part == slice(0, len(distances)) else queries[part]
        own, table = _lengths(block, cosine), safe_sparse_dot(block, columns, dense_output=True)
        table += lengths
        kth = _bound_on_kth(table, k)
        rounding = (longest + 64) * 2.0**-48 * (own + np.abs(kth))
        query, place = np.divmod(np.flatnonzero(table <= (kth + rounding)[:, None]), len(rows))
        squares = table[query, place] + own[query]
        close = np.flatnonzero(squares < _CLOSE * own[query])
        for some in slices(len(close), 2**20 // (longest + 1)) if len(close) else ():
            pairs = close[some]
            squares[pairs] = row_norms(block[query[pairs]] - X[rows[place[pairs]]], squared=True)
        chosen = first_of_each(query, squares, len(table), k)
        distances[part], nearest[part] = squares[chosen], rows[place[chosen]]
