"""`impute_table` and `sample_table`: cells and rows that the table might have had."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.threads import working
from foldwise.joint.chain import ChainDensity
from foldwise.joint.imputation import imputed
from foldwise.study.unlabelled.described import Unlabelled
from foldwise.tables.columns import Column
from foldwise.tables.files.frames import named_index
from foldwise.tables.files.read import read_table
from foldwise.tables.files.write import write_table
from foldwise.tables.schema import Schema
from foldwise.tables.values.cells import NO_VALUE, as_text, without
from foldwise.tables.values.dates import DAY
from foldwise.tables.values.table import Table, counted, listing

_MOST_MISSING = 2 / 3
_MOST_NEW_CELLS, _FEWEST_DRAWN, _FEW_VALUES = 10**8, 5000, 5


@dataclass(frozen=True, eq=False)
class Made:
    frame: pl.DataFrame
    cells: dict[str, int]
    """How many were made in each column."""
    notes: list[str]
    source: Table

    def save(self, path: str | os.PathLike[str]) -> None:
        """As Parquet if the path ends so, and otherwise as CSV in the manner of the source."""
        write_table(self.frame, path, self.source)


def impute_table(
    source: Any,
    *,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    n_jobs: int | None = None,
) -> Made:
    """Fill the missing cells of a table's numbers and categories. Every other cell stays as it was written.

    The columns in `drop` are neither used nor filled, nor is a named pandas index, which comes first in the
    result. The other options are those of `fit_table`.
    """
    first = Unlabelled.read(source, drop, roles, sheet)
    schema, table = first.schema, read_table(source, sheet=sheet, like=first.schema)
    columns = Unlabelled(table, schema).columns
    rule_of = {one.name: one for one in schema.columns}
    asked = {first.table.find(name) for name in roles or ()}
    gaps = np.isnan(columns.matrix).mean(axis=0)
    fillable = {one.name: at for at, one in enumerate(schema.features) if rule_of[one.column].role != "date"}
    mostly_empty = [name for name, at in fillable.items() if gaps[at] > _MOST_MISSING and name not in asked]
    wanted = {name: at for name, at in fillable.items() if name not in mostly_empty}
    with working(n_jobs):
        filled = imputed(columns.matrix, columns.categorical, list(wanted.values()))
    frame, counts = table.frame if table.given is None else table.given, {}
    for name, at in wanted.items():
        cells, values = frame[table.find(name)], columns.matrix[:, at]
        # A word among numbers is read as missing, but it says something, so it stays.
        is_blank = without(as_text(table.column(name)), NO_VALUE).is_null().to_numpy()
        if len(rows := np.flatnonzero(is_blank & np.isnan(values) & ~np.isnan(filled[:, at]))):
            new = _as_written(rule_of[name], cells, values, filled[rows, at])
            frame, counts[name] = frame.with_columns(cells.clone().scatter(rows, new)), len(rows)
    notes = [*first.notes, *_not_filled(table, schema, mostly_empty)]
    return Made(pl.DataFrame([*named_index(source), *frame]), counts, notes, table)


def _not_filled(table: Table, schema: Schema, mostly_empty: list[str]) -> Iterator[str]:
    others = [name for name, role in schema.roles.items() if role in ("date", "text", "id", "constant")]
    if left := [name for name in others if table.column(name).has_nulls()]:
        yield f"Only numbers and categories are filled, so {listing(left, 8)} still have empty cells."
    if mostly_empty:
        yield (
            f"Not filled: {listing(mostly_empty, 8)}. Where over two thirds of a column is empty, a gap "
            "often means that there is none. To fill one anyway, state its role, as in --role COL=category."
        )


def _as_written(rule: Column, cells: pl.Series, values: Floats, new: Floats) -> pl.Series:
    """New values in the type and style of a column's cells, whose own values are `values`."""
    codes, first_rows = np.unique(values, return_index=True)
    codes, places = codes[~np.isnan(codes)], _places(values)
    if rule.role == "category" or len(codes) <= _FEW_VALUES:
        return cells.gather(first_rows[np.searchsorted(codes[1:] / 2 + codes[:-1] / 2, new)])
    if cells.dtype == pl.Duration:
        return pl.Series(new * 1e6).cast(pl.Int64).cast(pl.Duration("us")).cast(cells.dtype)
    if cells.dtype.is_numeric():
        return pl.Series(new if places is None else new.round(places)).cast(cells.dtype)
    # A sign of currency or a unit is copied from the greatest value's cell.
    greatest = str(cells[int(first_rows[len(codes) - 1])])
    around = re.fullmatch(r"(?s)([^\d(+.,-]*).*\d\.?([^\d)-]*)", greatest)
    before, after = around.groups() if around else ("", "")
    text = [f"{value:.9g}" if places is None else f"{value:.{places}f}" for value in new]
    return (before + pl.Series(text).str.replace(".", rule.decimal, literal=True) + after).cast(cells.dtype)


def _places(values: Floats) -> int | None:
    """How many decimal places a column is written to, if few."""
    known = values[~np.isnan(values)][:5000]
    return next(
        (places for places in range(9) if np.allclose(known, known.round(places), rtol=1e-12, atol=0)), None
    )


def sample_table(
    source: Any,
    rows: int | None = None,
    *,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Made:
    """Draw new rows like a table's, by default as many, from a `ChainDensity` of its columns.

    This does not make data anonymous: a rare value, and the least and greatest, can come out as they went in.
    """
    (rules.NONE | rules.whole(1)).check("sample", "rows", rows)
    rules.whole(0).check("sample", "seed", seed)
    given = Unlabelled.read(source, drop, roles, sheet)
    table = given.table
    inputs = given.schema.inputs
    rows = rows or given.table.frame.height
    if rows * len(inputs) > _MOST_NEW_CELLS:
        raise InputError(
            f"{rows:,} rows of {counted(len(inputs), 'column')} are over {_MOST_NEW_CELLS:,} cells. "
            "Ask for fewer."
        )
    X = np.column_stack([_values(rule, table) for rule in inputs])
    levels = [
        at
        for at, rule in enumerate(inputs)
        if rule.role == "category" or len(np.unique(X[:, at])) <= _FEW_VALUES
    ]
    with working(n_jobs):
        drawn = ChainDensity(levels).fit(X).sample(max(rows, _FEWEST_DRAWN), seed)
    columns = []
    for at, rule in enumerate(inputs):
        new = (drawn[:, at] if at in levels else _spread_like(drawn[:, at], X[:, at]))[:rows]
        columns.append(_as_typed(rule, table, X[:, at], new).alias(rule.name))
    left = [one.name for one in given.schema.columns if one not in inputs and one.role != "dropped"]
    notes = [f"Ids, free text and constants are left out: {listing(left, 8)}."] * bool(left)
    return Made(pl.DataFrame(columns), {rule.name: rows for rule in inputs}, given.notes + notes, table)


def _values(rule: Column, table: Table) -> Floats:
    if rule.role == "date":
        return np.asarray((rule.moments(table).dt.epoch("s") / DAY).to_numpy())
    return rule.encode(table)[0]


def _spread_like(drawn: Floats, values: Floats) -> Floats:
    """In the same order, but spread as the real values are, so that ranges and piles at one value hold.

    A column of repeated values gets no new ones, and no column gets values in a wide gap.
    """
    shares = (np.argsort(np.argsort(drawn)) + 0.5) / len(drawn)
    ordered = np.sort(values[~np.isnan(values)])
    nearest = ordered[(shares * len(ordered)).astype(np.intp)]
    if len(np.unique(ordered)) < len(ordered) / 2:
        return nearest
    between = np.interp(shares * len(ordered) - 0.5, np.arange(len(ordered)), ordered)
    span = np.ptp(np.quantile(ordered, [0.1, 0.9]))
    return np.where(np.abs(between - nearest) < span / 20, between, nearest)


def _as_typed(rule: Column, table: Table, values: Floats, new: Floats) -> pl.Series:
    places = _places(values)
    if rule.role == "category":
        return _as_written(rule, table.column(rule.name), values, new)
    if rule.role == "date":
        moments = pl.from_epoch(pl.Series((new.round() if places == 0 else new) * DAY).cast(pl.Int64), "s")
        return moments.dt.date() if places == 0 else moments
    numbers = pl.Series(new if places is None else new.round(places))
    return numbers.cast(pl.Int64) if places == 0 and np.abs(new).max() < 2**53 else numbers
