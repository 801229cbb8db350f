"""Deciding what each column is: a number, a category, a date, free text, an id or a constant."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.tables.columns import LARGEST, Column
from foldwise.tables.deciding.target import decide_classes
from foldwise.tables.schema import Schema
from foldwise.tables.values.cells import MISSING, NO_VALUE, are_digit_codes, as_text, count_levels, without
from foldwise.tables.values.dates import LOOKS_LIKE_DATE, PARTS, read_dates
from foldwise.tables.values.limits import MAX_LEVELS
from foldwise.tables.values.numbers import read_numbers
from foldwise.tables.values.table import Table, listing
from foldwise.tables.values.words import UNSPACED, parts_for

OVERRIDES = ("number", "category", "date", "date:dmy", "date:mdy", "text", "id", "dropped")
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid)$|^id[\W_]|^(row[\W_]?(names?|number)|index|unnamed: 0)$)"
    r"|[a-z]I[Dd]$|^[A-Z]ID$"
)
_SAMPLE = 2_000


def decide_schema(
    table: Table,
    target: str,
    *,
    task: str | None = None,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    bag: str | None = None,
) -> Schema:
    """Decide the task and each column's rule. `roles` and `drop` override what the cells suggest."""
    target = table.find(target)
    stated = _stated(table, drop, roles) | ({} if bag is None else {table.find(bag): "bag"})
    if target in stated:
        raise InputError(f"Column {target!r} is the target, so it cannot be dropped or given another role.")

    decider = _Decider(table)
    target_rule, classes = decider.target(target, task)
    columns = [
        target_rule if cells.name == target else decider.column(cells, stated.get(cells.name))
        for cells in table.frame
    ]
    if bag is None:
        columns = [
            replace(c, parts=parts_for(table.frame[c.name])) if c.role == "text" else c for c in columns
        ]
    if not any(column.features() for column in columns):
        # With nothing else to go on, 1, 2, 3 ... is the x of a curve and not a row number.
        counters = {c.name for c in columns if c.role == "id" and table.frame[c.name].dtype.is_numeric()}
        counters = {name for name in counters - stated.keys() if not ID_NAME.search(name)}
        columns = [Column(c.name, "number") if c.name in counters else c for c in columns]
    if not any(column.features() for column in columns):
        others = [f"{column.name} ({column.role})" for column in columns if column.name != target]
        besides = f" Besides it there is only {listing(others)}." if others else ""
        raise InputError(
            f"{table.name} has no column of numbers, categories, dates or text to predict {target!r} "
            f"from.{besides}"
        )
    kind = "regression" if classes is None else "classification"
    return Schema(kind, target, classes, tuple(columns), tuple(decider.notes))


def describe_columns(
    table: Table, *, drop: Iterable[str] = (), roles: Mapping[str, str] | None = None
) -> Schema:
    """The same for a table with no target. The schema's task and target are empty."""
    stated, decider = _stated(table, drop, roles), _Decider(table)
    columns = tuple(decider.column(cells, stated.get(cells.name)) for cells in table.frame)
    if not any(column.features() for column in columns):
        found = listing([f"{column.name} ({column.role})" for column in columns])
        raise InputError(f"{table.name} has no column of numbers, categories or dates, only {found}.")
    return Schema("", "", None, columns, tuple(decider.notes))


def _stated(table: Table, drop: Iterable[str], roles: Mapping[str, str] | None) -> dict[str, str]:
    stated = {table.find(name): role for name, role in (roles or {}).items()}
    stated |= {table.find(name): "dropped" for name in ([drop] if isinstance(drop, str) else drop)}
    if wrong := [role for role in stated.values() if role not in OVERRIDES]:
        raise InputError(f"{wrong[0]!r} is not a role. Choose from {', '.join(OVERRIDES)}.")
    return stated


class _Decider:
    """Makes the rules for one table's columns, and notes what it assumed."""

    def __init__(self, table: Table) -> None:
        self.table, self.decimal = table, table.decimal or "."
        self.notes: list[str] = []

    def target(
        self, name: str, task: str | None
    ) -> tuple[Column, tuple[bool | int | float | str, ...] | None]:
        cells = self.table.frame[name]
        rule = Column(name, "target", decimal=self.decimal)
        numeric = cells.dtype.is_numeric() or (task == "regression" and cells.dtype == pl.Boolean)
        if not numeric and (
            _holds_numbers(_sample(cells)) if task == "regression" else guess_role(cells) == "number"
        ):
            rule, numeric = replace(self._number_rule(cells), role="target"), True
        classes = decide_classes(
            self.table, name, rule.numbers(self.table) if numeric else None, task, self.notes
        )
        if classes is not None:
            return Column(name, "target"), classes
        self._note_surprise(rule)
        return rule, None

    def column(self, cells: pl.Series, role: str | None) -> Column:
        stated, role = role is not None, role or guess_role(cells)
        if role == "number":
            return self._checked_number(self._number_rule(cells), stated)
        if role == "category":
            return self._category_rule(cells)
        if role.startswith("date"):
            return self._date_rule(cells, role.removeprefix("date").removeprefix(":"))
        return Column(cells.name, role)

    def _checked_number(self, rule: Column, stated: bool) -> Column:
        values = rule.numbers(self.table)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if stated and np.isnan(low):
            raise InputError(f"{self.table.where(rule.name)} holds no numbers.")
        cells = self.table.frame[rule.name]
        if not stated and not low < high:
            # A tick or a blank is two values.
            ticks = low == high and np.isnan(values).any()
            return self._category_rule(cells) if ticks else Column(rule.name, "constant")
        if not stated and _are_serial_numbers(rule.name, values, low, high):
            return Column(rule.name, "id")
        if not stated and 19000101 <= low < high <= 21001231 and _holds_dates(_sample(cells)):
            return self._date_rule(cells, "")
        if max(-low, high) > LARGEST:
            self.notes.append(
                f"Column {rule.name!r} has numbers beyond {LARGEST:g}, which are clipped there."
            )
        self._note_surprise(rule)
        return rule

    def _number_rule(self, cells: pl.Series) -> Column:
        if cells.dtype.is_numeric():
            return Column(cells.name, "number", decimal=self.decimal)
        readings = read_numbers(cells)
        shown, unit = readings.shown_mark(), readings.usual_unit()
        decimal = shown or self.decimal
        ambiguous = readings.ambiguous()
        if shown is None and len(ambiguous) and (decimal == "," or "," in ambiguous[0]):
            value = read_numbers(ambiguous[:1]).values(decimal, unit)[0]
            self.notes.append(
                f"In column {cells.name!r}, {ambiguous[0]!r} could mean two numbers and is read as "
                f"{value:g}. If that is wrong, save the file with decimal points and no thousands separators."
            )
        if unit:
            self.notes.append(
                f"Column {cells.name!r} is read as numbers in {unit}, without the sign or unit."
            )
        return Column(cells.name, "number", decimal=decimal, unit=unit)

    def _category_rule(self, cells: pl.Series) -> Column:
        counts = count_levels(cells)
        if counts.is_empty() or counts["rows"][0] == len(cells):
            return Column(cells.name, "constant")
        if merged := counts.filter(pl.col("spellings") > 1)["level"].to_list():
            self.notes.append(
                f"In column {cells.name!r}, spellings of {listing(merged)} that differ only trivially "
                "count as one category."
            )
        if len(counts) > MAX_LEVELS:
            self.notes.append(
                f"Column {cells.name!r} has {len(counts):,} categories; all but the {MAX_LEVELS:,} commonest "
                "count as unseen."
            )
            counts = counts.filter(pl.col("rows").rank("ordinal", descending=True) <= MAX_LEVELS)
        return Column(cells.name, "category", levels=tuple(counts["level"]))

    def _date_rule(self, cells: pl.Series, order: str) -> Column:
        readings = read_dates(cells)
        order = order or readings.shown_order()
        if not order and len(ambiguous := readings.ambiguous()):
            order = readings.likely_order()
            first, other = ("day", "mdy") if order == "dmy" else ("month", "dmy")
            self.notes.append(
                f"In column {cells.name!r}, {ambiguous[0]!r} could be day first or month first, and is read "
                f"{first} first. If that is wrong, give the column the role date:{other}."
            )
        moments = readings.values(order, self.table.where(cells.name)).drop_nulls()
        if moments.is_empty():
            raise InputError(f"{self.table.where(cells.name)} holds no dates like 2024-01-31.")
        parts = tuple(name for name, part in PARTS.items() if (seen := part(moments)).min() != seen.max())
        if not parts:
            return Column(cells.name, "constant")
        rule = Column(cells.name, "date", order=order, parts=parts)
        if len(moments) < len(cells):
            self._note_surprise(rule)
        return rule

    def _note_surprise(self, rule: Column) -> None:
        if sentence := rule.surprise(self.table):
            self.notes.append(sentence)


def guess_role(cells: pl.Series) -> str:
    if cells.dtype.is_numeric():
        return "number"
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date" if cells.null_count() < len(cells) else "constant"
    if cells.dtype != pl.String:
        return "category"
    sample = _sample(cells)
    if sample.is_empty():
        return "category"
    if sample.str.contains(LOOKS_LIKE_DATE).sum() >= 0.8 * len(sample) and _holds_dates(sample):
        return "date"
    if _holds_numbers(sample) and not are_digit_codes(sample):
        return "number"
    present = cells.drop_nulls()
    if without(present[:_SAMPLE], MISSING).has_nulls():
        present = without(present, MISSING).drop_nulls()
    distinct = present.n_unique() if len(present) > _SAMPLE else len(count_levels(present))
    words = (sample.str.count_matches(" ") + 1 + sample.str.count_matches(UNSPACED) // 2).sum() / len(sample)
    often_once = sample.is_unique().sum() >= 0.3 * sample.n_unique()
    if distinct >= 10 and ((words >= 3 and distinct > 0.5 * len(present)) or (words >= 4 and often_once)):
        return "text"
    return (
        "id" if distinct > max(0.9 * len(present), 1) and len(present) >= min(20, len(cells)) else "category"
    )


def _sample(cells: pl.Series) -> pl.Series:
    """Cells with a value, as text, from all over the column."""
    present = cells.drop_nulls()
    if len(present) > _SAMPLE:
        present = present[np.random.default_rng(0).integers(len(present), size=_SAMPLE)]
    return without(as_text(present), NO_VALUE).drop_nulls()


def _holds_dates(sample: pl.Series) -> bool:
    readings = read_dates(sample)
    return readings.dmy.fill_null(readings.mdy).count() >= 0.8 * len(sample)


def _holds_numbers(sample: pl.Series) -> bool:
    """Whether these are numbers with a few words among them, and not codes of which some are digits."""
    if not sample.str.contains(r"\d").any():
        return False
    readings = read_numbers(sample)
    is_number = readings.values(".", readings.usual_unit()).is_not_null()
    numbers, words = sample.filter(is_number), sample.filter(~is_number)
    if len(words) <= 1:
        return len(numbers) > 2 * len(words)
    # A scale such as 0, 1, 2, 3+ is better kept whole, as a category.
    few_words = len(words) <= 0.1 * len(sample) or words.n_unique() <= 3
    return few_words and numbers.n_unique() > 10


def _are_serial_numbers(name: str, values: Floats, low: float, high: float) -> bool:
    """Whole numbers that hardly repeat, and fill their range as no measurement does or are named as ids."""
    head = values[:_SAMPLE]
    if not (head == np.round(head)).all() or len(np.unique(head)) < 0.5 * len(head):
        return False
    distinct = pl.Series(values).n_unique()
    if distinct < 0.95 * len(values):
        return False
    if ID_NAME.search(name):
        return True
    if len(values) < 50:
        return low in (0, 1) and np.array_equal(values, np.arange(low, low + len(values)))
    return high - low < 2 * distinct and not (low >= 1500 and high <= 2100)
