"""Where streamed rows come from: Dask arrays, or Parquet."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.layout import by_rows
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

    def on(self, rows: Any) -> "Chunk":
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


_Raw = tuple[int, Any, Any, Any]
"""The first row's number, X, y and groups."""


def _hashed(
    read: Callable[..., Iterator[_Raw]], folds: HashFolds, by_number: bool, *given: Any
) -> Iterator[Chunk]:
    for start, X, y, groups in read(*given):
        X, numbers = as_matrix(X, keep_sparse=False), np.arange(start, start + len(X))
        yield Chunk(X, y, numbers, folds.hashes(X, groups, numbers, by_number))


def source_of(X: Any, y: Any, groups: Any, folds: HashFolds) -> Source:
    rows, read, inputs, names, head = (_parquet if isinstance(X, str | os.PathLike) else _arrays)(
        X, y, groups
    )
    by_number = groups is None and repeats_by_chance(head)
    return Source(rows, folds, partial(_hashed, read, folds, by_number), inputs, names)


def _arrays(X: Any, y: Any, groups: Any) -> tuple[Any, ...]:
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
    starts = np.cumsum([0, *X.chunks[0]]).tolist()
    return len(X), partial(_cut, starts), list(zip(*columns, strict=True)), names, X[:HEAD_ROWS].compute()


def _cut(starts: Sequence[int], at: int, X: Any, y: Any, groups: Any) -> Iterator[_Raw]:
    from foldwise.selection.streaming.parquet import batch_rows

    for part in slices(len(X), batch_rows(X.shape[1])) if len(X) else ():
        targets, keys = (None if one is None else one[part] for one in (y, groups))
        yield starts[at] + part.start, X[part], targets, keys


def _parquet(path: Any, y: Any, groups: Any) -> tuple[Any, ...]:
    from foldwise.selection.streaming.parquet import Parquet

    table = Parquet.at(path)
    for given in (y, groups):
        if not (given is None or (isinstance(given, str) and given in table.columns)):
            raise InputError(
                f"With a path for X, y and groups each name a column. {table.name} has no {given!r}."
            )
    names = [name for name in table.columns if name not in (y, groups, *table.index)]
    read, head = partial(_columns, table.pieces, names, y, groups), list[Array]()
    for start, X, *_ in (raw for at in range(len(table.pieces)) for raw in read(at)):
        head.append(X)
        if start + len(X) >= HEAD_ROWS:
            break
    return table.rows, read, [()] * len(table.pieces), names, np.concatenate(head)


def _columns(pieces: Sequence[Any], names: list[str], y: Any, groups: Any, at: int) -> Iterator[_Raw]:
    for start, batch in pieces[at].batches([*names, *(name for name in (y, groups) if name is not None)]):
        columns = {
            name: cells.to_numpy(zero_copy_only=False)
            for name, cells in zip(batch.column_names, batch.columns, strict=True)
        }
        for name in (name for name in names if columns[name].dtype == object and batch[name].type == "bool"):
            columns[name] = batch[name].cast("float32").to_numpy(zero_copy_only=False)
        if words := [name for name in names if columns[name].dtype.kind not in "biuf"]:
            raise InputError(f"Column {words[0]!r} does not hold numbers. For such a table, use fit_table.")
        if y is not None and batch[y].null_count:
            raise InputError(f"Column {y!r} has missing values. Remove those rows, or use fit_table.")
        yield start, by_rows([columns[name] for name in names]), columns.get(y), columns.get(groups)
