"""The stored rule for one column, and the numbers that it makes of any table's cells."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.tables.values.cells import level_codes
from foldwise.tables.values.dates import PARTS, read_dates
from foldwise.tables.values.numbers import plain_numbers, read_numbers
from foldwise.tables.values.table import Table, counted, listing
from foldwise.tables.values.words import word_counts

ROLES = ("number", "category", "date", "text", "id", "constant", "dropped", "target", "bag")
LARGEST = 1e100
"""Inputs are clipped here, so that sums of their squares stay finite."""


@dataclass(frozen=True)
class Feature:
    """One column of the matrix."""

    name: str
    column: str
    levels: tuple[str, ...] | None = None
    """The names of the codes 0, 1, ... of a category; None for a number."""


@dataclass(frozen=True)
class Column:
    """A column's role, with what is needed to read a single cell of it."""

    name: str
    role: str
    decimal: str = "."
    unit: str = ""
    levels: tuple[str, ...] = ()
    order: str = ""
    """'dmy' or 'mdy' for dates; empty if they were all written in a way that needs no order."""
    parts: tuple[str, ...] = ()
    """What is taken from a date or a text. A text with none is not used."""

    def features(self) -> list[Feature]:
        if self.role == "date":
            return [Feature(f"{self.name} ({part})", self.name) for part in self.parts]
        if self.role == "text" and self.parts:
            return [Feature(f"{self.name} (words)", self.name)]
        if self.role == "category":
            return [Feature(self.name, self.name, self.levels)]
        return [Feature(self.name, self.name)] if self.role == "number" else []

    def encode(self, table: Table) -> list[Floats]:
        """One array for each feature. A text's is its number of words; the words themselves are sparse."""
        if self.role == "text":
            return [word_counts(table.column(self.name))]
        if self.role == "date":
            moments = self.moments(table)
            return [PARTS[part](moments).cast(pl.Float64).to_numpy() for part in self.parts]
        if self.role == "category":
            return [level_codes(table.column(self.name), self.levels)]
        return [np.clip(self.numbers(table), -LARGEST, LARGEST)] if self.role == "number" else []

    def numbers(self, table: Table) -> Floats:
        """The cells as numbers; NaN where one is missing, infinite or a word."""
        cells = table.column(self.name)
        if self.decimal == "." and cells.dtype == pl.String:
            cells = plain_numbers(cells)
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            readings = read_numbers(cells)
            readings.check_mark(self.decimal, table.decimal, table.where(self.name))
            cells = readings.values(self.decimal, self.unit)
        values = cells.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def moments(self, table: Table) -> pl.Series:
        return read_dates(table.column(self.name)).values(self.order, table.where(self.name))

    def surprise(self, table: Table) -> str | None:
        """A sentence on the cells that this rule cannot read, if there are any."""
        if self.role == "text":
            return None
        cells = table.column(self.name)
        if self.role == "number" and cells.dtype == pl.String:
            cells = plain_numbers(cells)
        if self.role == "category":
            odd = cells.filter(level_codes(cells, self.levels) == -1)
            fate = "of a category that the model does not know"
        elif self.role == "date":
            dates = read_dates(cells)
            odd = dates.text.filter(dates.dmy.is_null() & dates.mdy.is_null()).drop_nulls()
            fate = "with no date, read as missing"
        elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            is_infinite = np.isinf(cells.cast(pl.Float64).to_numpy())
            odd = cells.filter(is_infinite) if is_infinite.any() else cells.clear()
            fate = "with an infinite value, read as missing"
        else:
            numbers = read_numbers(cells)
            finite = numbers.values(self.decimal, self.unit).is_finite().fill_null(False)
            odd = numbers.text.filter(~finite).drop_nulls()
            fate = f"with no number{f' in {self.unit}' if self.unit else ''}, read as missing"
        if odd.is_empty():
            return None
        examples = listing(odd.unique(maintain_order=True).to_list())
        return f"Column {self.name!r} has {counted(len(odd), 'cell')} {fate}: {examples}."
