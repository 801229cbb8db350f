"""`fit_table`: from a file or frame to a model, an estimate and findings."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import working
from foldwise.diagnostics.columns import Columns
from foldwise.selection.folds import Folds, TimeFolds
from foldwise.selection.result import SweepResult
from foldwise.selection.sample import Sample
from foldwise.selection.schemes import Scheme, make_scheme
from foldwise.selection.sweeping import sweep
from foldwise.stats.metrics import Metric, allowing_unseen, find_metric
from foldwise.study.checks import checks_of
from foldwise.study.diagnosis import Examination
from foldwise.study.findings import Finding, WithoutLeaks
from foldwise.study.margins import margin_for
from foldwise.study.portfolio import Portfolio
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
_LARGEST_TARGET = 1e60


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
    measure = find_metric(metric, "regression" if schema.classes is None else "classification")
    labels = schema.labels(table)
    rows = np.flatnonzero(~np.isnan(labels))
    _check_enough(len(rows), table, f" with a value of {schema.target!r}")
    if np.abs(labels[rows]).max() > _LARGEST_TARGET:
        raise InputError(
            f"The target {schema.target!r} is beyond {_LARGEST_TARGET:g} in row "
            f"{np.nanargmax(np.abs(labels)) + 1}, "
            "where its errors cannot be squared and summed. Correct that row, or rescale the column."
        )
    structure = find_structure(table, schema, group=group, time=time)
    if structure.kind == "grouped" and structure.column:
        schema = _without(schema, [structure.column], table)
    columns, y = (
        _columns(schema, table, rows),
        labels[rows] if schema.classes is None else labels[rows].astype(np.intp),
    )
    X, classes = columns.matrix, len(schema.classes or ())

    with working(n_jobs):
        search = _Search(y, classes, _scheme(X, y, schema, structure, rows, seed), measure, progress)
        found, notes = search.run(columns)
        leaks = [Finding("leak", leak.columns, leak.message) for leak in find_leaks(table, schema)]
        without_leaks = None
        if leaking := tuple(dict.fromkeys(column for leak in leaks for column in leak.columns)):
            without_leaks = WithoutLeaks(
                leaking, search.run(_columns(schema.without(leaking), table, rows))[0].generalization
            )
        margin = (
            None if classes else margin_for(X, labels[rows], found.predictions(), columns.categorical, seed)
        )
        diagnosis = Examination(found, columns, rows + 1, tries_others=False).diagnosis()
        checks = checks_of(found, columns)

    # Advice on a model that may be reading the answer would only distract from that.
    advice = [one for one in diagnosis.findings if not leaks or one.kind == "few_rows"]
    ranges = np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)])
    model = TableModel(
        schema,
        found.model,
        measure.name,
        found.generalization,
        search.scheme.kind,
        structure.column,
        ranges,
        margin,
    )
    return Study(
        model,
        found,
        len(rows),
        schema.roles
        | ({structure.column: "group"} if structure.kind == "grouped" and structure.column else {}),
        [*leaks, *_fold_findings(structure, search.scheme), *advice],
        without_leaks,
        diagnosis,
        checks,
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


def _columns(schema: Schema, table: Table, rows: Rows) -> Columns:
    """With no feature left, a column of zeros, on which the constant wins."""
    if not schema.features:
        return Columns(np.zeros((len(rows), 1)), ["nothing"], {})
    levels = {feature.name: feature.levels for feature in schema.features if feature.levels is not None}
    return Columns(
        np.ascontiguousarray(schema.matrix(table)[rows]),
        [feature.name for feature in schema.features],
        levels,
    )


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
    classes: int
    scheme: Scheme
    metric: Metric
    progress: bool | None

    def run(self, columns: Columns) -> tuple[SweepResult, list[str]]:
        portfolio = Portfolio(columns, self.y, self.classes, self.metric.name, self.scheme)
        metric = allowing_unseen(self.metric, 1 / len(self.y))
        with warnings.catch_warnings():
            # The leaderboard marks these.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", FitFailedWarning)
            found = sweep(
                portfolio.pipeline,
                portfolio.grid(),
                columns.matrix,
                self.y,
                cv=self.scheme,
                metric=metric,
                progress=self.progress,
            )
        return found, portfolio.notes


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
