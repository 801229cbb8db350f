"""A job's tasks on a cluster. Each worker gets the rows once, and prepares for itself what folds share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, cast

from foldwise.core.threads import Once
from foldwise.selection.planning.schedule import Batch, batches_of
from foldwise.selection.planning.stages import Stage
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.splitting.rounds import rounds_for
from foldwise.selection.splitting.schemes import Split


@dataclass
class _Schedule:
    """What a worker is sent. It does a task when called with its number."""

    job: Job
    kept: Any
    """Stands for the job's sample."""
    batches: Sequence[Batch]
    _slots: Once[Callable[[int], Once[Any]]] = field(default_factory=Once)

    def __call__(self, _: int, batch: int, at: int) -> list[Report]:
        job, (common, tasks) = replace(self.job, sample=self.kept.get()), self.batches[batch]
        if common is None:
            return job.do(tasks[at])
        # Tasks come in order, so a worker holds what the latest two batches share.
        slot = self._slots.get(lambda: lru_cache(2)(lambda _: Once()))(batch)
        return job.do(tasks[at], slot.get(lambda: job.prepare(common)))


def on_cluster(cluster: Any, job: Job, root: Stage, splits: Sequence[Split]) -> Iterator[list[Report]]:
    """Refitting a step for each learner after it costs less than leaving workers idle."""
    rows, nothing = len(job.sample), cast(Any, None)
    batches = [
        batch for work in root.branches() for batch in batches_of(work, splits, rounds_for(splits, rows))
    ]
    if places := [(number, at) for number, batch in enumerate(batches) for at in range(len(batch.tasks))]:
        yield from cluster.map(
            _Schedule(replace(job, sample=nothing), cluster.keep(job.sample), batches), places
        )
