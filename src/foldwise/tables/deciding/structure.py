"""How a table's rows are related: in time, by belonging to the same entity, or not at all."""

import shlex
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.errors import InputError
from foldwise.tables.deciding.entities import entity_codes, find_entity
from foldwise.tables.deciding.timeline import find_timeline, stated_times
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table, counted


@dataclass(frozen=True, eq=False)
class Structure:
    kind: str
    """'time', 'grouped' or 'independent'."""
    column: str | None
    keys: Array | None = field(repr=False)
    """For each row of the table, its group's code or its time. Equal times have equal keys."""
    message: str


def find_structure(
    table: Table, schema: Schema, *, group: str | None = None, time: str | None = None
) -> Structure:
    """What the user states comes first, then time, then entities. 'none' rules a kind out."""
    group_column = _stated(table, schema, group, "--group")
    time_column = _stated(table, schema, time, "--time")
    if group_column and time_column:
        raise InputError("Folds follow either groups or time. Give only one of --group and --time.")
    if time_column:
        return _in_time(time_column, stated_times(table, schema, time_column), "as you asked")
    if group_column:
        return _grouped(table, group_column, "as you asked")

    labels = schema.labels(table)
    if time is None and (timeline := find_timeline(table, schema, labels)):
        reason = f"because {timeline.evidence}. Use --time none to shuffle the rows"
        return _in_time(timeline.column, timeline.times, reason)
    if group is None and (entity := find_entity(table, schema, labels)):
        reason = f"because {entity.evidence}. Use --group none if new rows will have the same values of it"
        return _grouped(table, entity.column, reason)
    message = "Rows are treated as independent. If they are related, use --group COL or --time COL."
    return Structure("independent", None, None, message)


def _stated(table: Table, schema: Schema, name: str | None, flag: str) -> str | None:
    if name is None or name == "none" or (name.lower() == "none" and name not in schema.roles):
        return None
    column = table.find(name)
    if column == schema.target:
        raise InputError(f"{flag} {shlex.quote(column)} names the target. Choose another column.")
    return column


def _in_time(column: str, times: Array, reason: str) -> Structure:
    message = f"Folds train on the past and test on the future, in the order of {column!r}, {reason}."
    if undated := int(np.isnan(times).sum()):
        message += f" Rows with no time ({undated:,}) count as the earliest."
        times = np.where(np.isnan(times), np.nanmin(times), times)
    return Structure("time", column, times, message)


def _grouped(table: Table, column: str, reason: str) -> Structure:
    codes = entity_codes(table.frame[column])
    unknown, groups = codes < 0, int(codes.max()) + 1
    if groups < 2:
        raise InputError(f"{table.where(column)} has {counted(groups, 'value')}; groups need two.")
    message = f"Rows with the same {column!r} ({groups:,} values) share a fold, {reason}."
    if unknown.any():
        message += f" Each row with no value ({unknown.sum():,}) is a group of its own."
        codes[unknown] = groups + np.arange(unknown.sum())
    return Structure("grouped", column, codes, message)
