"""What `fit` is to learn from a table: which rows, which columns, and on which folds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.selection.columns import Columns
from foldwise.selection.sample import Sample
from foldwise.selection.splitting.cv import make_scheme
from foldwise.selection.splitting.folds import Folds, TimeFolds
from foldwise.selection.splitting.schemes import Scheme
from foldwise.study.findings import Finding
from foldwise.tables.deciding.leaks import find_leaks
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.deciding.structure import Structure, find_structure
from foldwise.tables.features.bags import structure_of_bags
from foldwise.tables.features.examples import columns_for, labelled_rows
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table, counted

FEWEST_ROWS = 10
_FOLDS, _HELD_OUT_ROWS, _MOST_UNLABELLED = 5, 50_000, 20_000
_LARGEST_TARGET = 1e60


@dataclass(frozen=True, eq=False)
class Job:
    """`y` holds the values or class codes of `rows`, which are those with a target."""

    table: Table
    schema: Schema
    structure: Structure
    rows: Rows
    y: Array
    leaks: Sequence[Finding]
    notes: Sequence[str]
    is_one_of_several: bool = False

    @classmethod
    def of(
        cls,
        table: Table,
        target: str,
        *,
        task: str | None,
        group: str | None,
        time: str | None,
        drop: Iterable[str],
        roles: Mapping[str, str] | None,
        bag: str | None = None,
    ) -> Job:
        _check_enough(table.frame.height, table, "row", "")
        schema = decide_schema(table, target, task=task, drop=drop, roles=roles, bag=bag)
        rows, labels = labelled_rows(schema, table)
        _check_enough(
            len(rows), table, "row" if bag is None else "bag", f" with a value of {schema.target!r}"
        )
        if np.abs(labels[rows]).max() > _LARGEST_TARGET:
            raise InputError(
                f"The target {schema.target!r} is beyond {_LARGEST_TARGET:g} in row "
                f"{np.nanargmax(np.abs(labels)) + 1}, where its errors cannot be squared and summed. "
                "Correct that row, or rescale the column."
            )
        structure = (find_structure if bag is None else structure_of_bags)(
            table, schema, group=group, time=time
        )
        schema = _without_group(schema, structure, table)
        leaks = [Finding("leak", leak.columns, leak.message) for leak in find_leaks(table, schema)]
        y = labels[rows].astype(np.intp if schema.classes else float)
        return cls(table, schema, structure, rows, y, leaks, [*table.notes, *schema.notes])

    def on(self, kept: Array, note: str) -> Job:
        """With only some of `rows`."""
        return replace(self, rows=self.rows[kept], y=self.y[kept], notes=[*self.notes, note])

    @property
    def classes(self) -> int:
        return len(self.schema.classes or ())

    @property
    def leaking(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for leak in self.leaks for column in leak.columns))

    @property
    def roles(self) -> dict[str, str]:
        kind, column = self.structure.kind, self.structure.column
        return self.schema.roles | ({column: "group"} if kind == "grouped" and column else {})

    def on_at_most(self, most: float, seed: int) -> Job:
        """The latest rows in time order, and otherwise a random few."""
        if len(self.rows) <= most:
            return self
        order = np.random.default_rng(seed).permutation(len(self.rows))
        keys = self.structure.keys
        if self.structure.kind == "time" and keys is not None:
            order = np.argsort(keys[self.rows], kind="stable")
        return self.on(
            np.sort(order[-int(most) :]), f"The budget allowed only {most:,} of the {len(self.rows):,} rows."
        )

    def columns(self, without: Sequence[str] = ()) -> Columns:
        """With no feature left, a column of zeros, on which the constant wins."""
        if not (schema := self.schema.without(without)).features:
            return Columns(np.zeros((len(self.rows), 1)), ["nothing"], {})
        return columns_for(schema, self.table, self.rows)

    def unlabelled(self, scheme: Scheme, seed: int, without: Sequence[str] = ()) -> Floats | None:
        """Rows with no class, but none that is of a labelled row's group, or from the time of a test."""
        schema, keys = self.schema.without(without), self.structure.keys
        if (
            not self.classes
            or schema.bag
            or self.is_one_of_several
            or not schema.features
            or any(one.role == "text" for one in schema.inputs)
        ):
            return None
        rows = np.flatnonzero(np.isnan(schema.labels(self.table)))
        if keys is not None and self.structure.kind == "time":
            rows = rows[keys[rows] < keys[self.rows[scheme.splits[0].tests[0]]].min()]
        elif keys is not None:
            rows = rows[~np.isin(keys[rows], keys[self.rows])]
        if len(rows) < max(FEWEST_ROWS, len(self.rows) / 4):
            return None
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[:_MOST_UNLABELLED])
        return columns_for(schema, self.table, rows).matrix

    def scheme(self, columns: Columns, seed: int, others: Sequence[Job] = ()) -> Scheme:
        """`others` are the jobs of more targets, on the same rows."""
        y, labels = self.y, self.y if self.classes else None
        if others:
            y = np.column_stack([job.y for job in (self, *others)])
            labels = np.unique(y, axis=0, return_inverse=True)[1].reshape(-1) if y.dtype.kind == "i" else None
        keys = None if self.structure.keys is None else self.structure.keys[self.rows]
        in_time = self.structure.kind == "time"
        distinct = len(self.rows) if keys is None else len(np.unique(keys))
        cv: Any = Folds(max(min(_FOLDS, distinct), 2), seed=seed)
        if in_time:
            cv, keys = TimeFolds(max(min(_FOLDS, distinct - 1), 1), keys), None
        scheme = make_scheme(cv, Sample.of(columns.X, y), keys, labels)
        return with_enough_folds(scheme, distinct)

    def fold_findings(self, scheme: Scheme) -> list[Finding]:
        findings, structure = [], self.structure
        if structure.column:
            findings.append(
                Finding(
                    "time" if structure.kind == "time" else "groups", (structure.column,), structure.message
                )
            )
        if scheme.copies:
            message = (
                f"{counted(scheme.copies, 'row')} of {scheme.rows:,} repeat another row exactly. "
                "Copies share a fold, so that no model is tested on a row that it was trained on."
            )
            findings.append(Finding("duplicates", (), message))
        return findings


def with_enough_folds(scheme: Scheme, draws: int) -> Scheme:
    """A large table needs only some of its folds."""
    enough = max(math.ceil(_HELD_OUT_ROWS * len(scheme) / draws), 3 * (scheme.kind == "time"))
    return replace(scheme, listed=scheme.splits[-enough:])


def together(jobs: Sequence[Job]) -> list[Job]:
    """Several targets' jobs on the rows that have them all.

    One that needs no special folds follows another's.
    """
    rows, table = reduce(np.intersect1d, [job.rows for job in jobs]), jobs[0].table
    _check_enough(len(rows), table, "row", " with a value of every target")
    if left_out := len(reduce(np.union1d, [job.rows for job in jobs])) - len(rows):
        note = f"{counted(left_out, 'row')} with only some of the targets were left out."
        jobs = [job.on(np.isin(job.rows, rows), note) for job in jobs]
    jobs = [replace(job, is_one_of_several=True) for job in jobs]
    lead = next((job.structure for job in jobs if job.structure.column), jobs[0].structure)
    return [
        job
        if job.structure.column
        else replace(job, structure=lead, schema=_without_group(job.schema, lead, table))
        for job in jobs
    ]


def _check_enough(count: int, table: Table, unit: str, which: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{table.name} has only {counted(count, unit)}{which}, too few to learn from and to test on. "
            f"At least {FEWEST_ROWS} are needed."
        )


def _without_group(schema: Schema, structure: Structure, table: Table) -> Schema:
    """New rows will belong to new groups, so a group's name cannot help to predict them."""
    if structure.kind != "grouped" or structure.column in (None, schema.bag):
        return schema
    schema = schema.without([str(structure.column)])
    if not schema.features:
        raise InputError(
            f"{table.name} has nothing but the group {structure.column!r} to predict from. Try --group none."
        )
    return schema
