"""Our ways to deal rows into folds. Both are scikit-learn splitters, and keep copies of a row together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from foldwise.core import rules
from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.selection.sample import count_rows
from foldwise.selection.splitting.copies import find_copies
from foldwise.selection.splitting.schemes import Scheme, Split


def group_codes(groups: Any, rows: int) -> Rows:
    values = np.asarray(groups)
    if values.shape != (rows,):
        raise InputError(f"groups has the shape {values.shape}, but there are {rows} rows.")
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]


def _related(X: Any, y: Any, groups: Any) -> tuple[Rows | None, int]:
    """Number the sets of rows that a group or being copies ties together, and count the copies."""
    rows, originals = count_rows(X), find_copies(X, y)
    codes = None if groups is None else group_codes(groups, rows)
    if originals is None:
        return codes, 0
    copies = int(np.count_nonzero(originals != np.arange(rows)))
    if codes is None:
        return np.unique(originals, return_inverse=True)[1], copies
    links = sparse.coo_array((np.ones(rows), (codes, codes[originals])), shape=(codes.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][codes].astype(np.intp), copies


class Splitter:
    def deal(self, X: Any, y: Any, groups: Any, labels: Rows | None) -> Scheme:
        """`labels` are the classes' positions, if y is to be stratified."""
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        stratify = getattr(self, "stratify", False) and y is not None
        labels = np.unique(y, return_inverse=True)[1].reshape(-1) if stratify else None
        for split in self.deal(X, y, groups, labels).splits:
            yield split.training(count_rows(X)), split.tests[0]


@dataclass(frozen=True)
class Folds(Splitter):
    """Shuffled folds that respect `groups`: what an integer `cv` stands for.

    `size` is the number of folds, or the share of rows in a single validation split. foldwise stratifies a
    classifier's folds by itself; `stratify=True` gets the same folds from `split` elsewhere.
    """

    size: int | float = 5
    repeats: int = 1
    seed: int = 0
    stratify: bool = False

    def __post_init__(self) -> None:
        share = rules.Rule(lambda size: rules.FRACTION.accepts(size) and size < 1, "a share between 0 and 1")
        (rules.whole(2) | share).check("Folds", "size", self.size)
        rules.whole(1).check("Folds", "repeats", self.repeats)
        rules.whole(0).check("Folds", "seed", self.seed)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.repeats * max(int(self.size), 1)

    def deal(self, X: Any, y: Any, groups: Any, labels: Rows | None) -> Scheme:
        units, copies = _related(X, y, groups)
        unit_of = np.arange(count_rows(X)) if units is None else units
        sizes = np.bincount(unit_of)
        if len(sizes) < max(self.size, 2):
            what = "rows" if units is None else "distinct rows" if groups is None else "separate groups"
            raise InputError(
                f"Cannot make {max(self.size, 2)} folds from {len(sizes)} {what} (n_samples={len(unit_of)})."
            )
        # Like units are dealt in turn: by their rarest class, and within it the large ones first.
        kinds = np.zeros(len(sizes), np.intp)
        if labels is not None:
            np.maximum.at(kinds, unit_of, np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])
        kinds = -(64 * kinds + np.frexp(sizes)[1])
        random, splits = np.random.default_rng(self.seed), []
        for _ in range(self.repeats):
            order = random.permutation(len(sizes))
            order = order[np.argsort(kinds[order], kind="stable")]
            fold_of = np.empty(len(sizes), np.intp)
            fold_of[order] = self._turns(sizes[order])
            folds = fold_of[unit_of]
            splits += [Split((np.flatnonzero(folds == fold),)) for fold in range(max(int(self.size), 1))]
        kind = "grouped" if groups is not None else "shuffled" if labels is None else "stratified"
        return Scheme(len(unit_of), kind, splits, units, copies)

    def _turns(self, sizes: Rows) -> Rows:
        """The fold of each unit, in the order dealt. A single validation split is fold 0."""
        if self.size < 1:
            held = min(max(round(self.size * len(sizes)), 1), len(sizes) - 1)
            turns = np.ones(len(sizes), np.intp)
            turns[((np.arange(held) + 0.5) * len(sizes) / held).astype(np.intp)] = 0
            return turns
        turns = np.arange(len(sizes)) % int(self.size)
        if sizes.min() < sizes.max():
            # In each round, the larger units go to the folds that have the fewest rows so far.
            loads = np.zeros(int(self.size), np.intp)
            for start in range(0, min(len(sizes), 2000), len(loads)):
                hand = start + np.argsort(-sizes[start : start + len(loads)], kind="stable")
                turns[hand] = np.argsort(loads, kind="stable")[: len(hand)]
                loads[turns[hand]] += sizes[hand]
        return turns


@dataclass(frozen=True, eq=False)
class TimeFolds(Splitter):
    """Train on the past and test on the future. The later half of the rows makes the test folds.

    `time` has a sortable value for each row, or is None for rows already in order. Rows of the same time
    stay together.
    """

    size: int = 5
    time: Any = None

    def __post_init__(self) -> None:
        rules.whole(1).check("TimeFolds", "size", self.size)

    def __repr__(self) -> str:
        return f"TimeFolds({self.size}{'' if self.time is None else ', time=...'})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.size

    def deal(self, X: Any, y: Any, groups: Any, labels: Rows | None) -> Scheme:
        rows = count_rows(X)
        times: Array = np.arange(rows) if self.time is None else np.asarray(self.time)
        if times.shape != (rows,) or (times != times).any():
            raise InputError(f"time needs a value for each of the {rows} rows, with none missing.")
        moments = np.unique(times, return_inverse=True)[1]
        units, copies = _related(X, y, groups)
        if units is not None:
            earliest = np.full(units.max() + 1, rows)
            np.minimum.at(earliest, units, moments)
            moments = np.unique(earliest[units], return_inverse=True)[1]
        passed = np.bincount(moments).cumsum()
        if len(passed) <= self.size:
            raise InputError(
                f"Cannot make {self.size} folds in time order from {len(passed)} distinct times."
            )
        turns = np.arange(self.size)
        starts = np.searchsorted(passed, rows * (self.size + turns) / (2 * self.size)) + 1
        starts = np.minimum(np.maximum.accumulate(starts - turns), len(passed) - self.size) + turns
        folds = np.searchsorted(starts, moments, side="right") - 1
        splits = [Split((np.flatnonzero(folds == fold),), np.flatnonzero(folds < fold)) for fold in turns]
        return Scheme(rows, "time", splits, moments, copies)
