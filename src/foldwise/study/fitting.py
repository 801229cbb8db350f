"""`fit_table`: from a file or frame to a model, an estimate and findings."""

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise.core import rules
from foldwise.core.progress import Progress
from foldwise.core.threads import working
from foldwise.diagnostics.columns import Columns
from foldwise.selection.result import SweepResult
from foldwise.stats.metrics import find_metric
from foldwise.study.checks import Checks
from foldwise.study.diagnosis import Diagnosis
from foldwise.study.effort import EFFORTS, Clock
from foldwise.study.examining import examine
from foldwise.study.findings import WithoutLeaks
from foldwise.study.job import Job
from foldwise.study.margins import margin_for
from foldwise.study.reported import file_name, stated
from foldwise.study.result import Study
from foldwise.study.search import Outcome, Search, share_right
from foldwise.tables.model import TableModel
from foldwise.tables.read import read_table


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
    job = Job.of(table, target, task=task, group=group, time=time, drop=drop, roles=roles)
    measure, leaking = find_metric(metric, "classification" if job.classes else "regression"), job.leaking

    with working(n_jobs), warnings.catch_warnings():
        # The leaderboard marks these.
        warnings.simplefilter("ignore", ConvergenceWarning)
        cells_per_row = len(job.schema.features) * max(job.classes - 1, 1) * (1 + bool(leaking))
        job = job.on_at_most(clock.most_rows(cells_per_row), seed)
        columns, without_leaks = job.columns(), None
        search = Search(job.y, job.classes, job.scheme(columns, seed), measure, effort, progress)
        if leaking:
            safer = search.run(job.columns(without=leaking), clock.after(0.35))
            accuracy = share_right(safer.smooth, -1, safer.procedure.weight) if job.classes else None
            without_leaks = WithoutLeaks(leaking, safer.estimate, accuracy)
        outcome = search.run(columns, clock.after(0.65))
        with Progress(progress, "Fitting the chosen model"):
            found = outcome.delivered()
            model = _table_model(job, columns, found, seed)
        with Progress(progress, "Diagnosing"):
            examined = examine(outcome, found, columns, job.rows + 1, clock.after(0.9))

    diagnosis, checks = examined or (Diagnosis([], math.nan, None, []), Checks(None, None, []))
    notes = [*job.notes, *_left_out(outcome, effort, budget)]
    notes += ["The budget left no time for the diagnosis."] * (examined is None)
    # Advice on a model that may be reading the answer would only distract from that.
    advice = [one for one in diagnosis.findings if not leaking or one.kind == "few_rows"]
    return Study(
        model=model,
        sweep=found,
        rows=len(job.rows),
        columns=job.roles,
        findings=[*job.leaks, *job.fold_findings(search.scheme), *advice],
        without_leaks=without_leaks,
        diagnosis=diagnosis,
        checks=checks,
        notes=notes,
        seed=seed,
        effort=effort,
        single=outcome.best_single,
        weights={number: float(outcome.weights[number]) for number in outcome.members},
        dropped=outcome.dropped,
        smooth=outcome.smoothed(found),
        features=columns,
        row_numbers=job.rows + 1,
        file=file_name(source),
        arguments=arguments,
    )


def _table_model(job: Job, columns: Columns, found: SweepResult, seed: int) -> TableModel:
    X, folds = columns.matrix, found.plan.scheme.kind
    margin = None if job.classes else margin_for(X, job.y, found.predictions(), columns.categorical, seed)
    ranges = np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)])
    return TableModel(
        job.schema,
        found.model,
        found.metric,
        found.generalization,
        folds,
        job.structure.column,
        ranges,
        margin,
    )


def _left_out(outcome: Outcome, effort: str, budget: float | None) -> list[str]:
    limit = f"effort {effort}" + ("" if budget is None else " and this budget")
    return [f"At {limit}, there was no time for {', '.join(outcome.left_out)}."] * bool(outcome.left_out)
