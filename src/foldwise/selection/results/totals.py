"""Score streamed candidates on every held-out row. Only each bucket's sums come back.

A bucket then stands in for a row, with its mean loss and its number of rows for a weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.core.family import Path, widened
from foldwise.selection.results.held_out import HeldOut, Piece
from foldwise.selection.running.tasks import Trial
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.hash_folds import BUCKETS, HashFolds
from foldwise.selection.splitting.schemes import Scheme, Split
from foldwise.selection.streaming.rows import StreamedRows, transformed
from foldwise.selection.streaming.sources import Chunk
from foldwise.selection.truth import Truth
from foldwise.stats.metric import Metric
from foldwise.stats.ratios import ratio_terms


class _Fit(NamedTuple):
    fold: int
    blueprints: list[int]
    """By `id`."""
    steps: Sequence[Any]
    path: Path


@dataclass(frozen=True)
class Recording:
    """A judge that also keeps each streamed path, for the pass that scores it."""

    judge: Callable[[Trial], Any]
    fits: list[_Fit]

    def __call__(self, trial: Trial) -> Any:
        self.fits.append(
            _Fit(trial.split, list(map(id, trial.blueprints)), trial.before, trial.path.detached())
        )
        return self.judge(trial)


def check_summable(metric: Metric) -> None:
    if metric.influence and metric.name != "r2":
        raise ParameterError(
            f"{metric.name} is not a mean over rows, so it cannot be summed as they stream by. "
            "Use log_loss, brier or accuracy."
        )


def _sums(
    fits: Sequence[_Fit], metric: Metric, truth: Truth, folds: HashFolds, names: Any, chunk: Chunk
) -> list[Floats | None]:
    """For each fit, its candidates' losses by bucket.

    Last, each bucket's rows, and sums of y and y squared.
    """
    buckets = folds.buckets(chunk.hashes)
    order = np.argsort(buckets.astype(np.min_scalar_type(folds.size * BUCKETS)), kind="stable")
    buckets, y = buckets[order], np.zeros(len(order)) if chunk.y is None else chunk.y[order]
    y = (
        y.reshape(-1, *truth.y.shape[1:]).astype(float)
        if truth.classes is None
        else np.searchsorted(truth.classes, y)
    )
    ends, sums = np.searchsorted(buckets, np.arange(folds.size + 1) * BUCKETS), list[Floats | None]()

    def by_bucket(values: Array, part: slice, count: int) -> Floats:
        present, starts = np.unique(buckets[part] % count, return_index=True)
        found = np.zeros((len(values), count))
        found[:, present] = np.add.reduceat(values, starts, axis=1)
        return found

    for fit in fits:
        if (part := slice(*ends[fit.fold : fit.fold + 2])).start == part.stop:
            sums.append(None)
            continue
        predicted = fit.path.predict(transformed(chunk.X[order[part]], names, fit.steps), metric.response)
        if (own := fit.path.data.classes) is not None and truth.classes is not None:
            predicted = widened(
                predicted, np.searchsorted(truth.classes, own), len(truth.classes), metric.response
            )
        sums.append(by_bucket(metric.loss(y[part], truth.shaped(predicted)), part, BUCKETS))
    offsets = (y - truth.y[0]).reshape(len(y), -1).T
    return [
        *sums,
        by_bucket(np.vstack([np.ones(len(y)), offsets, offsets**2]), slice(None), folds.size * BUCKETS),
    ]


def _own(spreads: Array, losses: Array) -> Floats:
    return np.array(losses)


def _unexplained(spreads: Array, losses: Array, share: Floats, classes: int) -> Floats:
    return ratio_terms(losses, spreads, share)


def totals_of(setting: Setting, stream: StreamedRows, fits: Sequence[_Fit], failed: Array) -> HeldOut:
    metric, truth, source = setting.metric, setting.truth, stream.passes.source
    typical = replace(truth, y=truth.y.mean(axis=0)[None], weight=np.ones(1))
    *sums, of_targets = stream.passes.total(partial(_sums, fits, metric, typical, source.folds, source.names))
    filled = np.flatnonzero(of_targets[0])
    sizes, (firsts, seconds) = of_targets[0, filled], np.split(of_targets[1:, filled], 2)
    mean = firsts.sum(axis=1, keepdims=True) / sizes.sum()
    spreads = ((seconds - 2 * mean * firsts) / sizes + mean**2).mean(axis=0)
    tests = [np.flatnonzero(filled // BUCKETS == fold) for fold in range(source.folds.size)]
    numbers = {id(blueprint): number for number, blueprint in enumerate(setting.plan.blueprints)}
    pieces = [Piece(np.flatnonzero(failed).tolist(), 0, None)]
    for fit, found in zip(fits, sums, strict=True):
        own = tests[fit.fold]
        pieces.append(
            Piece(
                [numbers[one] for one in fit.blueprints],
                fit.fold,
                found[:, filled[own] % BUCKETS] / sizes[own],
            )
        )
    return HeldOut.of(
        replace(metric, loss=_own, influence=metric.influence and _unexplained),
        Truth("regression", spreads, None, sizes),
        Scheme(len(filled), setting.plan.scheme.kind, [Split((test,)) for test in tests]),
        len(numbers),
        pieces,
        {},
    )
