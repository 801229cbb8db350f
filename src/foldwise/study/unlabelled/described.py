"""A table with no target, as the commands that need none read it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from foldwise.selection.columns import Columns
from foldwise.tables.deciding.roles import describe_columns
from foldwise.tables.files.read import read_table
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table


class Unlabelled(NamedTuple):
    table: Table
    schema: Schema

    @classmethod
    def read(
        cls, source: Any, drop: Iterable[str], roles: Mapping[str, str] | None, sheet: str | int | None
    ) -> Unlabelled:
        table = read_table(source, sheet=sheet)
        return cls(table, describe_columns(table, drop=drop, roles=roles))

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.schema.notes]

    @property
    def columns(self) -> Columns:
        return Columns.of(self.schema.matrix(self.table), self.schema.features)
