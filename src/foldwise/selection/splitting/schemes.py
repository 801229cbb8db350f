"""A split of the rows, and a scheme: all the splits of a search, and which rows are related."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Rows


class Split(NamedTuple):
    """Sets of rows to score, each by itself, and the rows to train on: None is all the others."""

    tests: tuple[Rows, ...]
    train: Rows | None = None

    def training(self, rows: int) -> Rows:
        if self.train is not None:
            return self.train
        others = np.ones(rows, bool)
        for test in self.tests:
            others[test] = False
        return np.flatnonzero(others)

    def capped(self, rows: int, most: int) -> Split:
        """With at most so many training rows, evenly spread."""
        train = self.training(rows)
        return self._replace(train=train[:: -(-len(train) // most)]) if len(train) > most else self


@dataclass(frozen=True, eq=False)
class Scheme:
    rows: int
    kind: str
    """shuffled, stratified, grouped, time, leave-one-out, or the name of the user's splitter."""
    listed: list[Split] | None
    """None for leave-one-out, whose splits a closed form may never need."""
    units: Rows | None = None
    """Rows with the same number are related. In time order, the numbers rise with time."""
    copies: int = 0
    """How many rows are copies of an earlier one."""

    def __len__(self) -> int:
        return self.rows if self.listed is None else len(self.listed)

    @property
    def draws(self) -> int:
        """How many independent rows, groups or times there are."""
        return self.rows if self.units is None else len(np.unique(self.units))

    def __repr__(self) -> str:
        kept = f", with {self.copies:,} copies kept beside their originals" if self.copies else ""
        return f"{len(self):,} {'split' if len(self) == 1 else 'folds'} ({self.kind}{kept})"

    @cached_property
    def splits(self) -> list[Split]:
        return self.listed or [Split((row,)) for row in np.arange(self.rows)[:, None]]
