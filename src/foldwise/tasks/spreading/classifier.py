"""Label spreading as an estimator, and its path along the number of neighbours and alpha."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from foldwise.compiled.moments import column_moments
from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data, Path, Response, widened
from foldwise.core.few_labels import SemiSupervised, unlabelled_in
from foldwise.core.learner import Learner
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once, slices, working
from foldwise.core.training import class_weights, classes_in
from foldwise.core.validation import as_matrix, check_finite, check_some_weight
from foldwise.learners.neighbours.index import Index, Neighbours
from foldwise.learners.sparsity import in_faster_form
from foldwise.tasks.spreading.diffusion import Graph, closeness, steps_needed

_DROWNING_RATIO = 10
_ROUNDING = 1e-14
"""A column that varies by less than this share of its mean is constant."""


def _index_of(Z: Matrix, rows: Rows | None = None) -> Index:
    return Index(Z, np.arange(Z.shape[0]) if rows is None else rows, "euclidean", "auto")


def _stacked(labelled: Matrix, unlabelled: Matrix) -> Matrix:
    if sparse.issparse(labelled) or sparse.issparse(unlabelled):
        parts = [sparse.csr_array(one, dtype=np.float64) for one in (labelled, unlabelled)]
        return in_faster_form(sparse.vstack(parts, format="csr"))
    return read_only(np.concatenate([labelled, unlabelled], dtype=np.float64))


def _scales(X: Matrix, scale: Any) -> Floats:
    """What to divide each column by."""
    _, means, squares = column_moments(X, None, np.arange(X.shape[0]))
    spreads = np.sqrt(squares / X.shape[0])
    varies = spreads > _ROUNDING * np.abs(means)
    if scale == "auto":
        ordered = np.sort(spreads[varies])
        scale = len(ordered) and ordered[-1] > _DROWNING_RATIO * ordered[(len(ordered) - 1) // 2]
    return np.where(varies & bool(scale), spreads, 1.0)


def _divided(X: Matrix, scales: Floats) -> Matrix:
    if (scales == 1).all():
        return X
    if sparse.issparse(X):
        return sparse.csr_array((X.data / scales[X.indices], X.indices, X.indptr), X.shape)
    return read_only(X / scales)


class _SpreadingPath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data = data
        self.rows = rows
        self.learners = learners
        self.present = classes_in(data, rows)
        self.X = _stacked(data.X[rows], unlabelled_in(data))
        self.scale = _scales(self.X, learners[0].scale)
        self.Z = _divided(self.X, self.scale)
        self.index = _index_of(self.Z)
        k = min(max(learner.n_neighbors for learner in learners), self.X.shape[0] - 1)
        self.found = self.index.nearest_others(self.Z, slice(None), k) if k else None

    def predict(self, X: Matrix, response: Response) -> Array:
        k = min(max(learner.n_neighbors for learner in self.learners), self.X.shape[0])
        found = self.index.nearest(_divided(X, self.scale), k)
        shares = np.array([self.model(index).shares(found) for index in range(len(self.learners))])
        predicted = shares.argmax(axis=2) if response == "predict" else shares
        return widened(predicted, self.present, self.data.n_classes, response)

    def trouble(self, index: int) -> str:
        learner = self.learners[index]
        needed = steps_needed(learner.alpha, learner.tol)
        return "" if needed <= learner.max_iter else f"did not converge; raise max_iter to {needed}"

    def model(self, index: int) -> Any:
        learner, data = self.learners[index], self.data
        labels, Y = data.y[self.rows], np.zeros((self.X.shape[0], len(self.present)))
        weight = class_weights(data, self.rows, learner.class_weight)[labels]
        check_some_weight(weight.sum())
        Y[np.arange(len(labels)), np.searchsorted(self.present, labels)] = weight
        steps = min(steps_needed(learner.alpha, learner.tol), learner.max_iter)
        distributions = self._spread(Y, learner, steps)
        assert data.classes is not None
        classes = data.classes[self.present]
        return learner.fitted(
            data,
            X_=self.X,
            scale_=self.scale,
            classes_=classes,
            class_prior_=Y.sum(axis=0) / weight.sum(),
            label_distributions_=distributions,
            transduction_=classes[distributions.argmax(axis=1)],
            n_iter_=steps,
            _index=Once(),
        )

    def _spread(self, Y: Floats, learner: Any, steps: int) -> Floats:
        if self.found is None:
            return np.ones_like(Y)
        k = learner.n_neighbors
        graph = Graph(Neighbours(self.found.distances[:, :k], self.found.rows[:, :k]))
        F = graph.diffused(Y, learner.alpha, steps)
        mass = F.sum(axis=1)
        # What arrives from far away is smaller than the solver's error, and says nothing.
        reached = np.flatnonzero(mass >= min(learner.tol, 0.01) * mass.max())
        if len(reached) < len(F):
            source = graph.nearest_along_edges(reached)
            if (apart := source < 0).any():
                source[apart] = _index_of(self.Z, reached).nearest(self.Z[apart], 1).rows[:, 0]
            F, mass = F[source], mass[source]
        return np.asarray(F / mass[:, None])


class _Spreading(SemiSupervised):
    shares = "one search for every k and alpha"
    path_parameters = frozenset({"n_neighbors", "alpha", "smoothing", "class_weight", "tol", "max_iter"})
    takes_sparse = True

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return _SpreadingPath(data, rows, learners)


class LabelSpreading(ClassifierMixin, Learner):  # type: ignore[misc]
    """Labels spread along a graph that joins each row, labelled or not, to its `n_neighbors` nearest.

    It solves F = alpha S F + Y, where Y marks the labels and S is the normalized graph, so a higher `alpha`
    carries labels further. Edges weaken with distance relative to each row's farthest neighbour: there is no
    `gamma` to set. A row that no label reaches copies the nearest row that one does reach, along the graph
    if there is a path. A new row gets the weighted mean of its neighbours' distributions.

    `scale="auto"` standardizes the columns if the widest is over ten times as spread as the median one.
    `class_weight="balanced"` suits classes that are equally common but unequally labelled. `smoothing` mixes
    that share of the priors into each answer, so that no probability is zero.

    `X_`, `label_distributions_` and `transduction_` hold the labelled rows and then the unlabelled ones.
    """

    family = _Spreading()
    rules: ClassVar[dict[str, Rule]] = {
        "kernel": rules.only("knn"),
        **dict.fromkeys(["n_neighbors", "max_iter"], rules.whole(1)),
        **dict.fromkeys(["alpha", "tol"], rules.SHARE),
        "scale": rules.one_of("auto") | rules.BOOLEAN,
        "class_weight": rules.CLASS_WEIGHT,
        "smoothing": rules.number(0, 1),
        "n_jobs": rules.JOBS,
    }
    classes_: Array
    _index: Once[Index]

    def __init__(
        self,
        kernel: str = "knn",
        *,
        n_neighbors: int = 7,
        alpha: float = 0.9,
        max_iter: int = 1000,
        tol: float = 1e-6,
        scale: bool | str = "auto",
        class_weight: Any = None,
        smoothing: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, *, unlabelled: Any = None) -> Self:  # type: ignore[override]
        """Every value of `y` is a class, -1 included. Rows without a label go in `unlabelled`."""
        return self._fit(X, y, {"unlabelled": unlabelled})

    def shares(self, found: Neighbours) -> Floats:
        """`predict_proba` for rows with these neighbours."""
        weights = closeness(found.distances[:, : self.n_neighbors])
        shares = np.zeros((len(weights), len(self.classes_)))
        for weight, rows in zip(weights.T, found.rows.T, strict=False):
            shares += weight[:, None] * self.label_distributions_[rows]
        shares /= shares.sum(axis=1, keepdims=True)
        return np.asarray(shares + self.smoothing * (self.class_prior_ - shares))

    def predict_proba(self, X: Any) -> Floats:
        rows = self._rows(X)
        self.check_parameters()
        index = self._index.get(
            lambda: _index_of(_divided(as_matrix(self.X_, keep_sparse=True), self.scale_))
        )
        k = min(self.n_neighbors, self.X_.shape[0])
        Z, parts = _divided(rows, self.scale_), slices(rows.shape[0], 2**19 // k)
        with working(self.n_jobs):
            return np.concatenate([self.shares(index.nearest(Z[part], k)) for part in parts])

    def predict(self, X: Any) -> Array:
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def check_fitted_state(self) -> None:
        rows, classes = self.X_.shape[0], len(self.classes_)
        if not sparse.issparse(self.X_):
            require_array(self.X_, np.float64, rows, self.n_features_in_)
        require(rows and self.X_.shape[1] == self.n_features_in_, "the rows have another shape")
        require_array(self.scale_, np.float64, self.n_features_in_)
        require_array(self.label_distributions_, np.float64, rows, classes)
        require_array(self.class_prior_, np.float64, classes)
        require(len(self.scale_) and classes and (self.scale_ > 0).all(), "the graph is not one")
        check_finite(_divided(self.X_, self.scale_))
        check_finite(self.label_distributions_)
        self._index = Once()
