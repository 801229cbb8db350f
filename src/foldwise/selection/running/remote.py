"""A job's tasks on a cluster. Each worker gets the rows once, and prepares for itself what folds share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from foldwise.core.family import Blocks
from foldwise.core.threads import Once
from foldwise.selection.planning.stages import Preparation, Stage
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.splitting.rounds import rounds_for
from foldwise.selection.splitting.schemes import Split


class _Task(NamedTuple):
    """With `blocks`, it solves one `path` on some of them. Without, it does all of `work` for the split."""

    work: Stage | Preparation
    split: int
    blocks: Blocks | None = None
    training: Sequence[int] = ()
    path: Sequence[int] = ()


@dataclass
class _Schedule:
    job: Job
    kept: Any
    """Stands for the job's sample."""
    splits: Sequence[Split]
    tasks: list[_Task]
    _cache: Once[Any] = field(default_factory=Once)

    def __call__(self, at: int) -> list[Report]:
        job, (work, number, blocks, training, path) = (
            replace(self.job, sample=self.kept.get()),
            self.tasks[at],
        )
        if not isinstance(work, Preparation) or blocks is None:
            return job.on_rows(work, number, self.splits[number])

        def prepare() -> Any:
            data = work.load(job.sample)
            return work.family.prepare(data, blocks, work.candidates(list(work.members)))

        # Tasks come in order, so a worker holds what the latest two kinds share.
        slot = self._cache.get(lambda: lru_cache(2)(lambda *key: Once()))(id(work), id(blocks))
        try:
            shared = slot.get(prepare)
        except (ValueError, TypeError):
            return job.on_rows(work.only(set(path)), number, self.splits[number])
        return job.on_blocks(work, shared, training, list(path), number, self.splits[number])


def _tasks(work: Stage | Preparation, splits: Sequence[Split], rows: int) -> Iterator[_Task]:
    left = set(range(len(splits)))
    if isinstance(work, Preparation):
        for numbers, blocks in rounds_for(splits, rows) if work.shares_across_folds else ():
            left.difference_update(numbers)
            for path in work.paths.values():
                for number, (training, _) in zip(numbers, blocks.splits, strict=True):
                    yield _Task(work, number, blocks, training, path)
        yield from (_Task(work, number) for number in sorted(left))
        return
    # Refitting a step for each learner after it costs less than leaving workers idle.
    for _, preparation in work.walk():
        alone = work.only(set(preparation.members))
        yield from (_Task(alone, number) for number in sorted(left))


def on_cluster(
    cluster: Any, job: Job, works: Sequence[Stage | Preparation], splits: Sequence[Split]
) -> Iterator[list[Report]]:
    tasks = [task for work in works for task in _tasks(work, splits, len(job.sample))]
    nothing: Any = None
    schedule = _Schedule(replace(job, sample=nothing, advance=None), cluster.keep(job.sample), splits, tasks)
    yield from cluster.map(schedule, [()] * len(tasks))
