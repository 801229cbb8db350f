"""Steps for a table that has text. They are fitted inside each fold.

X is sparse: the table's matrix in the first `dense` columns, and then the blocks of `terms.hashed`.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from foldwise.core.arrays import Floats, Matrix
from foldwise.core.required import require, require_array
from foldwise.tables.features.encoder import Encoder
from foldwise.tables.features.terms import BLOCK

_MOST_TERMS, _MOST_SCORES, _INNER_FOLDS = 100_000, 20, 4


class _Weighing(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Column `terms_[i]` gets the weight `weights_[i]`, and then each block of a row has length one."""

    dense: int

    def _weigh(self, X: Matrix) -> None:
        counts = np.bincount(X.indices, minlength=X.shape[1])
        counts[: self.dense] = 0
        seen = np.flatnonzero(counts)
        commonest = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:_MOST_TERMS]])
        self.n_features_in_, self.terms_ = X.shape[1], commonest if len(seen) else np.array([self.dense])
        self.weights_ = 1 + np.log((1 + X.shape[0]) / (1 + counts[self.terms_]))

    def _weighted(self, X: Matrix) -> Matrix:
        X = sparse.csr_array(X)[:, self.terms_]
        blocks = (self.terms_ - self.dense) // BLOCK
        owners = np.repeat(np.arange(X.shape[0]) * (blocks[-1] + 1), np.diff(X.indptr)) + blocks[X.indices]
        values = self.weights_[X.indices]
        X.data = values / np.sqrt(np.bincount(owners, values**2) + 1e-300)[owners]
        return X

    def _table(self, X: Matrix) -> Floats:
        return np.asarray(X[:, : self.dense].toarray())

    def check_fitted_state(self) -> None:
        require_array(self.terms_, np.intp, len(self.weights_))
        ends = np.r_[self.dense - 1, self.terms_, self.n_features_in_]
        require((np.diff(ends) > 0).all() and len(self.terms_), "a step names no column")


class Words(_Weighing):
    """The encoded table beside its text's tf-idf, for a linear model.

    With two classes, `telling` also weighs a term by the root of how far apart their log rates of it are,
    after Wang and Manning (2012).
    """

    def __init__(self, dense: int = 0, categorical: Sequence[int] = (), telling: bool = False) -> None:
        self.dense, self.categorical, self.telling = dense, categorical, telling

    def fit(self, X: Matrix, y: Any) -> Self:
        self._weigh(X)
        self.encoder_ = Encoder(self.categorical).fit(self._table(X))
        if self.telling:
            counts = 1 + X[:, self.terms_].T @ np.column_stack([y == 0, y != 0]).astype(float)
            self.weights_ *= np.sqrt(np.abs(np.diff(np.log(counts / counts.sum(axis=0)))[:, 0]))
        return self

    def transform(self, X: Matrix) -> Matrix:
        encoded = sparse.csr_array(self.encoder_.transform(self._table(X)))
        return sparse.hstack([encoded, self._weighted(X)], format="csr")


class WordScores(_Weighing):
    """The table's matrix, then what a ridge model makes of the text: one score, or one for each class.

    A training row gets its score from a model that did not see it, so that later steps trust the score no
    more than they should.
    """

    def __init__(self, dense: int = 0) -> None:
        self.dense = dense

    def fit(self, X: Matrix, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Matrix, y: Any) -> Floats:
        # Only here, so that `predict` starts without the engine.
        from foldwise.learners.linear.estimators import Ridge
        from foldwise.selection.searches.sweeping import sweep

        self._weigh(X)
        text, targets = self._weighted(X), y
        if y.dtype.kind == "i":
            sizes = np.bincount(y)
            scored = np.argsort(-sizes, kind="stable")[: _MOST_SCORES if len(sizes) > 2 else 1]
            targets = np.asarray(y[:, None] == scored, float)
        # Copies of a text share an inner fold.
        folds = (text.sign() @ self.terms_).astype(np.int64) % _INNER_FOLDS
        if folds.min() == folds.max():
            folds = np.arange(len(y)) % _INNER_FOLDS
        splits = [(np.flatnonzero(folds != one), np.flatnonzero(folds == one)) for one in np.unique(folds)]
        ridge = Ridge(alpha=1.5, solver="sparse_cg", tol=1e-2)
        found = sweep(ridge, {}, text, targets, cv=splits, nested=False, progress=False)
        self.ridge_ = found.model
        return np.column_stack([self._table(X), found.predictions()])

    def transform(self, X: Matrix) -> Floats:
        return np.column_stack([self._table(X), self.ridge_.predict(self._weighted(X))])
