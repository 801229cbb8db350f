"""Nearest neighbours as scikit-learn estimators."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, read_only
from foldwise.core.errors import ParameterError
from foldwise.core.family import Response
from foldwise.core.learner import Learner, require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once, working
from foldwise.core.validation import check_finite
from foldwise.learners.neighbours.family import NearestNeighbours, predict
from foldwise.learners.neighbours.index import Index, embed

_METRICS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "cosine": "cosine",
}


class _Neighbours(Learner):
    rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": rules.whole(1),
        "weights": rules.only("uniform", "distance", None),
        "algorithm": rules.only("auto", "brute", "kd_tree"),
        "leaf_size": rules.only(30),
        "p": rules.only(1, 2),
        "metric": rules.only("minkowski", *_METRICS),
        "metric_params": rules.only(None),
        "n_jobs": rules.JOBS,
    }
    training_X_: Array
    training_y_: Array
    effective_metric_: str
    _index: Once[tuple[Index, Floats | None]]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def effective_metric(self) -> str:
        return _METRICS[f"l{int(self.p)}" if self.metric == "minkowski" else self.metric]

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Keep a copy of the rows. The index is built at the first search."""
        return super().fit(X, y)

    def _prepared(self) -> tuple[Index, Floats | None]:
        """The index, and a classifier's share of each class."""

        def prepare() -> tuple[Index, Floats | None]:
            X, y, metric = read_only(self.training_X_), self.training_y_, self.effective_metric_
            prior = (
                np.bincount(y, minlength=len(self.classes_)) / len(y) if hasattr(self, "classes_") else None
            )
            return Index(embed(X, metric), np.arange(len(X)), metric, self.algorithm), prior

        return self._index.get(prepare)

    def _predict(self, X: Any, response: Response) -> Array:
        X = self._rows(X)
        self.rules["n_neighbors"].check(type(self).__name__, "n_neighbors", self.n_neighbors)
        index, prior = self._prepared()
        with working(self.n_jobs):
            found = predict(
                lambda part, k: index.nearest(X[part], k), len(X), [self], self.training_y_, prior, response
            )
        return found[0]  # type: ignore[no-any-return]

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and numbers of the nearest training rows. With no X, of each one's others."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        self.rules["n_neighbors"].check(type(self).__name__, "n_neighbors", k)
        index = self._prepared()[0]
        with working(self.n_jobs):
            found = (
                index.nearest_others(self.training_X_, slice(None), k)
                if X is None
                else index.nearest(self._rows(X), k)
            )
        return tuple(found) if return_distance else found.rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones or of distances."""
        if mode not in ("connectivity", "distance"):
            raise ParameterError(f"mode must be 'connectivity' or 'distance'. Got {mode!r}.")
        distances, rows = self.kneighbors(X, n_neighbors)
        cells = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((cells, rows.ravel(), starts), shape=(len(rows), len(self.training_X_)))

    def check_fitted_state(self) -> None:
        X, y = self.training_X_, self.training_y_
        require_array(X, np.float32 if X.dtype == np.float32 else np.float64, len(y), self.n_features_in_)
        require(X.size and self.effective_metric_ in _METRICS.values(), "the metric is unknown")
        check_finite(X)
        if isinstance(self, ClassifierMixin):
            require_array(y, np.intp, len(X))
            require(0 <= y.min() <= y.max() < len(self.classes_), "a label is not a class")
        else:
            require_array(y, np.float64, *y.shape[:2])
        self._index = Once()


class KNeighborsRegressor(RegressorMixin, _Neighbours):  # type: ignore[misc]
    """The mean target of the nearest rows, with the parameters of scikit-learn's.

    The search is exact for Euclidean, Manhattan and cosine distance, and of equally distant rows it takes
    the earlier.
    """

    family = NearestNeighbours()

    def predict(self, X: Any) -> Floats:
        return self._predict(X, "predict")


class KNeighborsClassifier(ClassifierMixin, _Neighbours):  # type: ignore[misc]
    """A vote among the nearest rows, with the parameters of scikit-learn's.

    `smoothing` adds that many imaginary neighbours, shared among the classes as the training rows are, so
    that no probability is zero.
    """

    family = NearestNeighbours()
    rules: ClassVar[dict[str, Rule]] = {**_Neighbours.rules, "smoothing": rules.number()}
    classes_: Array

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
        smoothing: float = 0.0,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        positions = self._predict(X, "predict")
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X, "predict_proba")
