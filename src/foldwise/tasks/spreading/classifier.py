"""Label spreading as an estimator, and its path along the number of neighbours and alpha."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data, Path, Response, widened
from foldwise.core.few_labels import SemiSupervised, unlabelled_in
from foldwise.core.learner import Learner, class_weights, classes_in, require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once, slices, working
from foldwise.core.validation import check_finite, check_some_weight
from foldwise.learners.neighbours.index import Index, Neighbours
from foldwise.tasks.spreading.diffusion import Graph, closeness, steps_needed

_DROWNING_RATIO = 10


def _index_of(Z: Array, rows: Rows | None = None) -> Index:
    return Index(Z, np.arange(len(Z)) if rows is None else rows, "euclidean", "auto")


def _scales(X: Floats, scale: Any) -> Floats:
    """What to divide each column by."""
    centred = X - X[0]  # A constant column then has no spread at all, not one of a rounding.
    spreads = np.sqrt(
        np.maximum(np.einsum("ij,ij->j", centred, centred) / len(X) - centred.mean(axis=0) ** 2, 0)
    )
    if scale == "auto":
        varying = np.sort(spreads[spreads > 0])
        scale = len(varying) and varying[-1] > _DROWNING_RATIO * varying[(len(varying) - 1) // 2]
    return np.where((spreads > 0) & bool(scale), spreads, 1.0)


class _SpreadingPath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.rows, self.learners, self.present = data, rows, learners, classes_in(data, rows)
        self.X = np.concatenate([data.X[rows], unlabelled_in(data)], dtype=np.float64)
        self.scale = _scales(self.X, learners[0].scale)
        self.Z = read_only(self.X if (self.scale == 1).all() else self.X / self.scale)
        self.index = _index_of(self.Z)
        k = min(max(learner.n_neighbors for learner in learners), len(self.X) - 1)
        self.found = self.index.nearest_others(self.Z, slice(None), k) if k else None

    def predict(self, X: Matrix, response: Response) -> Array:
        k = min(max(learner.n_neighbors for learner in self.learners), len(self.X))
        found = self.index.nearest(X / self.scale, k)
        shares = np.array([self.model(index).shares(found) for index in range(len(self.learners))])
        predicted = shares.argmax(axis=2) if response == "predict" else shares
        return widened(predicted, self.present, self.data.n_classes, response)

    def trouble(self, index: int) -> str:
        learner = self.learners[index]
        needed = steps_needed(learner.alpha, learner.tol)
        return "" if needed <= learner.max_iter else f"did not converge; raise max_iter to {needed}"

    def model(self, index: int) -> Any:
        learner, data = self.learners[index], self.data
        labels, Y = data.y[self.rows], np.zeros((len(self.X), len(self.present)))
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
        index = self._index.get(lambda: _index_of(read_only(np.ascontiguousarray(self.X_ / self.scale_))))
        k = min(self.n_neighbors, len(self.X_))
        with working(self.n_jobs):
            return np.concatenate(
                [
                    self.shares(index.nearest(rows[part] / self.scale_, k))
                    for part in slices(len(rows), 2**19 // k)
                ]
            )

    def predict(self, X: Any) -> Array:
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def check_fitted_state(self) -> None:
        rows, classes = len(self.X_), len(self.classes_)
        require_array(self.X_, np.float64, rows, self.n_features_in_)
        require_array(self.scale_, np.float64, self.n_features_in_)
        require_array(self.label_distributions_, np.float64, rows, classes)
        require_array(self.class_prior_, np.float64, classes)
        require(self.X_.size and classes and (self.scale_ > 0).all(), "the graph is not one")
        check_finite(self.X_ / self.scale_)
        check_finite(self.label_distributions_)
        self._index = Once()
