"""Run a plan where its tasks belong, and refit a winner."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from foldwise.core import threads
from foldwise.core.arrays import Array
from foldwise.core.family import Response
from foldwise.core.fitting import fit_with_unlabelled
from foldwise.core.learner import warn_of_trouble
from foldwise.core.progress import Progress
from foldwise.selection.planning.plans import Plan
from foldwise.selection.planning.stages import Preparation
from foldwise.selection.running.executors import current_executor
from foldwise.selection.running.local import Local
from foldwise.selection.running.remote import on_cluster
from foldwise.selection.running.streamed import refit_streamed, run_streamed
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.sample import Sample, guarded
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.streaming.rows import StreamedRows


@contextmanager
def running(
    plan: Plan, sample: Sample, stream: StreamedRows | None, n_jobs: int | None, progress: bool | None
) -> Iterator[Engine]:
    # scikit-learn's own `catch_warnings` blocks can interleave across threads and leave a filter behind.
    filters = list(warnings.filters)
    try:
        with threads.working(n_jobs), Progress(progress) as bar:
            yield Engine(plan, sample, stream, bar)
    finally:
        warnings.filters[:] = filters  # type: ignore[index]


class Engine:
    """With a `stream`, the candidates in `streamed` learn from all its rows, the others from the sample."""

    def __init__(self, plan: Plan, sample: Sample, stream: StreamedRows | None, bar: Progress) -> None:
        self.plan, self.sample, self.stream, self.bar = plan, sample, stream, bar
        self.streamed = {at for at, one in enumerate(plan.blueprints) if stream and stream.streams(one)}
        self._waiting = set(range(len(plan.blueprints))) - self.streamed
        place = current_executor()
        self._cluster: Any = None if isinstance(place, Executor) else place
        self._local = Local(sample, None if self._cluster else place)

    def closed_forms(self, response: Response) -> Iterator[tuple[list[int], Array]]:
        """Leave-one-out predictions of the candidates that need no fit per row. `run` then skips those."""
        for work in self.plan.root.only(self._waiting).preparations.values():
            if work.shares_across_folds and (found := _left_out(work, self.sample, response)):
                self._waiting -= work.members.keys()
                yield from zip(work.paths.values(), found, strict=True)

    def run(self, job: Job, get_splits: Callable[[], Sequence[Split]]) -> list[Report]:
        """The splits are asked for only if some candidate needs them."""
        if not (count := len(self.streamed) + len(self._waiting)):
            return []
        splits, root, reports = get_splits(), self.plan.root, []
        self.bar.total, counting = len(splits) * count, replace(job, advance=self.bar.advance)
        if self.stream and self.streamed:
            reports += run_streamed(counting, self.stream, root.only(self.streamed), splits)
        held = root if len(self._waiting) == len(self.plan.blueprints) else root.only(self._waiting)
        run = partial(on_cluster, self._cluster) if self._cluster else self._local.run
        # Tasks that leave this process cannot move its bar, so they are counted as they come back.
        leaves = bool(self._cluster or self._local.executor)
        for found in run(job if leaves else counting, held, splits):
            reports += found
            if leaves:
                self.bar.advance(sum(len(report.candidates) for report in found))
        return reports

    def refit_each(self, numbers: Sequence[int]) -> list[Any]:
        """Several, side by side. Those that stream share their passes."""
        streamed = [number for number in numbers if number in self.streamed]
        held = [number for number in numbers if number not in self.streamed]
        models = dict(zip(held, threads.each(self.refit, held), strict=True))
        if self.stream:
            calls = [partial(self.refit, number) for number in streamed]
            models |= zip(streamed, self.stream.passes.together(calls), strict=True)
        return [models[number] for number in numbers]

    def refit(self, number: int) -> Any:
        """One candidate fitted on all rows, from what the folds shared where that is still at hand."""
        blueprint, latest = self.plan.blueprints[number], self._local.latest
        if self.stream and number in self.streamed:
            job = Job(self.sample, self.plan.blueprints, lambda trial: trial.model(0), stops_at_error=True)
            return refit_streamed(job, self.stream, self.plan.root.only(self.streamed), number)
        if latest and number in latest[0].work.members:
            (work, blocks), shared = latest
            path = work.family.solve(shared, range(len(blocks.rows)), work.candidates([number]))
            warn_of_trouble(path, work.learner)
            return blueprint.assemble([*path.absorbed(0), path.model(0)])
        work = next(work for _, work in self.plan.root.walk() if number in work.members)
        sample = self.sample
        model = clone(blueprint.estimator)
        arguments = dict(self.sample.params)
        if work.weighted and sample.weight is not None:
            arguments.setdefault(f"{work.prefix}sample_weight", sample.weight)
        if sample.y is None:
            model.fit(guarded(sample.X), **arguments)
        else:
            fit_with_unlabelled(model, guarded(sample.X), sample.y, sample.unlabelled, **arguments)
        return model


def _left_out(work: Preparation, sample: Sample, response: Response) -> list[Any] | None:
    """Each path's leave-one-out predictions, if all have a closed form. Bad data is left to fail in a fit."""
    with suppress(ValueError, TypeError):
        data = work.load(sample)
        found = [
            work.family.leave_one_out(data, work.candidates(path), response) for path in work.paths.values()
        ]
        if all(predictions is not None for predictions in found):
            return found
    return None


def troubles(plan: Plan, reports: Sequence[Report]) -> dict[int, str]:
    """Warn of candidates that failed or did not converge, with a note for each. If all failed, raise."""
    errors = {number: report.error for report in reports if report.error for number in report.candidates}
    slow = {number: why for report in reports for number, why in report.unconverged}
    if len(errors) == len(plan.blueprints) and all(report.error for report in reports):
        raise errors[0]
    notes = slow | {number: f"failed: {type(error).__name__}: {error}" for number, error in errors.items()}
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
