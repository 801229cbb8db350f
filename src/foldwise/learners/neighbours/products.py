"""Search among sparse rows: a distance is |q| + |r|, less a term for each column that both have cells in.

That sum cancels where two rows are close for their lengths, so such pairs are measured again cell by cell.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import row_norms

from foldwise.compiled.jit import kernel
from foldwise.compiled.sparse_rows import SparseRows, add_row, cells_of
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint, slices
from foldwise.learners.neighbours.distances import OVERFLOW, first_of_each

METRICS = ("euclidean", "manhattan", "cosine")
_CLOSE = 2.0**-8


class References(NamedTuple):
    """`columns` is X[rows]^T. Lengths and distances are squared, but for Manhattan's."""

    rows: Rows
    columns: SparseRows
    lengths: Floats
    metric: str


def unit_rows(X: Matrix) -> Matrix:
    """A row of zeros stays one."""
    unit, counts = X.copy(), np.diff(X.indptr)
    largest = np.zeros(len(counts))
    largest[counts > 0] = np.maximum.reduceat(np.abs(X.data), X.indptr[:-1][counts > 0])
    unit.data /= np.repeat(np.where(largest, largest, 1), counts)
    unit.data /= np.repeat(np.maximum(row_norms(unit), 1), counts)
    return unit


def _lengths(X: Matrix, metric: str) -> Floats:
    """By cosine, rows that share no column are all at exactly one, and so is a row of zeros."""
    lengths = np.ones(X.shape[0]) if metric == "cosine" else _norms(X, metric)
    if not lengths.max() < np.finfo(float).max / 8:
        raise InputError(OVERFLOW)
    return lengths


def _norms(X: Matrix, metric: str) -> Floats:
    if metric != "manhattan":
        return np.asarray(row_norms(X, squared=True))
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return np.asarray(np.bincount(rows, np.abs(X.data), X.shape[0]), float)


def build(X: Matrix, rows: Rows, metric: str) -> References:
    taken = X[rows]
    return References(rows, SparseRows.of(taken.T), _lengths(taken, metric), metric)


@kernel
def _fill(queries: SparseRows, columns: SparseRows, lengths: Floats, manhattan: bool, table: Floats) -> None:
    """Each distance, less the query's own length."""
    for query, distances in enumerate(table):
        for row in range(len(lengths)):
            distances[row] = lengths[row]
        for at in cells_of(queries, query):
            value, column = queries.values[at], queries.columns[at]
            if not manhattan:
                add_row(columns, column, -2 * value, distances)
                continue
            for other in cells_of(columns, column):
                shared = max(min(abs(value), np.sign(value) * columns.values[other]), 0.0)
                distances[np.uintp(columns.columns[other])] -= 2 * shared


def _bound_on_kth(table: Floats, k: int) -> Floats:
    """The k-th least of the minima of many groups is seldom much over the k-th of all, and costs less."""
    groups = min(table.shape[1], max(16 * k, 128))
    grouped = table[:, : table.shape[1] // groups * groups].reshape(len(table), -1, groups)
    return np.partition(grouped.min(axis=1), k - 1)[:, k - 1]


def search(X: Matrix, references: References, queries: Matrix, distances: Floats, nearest: Rows) -> None:
    """Fill in each query's nearest rows of X and their distances."""
    rows, columns, lengths, metric = references
    k, longest = distances.shape[1], int(np.diff(queries.indptr).max())
    for part in slices(len(distances), max(2**18 // len(rows), 4)):
        checkpoint()
        block = queries if part == slice(0, len(distances)) else queries[part]
        own, table = _lengths(block, metric), np.empty((block.shape[0], len(rows)))
        _fill(SparseRows.of(block), columns, lengths, metric == "manhattan", table)
        kth = _bound_on_kth(table, k)
        rounding = (longest + 64) * 2.0**-48 * (own + np.abs(kth))
        query, place = np.divmod(np.flatnonzero(table <= (kth + rounding)[:, None]), len(rows))
        found = table[query, place] + own[query]
        close = np.flatnonzero(found < _CLOSE * own[query])
        for some in slices(len(close), 2**20 // (longest + 1)) if len(close) else ():
            pairs = close[some]
            found[pairs] = _norms(block[query[pairs]] - X[rows[place[pairs]]], metric)
        chosen = first_of_each(query, found, len(table), k)
        distances[part], nearest[part] = found[chosen], rows[place[chosen]]
