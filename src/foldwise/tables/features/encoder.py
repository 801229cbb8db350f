"""Turn a table's matrix into what linear models and distances need. It is fitted inside each fold."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from foldwise.core.arrays import Array, Floats
from foldwise.core.required import require, require_array
from foldwise.core.threads import each, slices

_MOST_LEVELS = 50
_MOST_INDICATORS = 2_000
_WILD = 1_000
_MOST_ROWS = 100_000
"""To learn the encoding from."""


def _tame_moments(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """For (columns, rows) with no gaps: the reach, and the mean and deviation of the values within it.

    Beyond that reach from the rest a value is wild, as 1e39 among ages is.
    """
    ordered = np.sort(columns[:, :: columns.shape[1] // 2000 + 1], axis=1).T
    trimmed = min(len(ordered) // 100 + 1, len(ordered) // 4)
    middle = ordered[len(ordered) // 2]
    reach = _WILD * (ordered[-1 - trimmed] - ordered[trimmed])
    reach[reach == 0] = np.inf
    offsets = columns - middle[:, None]
    is_tame = np.abs(offsets) <= reach[:, None]
    where: Any = True if is_tame.all() else is_tame
    return reach, middle + offsets.mean(axis=1, where=where), offsets.std(axis=1, where=where)


def require_columns(columns: Any, count: int, width: int) -> None:
    """For `check_fitted_state`: `count` places among `width` columns."""
    require_array(columns, np.intp, count)
    require(((columns >= 0) & (columns < width)).all(), "a step names no column")


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Standardized numbers, with the mean for a missing or wild one, and then indicators.

    There is one for each column that has missing values, and one for each of a category's commonest levels.
    Indicator i is whether column `flagged_[i]` equals `levels_[i]`, where NaN stands for missing. Unless
    `scaled`, numbers are only centred.
    """

    def __init__(self, categorical: Sequence[int] = (), scaled: bool = True) -> None:
        self.categorical, self.scaled = categorical, scaled

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.n_features_in_, X = X.shape[1], X[:: len(X) // _MOST_ROWS + 1]
        self.numbers_ = np.setdiff1d(np.arange(X.shape[1]), np.array(self.categorical, np.intp))
        missing = np.isnan(X)
        self._fit_numbers(X, missing)
        flags = [(column, np.nan) for column in np.flatnonzero(missing.any(axis=0)).tolist()]
        most = int(np.clip(_MOST_INDICATORS // max(len(self.categorical), 1), 2, _MOST_LEVELS))
        for column in self.categorical:
            levels, counts = np.unique(X[~missing[:, column], column], return_counts=True)
            flags += [(column, level) for level in np.sort(levels[np.argsort(-counts, kind="stable")[:most]])]
        self.flagged_ = np.array([column for column, _ in flags], np.intp)
        self.levels_ = np.array([level for _, level in flags], np.float64)
        return self

    def _fit_numbers(self, X: Floats, missing: Array) -> None:
        known = len(X) - missing.sum(axis=0)[self.numbers_]
        found = np.empty((3, len(self.numbers_)))
        found.T[:] = np.inf, 0.0, 1.0
        whole = np.flatnonzero(known == len(X))
        for part in slices(len(whole), 2**16 // len(X)):
            found[:, whole[part]] = _tame_moments(X.T[self.numbers_[whole[part]]].astype(float, "C"))
        for at in np.flatnonzero((known > 0) & (known < len(X))):
            found[:, [at]] = _tame_moments(X[~missing[:, self.numbers_[at]], self.numbers_[at]][None])
        self.reach_, self.mean_, deviation = found
        self.scale_ = np.where(deviation > 0, deviation, np.inf) if self.scaled else np.ones_like(deviation)

    def transform(self, X: Floats) -> Floats:
        encoded = np.empty((len(X), len(self.numbers_) + len(self.flagged_)))
        each(
            lambda part: self._fill(X[part], encoded[part]),
            slices(len(X), 2**17 // (encoded.shape[1] + 1) + 1),
        )
        return encoded

    def _fill(self, X: Floats, encoded: Floats) -> None:
        numbers, flagged = encoded[:, : len(self.numbers_)], X[:, self.flagged_]
        offsets = X[:, self.numbers_] - self.mean_
        np.divide(np.where(np.abs(offsets) <= self.reach_, offsets, 0.0), self.scale_, out=numbers)
        encoded[:, len(self.numbers_) :] = (flagged == self.levels_) | (
            np.isnan(flagged) & np.isnan(self.levels_)
        )

    def check_fitted_state(self) -> None:
        for columns, *values in (
            (self.numbers_, self.mean_, self.scale_, self.reach_),
            (self.flagged_, self.levels_),
        ):
            require_columns(columns, len(columns), self.n_features_in_)
            for array in values:
                require_array(array, np.float64, len(columns))
