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
from foldwise.core.family import Path
from foldwise.selection.results.held_out import HeldOut, Piece
from foldwise.selection.running.tasks import Trial, in_all_classes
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

    Last, each bucket's rows, and sums of y and y squared, measured from `truth`'s one typical row.
    """
    buckets, count = folds.buckets(chunk.hashes), folds.size * BUCKETS
    # Small integers get a radix sort.
    order = np.argsort(buckets.astype(np.min_scalar_type(count)), kind="stable")
    X = chunk.X.take(order, axis=0)
    y = np.zeros(len(order)) if chunk.y is None else chunk.y[order]
    y = (
        y.reshape(-1, *truth.y.shape[1:]).astype(float)
        if truth.classes is None
        else np.searchsorted(truth.classes, y)
    )
    sizes = np.bincount(buckets, minlength=count).reshape(folds.size, BUCKETS)
    ends = np.cumsum([0, *sizes.sum(axis=1)])

    def losses(fit: _Fit) -> Floats | None:
        if not sizes[fit.fold].any():
            return None
        part = slice(*ends[fit.fold : fit.fold + 2])
        predicted = fit.path.predict(transformed(X[part], names, fit.steps), metric.response)
        predicted = in_all_classes(predicted, fit.path.data.classes, truth.classes, metric.response)
        return _by_bucket(metric.loss(y[part], truth.shaped(predicted)), sizes[fit.fold])

    offsets = (y - truth.y[0]).reshape(len(y), -1).T
    return [*map(losses, fits), _by_bucket(np.vstack([np.ones(len(y)), offsets, offsets**2]), sizes.ravel())]


def _by_bucket(values: Array, sizes: Array) -> Floats:
    """Sums along the second axis, which runs through buckets of these sizes in order."""
    sums = np.zeros((len(values), len(sizes)))
    sums[:, sizes > 0] = np.add.reduceat(values, (sizes.cumsum() - sizes)[sizes > 0], axis=1)
    return sums


def _as_given(spreads: Array, losses: Array) -> Floats:
    return np.array(losses)


def _unexplained(spreads: Array, losses: Array, share: Floats, classes: int) -> Floats:
    return ratio_terms(losses, spreads, share)


def totals_of(setting: Setting, stream: StreamedRows, fits: Sequence[_Fit], failed: Array) -> HeldOut:
    """One pass. A bucket's "prediction" is its mean loss, and its "target" its spread about the mean of y."""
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
        own, candidates = tests[fit.fold], [numbers[one] for one in fit.blueprints]
        pieces.append(Piece(candidates, fit.fold, found[:, filled[own] % BUCKETS] / sizes[own]))
    return HeldOut.of(
        replace(metric, loss=_as_given, influence=metric.influence and _unexplained),
        Truth("regression", spreads, None, sizes),
        Scheme(len(filled), setting.plan.scheme.kind, [Split((test,)) for test in tests]),
        len(numbers),
        pieces,
        {},
    )
