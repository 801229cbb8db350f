"""Run a plan: prepare what folds share, spread the tasks over threads or an executor, and refit a winner."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from foldwise.core import threads
from foldwise.core.arrays import Array
from foldwise.core.family import Data, Response
from foldwise.core.fitting import fit_with_unlabelled
from foldwise.core.learner import warn_of_trouble
from foldwise.core.progress import Progress
from foldwise.selection.planning.plans import Plan
from foldwise.selection.planning.stages import Preparation, Stage
from foldwise.selection.running.executors import current_executor
from foldwise.selection.running.remote import on_cluster
from foldwise.selection.running.streamed import refit_streamed, run_streamed
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.sample import Sample, guarded
from foldwise.selection.splitting.rounds import rounds_for
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.streaming.rows import StreamedRows

Task = Callable[[], list[Report]]
_FEW_CELLS = 50_000
_WORTH_A_THREAD = 0.002


@contextmanager
def running(
    plan: Plan, sample: Sample, stream: StreamedRows | None, n_jobs: int | None, progress: bool | None
) -> Iterator["Engine"]:
    # scikit-learn's own `catch_warnings` blocks can interleave across threads and leave a filter behind.
    filters = list(warnings.filters)
    try:
        with threads.working(n_jobs), Progress(progress) as bar:
            yield Engine(plan, sample, stream, bar)
    finally:
        warnings.filters[:] = filters  # type: ignore[index]


class Engine:
    """With a `stream`, the candidates that can do so learn from all its rows, and the others from the
    sample.
    """

    def __init__(self, plan: Plan, sample: Sample, stream: StreamedRows | None, bar: Progress) -> None:
        self.plan, self.sample, self.stream, self.executor, self.bar = (
            plan,
            sample,
            stream,
            current_executor(),
            bar,
        )
        self.streamed = (
            {at for at, one in enumerate(plan.blueprints) if stream.streams(one)} if stream else set()
        )
        held = (
            plan.root.only(set(range(len(plan.blueprints))) - self.streamed) if self.streamed else plan.root
        )
        self._waiting = held.children()
        self._last: tuple[Preparation, Any, int] | None = None
        # On small data, handing a task to a thread costs more than the task, until one proves otherwise.
        self._threaded = bool(np.prod(getattr(sample.X, "shape", 0)) > _FEW_CELLS)

    def _load(self, work: Stage | Preparation) -> Data | None:
        """The data for work that shares across folds. Bad data is left to fail in each fold, like a fit."""
        if isinstance(work, Preparation) and work.shares_across_folds:
            with suppress(ValueError, TypeError):
                return work.load(self.sample)
        return None

    def closed_forms(self, response: Response) -> Iterator[tuple[list[int], Array]]:
        """Leave-one-out predictions of the candidates that need no fit per row. `run` then skips those."""
        for work in list(self._waiting):
            if isinstance(work, Preparation) and (data := self._load(work)):
                paths = list(work.paths.values())
                with suppress(ValueError):
                    found = [
                        work.family.leave_one_out(data, work.candidates(path), response) for path in paths
                    ]
                    if all(predictions is not None for predictions in found):
                        self._waiting = [other for other in self._waiting if other is not work]
                        yield from zip(paths, found, strict=True)

    def run(self, job: Job, get_splits: Callable[[], Sequence[Split]]) -> list[Report]:
        if not (count := len(self.streamed) + sum(1 for work in self._waiting for _ in work.numbers())):
            return []
        splits, reports = get_splits(), []
        self.bar.total, counted = len(splits) * count, replace(job, advance=self.bar.advance)
        if self.stream and self.streamed:
            reports += run_streamed(counted, self.stream, self.plan.root.only(self.streamed), splits)
        if self.executor and not isinstance(self.executor, Executor):
            for found in on_cluster(self.executor, job, self._waiting, splits) if self._waiting else ():
                reports += found
                self.bar.advance(sum(len(report.candidates) for report in found))
            return reports
        job = job if self.executor else counted
        tasks: list[Task] = []
        for work in self._waiting:
            left = set(range(len(splits)))
            if isinstance(work, Preparation) and (data := self._load(work)):
                for done, found in self._across_folds(job, work, data, splits):
                    reports += found
                    left.difference_update(done)
            tasks += [partial(job.on_rows, work, number, splits[number]) for number in sorted(left)]
        return reports + self._do(tasks)

    def _across_folds(
        self, job: Job, work: Preparation, data: Data, splits: Sequence[Split]
    ) -> Iterator[tuple[list[int], list[Report]]]:
        for numbers, blocks in rounds_for(splits, len(self.sample)):
            self._last = None
            try:
                shared = work.family.prepare(data, blocks, work.candidates(list(work.members)))
            except (ValueError, TypeError):
                return
            self._last = work, shared, len(blocks.rows)
            tasks: list[Task] = [
                partial(job.on_blocks, work, shared, training, path, number, splits[number])
                for path in work.paths.values()
                for number, (training, _) in zip(numbers, blocks.splits, strict=True)
            ]
            yield numbers, self._do(tasks)

    def _do(self, tasks: list[Task]) -> list[Report]:
        reports, done = [], 0
        while done < len(tasks) and not self.executor and (not self._threaded or threads.thread_count() == 1):
            started = time.perf_counter()
            with threads.working(1):
                reports += tasks[done]()
            done, self._threaded = done + 1, time.perf_counter() - started > _WORTH_A_THREAD
        if self.executor is None and threads.in_pool():
            return reports + [
                one for found in threads.each(lambda task: task(), tasks[done:]) for one in found
            ]
        submit = threads.submit if self.executor is None else self.executor.submit
        futures: list[Future[list[Report]]] = []
        try:
            futures.extend(submit(task) for task in tasks[done:])
            for future in as_completed(futures):
                finished = future.result()
                if self.executor:
                    self.bar.advance(sum(len(report.candidates) for report in finished))
        finally:
            for future in futures:
                future.cancel()
        return reports + [report for future in futures for report in future.result()]

    def refit(self, number: int) -> Any:
        """One candidate fitted on all rows, from what the folds shared where that is still at hand."""
        blueprint = self.plan.blueprints[number]
        if self.stream and number in self.streamed:
            job = Job(self.sample, self.plan.blueprints, lambda trial: trial.model(0), stops_at_error=True)
            return refit_streamed(job, self.stream, self.plan.root.only(self.streamed), number)
        if self._last and number in self._last[0].members:
            work, shared, blocks = self._last
            path = work.family.solve(shared, range(blocks), work.candidates([number]))
            warn_of_trouble(path, work.learner)
            return blueprint.assemble([*path.absorbed(0), path.model(0)])
        work = next(work for _, work in self.plan.root.walk() if number in work.members)
        sample, model = self.sample, clone(blueprint.estimator)
        weight = (
            {f"{work.prefix}sample_weight": sample.weight}
            if work.weighted and sample.weight is not None
            else {}
        )
        if sample.y is None:
            model.fit(guarded(sample.X), **{**weight, **sample.params})
        else:
            fit_with_unlabelled(
                model, guarded(sample.X), sample.y, sample.unlabelled, **{**weight, **sample.params}
            )
        return model


def troubles(plan: Plan, reports: Sequence[Report]) -> dict[int, str]:
    """Warn of candidates that failed or did not converge, with a note for each. If all failed, raise."""
    errors = {number: report.error for report in reports if report.error for number in report.candidates}
    slow = {number: why for report in reports for number, why in report.unconverged}
    if len(errors) == len(plan.blueprints) and all(report.error for report in reports):
        raise errors[0]
    notes = slow | {n: f"failed: {type(e).__name__}: {e}" for n, e in errors.items()}
    for numbers, category in ((errors, FitFailedWarning), (slow.keys() - errors.keys(), ConvergenceWarning)):
        if numbers:
            first = min(numbers)
            example = f"{plan.blueprints[first].params} {notes[first]}"
            warnings.warn(
                f"{len(numbers)} of {len(plan.blueprints)} candidates had trouble in some fold. {example}",
                category,
                3,
            )
    return notes
