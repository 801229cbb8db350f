"""`fit_table`: from a file or frame to a model, an estimate and findings."""

import math
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint, until, working
from foldwise.diagnostics.columns import Columns
from foldwise.diagnostics.learning import SHARES
from foldwise.selection.folds import Folds, TimeFolds
from foldwise.selection.progress import Progress
from foldwise.selection.result import SweepResult
from foldwise.selection.sample import Sample
from foldwise.selection.schemes import Scheme, make_scheme
from foldwise.stats.metrics import find_metric
from foldwise.study.checks import Checks, checks_of
from foldwise.study.diagnosis import Diagnosis, Examination
from foldwise.study.effort import EFFORTS, Clock
from foldwise.study.findings import Finding, WithoutLeaks
from foldwise.study.margins import margin_for
from foldwise.study.reported import file_name, stated
from foldwise.study.result import Study
from foldwise.study.search import Outcome, Search, share_right
from foldwise.tables.leaks import find_leaks
from foldwise.tables.model import TableModel
from foldwise.tables.read import Table, read_table
from foldwise.tables.roles import decide_schema
from foldwise.tables.schema import Schema
from foldwise.tables.structure import Structure, find_structure
from foldwise.tables.table import counted

FEWEST_ROWS = 10
_FOLDS, _HELD_OUT_ROWS, _EXAMINED_ROWS = 5, 50_000, 4000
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
    effort: str = "standard",
    budget: float | None = None,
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
        effort: "quick", "standard" or "thorough": a fixed amount of work, so the result is repeatable.
        budget: Seconds within which to finish, with less than the effort if need be.
        seed: Of the folds.
        n_jobs: Threads to use. The default is one for each core.
        progress: Whether to show a bar on standard error. The default is to, on a terminal.
    """
    drop = [drop] if isinstance(drop, str) else list(drop)
    arguments = stated(fit_table, locals())
    rules.whole(0).check("fit", "seed", seed)
    rules.one_of(*EFFORTS).check("fit", "effort", effort)
    (rules.NONE | rules.POSITIVE).check("fit", "budget", budget)
    clock = Clock(budget)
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
    leaks = [Finding("leak", leak.columns, leak.message) for leak in find_leaks(table, schema)]
    leaking, notes = (
        tuple(dict.fromkeys(column for leak in leaks for column in leak.columns)),
        [*table.notes, *schema.notes],
    )
    classes = len(schema.classes or ())

    with working(n_jobs), warnings.catch_warnings():
        # The leaderboard marks these.
        warnings.simplefilter("ignore", ConvergenceWarning)
        if len(rows) > (
            most := clock.most_rows(len(schema.features) * max(classes - 1, 1) * (1 + bool(leaks)))
        ):
            notes.append(f"The budget allowed only {most:,} of the {len(rows):,} rows.")
            rows = _fewer(rows, int(most), structure, seed)
        columns, y = _columns(schema, table, rows), labels[rows].astype(np.intp if classes else float)
        X, without_leaks = columns.matrix, None
        search = Search(y, classes, _scheme(X, y, schema, structure, rows, seed), measure, effort, progress)
        if leaking:
            safer = search.run(_columns(schema.without(leaking), table, rows), clock.after(0.35))
            without_leaks = WithoutLeaks(
                leaking,
                safer.estimate,
                share_right(safer.smooth, -1, safer.procedure.weight) if classes else None,
            )
        outcome = search.run(columns, clock.after(0.65))
        with Progress(progress, "Fitting the chosen model"):
            found = outcome.delivered()
            margin = None if classes else margin_for(X, y, found.predictions(), columns.categorical, seed)
        with Progress(progress, "Diagnosing"):
            examined = _examined(outcome, found, columns, rows + 1, clock.after(0.9))

    diagnosis, checks = examined or (Diagnosis([], math.nan, None, []), Checks(None, None, []))
    if outcome.left_out:
        limit = f"effort {effort}" + ("" if budget is None else " and this budget")
        notes.append(f"At {limit}, there was no time for {', '.join(outcome.left_out)}.")
    notes += ["The budget left no time for the diagnosis."] * (examined is None)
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
        notes,
        seed,
        effort,
        outcome.best_single,
        {number: float(outcome.weights[number]) for number in outcome.members},
        outcome.dropped,
        outcome.smoothed(found),
        columns,
        rows + 1,
        file_name(source),
        arguments,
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
    return Columns.of(schema.matrix(table)[rows], schema.features)


def _scheme(X: Floats, y: Array, schema: Schema, structure: Structure, rows: Rows, seed: int) -> Scheme:
    keys, groups = None if structure.keys is None else structure.keys[rows], None
    distinct = len(rows) if keys is None else len(np.unique(keys))
    cv: Any = Folds(max(min(_FOLDS, distinct), 2), seed=seed)
    if structure.kind == "time":
        cv = TimeFolds(max(min(_FOLDS, distinct - 1), 1), keys)
    else:
        groups = keys
    scheme = make_scheme(cv, Sample.of(X, y), groups, None if schema.classes is None else y)
    # A large table needs only some of its folds.
    enough = max(math.ceil(_HELD_OUT_ROWS * len(scheme) / distinct), 3 * (structure.kind == "time"))
    return replace(scheme, listed=scheme.splits[-enough:])


def _fewer(rows: Rows, count: int, structure: Structure, seed: int) -> Rows:
    """The latest rows in time order, and otherwise a random few."""
    if structure.kind == "time" and structure.keys is not None:
        return np.sort(rows[np.argsort(structure.keys[rows], kind="stable")[-count:]])
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


def _examined(
    outcome: Outcome, found: SweepResult, columns: Columns, row_numbers: Rows, deadline: float
) -> tuple[Diagnosis, Checks] | None:
    """Experiments that refit use the best single model, and no more folds than they need."""
    setting, scheme, single = outcome.setting, found.plan.scheme, outcome.best_single
    if scheme.kind not in ("grouped", "time"):
        enough = math.ceil(_EXAMINED_ROWS / len(scheme.splits[0].tests[0]))
        setting = replace(
            setting, plan=replace(setting.plan, scheme=replace(scheme, listed=scheme.splits[:enough]))
        )
    blueprints, [alike] = setting.plan.blueprints, (group for group in outcome.groups if single in group)
    curve = setting.with_candidates([blueprints[number] for number in alike])
    sizes = SHARES if scheme.rows < _HELD_OUT_ROWS else [share / 3 for share in SHARES]
    with suppress(CancelledError), until(deadline):
        checkpoint()
        diagnosis = Examination(found, columns, row_numbers, False, (curve, sizes)).diagnosis()
        return diagnosis, checks_of(found, columns, setting.with_candidates([blueprints[single]]))
    return None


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
