"""Parquet that is too large for memory: a sample of it, and all its rows as they stream by."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Rows
from foldwise.selection.splitting.hash_folds import HashFolds, repeats_by_chance, sampled
from foldwise.selection.streaming.parquet import Parquet, Piece
from foldwise.selection.streaming.sources import Chunk, Source
from foldwise.tables.files.read import read_table
from foldwise.tables.schema import Schema
from foldwise.tables.values import limits
from foldwise.tables.values.cells import MISSING, as_text, without
from foldwise.tables.values.table import Table


def _as_table(batch: Any, name: str) -> Table:
    return replace(read_table(pl.DataFrame(batch)), name=name)


def _drawn(file: Parquet, share: float, seed: int, at: int) -> list[tuple[Rows, pl.DataFrame]]:
    drawn = []
    for start, batch in file.pieces[at].batches(file.columns):
        kept = np.flatnonzero(sampled(np.arange(start, start + len(batch)), share, seed))
        drawn.append((start + kept, pl.DataFrame(batch.take(kept))))
    return drawn


@dataclass(frozen=True)
class Hashing:
    """How a table's rows get their folds: by `group`, or else by their cells or their numbers."""

    schema: Schema
    folds: HashFolds
    group: str | None
    by_number: bool

    @classmethod
    def of(cls, schema: Schema, sample: Array, folds: HashFolds, group: str | None) -> Hashing:
        return cls(schema, folds, group, group is None and repeats_by_chance(sample))

    def hashes(self, table: Table, matrix: Array, numbers: Rows) -> Array:
        groups = None
        if self.group is not None:
            names = without(as_text(table.column(self.group)), MISSING).str.to_lowercase()
            # A row with no group is a group of its own.
            groups = names.fill_null(pl.Series(numbers).cast(pl.String) + "\0.").to_numpy()
        return self.folds.hashes(matrix, groups, numbers, self.by_number)


def _chunks(
    pieces: Sequence[Piece], columns: list[str], name: str, hashing: Hashing, used: list[int], at: int
) -> Iterator[Chunk]:
    schema = hashing.schema
    for start, batch in pieces[at].batches(columns):
        table, numbers = _as_table(batch, name), np.arange(start, start + len(batch))
        matrix = np.ascontiguousarray(schema.matrix(table))
        labels = schema.labels(table, unknown_is_missing=True)
        known = np.flatnonzero(~np.isnan(labels))
        y = labels[known].astype(np.intp if schema.classes else float)
        if len(known):
            X = matrix if (len(known), len(used)) == matrix.shape else matrix[known].take(used, axis=1)
            yield Chunk(X, y, numbers[known], hashing.hashes(table, matrix, numbers)[known])


@dataclass(frozen=True)
class LargeTable:
    file: Parquet
    cluster: Any
    sample: Table
    numbers: Rows
    """Of the sample's rows in the file."""

    @classmethod
    def at(cls, path: str | os.PathLike[str], cluster: Any, seed: int) -> LargeTable:
        file = Parquet.at(path)
        limits.check_shape(file.name, 0, len(file.columns))
        share = min(limits.SAMPLE_ROWS, max(limits.SAMPLE_CELLS // len(file.columns), 5000)) / file.rows
        pieces = cluster.map(partial(_drawn, file, share, seed), [()] * len(file.pieces))
        numbers, frames = zip(*(pair for piece in pieces for pair in piece), strict=True)
        sample = _as_table(pl.concat(frames, how="vertical_relaxed", rechunk=True), file.name)
        return cls(file, cluster, sample, np.concatenate(numbers))

    @property
    def ids(self) -> list[str]:
        """Columns that number the file's rows.

        A sample leaves gaps in them, but unlike measurements no repeats.
        """

        def numbers_rows(cells: pl.Series) -> bool:
            if not cells.dtype.is_integer() or cells.has_nulls() or cells.n_unique() < len(cells):
                return False
            span = float(np.ptp(cells.to_numpy().astype(float)))
            return span < 2 * self.file.rows and (len(cells) ** 2 > 20 * span or cells.is_sorted())

        return [cells.name for cells in self.sample.frame if numbers_rows(cells)]

    def source(self, hashing: Hashing, without: Sequence[str]) -> Source:
        file = self.file
        used = [at for at, one in enumerate(hashing.schema.features) if one.column not in without]
        read = partial(_chunks, file.pieces, file.columns, file.name, hashing, used)
        return Source(file.rows, hashing.folds, read, [()] * len(file.pieces))


def tables_in(path: str | os.PathLike[str]) -> Iterator[tuple[int, Table]]:
    """A few rows at a time, each after the number of rows before it."""
    file = Parquet.at(path)
    for start, batch in file.batches(file.columns):
        yield start, _as_table(batch, file.name)
