"""A job's tasks for the candidates that learn from streamed rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.family import Blocks
from foldwise.selection.planning.stages import Preparation, Stage
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.streaming.rows import StreamedRows


def _prepared(job: Job, stream: StreamedRows, work: Stage | Preparation) -> Any:
    """None if each fold must do without. Bad data is left to fail there, like a fit."""
    with suppress(ValueError, TypeError):
        if isinstance(work, Preparation):
            blocks = Blocks([np.flatnonzero(stream.fold_of == fold) for fold in np.unique(stream.fold_of)])
            return stream.prepare(
                work.family, work.load(job.sample), blocks, work.candidates(list(work.members))
            )
    return None


def run_streamed(job: Job, stream: StreamedRows, root: Stage, splits: Sequence[Split]) -> list[Report]:
    """All of `root`'s candidates on all splits, side by side. A split trains on whole folds."""
    job = replace(job, sample=replace(job.sample, stream=stream))
    works = [work for _, some in root.walk() for work in root.only(set(some.members)).children()]
    prepared = stream.passes.together([partial(_prepared, job, stream, work) for work in works])
    tasks: list[Callable[[], list[Report]]] = []
    for work, shared in zip(works, prepared, strict=True):
        for number, split in enumerate(splits):
            if shared is None or not isinstance(work, Preparation):
                tasks.append(partial(job.on_rows, work, number, split))
                continue
            training = np.unique(stream.fold_of[split.training(len(job.sample))]).tolist()
            tasks += [
                partial(job.on_blocks, work, shared, training, path, number, split)
                for path in work.paths.values()
            ]
    return [report for reports in stream.passes.together(tasks) for report in reports]


def refit_streamed(job: Job, stream: StreamedRows, root: Stage, number: int) -> Any:
    """The judge's verdict on one candidate that is fitted on every row, from the sums that its folds
    shared.
    """
    job = replace(job, sample=replace(job.sample, stream=stream))
    every = Split((np.arange(1),), np.arange(len(job.sample)))
    work = next((one for one in root.preparations.values() if number in one.members), None)
    if work and (shared := _prepared(job, stream, work)) is not None:
        [report] = job.on_blocks(work, shared, np.unique(stream.fold_of).tolist(), [number], 0, every)
    else:
        [report] = job.on_rows(root.only({number}).children()[0], 0, every)
    return report.verdicts[0]
