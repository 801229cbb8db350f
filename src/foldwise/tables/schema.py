"""How a table becomes a matrix and labels: decided at fit, stored with the model, applied to any table."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.tables.columns import ROLES, Column, Feature
from foldwise.tables.values.cells import as_text, level_codes
from foldwise.tables.values.dates import PARTS
from foldwise.tables.values.limits import MAX_CLASSES, MAX_COLUMNS, MAX_LEVELS
from foldwise.tables.values.numbers import plain_numbers
from foldwise.tables.values.table import Table, listing
from foldwise.tables.values.words import TEXT_PARTS

type Label = bool | int | float | str
TASKS = ("regression", "classification")


@dataclass(frozen=True, repr=False)
class Schema:
    """The task, the target and a rule for each column, in the order of the file."""

    task: str
    target: str
    classes: tuple[Label, ...] | None
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What was assumed in deciding. Notes are not stored."""

    def __repr__(self) -> str:
        return f"Schema({self.task} of {self.target!r} from {len(self.features):,} features)"

    @cached_property
    def roles(self) -> dict[str, str]:
        return {column.name: column.role for column in self.columns}

    @property
    def bag(self) -> str | None:
        """The column that says which rows make up one example, if any."""
        return next((column.name for column in self.columns if column.role == "bag"), None)

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that give features, which a table to predict from must have."""
        return tuple(column for column in self.columns if column.features())

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.inputs for feature in column.features())

    def with_numbers(self, table: Table) -> Table:
        """With the inputs that are plain numbers in text converted, so that no later step does so again."""
        names = (table.match(one.name) for one in self.inputs if (one.role, one.decimal) == ("number", "."))
        others = {name for name, role in self.roles.items() if role != "number"}
        text = [
            table.frame[name] for name in set(names) - others if name and table.frame[name].dtype == pl.String
        ]
        return replace(table, frame=table.frame.with_columns(map(plain_numbers, text))) if text else table

    def matrix(self, table: Table) -> Floats:
        """Rows x features, column-major. Categories are codes, -1 if unseen; missing values are NaN."""
        self._require(table)
        matrix = np.empty((table.frame.height, len(self.features)), order="F")
        encoded = (values for column in self.inputs for values in column.encode(table))
        for position, values in enumerate(encoded):
            matrix[:, position] = values
        return matrix

    def surprises(self, table: Table) -> list[str]:
        """Sentences on what `matrix` could not use: unseen categories, words among numbers or dates."""
        self._require(table)
        return [sentence for column in self.inputs if (sentence := column.surprise(table))]

    def labels(self, table: Table, unknown_is_missing: bool = False) -> Floats:
        """The target's values or class codes; NaN where it is missing or infinite."""
        if self.classes is None:
            return next(column for column in self.columns if column.role == "target").numbers(table)
        cells = table.column(self.target)
        if not isinstance(self.classes[0], str):
            cells = cells.set(
                as_text(cells).cast(pl.Float64, strict=False).is_infinite().fill_null(False), None
            )
        names = as_text(pl.Series(self.classes))
        codes = level_codes(cells, names.to_list())
        unknown = np.flatnonzero(codes == -1)
        if len(unknown):
            codes[unknown] = level_codes(as_text(cells[unknown]).str.strip_chars("'\""), names.to_list())
            unknown = np.flatnonzero(codes == -1)
        if len(unknown) and unknown_is_missing:
            codes[unknown] = np.nan
        elif len(unknown):
            strange = as_text(cells[unknown]).unique(maintain_order=True).to_list()
            raise InputError(
                f"{table.where(self.target)} has labels that the model does not know, first in "
                f"row {unknown[0] + 1}: {listing(strange)}. Its classes are {listing(self.classes, 8)}; "
                "correct or remove the other rows."
            )
        return codes

    def without(self, columns: Iterable[str]) -> Schema:
        """The same schema with `columns` dropped."""
        names = set(columns)
        if wrong := sorted(names - (self.roles.keys() - {self.target})):
            raise InputError(f"Cannot drop {listing(wrong)}: only a column other than the target can be.")
        kept = tuple(Column(c.name, "dropped") if c.name in names else c for c in self.columns)
        return replace(self, columns=kept)

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dicts. A column lists only the settings that differ from their defaults."""
        columns = [
            {
                setting.name: list(value) if isinstance(value, tuple) else value
                for setting in fields(Column)
                if (value := getattr(column, setting.name)) != setting.default
            }
            for column in self.columns
        ]
        return {"task": self.task, "classes": self.classes and list(self.classes), "columns": columns}

    @classmethod
    def from_json(cls, stored: Any) -> Schema:
        """The inverse of `to_json`, for data that cannot be trusted."""
        _check(isinstance(stored, dict) and stored.keys() == {"task", "classes", "columns"}, "keys")
        task, classes, entries = stored["task"], stored["classes"], stored["columns"]
        _check(task in TASKS, "task")
        _check(classes is None if task == "regression" else _are_classes(classes), "classes")
        _check(isinstance(entries, list) and len(entries) <= MAX_COLUMNS, "columns")
        columns = tuple(_column_from_json(entry) for entry in entries)
        targets = [column.name for column in columns if column.role == "target"]
        _check(len(targets) == 1, "target")
        _check(len({column.name for column in columns}) == len(columns), "column names")
        return cls(task, targets[0], classes and tuple(classes), columns)

    def _require(self, table: Table) -> None:
        # A loose match does not count if that column is itself another of ours: 'Age' is not 'age'.
        absent = [
            column.name
            for column in self.inputs
            if (found := table.match(column.name)) is None or (found != column.name and found in self.roles)
        ]
        if absent:
            others = [name for name in table.frame.columns if name not in self.roles]
            hint = f" It has {listing(others)}, which the model does not know." if others else ""
            raise InputError(
                f"{table.name} lacks {'a column' if len(absent) == 1 else 'columns'} that the model needs: "
                f"{listing(absent, 8)}.{hint} Add what is missing, with empty cells for unknown values."
            )


def _check(holds: bool, what: str) -> None:
    if not holds:
        raise InputError(f"The model's description of its table is damaged ({what}). Fit the model again.")


def _is_text(value: Any) -> bool:
    """JSON can hold half of a surrogate pair, which polars cannot."""
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


def _are_texts(values: Any, most: int) -> bool:
    is_list = isinstance(values, list) and 0 < len(values) <= most
    return is_list and all(map(_is_text, values)) and len(set(values)) == len(values)


def _are_classes(classes: Any) -> bool:
    if not (isinstance(classes, list) and 2 <= len(classes) <= MAX_CLASSES):
        return False
    kinds = {type(label) for label in classes}
    if kinds == {str}:
        return _are_texts(classes, MAX_CLASSES)
    sound = (kinds == {float} and all(map(math.isfinite, classes))) or (
        kinds in ({int}, {bool}) and all(abs(label) < 2**63 for label in classes)
    )
    return sound and len(set(classes)) == len(classes)


def _column_from_json(entry: Any) -> Column:
    _check(isinstance(entry, dict) and _is_text(entry.get("name")) and entry.get("role") in ROLES, "a column")
    where, role = f"column {listing([entry['name']])}", entry["role"]
    numeric = {"decimal", "unit"}
    settings = {"number": numeric, "target": numeric, "category": {"levels"}, "date": {"order", "parts"}}
    settings["text"] = {"parts"}
    _check(entry.keys() - {"name", "role"} <= settings.get(role, set()), where)
    _check(entry.get("decimal", ".") in (".", ",") and _is_text(entry.get("unit", "")), where)
    _check(entry.get("order", "") in ("", "dmy", "mdy"), where)
    _check(role != "category" or _are_texts(entry.get("levels"), MAX_LEVELS), where)
    parts = entry.get("parts")
    _check(role != "date" or (_are_texts(parts, len(PARTS)) and set(parts) <= PARTS.keys()), where)
    _check(role != "text" or parts in (None, list(TEXT_PARTS), list(TEXT_PARTS[:1])), where)
    return Column(**entry | {key: tuple(entry[key]) for key in ("levels", "parts") if key in entry})
