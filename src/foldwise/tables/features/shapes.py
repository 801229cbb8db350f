"""Steps that reshape some columns of a table's matrix to suit a family. They are fitted inside each fold."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from foldwise.core.arrays import Floats, Rows
from foldwise.core.required import require_array
from foldwise.tables.features.encoder import require_columns

_MOST_ROWS = 20_000


class _Reshaping(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Column `columns_[i]` becomes a broken line through `knots_[i]` and `heights_[i]`, flat beyond."""

    def __init__(self, categorical: Sequence[int] = ()) -> None:
        self.categorical = categorical

    def _numbers(self, X: Floats) -> Rows:
        return np.setdiff1d(np.arange(X.shape[1]), np.array(self.categorical, np.intp))

    def _keep(self, X: Floats, lines: dict[int, tuple[Floats, Floats]]) -> Self:
        self.n_features_in_, self.columns_ = X.shape[1], np.array(list(lines), np.intp)
        self.knots_, self.heights_ = ([line[end] for line in lines.values()] for end in range(2))
        return self

    def transform(self, X: Floats) -> Floats:
        reshaped = np.array(X, np.float64)
        for column, knots, heights in zip(self.columns_, self.knots_, self.heights_, strict=True):
            reshaped[:, column] = self._mapped(reshaped[:, column], knots, heights)
        return reshaped

    def _mapped(self, values: Floats, knots: Floats, heights: Floats) -> Floats:
        return np.interp(values, knots, heights)

    def check_fitted_state(self) -> None:
        require_columns(self.columns_, len(self.knots_), self.n_features_in_)
        for knots, heights in zip(self.knots_, self.heights_, strict=True):
            require_array(heights, np.float64, max(len(knots), 1))


class NormalScores(_Reshaping):
    """Each column of numbers becomes about normal, so that no long tail decides a slope or a distance."""

    def fit(self, X: Floats, y: Any = None) -> Self:
        shares, lines = np.array([0.004, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.996]), {}
        for column in self._numbers(X).tolist():
            ordered = np.sort(X[:: len(X) // _MOST_ROWS + 1, column])
            ordered = ordered[: np.searchsorted(ordered, np.nan)]
            knots = np.unique(ordered[(shares * len(ordered)).astype(np.intp)] if len(ordered) else [])
            if len(knots) > 2:
                ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
                lines[column] = knots, ndtri(ranks / (2 * len(ordered)))
        return self._keep(X, lines)


class TargetOrder(_Reshaping):
    """Each category becomes its mean target, shrunk to the overall one, so that a cut parts like from unlike.

    Of many classes it takes the direction in which the categories differ most. A new category is missing.
    """

    def fit(self, X: Floats, y: Any) -> Self:
        lines = {}
        targets = y[:, None] == np.unique(y) if y.dtype.kind == "i" else y[:, None]
        targets = targets - targets.mean(axis=0)
        for column in self.categorical:
            known = ~np.isnan(X[:, column])
            levels, codes, counts = np.unique(X[known, column], return_inverse=True, return_counts=True)
            if len(levels):
                means = np.transpose([np.bincount(codes, one[known]) / (counts + 10) for one in targets.T])
                direction = np.linalg.svd(means * np.sqrt(counts)[:, None], full_matrices=False)[2][0]
                lines[column] = levels, means @ direction
        return self._keep(X, lines)

    def _mapped(self, values: Floats, knots: Floats, heights: Floats) -> Floats:
        places = np.searchsorted(knots, values).clip(max=len(knots) - 1)
        return np.where(knots[places] == values, heights[places], np.nan)


class Bends(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Adds max(0, x - knot) at a few knots of each column of numbers, so that a linear model can bend."""

    def fit(self, X: Floats, y: Any = None) -> Self:
        ordered = np.sort(X[:: len(X) // _MOST_ROWS + 1], axis=0)
        knots = ordered[(np.array([0.1, 0.3, 0.5, 0.7, 0.9]) * len(ordered)).astype(np.intp)]
        useful = (knots > np.vstack([ordered[0], knots[:-1]])) & (knots < ordered[-1])
        self.n_features_in_ = X.shape[1]
        self.columns_ = np.nonzero(useful)[1].copy()
        self.knots_ = knots[useful]
        return self

    def transform(self, X: Floats) -> Floats:
        # Each opens away from the mean, so that none is nearly its column again.
        return np.hstack(
            [X, np.maximum((X[:, self.columns_] - self.knots_) * np.where(self.knots_ < 0, -1, 1), 0)]
        )

    def check_fitted_state(self) -> None:
        require_columns(self.columns_, len(self.knots_), self.n_features_in_)
