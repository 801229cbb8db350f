"""Folds that each row can work out for itself, so that they do not depend on how a table is cut up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import murmurhash3_32

from foldwise.compiled.hashes import mixed, row_hashes
from foldwise.core import rules
from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.core.validation import as_matrix
from foldwise.selection.sample import count_rows
from foldwise.selection.splitting.copies import find_copies
from foldwise.selection.splitting.folds import Splitter, group_codes
from foldwise.selection.splitting.schemes import Scheme, Split

HEAD_ROWS, BUCKETS = 10_000, 200
"""Each fold is cut into buckets by the same hash. A bucket's rows count as one draw."""
_SAMPLING = 2**40


def repeats_by_chance(head: Any) -> bool:
    """Of a table's first rows. If so, keeping equal rows together would hide whole cells from training."""
    X = as_matrix(head[:HEAD_ROWS], keep_sparse=False)
    originals = find_copies(X, None)
    distinct = len(X) if originals is None else len(np.unique(originals))
    return distinct - len(np.unique(row_hashes(X))) > len(X) / 100


def sampled(numbers: Rows, share: float, seed: int) -> Array:
    """Which of the rows with these numbers are in a sample of about that share."""
    return np.asarray(mixed(numbers.astype(np.uint64), _SAMPLING + seed) / 2.0**64 < share)


def _group_hashes(groups: Any) -> Array:
    values = np.asarray(groups)
    if values.dtype.kind in "biuf":
        return row_hashes(as_matrix(values.astype(np.float64)[:, None], keep_sparse=False))
    names, codes = np.unique(values.astype(str), return_inverse=True)
    return np.asarray(
        np.array([murmurhash3_32(name, positive=True) for name in names.tolist()], np.uint64)[codes]
    )


@dataclass(frozen=True)
class HashFolds(Splitter):
    """Folds by a hash of each row's group or, with no groups, of its values, so that copies share a fold.

    Where the first rows repeat by chance, it is a hash of the row's number. This is what an integer `cv`
    stands for on rows that are streamed. Pass it to get the same folds in memory.
    """

    size: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        rules.whole(2).check("HashFolds", "size", self.size)
        rules.whole(0).check("HashFolds", "seed", self.seed)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.size

    def hashes(self, X: Any, groups: Any, numbers: Rows, by_number: bool) -> Array:
        if groups is not None:
            return mixed(_group_hashes(groups), self.seed)
        return mixed(numbers.astype(np.uint64) if by_number else row_hashes(as_matrix(X, False)), self.seed)

    def buckets(self, hashes: Array) -> Rows:
        """Bucket b is in fold b // BUCKETS."""
        return np.asarray(hashes % np.uint64(self.size * BUCKETS), np.intp)

    def deal(self, X: Any, y: Any, groups: Any, labels: Rows | None) -> Scheme:
        rows = count_rows(X)
        if groups is not None:
            group_codes(groups, rows)
        hashes = self.hashes(X, groups, np.arange(rows), groups is None and repeats_by_chance(X))
        return self.dealt(hashes, groups is not None)

    def dealt(self, hashes: Array, grouped: bool) -> Scheme:
        folds = self.buckets(hashes) // BUCKETS
        units = np.unique(hashes, return_inverse=True)[1]
        if len(np.unique(folds)) < self.size:
            what = "groups" if grouped else "distinct rows"
            raise InputError(
                f"Hashing {units.max() + 1:,} {what} leaves one of {self.size} folds empty. Use fewer."
            )
        splits = [Split((np.flatnonzero(folds == fold),)) for fold in range(self.size)]
        repeats = len(units) - int(units.max()) - 1
        kind, copies = ("grouped", 0) if grouped else ("shuffled", repeats)
        return Scheme(len(hashes), kind, splits, units if repeats else None, copies)
