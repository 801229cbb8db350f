"""The streamed rows behind a sample, as the steps and families of a pipeline see them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from foldwise.compiled.moments import checked, column_moments
from foldwise.core.arrays import Array, Rows
from foldwise.core.family import Blocks, Candidate, Data, Family, own_family
from foldwise.core.streams import Stream
from foldwise.core.validation import as_matrix, as_values
from foldwise.selection.splitting.hash_folds import BUCKETS, HashFolds
from foldwise.selection.streaming.passes import Passes
from foldwise.selection.streaming.sources import Chunk


def named(X: Array, names: Sequence[str] | None) -> Any:
    if names is None:
        return X
    import polars as pl

    return pl.from_numpy(X, list(names), orient="row")


def transformed(X: Array, names: Sequence[str] | None, steps: Sequence[Any]) -> Array:
    given = named(X, names) if steps else X
    for step in steps:
        given = step.transform(given)
    return np.asarray(as_matrix(given, keep_sparse=False))


@dataclass(frozen=True)
class OnBlocks:
    """A request for `function(data, blocks)`, where each block holds a chunk's rows in some folds."""

    function: Callable[[Data, Blocks], Any]
    sets: Sequence[Sequence[int]]
    folds: HashFolds
    names: Sequence[str] | None = None
    steps: Sequence[Any] = ()
    classes: Array | None = None

    def __call__(self, chunk: Chunk) -> Any:
        block_of = np.full(self.folds.size, -1)
        for block, folds in enumerate(self.sets):
            block_of[list(folds)] = block
        blocks = block_of[self.folds.buckets(chunk.hashes) // BUCKETS]
        y: Array = np.zeros(len(chunk.X))
        if chunk.y is not None and self.classes is not None:
            y = np.searchsorted(self.classes, chunk.y).clip(max=len(self.classes) - 1)
            blocks[self.classes[y] != chunk.y] = -1
        elif chunk.y is not None and chunk.y.dtype.kind in "biuf":
            y = as_values(chunk.y, several=True)
        if blocks.max() < 0:
            return None
        data = Data(transformed(chunk.X, self.names, self.steps), y, None, self.classes)
        return self.function(data, Blocks([np.flatnonzero(blocks == at) for at in range(len(self.sets))]))


def _on_one(function: Callable[[Data, Rows], Any], data: Data, blocks: Blocks) -> Any:
    return function(data, blocks.rows[0])


def _spreads(data: Data, rows: Rows) -> Any:
    return checked(column_moments(data.X, None, rows), data.X)


def family_that_streams(learner: Any) -> Family[Any] | None:
    family = own_family(learner)
    return family if family and family.streams(learner) else None


def learns_from_all(step: Any) -> bool:
    """Whether a step before the learner is fitted on all the rows."""
    return type(step) is StandardScaler or family_that_streams(step) is not None


def identity_of(candidates: Iterable[Candidate]) -> Hashable:
    """Of a plan's own candidates, which outlive the key. The id of a copy could be used again."""
    return tuple(id(part) for one in candidates for part in (one.learner, *one.absorbed))


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """`fold_of` has the fold of each row of the sample. All the rows of those folds are behind it."""

    passes: Passes
    fold_of: Rows
    wants: Callable[[Any], bool] = bool
    """Whether a blueprint that could be streamed is worth it."""
    summaries: dict[Hashable, Sequence[Any]] = field(default_factory=dict)
    """Of each fold, for candidates with no step before them."""
    steps: tuple[Any, ...] = ()

    def streams(self, blueprint: Any) -> bool:
        return family_that_streams(blueprint.learner) is not None and self.wants(blueprint)

    def on(self, rows: Rows) -> StreamedRows:
        """`rows` are whole folds."""
        return replace(self, fold_of=self.fold_of[rows])

    def _total(self, sets: Sequence[Sequence[int]], classes: Array | None, function: Any) -> Any:
        source = self.passes.source
        return self.passes.total(OnBlocks(function, sets, source.folds, source.names, self.steps, classes))

    def prepare(
        self,
        family: Family[Any],
        data: Data,
        blocks: Blocks,
        candidates: Sequence[Candidate],
        key: Hashable = None,
    ) -> Any:
        """`Family.prepare`, for blocks that are whole folds.

        With a `key` each is one, and its sums are kept.
        """
        sets = [np.unique(self.fold_of[rows]).tolist() for rows in blocks.rows]

        def total(training: Sequence[int], function: Callable[[Data, Rows], Any]) -> Any:
            folds = [fold for block in training for fold in sets[block]]
            return self._total([folds], data.classes, partial(_on_one, function))

        known = {} if key is None else self.summaries
        if key not in known:
            known[key] = self._total(sets, data.classes, partial(family.summarize, candidates=candidates))
        return family.prepare_streamed(Stream(data, blocks, known[key], total), candidates)

    def fitted(self, step: Any, X: Any) -> Any:
        """The step fitted on all the rows, of which X is the sample, or None if it cannot be."""
        if not learns_from_all(step):
            return None
        if family := family_that_streams(step):
            data, candidates = family.load(step, X, None, {}), [Candidate(step)]
            shared = self.prepare(family, data, Blocks([np.arange(len(data.y))]), candidates)
            return family.solve(shared, [0], candidates).model(0)
        count, mean, scatter = self._total(
            [np.unique(self.fold_of).tolist()], None, partial(_on_one, _spreads)
        )
        # Two rows with the same mean and variance leave a constant column to the scaler's own rule.
        alike = clone(step).fit(mean + np.sqrt(scatter / count) * [[-1], [1]])
        vars(step.fit(X)).update(vars(alike), n_samples_seen_=count)
        return step
