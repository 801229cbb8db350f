"""A job's tasks for the candidates that learn from streamed rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.family import Blocks
from foldwise.selection.planning.schedule import batches_of
from foldwise.selection.planning.stages import Stage
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.splitting.rounds import Round
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.streaming.rows import StreamedRows


def _whole_folds(stream: StreamedRows, splits: Sequence[Split]) -> Round:
    """Each fold is a block, whichever splits are asked for, since the stream keeps each fold's sums."""
    fold_of = stream.fold_of
    uses = [(np.unique(fold_of[split.training(len(fold_of))]).tolist(), ()) for split in splits]
    return Round(
        list(range(len(splits))),
        Blocks([np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)], uses),
    )


def run_streamed(job: Job, stream: StreamedRows, root: Stage, splits: Sequence[Split]) -> list[Report]:
    """All of `root`'s candidates on all splits, sharing each pass. A split trains on whole folds."""
    job = replace(job, sample=replace(job.sample, stream=stream))
    rounds = [_whole_folds(stream, splits)]
    batches = [batch for work in root.branches() for batch in batches_of(work, splits, rounds)]
    prepared = stream.passes.together([partial(job.prepare, batch.common) for batch in batches])
    calls = [
        partial(job.do, task, shared)
        for batch, shared in zip(batches, prepared, strict=True)
        for task in batch.tasks
    ]
    return [report for reports in stream.passes.together(calls) for report in reports]


def refit_streamed(job: Job, stream: StreamedRows, root: Stage, number: int) -> Any:
    """The judge's verdict on one candidate that is fitted on every row, from the sums its folds shared."""
    job = replace(job, sample=replace(job.sample, stream=stream))
    every = [Split((np.arange(1),), np.arange(len(job.sample)))]
    [work] = (work for work in root.branches() if number in work.numbers())
    [(common, [task, *_])] = batches_of(work, every, [_whole_folds(stream, every)])
    [report] = job.do(task._replace(path=[number]), job.prepare(common))
    return report.verdicts[0]
