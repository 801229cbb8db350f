"""A job's tasks from this process: on our threads, or handed to an executor."""

import math
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from functools import partial
from typing import Any

from foldwise.core import threads
from foldwise.selection.planning.schedule import Common, Task, batches_of
from foldwise.selection.planning.stages import Stage
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.sample import Sample
from foldwise.selection.splitting.rounds import rounds_for
from foldwise.selection.splitting.schemes import Split

Call = Callable[[], list[Report]]
_FEW_CELLS = 50_000
_WORTH_A_THREAD = 0.002


class Local:
    def __init__(self, sample: Sample, executor: Executor | None) -> None:
        self.executor = executor
        self.latest: tuple[Common, Any] | None = None
        """What was prepared last. It is all that is held, and may serve the winner's refit."""
        # On small data, handing a task to a thread costs more than the task, until one proves otherwise.
        self._threaded = math.prod(getattr(sample.X, "shape", [0])) > _FEW_CELLS

    def run(self, job: Job, root: Stage, splits: Sequence[Split]) -> Iterator[list[Report]]:
        """Batches that have something in common run one at a time, and then all the other tasks together."""
        apart: list[Call] = []
        for work in root.children():
            for common, tasks in batches_of(work, splits, rounds_for(splits, len(job.sample))):
                if common is None:
                    apart += [partial(job.do, task) for task in tasks]
                else:
                    yield from self._run_batch(job, common, tasks)
        if apart:
            yield from self._results(apart)

    def _run_batch(self, job: Job, common: Common, tasks: Sequence[Task]) -> Iterable[list[Report]]:
        self.latest = None
        if (shared := job.prepare(common)) is not None:
            self.latest = common, shared
        return self._results([partial(job.do, task, shared) for task in tasks])

    def _results(self, calls: list[Call]) -> Iterable[list[Report]]:
        if self.executor:
            return self.executor.map(operator.call, calls)
        found, is_alone = list[list[Report]](), threads.thread_count() == 1
        with threads.working(1):
            while len(found) < len(calls) and (is_alone or not self._threaded):
                started = time.perf_counter()
                found.append(calls[len(found)]())
                self._threaded = time.perf_counter() - started > _WORTH_A_THREAD
        return found if len(found) == len(calls) else found + _on_threads(calls[len(found) :])


def _on_threads(calls: list[Call]) -> list[list[Report]]:
    """The caller only waits, so that threads that run out of tasks can help with the loops inside others."""
    if threads.in_pool():
        return threads.each(operator.call, calls)
    futures = [threads.submit(call) for call in calls]
    try:
        for future in as_completed(futures):
            future.result()  # An error stops the others at once.
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
