"""`fit_table`: from a file or frame to a model, an estimate and findings."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise.core import rules
from foldwise.core.errors import InputError
from foldwise.core.progress import Progress
from foldwise.core.threads import working
from foldwise.selection.columns import Columns
from foldwise.selection.results.result import SweepResult
from foldwise.selection.running.executors import cluster_of
from foldwise.stats.metrics import find_metric
from foldwise.study.clock import Clock
from foldwise.study.examining.diagnosis import Diagnosis
from foldwise.study.examining.margins import margin_for
from foldwise.study.examining.winner import Checks, examine
from foldwise.study.findings import WithoutLeaks
from foldwise.study.job import Job, together
from foldwise.study.results.reported import file_name, stated
from foldwise.study.results.studies import TOGETHER, Studies
from foldwise.study.results.study import Study
from foldwise.study.searching.effort import EFFORTS
from foldwise.study.searching.outcome import Outcome, share_right
from foldwise.study.searching.search import Search
from foldwise.study.searching.streaming import Streaming, can_stream, on_sample
from foldwise.tables.files.read import read_table
from foldwise.tables.model import TableModel
from foldwise.tables.values.limits import TooLargeError
from foldwise.tables.values.table import Table

if TYPE_CHECKING:
    from foldwise.tables.large import LargeTable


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
    executor: Any = None,
    progress: bool | None = None,
) -> Study | Studies:
    """Find the best model of one column of a table, and how well it will do on new rows.

    Args:
        source: A path, or a pandas, polars or Arrow frame. Parquet that will not fit in memory is streamed.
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
        executor: A Dask client or a scheduler's address, to run the search on.
        progress: Whether to show a bar on standard error. The default is to, on a terminal.
    """
    drop = [drop] if isinstance(drop, str) else list(drop)
    target = target[0] if isinstance(target, list | tuple) and len(target) == 1 else target
    arguments = stated(fit_table, locals())
    rules.whole(0).check("fit", "seed", seed)
    rules.one_of(*EFFORTS).check("fit", "effort", effort)
    (rules.NONE | rules.POSITIVE).check("fit", "budget", budget)
    clock = Clock(budget)
    targets = target if isinstance(target, list | tuple) else [target]
    wanted: dict[str, Any] = {"task": task, "group": group, "time": time, "roles": roles, "bag": bag}
    with working(n_jobs), warnings.catch_warnings(), ExitStack() as closing:
        # The leaderboard marks these.
        warnings.simplefilter("ignore", ConvergenceWarning)
        if not (executor is None or isinstance(executor, Executor)):
            executor = closing.enter_context(cluster_of(executor))
        try:
            table, large = read_table(source, sheet=sheet), None
        except TooLargeError:
            if bag is not None:
                raise
            from foldwise.tables.large import LargeTable

            with Progress(progress, "Drawing a sample"):
                large = LargeTable.at(source, closing.enter_context(cluster_of(executor)), seed)
            table = large.sample
            ids = {
                name: "id" for name in large.ids if name not in map(table.find, [*targets, *(roles or ())])
            }
            wanted["roles"] = ids | dict(roles or {})
        jobs = _jobs(table, targets, drop, wanted)
        run = _Run(seed, effort, budget, progress, executor, large, file_name(source), arguments)
        return run.studies(jobs, metric, clock)


def _jobs(table: Table, targets: Sequence[str], drop: list[str], wanted: Mapping[str, Any]) -> list[Job]:
    """No target is an input to another."""
    if not (names := list(dict.fromkeys(map(table.find, targets)))):
        raise InputError("Name at least one target.")
    jobs = [
        Job.of(table, name, drop=[*drop, *(one for one in names if one != name)], **wanted) for name in names
    ]
    return together(jobs) if len(jobs) > 1 else jobs


class _Run(NamedTuple):
    """What is the same for every target."""

    seed: int
    effort: str
    budget: float | None
    progress: bool | None
    executor: Any
    large: LargeTable | None
    file: str | None
    arguments: Mapping[str, Any]

    def studies(self, jobs: list[Job], metric: str | None, clock: Clock) -> Study | Studies:
        share_folds = len({(job.structure.kind, job.structure.column) for job in jobs}) == 1
        are_labels = len(jobs) > 1 and share_folds and all(job.classes == 2 for job in jobs)
        own = None if are_labels and metric in TOGETHER else metric
        measures = [find_metric(own, "classification" if job.classes else "regression") for job in jobs]
        most = clock.most_rows(
            sum(len(job.schema.features) * max(job.classes - 1, 1) * (1 + bool(job.leaking)) for job in jobs)
        )
        first, *others = jobs = [job.on_at_most(most, self.seed) for job in jobs]
        columns, streaming, studies = first.columns(), None, {}
        if self.large and not (others or self.budget or columns.source) and can_stream(first):
            streaming = Streaming(self.large, first, columns.matrix, self.seed)
        scheme = streaming.scheme() if streaming else first.scheme(columns, self.seed, others)
        for at, (job, measure) in enumerate(zip(jobs, measures, strict=True)):
            columns = job.columns() if at else columns
            scheme = scheme if share_folds else job.scheme(columns, self.seed)
            search = Search(job.y, job.classes, scheme, measure, self.effort, self.progress, self.executor)
            share = clock.part(1 / (len(jobs) - at))
            studies[job.schema.target] = self._study(job, columns, search, streaming, share)
        if not others:
            return studies[first.schema.target]
        return Studies(studies, (metric if metric in TOGETHER else "hamming_loss") if are_labels else None)

    def _study(
        self, job: Job, columns: Columns, search: Search, streaming: Streaming | None, clock: Clock
    ) -> Study:
        leaking, without_leaks, scheme = job.leaking, None, search.scheme
        numbers = 1 + (self.large.numbers[job.rows] if self.large else job.rows)

        def searched(columns: Columns, without: Sequence[str], share: float) -> Outcome:
            unlabelled = job.unlabelled(scheme, self.seed, without)
            stream = streaming and streaming.rows(without)
            return search.run(columns, unlabelled, clock.after(share), stream)

        if leaking:
            safer = searched(job.columns(leaking), leaking, 0.35)
            accuracy = share_right(safer.smooth, -1, safer.procedure.weight) if job.classes else None
            without_leaks = WithoutLeaks(leaking, safer.estimate, accuracy)
        outcome = searched(columns, (), 0.65)
        how = [*job.fold_findings(scheme), *outcome.on_unlabelled()]
        how += [on_sample(self.large, outcome)] if self.large else []
        with Progress(self.progress, "Fitting the chosen model"):
            found = outcome.delivered()
            model = _table_model(job, columns, found, self.seed)
        with Progress(self.progress, "Diagnosing"):
            examined = examine(outcome, found, columns, numbers, clock.after(0.9))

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
            findings=[*job.leaks, *how, *advice],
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
            texts=[job.table.column(one.name)[job.rows] for one in job.schema.inputs if one.role == "text"],
            row_numbers=numbers,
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
