"""Find rows that are copies of each other, as opposed to rows that agree by chance.

Rows that agree in every column and the target are copies unless either test says that chance explains them:
their values are so common that independent columns would repeat them, or rows that agree in all but a
quarter of the columns are about as frequent as the repeats, as they are when columns take few values.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from foldwise.compiled.hashes import mixed
from foldwise.core.arrays import Array, Rows

Column = Callable[[], Array]
_MOST_EXPECTED_REPEATS = 0.05
_SPARSE_BANDS = 8


def find_copies(X: Any, y: Any) -> Rows | None:
    """For each row, the first row that it is a copy of, or itself. None if there are no copies."""
    columns = [*_columns(X), *_columns(y)]
    keys = None
    for count, column in enumerate(columns, 1):
        keys = _mixed(column(), count) + (0 if keys is None else keys)
        # Most tables have no repeats once a column or two is in, so look often at first.
        if count & (count - 1) == 0 and not _count_repeats(keys):
            return None
    if keys is None or not (repeats := _count_repeats(keys)) or _near_repeats(columns, keys) > 1.5 * repeats:
        return None
    _, firsts, kinds, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(sizes[kinds] > 1)
    expected = np.full(len(repeated), len(keys) - 1.0)
    for column in columns:
        if expected.max() >= _MOST_EXPECTED_REPEATS:
            expected *= _chance_of_agreeing(column(), repeated)
    copies = repeated[expected < _MOST_EXPECTED_REPEATS]
    originals = np.arange(len(keys))
    originals[copies] = firsts[kinds[copies]]
    return originals if len(copies) else None


def _count_repeats(keys: Array) -> int:
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _near_repeats(columns: Sequence[Column], keys: Array) -> int:
    """Repeats once a quarter of the columns is ignored: the lower median over the quarters."""
    quarters = np.array_split(np.arange(len(columns)), min(4, len(columns)))
    if len(quarters) < 2:
        return 0
    counts = [
        _count_repeats(keys - sum(_mixed(columns[i](), i + 1) for i in quarter.tolist()))
        for quarter in quarters
    ]
    return sorted(counts)[(len(counts) - 1) // 2]


def _chance_of_agreeing(values: Array, rows: Rows) -> Array:
    distinct, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct[np.isfinite(distinct)])
    # Values that nearly touch show a fine scale, on which to agree is far rarer than the counts suggest.
    fineness = gaps.min() / np.median(gaps) if len(gaps) >= 20 else 1.0
    return np.asarray((counts[kinds[rows]] - 1) / (len(values) - 1) * fineness)


def _mixed(values: Array, position: int) -> Array:
    """A 64-bit hash of each value in a column."""
    return mixed(np.where(values == values, values + 0.0, np.nan).view(np.uint64), position)


def _in_bands(X: Any) -> Array:
    """A few dense columns, each a sum of hashes, so that no huge or missing value hides the others."""
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    values = X.data.astype(np.float64)
    hashes = mixed(_mixed(values, 0) + X.indices.astype(np.uint64), 1) / 2.0**64 * (values != 0)
    cells = rows * _SPARSE_BANDS + X.indices.astype(np.int64) * _SPARSE_BANDS // X.shape[1]
    return np.bincount(cells, hashes, X.shape[0] * _SPARSE_BANDS).reshape(-1, _SPARSE_BANDS)


def _columns(X: Any) -> Iterator[Column]:
    """Functions that each give one column as float64."""
    if X is None:
        return
    if sparse.issparse(X):
        X = _in_bands(sparse.csr_array(X).sorted_indices())
    frame = X if isinstance(X, np.ndarray) else nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        yield from (partial(_as_numbers, column) for column in frame.iter_columns())
    elif hasattr(X, "shape"):
        X = np.asarray(X)
        yield from (partial(_as_numbers, column) for column in X.reshape(len(X), -1).T)
    elif _is_list_of_rows(X):
        yield from (partial(_as_numbers, column) for column in zip(*X, strict=False))
    else:
        yield partial(_as_numbers, X)


def _is_list_of_rows(X: Any) -> bool:
    """Whether all its items that are lists have one length."""
    return len({len(row) for row in X if isinstance(row, (list, tuple, np.ndarray))}) == 1


def _as_numbers(column: Any) -> Array:
    if isinstance(column, nw.Series):
        column = column.to_numpy()
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM":
        return column.astype(np.float64)
    if all(isinstance(value, (int, float, np.number)) for value in column):
        return np.array(column, np.float64)
    codes: dict[Any, int] = {}
    keys = (value.tobytes() if isinstance(value, np.ndarray) else str(value) for value in column)
    numbers = np.array([codes.setdefault(key, len(codes)) for key in keys], np.float64)
    # Sentences, unlike the names of categories, do not agree by chance: they belong on a fine scale.
    if sum(map(len, codes)) > 30 * len(codes):
        return np.random.default_rng(0).random(len(codes))[numbers.astype(np.intp)]
    return numbers
