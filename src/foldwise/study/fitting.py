"""`fit_table`: from a file or frame to a model, an estimate and findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import working
from foldwise.selection.folds import Folds, TimeFolds
from foldwise.selection.result import SweepResult
from foldwise.selection.sample import Sample
from foldwise.selection.schemes import Scheme, make_scheme
from foldwise.selection.sweeping import sweep
from foldwise.stats.metrics import find_metric
from foldwise.study.findings import Finding, WithoutLeaks
from foldwise.study.margins import margin_for
from foldwise.study.portfolio import portfolio_for
from foldwise.study.result import Study
from foldwise.tables.leaks import find_leaks
from foldwise.tables.model import TableModel
from foldwise.tables.read import Table, read_table
from foldwise.tables.roles import decide_schema
from foldwise.tables.schema import Schema
from foldwise.tables.structure import Structure, find_structure
from foldwise.tables.table import counted

FEWEST_ROWS = 10
_FOLDS = 5


def fit_table(
    source: Any,
    target: str,
    *,
    task: str | None = None,
    metric: str | None = None,
    group: str | None = None,
    time: str | None = None,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Find the best model of one column of a table, and how well it will do on new rows.

    Args:
        source: A path, or a pandas, polars or Arrow frame.
        target: The column to predict. Rows where it is missing are left out.
        task: "regression" or "classification". By default the target's values decide.
        metric: The name of what to choose by and report: by default rmse, or log_loss for classes.
        group: A column whose rows must share a fold, or "none". By default we look for one.
        time: A column that puts the rows in time order, or "none". By default we look for one.
        drop: Columns to leave out.
        roles: How to read some columns, such as {"zip": "category"}.
        sheet: Of a workbook, by name or number from 1.
        seed: Of the folds.
        n_jobs: Threads to use. The default is one for each core.
        progress: Whether to show a bar on standard error. The default is to, on a terminal.
    """
    rules.whole(0).check("fit", "seed", seed)
    table = read_table(source, sheet=sheet)
    _check_enough(table.frame.height, table, "")
    schema = decide_schema(table, target, task=task, drop=drop, roles=roles)
    measure = find_metric(metric, "regression" if schema.classes is None else "classification").name
    labels = schema.labels(table)
    rows = np.flatnonzero(~np.isnan(labels))
    _check_enough(len(rows), table, f" with a value of {schema.target!r}")
    structure = find_structure(table, schema, group=group, time=time)
    if structure.kind == "grouped" and structure.column:
        schema = _without(schema, [structure.column], table)
    X, y = (
        _matrix(schema, table, rows),
        labels[rows] if schema.classes is None else labels[rows].astype(np.intp),
    )

    with working(n_jobs):
        search = _Search(y, _scheme(X, y, schema, structure, rows, seed), measure, seed, progress)
        found, notes = search.run(schema, X)
        leaks = [Finding("leak", leak.columns, leak.message) for leak in find_leaks(table, schema)]
        without_leaks = None
        if leaking := tuple(dict.fromkeys(column for leak in leaks for column in leak.columns)):
            safer = schema.without(leaking)
            without_leaks = WithoutLeaks(
                leaking, search.run(safer, _matrix(safer, table, rows))[0].generalization
            )
        categorical = [
            position for position, feature in enumerate(schema.features) if feature.levels is not None
        ]
        margin = (
            None if schema.classes else margin_for(X, labels[rows], found.predictions(), categorical, seed)
        )

    grouped_by = structure.column if structure.kind == "grouped" else None
    ranges = np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)])
    return Study(
        TableModel(schema, found.model, measure, found.generalization, grouped_by, ranges, margin),
        found,
        len(rows),
        structure.column,
        schema.roles | ({grouped_by: "group"} if grouped_by else {}),
        [*leaks, *_fold_findings(structure, search.scheme)],
        without_leaks,
        [*table.notes, *schema.notes, *notes],
        seed,
    )


def _check_enough(count: int, table: Table, which: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{table.name} has only {counted(count, 'row')}{which}, too few to learn from and to test on. "
            f"At least {FEWEST_ROWS} are needed."
        )


def _without(schema: Schema, columns: list[str], table: Table) -> Schema:
    """New rows will belong to new groups, so a group's name cannot help to predict them."""
    schema = schema.without(columns)
    if not schema.features:
        raise InputError(
            f"{table.name} has nothing but the group {columns[0]!r} to predict from. Try --group none."
        )
    return schema


def _matrix(schema: Schema, table: Table, rows: Rows) -> Floats:
    return np.ascontiguousarray(schema.matrix(table)[rows])


def _scheme(X: Floats, y: Array, schema: Schema, structure: Structure, rows: Rows, seed: int) -> Scheme:
    keys, groups = None if structure.keys is None else structure.keys[rows], None
    distinct = len(rows) if keys is None else len(np.unique(keys))
    cv: Any = Folds(max(min(_FOLDS, distinct), 2), seed=seed)
    if structure.kind == "time":
        cv = TimeFolds(max(min(_FOLDS, distinct - 1), 1), keys)
    else:
        groups = keys
    return make_scheme(cv, Sample.of(X, y), groups, None if schema.classes is None else y)


@dataclass(frozen=True)
class _Search:
    """Sweeps the portfolio on the same rows and folds, whichever columns it is given."""

    y: Array
    scheme: Scheme
    metric: str
    seed: int
    progress: bool | None

    def run(self, schema: Schema, X: Floats) -> tuple[SweepResult, list[str]]:
        tests = sorted(len(split.tests[0]) for split in self.scheme.splits)
        least = len(X) - sum(tests if self.scheme.kind == "time" else tests[-2:])
        pipeline, grid, notes = portfolio_for(schema, X, self.metric, least)
        return sweep(
            pipeline,
            grid,
            X,
            self.y,
            cv=self.scheme,
            metric=self.metric,
            seed=self.seed,
            progress=self.progress,
        ), notes


def _fold_findings(structure: Structure, scheme: Scheme) -> list[Finding]:
    findings = []
    if structure.column:
        findings.append(
            Finding("time" if structure.kind == "time" else "groups", (structure.column,), structure.message)
        )
    if scheme.copies:
        message = (
            f"{counted(scheme.copies, 'row')} of {scheme.rows:,} repeat another row exactly. Copies share a "
            "fold, so that no model is tested on a row that it was trained on."
        )
        findings.append(Finding("duplicates", (), message))
    return findings
