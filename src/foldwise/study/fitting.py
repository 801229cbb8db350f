"""`fit_table`: from a file or frame to a model, an estimate and findings."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, overload

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise.core import rules
from foldwise.core.errors import InputError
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
from foldwise.study.job import Job, together
from foldwise.study.margins import margin_for
from foldwise.study.reported import file_name, stated
from foldwise.study.result import Study
from foldwise.study.search import Outcome, Search, share_right
from foldwise.study.targets import TOGETHER, Studies
from foldwise.tables.model import TableModel
from foldwise.tables.read import read_table


@overload
def fit_table(source: Any, target: str, **options: Any) -> Study: ...
@overload
def fit_table(source: Any, target: list[str], **options: Any) -> Study | Studies: ...
def fit_table(  # type: ignore[misc]
    source: Any,
    target: str | list[str],
    *,
    task: str | None = None,
    metric: str | None = None,
    group: str | None = None,
    time: str | None = None,
    bag: str | None = None,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    effort: str = "standard",
    budget: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Study | Studies:
    """Find the best model of one column of a table, and how well it will do on new rows.

    Args:
        source: A path, or a pandas, polars or Arrow frame.
        target: The column to predict, or a list of them. Rows with no class may help as unlabelled ones.
        task: "regression" or "classification". By default the target's values decide.
        metric: The name of what to choose by and report: by default rmse, or log_loss for classes.
        group: A column whose rows must share a fold, or "none". By default we look for one.
        time: A column that puts the rows in time order, or "none". By default we look for one.
        bag: A column whose rows with one value make up one example, with one target.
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
    target = target[0] if isinstance(target, list | tuple) and len(target) == 1 else target
    arguments = stated(fit_table, locals())
    rules.whole(0).check("fit", "seed", seed)
    rules.one_of(*EFFORTS).check("fit", "effort", effort)
    (rules.NONE | rules.POSITIVE).check("fit", "budget", budget)
    clock, table = Clock(budget), read_table(source, sheet=sheet)
    targets = list(dict.fromkeys(map(table.find, target if isinstance(target, list | tuple) else [target])))
    if not targets:
        raise InputError("Name at least one target.")
    jobs = [
        Job.of(
            table,
            name,
            task=task,
            group=group,
            time=time,
            drop=[*drop, *(other for other in targets if other != name)],
            roles=roles,
            bag=bag,
        )
        for name in targets
    ]
    are_labels = len(jobs) > 1 and all(job.classes == 2 for job in jobs)
    own = None if are_labels and metric in TOGETHER else metric
    measures = [find_metric(own, "classification" if job.classes else "regression") for job in jobs]
    cells = sum(len(job.schema.features) * max(job.classes - 1, 1) * (1 + bool(job.leaking)) for job in jobs)
    most = clock.most_rows(cells)
    jobs = [job.on_at_most(most, seed) for job in (together(jobs) if len(jobs) > 1 else jobs)]
    run, studies = _Run(seed, effort, budget, progress, file_name(source), arguments), []
    with working(n_jobs), warnings.catch_warnings():
        # The leaderboard marks these.
        warnings.simplefilter("ignore", ConvergenceWarning)
        columns = jobs[0].columns()
        scheme = jobs[0].scheme(columns, seed, jobs[1:])
        for at, (job, measure) in enumerate(zip(jobs, measures, strict=True)):
            search = Search(job.y, job.classes, scheme, measure, effort, progress)
            studies.append(
                run.study(job, job.columns() if at else columns, search, clock.part(1 / (len(jobs) - at)))
            )
    if len(studies) == 1:
        return studies[0]
    headline = metric if metric in TOGETHER else "hamming_loss"
    return Studies(dict(zip(targets, studies, strict=True)), headline if are_labels else None)


class _Run(NamedTuple):
    """What the user asked for, which is the same for every target."""

    seed: int
    effort: str
    budget: float | None
    progress: bool | None
    file: str | None
    arguments: Mapping[str, Any]

    def study(self, job: Job, columns: Columns, search: Search, clock: Clock) -> Study:
        leaking, without_leaks, scheme = job.leaking, None, search.scheme
        if leaking:
            safer = search.run(
                job.columns(leaking), job.unlabelled(scheme, self.seed, leaking), clock.after(0.35)
            )
            accuracy = share_right(safer.smooth, -1, safer.procedure.weight) if job.classes else None
            without_leaks = WithoutLeaks(leaking, safer.estimate, accuracy)
        outcome = search.run(columns, job.unlabelled(scheme, self.seed), clock.after(0.65))
        with Progress(self.progress, "Fitting the chosen model"):
            found = outcome.delivered()
            model = _table_model(job, columns, found, self.seed)
        with Progress(self.progress, "Diagnosing"):
            examined = examine(outcome, found, columns, job.rows + 1, clock.after(0.9))

        diagnosis, checks = examined or (Diagnosis([], math.nan, None, []), Checks(None, None, []))
        notes = [*job.notes, *_left_out(outcome, self.effort, self.budget)]
        notes += ["The budget left no time for the diagnosis."] * (examined is None)
        # Advice on a model that may be reading the answer would only distract from that.
        advice = [one for one in diagnosis.findings if not leaking or one.kind == "few_rows"]
        return Study(
            model=model,
            sweep=found,
            rows=len(job.rows),
            columns=job.roles,
            findings=[*job.leaks, *job.fold_findings(scheme), *outcome.on_unlabelled(), *advice],
            without_leaks=without_leaks,
            diagnosis=diagnosis,
            checks=checks,
            notes=notes,
            seed=self.seed,
            effort=self.effort,
            single=outcome.best_single,
            weights={number: float(outcome.weights[number]) for number in outcome.members},
            dropped=outcome.dropped,
            smooth=outcome.smoothed(found),
            procedure=replace(
                outcome.smooth, predictions=outcome.smooth.predictions[-1:], failed=np.zeros(1, bool)
            ),
            features=columns,
            row_numbers=job.rows + 1,
            file=self.file,
            arguments=self.arguments,
        )


def _table_model(job: Job, columns: Columns, found: SweepResult, seed: int) -> TableModel:
    X, folds = columns.matrix, found.plan.scheme.kind
    margin = None if job.classes else margin_for(X, job.y, found.predictions(), columns.categorical, seed)
    rows = X if job.schema.bag is None else np.concatenate(columns.X)
    return TableModel(
        job.schema,
        found.model,
        found.metric,
        found.generalization,
        folds,
        job.structure.column,
        np.column_stack([np.fmin.reduce(rows), np.fmax.reduce(rows)]),
        margin,
    )


def _left_out(outcome: Outcome, effort: str, budget: float | None) -> list[str]:
    limit = f"effort {effort}" + ("" if budget is None else " and this budget")
    return [f"At {limit}, there was no time for {', '.join(outcome.left_out)}."] * bool(outcome.left_out)
