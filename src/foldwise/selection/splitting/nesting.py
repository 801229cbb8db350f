"""The extra fits behind an honest estimate: models trained without two folds.

The model without folds i and j is an inner model of both, so five folds need ten more fits and not twenty.
Such models choose a winner without seeing a fold, and show how far a fold's score depends on the others.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from foldwise.selection.splitting.schemes import Scheme, Split

_EVERY_PAIR, _SOME_PAIRS = range(3, 7), range(7, 21)


class Nesting(NamedTuple):
    """All the splits to fit, and for each its outer folds: one for an outer split, two for a pair."""

    splits: list[Split]
    folds: list[tuple[int, ...]]


def nest(scheme: Scheme, wanted: bool) -> Nesting:
    """Each partition of the rows is followed by its pairs, which need no new blocks."""
    outer, folds = scheme.splits, list[tuple[int, ...]]()
    if wanted and len(outer) == 1 and scheme.kind != "time" and (fewer := thinned(outer[0], scheme)):
        return Nesting([outer[0], fewer], [(0,), (0, 0)])
    size = _partition_size(outer, scheme.rows) if wanted else 0
    if size not in _EVERY_PAIR and size not in _SOME_PAIRS:
        return Nesting(outer, [(fold,) for fold in range(len(outer))])
    for first in range(0, len(outer), size):
        members = list(range(first, first + size))
        ring = zip(members, members[1:] + members[:1], strict=True)
        folds += [*combinations(members, 1), *(combinations(members, 2) if size in _EVERY_PAIR else ring)]
    return Nesting([Split(tuple(outer[fold].tests[0] for fold in some)) for some in folds], folds)


def thinned(split: Split, scheme: Scheme) -> Split | None:
    """A fit on fewer rows, by the share that the split trains on, shows what all the rows would gain."""
    train = split.training(scheme.rows)
    units = np.unique(train if scheme.units is None else scheme.units[train], return_inverse=True)[1]
    kept = round((units.max() + 1) * len(train) / scheme.rows)
    order = np.random.default_rng(0).permutation(units.max() + 1)
    if split.train is not None or not 1 < kept <= units.max():
        return None
    return Split(split.tests, train[order[units] < kept])


def _partition_size(splits: Sequence[Split], rows: int) -> int:
    """k if the splits are one or more repeats of k-fold, and otherwise 0."""
    size = int(np.searchsorted(np.cumsum([len(split.tests[0]) for split in splits]), rows)) + 1
    if any(split.train is not None for split in splits) or len(splits) % size:
        return 0
    for first in range(0, len(splits), size):
        tested = np.concatenate([split.tests[0] for split in splits[first : first + size]])
        if len(tested) != rows or np.bincount(tested).max() > 1:
            return 0
    return size
