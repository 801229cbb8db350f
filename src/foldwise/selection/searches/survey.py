"""The first pass over streamed rows: it draws the sample, and makes the sums that need nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.core.arrays import Rows
from foldwise.core.errors import ParameterError
from foldwise.core.validation import as_labels
from foldwise.selection.planning.blueprints import Blueprint, make_blueprints
from foldwise.selection.planning.stages import arrange
from foldwise.selection.sample import Sample
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.hash_folds import BUCKETS, HashFolds, sampled
from foldwise.selection.streaming.passes import Passes
from foldwise.selection.streaming.rows import (
    OnBlocks,
    StreamedRows,
    family_that_streams,
    identity_of,
    learns_from_all,
    named,
)
from foldwise.selection.streaming.sources import Chunk, source_of

_SAMPLE_CELLS, _SAMPLE_ROWS = 2**22, (20_000, 200_000)


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    fields: list[Any] = [
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*chunks, strict=True)
    ]
    return Chunk(*fields)


def _firsts(chunk: Chunk, folds: HashFolds, by_class: bool) -> Rows:
    """The first row of each fold, or of each class in each fold."""
    kinds = folds.buckets(chunk.hashes) // BUCKETS
    if by_class:
        kinds += folds.size * as_labels(chunk.y)[0]
    return np.sort(np.unique(kinds, return_index=True)[1])


@dataclass(frozen=True)
class _Drawn:
    """`spares` stand in for a fold or a class that the draw happens to miss."""

    chunks: list[Chunk]
    spares: Chunk
    folds: HashFolds
    by_class: bool

    @classmethod
    def of(cls, rows: int, wanted: int | None, folds: HashFolds, by_class: bool, chunk: Chunk) -> _Drawn:
        wanted = wanted or int(np.clip(_SAMPLE_CELLS // chunk.X.shape[1], *_SAMPLE_ROWS))
        drawn = chunk.on(sampled(chunk.numbers, wanted / rows, folds.seed))
        return cls([drawn], chunk.on(_firsts(chunk, folds, by_class)), folds, by_class)

    def joined(self, other: _Drawn) -> _Drawn:
        spares = _joined([self.spares, other.spares])
        self.chunks.extend(other.chunks)
        return replace(self, spares=spares.on(_firsts(spares, self.folds, self.by_class)))

    def whole(self) -> Chunk:
        every = _joined([*self.chunks, self.spares])
        drawn = len(every.X) - len(self.spares.X)
        kept = np.union1d(np.arange(drawn), _firsts(every, self.folds, self.by_class))
        return every.on(kept[np.argsort(every.numbers[kept])])


def surveyed(
    cluster: Any, estimator: Any, grid: Any, X: Any, y: Any, sample_rows: int | None, **options: Any
) -> tuple[Setting, Rows]:
    """The setting of a sample that has all the rows behind it, and the sampled rows' numbers."""
    cv, groups, seed = options.pop("cv"), options.pop("groups"), options["seed"]
    if not isinstance(cv, int | np.integer | HashFolds):
        raise ParameterError(f"On streamed rows, cv is a number of folds or a HashFolds. Got {cv!r}.")
    if refused := [name for name in ("sample_weight", "unlabelled") if options[name] is not None]:
        raise ParameterError(f"{refused[0]} is not supported on streamed rows.")
    folds = cv if isinstance(cv, HashFolds) else HashFolds(int(cv), seed)
    blueprints, source = make_blueprints(estimator, grid), source_of(X, y, groups, folds)
    passes = Passes(source, cluster)
    by_class = y is not None and is_classifier(blueprints[0].learner)
    streamable = {number for number, one in enumerate(blueprints) if family_that_streams(one.learner)}
    root = arrange(blueprints, Sample(None, None)).only(set() if by_class else streamable)
    early = list(root.preparations.values())
    each_fold = [[fold] for fold in range(folds.size)]
    summarizers = [partial(work.family.summarize, candidates=work.candidates(work.members)) for work in early]
    draw = partial(_Drawn.of, source.rows, sample_rows, folds, by_class)
    drawn, *sums = passes.run([draw, *(OnBlocks(one, each_fold, folds) for one in summarizers)])
    if isinstance(drawn, Exception):
        raise drawn
    sample = drawn.whole()
    scheme = folds.dealt(sample.hashes, groups is not None)
    setting = Setting.of(estimator, grid, named(sample.X, source.names), sample.y, cv=scheme, **options)
    if len(sample.X) == source.rows:
        return setting, sample.numbers
    summaries = {
        identity_of(work.members.values()): one
        for work, one in zip(early, sums, strict=True)
        if not isinstance(one, Exception)
    }
    stream = StreamedRows(passes, folds.buckets(sample.hashes) // BUCKETS, summaries=summaries)
    return replace(setting.with_candidates(blueprints), stream=stream), sample.numbers


def on_the_sample(setting: Setting) -> dict[int, str]:
    """A note for each candidate that does not learn all that it can from every row."""

    def note(blueprint: Blueprint, before: Sequence[Any]) -> str:
        steps = [step for step in before if not learns_from_all(step)]
        names = [
            type(one).__name__
            for one in (steps if setting.stream.streams(blueprint) else [blueprint.learner])
        ]
        return f"{' and '.join(names)} fitted on a sample of {len(setting.sample):,} rows" if names else ""

    return {
        number: words
        for before, work in setting.plan.root.walk()
        for number in work.members
        if (words := note(setting.plan.blueprints[number], before))
    }
