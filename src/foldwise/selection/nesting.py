"""Include the choice in the estimate: each held-out row is scored by a choice that did not see it.

With a few folds, the model trained without folds i and j is an inner model of both, so five folds need ten
more fits and not twenty. Folds in time order choose on the earlier folds. Any other scheme chooses on the
stored predictions of the other rows.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.selection.folds import Split
from foldwise.selection.held_out import HeldOut, best_of
from foldwise.selection.schemes import Scheme
from foldwise.stats.intervals import Estimate, estimate

_PAIRED_FOLDS = range(3, 7)
_PARTS = 10


class Nesting(NamedTuple):
    """All the splits to fit, and for each its outer folds: one for an outer split, two for a pair."""

    splits: list[Split]
    folds: list[tuple[int, ...]]


def nest(scheme: Scheme, wanted: bool) -> Nesting:
    """Each partition of the rows is followed by its pairs, which need no new blocks."""
    outer = scheme.splits
    size = _partition_size(outer, scheme.rows) if wanted else None
    if size is None:
        return Nesting(outer, [(fold,) for fold in range(len(outer))])
    members = [range(first, first + size) for first in range(0, len(outer), size)]
    folds = [some for partition in members for count in (1, 2) for some in combinations(partition, count)]
    return Nesting([Split(tuple(outer[fold].tests[0] for fold in some)) for some in folds], folds)


def _partition_size(splits: Sequence[Split], rows: int) -> int | None:
    """k, if the splits are one or more repeats of k-fold for a small k."""
    if any(split.train is not None for split in splits):
        return None
    size = int(np.searchsorted(np.cumsum([len(split.tests[0]) for split in splits]), rows)) + 1
    if size not in _PAIRED_FOLDS or len(splits) % size:
        return None
    for first in range(0, len(splits), size):
        tested = np.concatenate([split.tests[0] for split in splits[first : first + size]])
        if len(tested) != rows or np.bincount(tested).max() > 1:
            return None
    return size


def generalization(held: HeldOut, inner: dict[tuple[int, int], Floats], seed: int) -> Estimate:
    """`inner[i, j]` is each candidate's risk on fold j, when trained without folds i and j."""
    weight = held.weight
    if inner:
        choices = _by_pairs(held, inner)[held.folds]
    elif held.scheme.kind == "time" and len(held.scheme) > 1 and len(held.risks) > 1:
        earlier = _sums_by(held, held.folds).cumsum(axis=1)
        choices, weight = best_of(earlier)[np.maximum(held.folds - 1, 0)], weight * (held.folds > 0)
    else:
        parts = (np.random.default_rng(seed).permutation(held.clusters.max() + 1) % _PARTS)[held.clusters]
        sums = _sums_by(held, parts)
        choices = best_of(sums @ (1 - np.eye(sums.shape[1])))[parts]
    return estimate(held.metric, held.terms[choices, np.arange(len(choices))], weight, held.clusters)


def _sums_by(held: HeldOut, parts: Rows) -> Floats:
    return np.array([np.bincount(parts, terms * held.weight) for terms in held.terms])


def _by_pairs(held: HeldOut, inner: dict[tuple[int, int], Floats]) -> Rows:
    sizes = np.bincount(held.folds, held.weight)
    sums = np.where(np.isnan(held.risks), np.nan, 0.0)[:, None] * np.ones(len(sizes))
    for (outer, fold), risks in inner.items():
        if not np.isnan(risks).all():
            sums[:, outer] += sizes[fold] * risks
    return best_of(sums)
