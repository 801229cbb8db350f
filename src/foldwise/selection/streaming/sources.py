"""Where streamed rows come from: Dask arrays, or Parquet."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import slices
from foldwise.core.validation import as_matrix, column_names
from foldwise.selection.splitting.hash_folds import HEAD_ROWS, HashFolds, repeats_by_chance


class Chunk(NamedTuple):
    """A few rows. `numbers` are their places in the whole table, and `hashes` decide their folds."""

    X: Array
    y: Array | None
    numbers: Rows
    hashes: Array

    def on(self, rows: Any) -> Chunk:
        return Chunk(
            self.X[rows], None if self.y is None else self.y[rows], self.numbers[rows], self.hashes[rows]
        )


@dataclass(frozen=True)
class Source:
    """`read(i, *inputs[i])` gives the chunks of piece i, on a worker."""

    rows: int
    folds: HashFolds
    read: Callable[..., Iterator[Chunk]]
    inputs: Sequence[Sequence[Any]]
    names: Sequence[str] | None = None


class _Raw(NamedTuple):
    """A few rows as they are read. `start` is the number of the first."""

    start: int
    X: Any
    y: Any
    groups: Any


class _Opened(NamedTuple):
    """As a `Source`, but before hashing. `head` has the first rows."""

    rows: int
    read: Callable[..., Iterator[_Raw]]
    inputs: Sequence[Sequence[Any]]
    names: Any
    head: Array


def source_of(X: Any, y: Any, groups: Any, folds: HashFolds) -> Source:
    opened = (_open_parquet if isinstance(X, str | os.PathLike) else _open_arrays)(X, y, groups)
    by_number = groups is None and repeats_by_chance(opened.head)
    return Source(
        opened.rows, folds, partial(_hashed, opened.read, folds, by_number), opened.inputs, opened.names
    )


def _hashed(
    read: Callable[..., Iterator[_Raw]], folds: HashFolds, by_number: bool, *given: Any
) -> Iterator[Chunk]:
    for start, X, y, groups in read(*given):
        X, numbers = as_matrix(X, keep_sparse=False), np.arange(start, start + len(X))
        yield Chunk(X, y, numbers, folds.hashes(X, groups, numbers, by_number))


def _open_arrays(X: Any, y: Any, groups: Any) -> _Opened:
    import dask.array as da

    def as_array(given: Any) -> Any:
        array = given.to_dask_array(lengths=True) if hasattr(given, "to_dask_array") else da.asarray(given)
        return array.compute_chunk_sizes() if np.isnan(array.shape).any() else array

    if named := [given for given in (y, groups) if isinstance(given, str)]:
        if absent := [name for name in named if name not in getattr(X, "columns", ())]:
            raise InputError(f"X has no column {absent[0]!r}.")
        y, groups = (X[given] if isinstance(given, str) else given for given in (y, groups))
        X = X.drop(columns=named)
    names, X = column_names(X), as_array(X)
    if X.ndim != 2 or not X.size or not isinstance(X._meta, np.ndarray):
        raise InputError(f"X must be a dense matrix with some rows. Its shape is {X.shape}.")
    X, columns = X.rechunk({1: -1}), list[Any]()
    for name, given in {"X": X, "y": y, "groups": groups}.items():
        array = None if given is None else as_array(given)
        if array is not None and len(array) != len(X):
            raise InputError(f"X has {len(X):,} rows, but {name} has {len(array):,}.")
        cuts = {0: X.chunks[0]} | ({1: -1} if array is not None and array.ndim > 1 else {})
        columns.append([None] * X.npartitions if array is None else array.rechunk(cuts).to_delayed().ravel())
    read = partial(_read_chunk, np.cumsum([0, *X.chunks[0]]).tolist())
    return _Opened(len(X), read, list(zip(*columns, strict=True)), names, X[:HEAD_ROWS].compute())


def _read_chunk(starts: Sequence[int], at: int, X: Any, y: Any, groups: Any) -> Iterator[_Raw]:
    from foldwise.selection.streaming.parquet import batch_rows

    for part in slices(len(X), batch_rows(X.shape[1])) if len(X) else ():
        targets, keys = (None if one is None else one[part] for one in (y, groups))
        yield _Raw(starts[at] + part.start, X[part], targets, keys)


def _open_parquet(path: Any, y: Any, groups: Any) -> _Opened:
    from foldwise.selection.streaming.parquet import Parquet, release_pages

    table = Parquet.at(path)
    for given in (y, groups):
        if not (given is None or (isinstance(given, str) and given in table.columns)):
            raise InputError(
                f"With a path for X, y and groups each name a column. {table.name} has no {given!r}."
            )
    names = [name for name in table.columns if name not in (y, groups, *table.index)]
    if not names:
        raise InputError(f"{table.name} has no column to learn from.")
    read, head = partial(_read_piece, table.pieces, names, y, groups), list[Array]()
    for raw in (raw for at in range(len(table.pieces)) for raw in read(at)):
        head.append(raw.X)
        if raw.start + len(raw.X) >= HEAD_ROWS:
            break
    release_pages()
    return _Opened(table.rows, read, [()] * len(table.pieces), names, np.concatenate(head))


def _read_piece(pieces: Sequence[Any], names: list[str], y: Any, groups: Any, at: int) -> Iterator[_Raw]:
    from foldwise.selection.streaming.parquet import as_rows

    others = list(dict.fromkeys(name for name in (y, groups) if name is not None))
    for start, batch in pieces[at].batches([*names, *others]):
        if y is not None and batch[y].null_count:
            raise InputError(f"Column {y!r} has missing values. Remove those rows, or use fit_table.")
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in others}
        yield _Raw(start, as_rows(batch.select(range(len(names)))), columns.get(y), columns.get(groups))
