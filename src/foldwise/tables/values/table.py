"""A table as it was read, and how its columns are named and found."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError

ROW_NAME = "row_name"
"""The name of a first column that the header leaves unnamed, as R and pandas do."""


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The cells, a name for messages, and sentences on anything that was skipped or assumed."""

    frame: pl.DataFrame
    name: str
    notes: tuple[str, ...] = ()
    decimal: str = ""
    """The decimal mark that the file's numbers show, if they do."""
    given: pl.DataFrame | None = None
    """The same cells in the source's own types, such as decimals, times with a zone, or TRUE as text."""
    separator: str = ""
    """Of a delimited file."""
    encoding: str = "utf-8"

    def __repr__(self) -> str:
        return f"Table({self.name!r}, {self.frame.height:,} rows x {self.frame.width:,} columns)"

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.frame.columns:
            names.setdefault(name_key(name), []).append(name)
        return names

    def match(self, name: str) -> str | None:
        """The column called `name`, or else the only one that differs from it in case or spacing."""
        alike = self._names.get(name_key(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        """As `match`, but a column that is not there is an error."""
        name = str(name)
        if (found := self.match(name)) is not None:
            return found
        columns = self.frame.columns
        if columns == default_names(len(columns)):
            hint = f"It has no header, so its columns are called column_1 to {columns[-1]}."
        elif near := difflib.get_close_matches(name_key(name), self._names, n=1):
            hint = f"Did you mean {self._names[near[0]][0]!r}?"
        else:
            hint = f"Its columns are {listing(columns, 12)}."
        raise InputError(f"{self.name} has no column {name!r}. {hint}")

    def column(self, name: str) -> pl.Series:
        """One column. In a table read with `like=`, the cells of a text file are as the user wrote them."""
        return self.frame.get_column(self.find(name))

    def where(self, name: str) -> str:
        """A column, as a message starts."""
        return f"Column {name!r} of {self.name}"

    def on(self, rows: Rows) -> Table:
        return replace(self, frame=self.frame[rows], given=None)


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def default_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def distinct_names(header: Sequence[str], notes: list[str]) -> list[str]:
    """A different name for each column: its own where it has one that is not yet taken."""
    written = [unicodedata.normalize("NFC", name).strip() for name in header]
    # polars takes * and ^...$ for patterns. A space after them stops that, and `match` ignores it.
    written = [f"{name} " if re.fullmatch(r"(?s)\*|\^.*\$", name) else name for name in written]
    reserved = set(written)
    names: dict[str, None] = {}
    for position, own in enumerate(written, 1):
        stem = name = own or (ROW_NAME if position == 1 else f"column_{position}")
        copy = 1
        while name in names or (name != own and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        if own and name != own:
            notes.append(f"Column {position} repeats the name {own!r}, so it is called {name!r}.")
        names[name] = None
    return list(names)


def listing(values: Sequence[object], most: int = 3) -> str:
    """A few values for a message, quoted and cut short."""
    shown = ", ".join(
        repr(v[:57] + "..." if isinstance(v, str) and len(v) > 60 else v) for v in values[:most]
    )
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
