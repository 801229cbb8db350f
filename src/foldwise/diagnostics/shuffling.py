"""Copies of some rows, in each of which one column comes from other rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Matrix, Rows, read_only
from foldwise.core.threads import slices
from foldwise.selection.sample import take

_CELLS_OF_AN_ARRAY, _CELLS_OF_A_FRAME = 2**17, 2**20


def shuffled_copies(
    X: Any, rows: Rows, donors: Rows, width: int, spans: Mapping[int, slice]
) -> Iterator[Any]:
    """A copy of `rows` for each of the first `width` columns in turn, with that column taken from `donors`.

    Several copies are stacked in a table, since a call costs a model as much as hundreds of rows do. A table
    is valid only until the next is asked for. `spans` has the columns of a sparse X that go with another.
    """
    if sparse.issparse(X):
        given, theirs = take(X, rows).tocsr(), take(X, donors).tocsr()
        return (_of_sparse(given, theirs, at, spans.get(at, slice(0))) for at in range(width))
    both = take(X, np.append(rows, donors))
    if isinstance(frame := nw.from_native(both, eager_only=True, pass_through=True), nw.DataFrame):
        return _of_frame(frame, width)
    given, theirs = np.split(np.asarray(both), 2)
    return _of_array(given, theirs, width)


def _of_array(given: Array, donors: Array, width: int) -> Iterator[Array]:
    parts = slices(width, _CELLS_OF_AN_ARRAY // given.size)
    copies = np.repeat(given[None], max(part.stop - part.start for part in parts), axis=0)
    for part in parts:
        columns = np.arange(width)[part]
        cells = np.arange(len(columns)), slice(None), columns
        copies[cells] = donors[:, part].swapaxes(0, 1)
        yield read_only(copies[: len(columns)].reshape(-1, *given.shape[1:]))
        copies[cells] = given[:, part].swapaxes(0, 1)


def _of_frame(both: nw.DataFrame[Any], width: int) -> Iterator[Any]:
    """`both` holds the rows, and then their donors."""
    count = len(both) // 2
    for part in slices(width, _CELLS_OF_A_FRAME // (count * both.shape[1])):
        copy, row = np.divmod(np.arange((part.stop - part.start) * count), count)
        columns = [
            nw.maybe_reset_index(both.get_column(name)[row + count * (copy == number)])
            for number, name in enumerate(both.columns[part])
        ]
        yield nw.maybe_reset_index(both[row]).with_columns(columns).to_native()


def _of_sparse(given: Matrix, donors: Matrix, column: int, span: slice) -> Matrix:
    is_theirs = np.zeros(given.shape[1], bool)
    is_theirs[column] = is_theirs[span] = True
    given, donors = given.copy(), donors.copy()
    given.data[is_theirs[given.indices]], donors.data[~is_theirs[donors.indices]] = 0, 0
    return given + donors
