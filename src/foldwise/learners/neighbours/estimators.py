"""Nearest neighbours as scikit-learn estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix
from foldwise.core.errors import ParameterError
from foldwise.core.family import Response
from foldwise.core.learner import Learner
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once, working
from foldwise.core.validation import check_finite
from foldwise.learners.neighbours.distances import METRIC, METRIC_PARAMS, Distance, check_given_distances
from foldwise.learners.neighbours.family import NearestNeighbours, predict
from foldwise.learners.neighbours.index import Index, Neighbours, embed


class _Neighbours(Learner):
    rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": rules.whole(1),
        "weights": rules.one_of("uniform", "distance", None) | rules.FUNCTION,
        "algorithm": rules.one_of("auto", "brute", "kd_tree", "ball_tree"),
        "leaf_size": rules.whole(1),
        "p": rules.POSITIVE | rules.one_of(np.inf, None),
        "metric": METRIC,
        "metric_params": METRIC_PARAMS,
        "n_jobs": rules.JOBS,
    }
    training_X_: Matrix
    training_y_: Array
    effective_metric_: Any
    _index: Once[tuple[Index, Floats | None]]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def distance(self) -> Distance:
        return Distance.of(self.metric, self.metric_params, self.p or 2)

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Keep a copy of the rows. The index is built at the first search."""
        return super().fit(X, y)

    def _prepared(self) -> tuple[Index, Floats | None]:
        """The index, and a classifier's share of each class."""

        def prepare() -> tuple[Index, Floats | None]:
            X, y, metric = self.training_X_, self.training_y_, self.effective_metric_
            prior = (
                np.bincount(y, minlength=len(self.classes_)) / len(y) if hasattr(self, "classes_") else None
            )
            options = self.effective_metric_params_
            return Index(embed(X, metric), np.arange(len(y)), metric, self.algorithm, options), prior

        return self._index.get(prepare)

    def _queries(self, X: Any) -> tuple[Callable[[slice, int], Neighbours], int]:
        """A search for a slice of the rows, and their number. With no X, for each training row's others."""
        if X is None:
            check_is_fitted(self)
            return partial(self._prepared()[0].nearest_others, self.training_X_), len(self.training_y_)
        rows = self._rows(X)
        check_given_distances(X, self.effective_metric_, square=False)
        index = self._prepared()[0]
        count = rows.shape[0]
        return lambda part, k: index.nearest(rows if part == slice(0, count) else rows[part], k), count

    def _predict(self, X: Any, response: Response) -> Array:
        nearest, count = self._queries(X)
        self.rules["n_neighbors"].check(type(self).__name__, "n_neighbors", self.n_neighbors)
        with working(self.n_jobs):
            found = predict(nearest, count, [self], self.training_y_, self._prepared()[1], response)
        return found[0]  # type: ignore[no-any-return]

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and numbers of the nearest training rows. With no X, of each one's others."""
        nearest, _ = self._queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        self.rules["n_neighbors"].check(type(self).__name__, "n_neighbors", k)
        with working(self.n_jobs):
            found = nearest(slice(None), k)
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
        return sparse.csr_matrix((cells, rows.ravel(), starts), shape=(len(rows), len(self.training_y_)))

    def check_fitted_state(self) -> None:
        X, y = self.training_X_, self.training_y_
        if sparse.issparse(X):
            require(X.shape == (len(y), self.n_features_in_), "the rows have another shape")
        else:
            require_array(X, np.float32 if X.dtype == np.float32 else np.float64, len(y), self.n_features_in_)
        require(min(X.shape) and self.effective_metric_ == self.distance.metric, "the metric is another")
        self.effective_metric_params_ = self.distance.options
        check_given_distances(X, self.effective_metric_, square=True)
        check_finite(X)
        if isinstance(self, ClassifierMixin):
            require_array(y, np.intp, X.shape[0])
            require(0 <= y.min() <= y.max() < len(self.classes_), "a label is not a class")
        else:
            require_array(y, np.float64, *y.shape[:2])
        self._index = Once()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


class KNeighborsRegressor(RegressorMixin, _Neighbours):  # type: ignore[misc]
    """The mean target of the nearest rows, with the parameters of scikit-learn's.

    The search is exact, and of equally distant rows it takes the earlier. It is compiled for Euclidean,
    Manhattan, Minkowski, Chebyshev, cosine and haversine distance. `predict(None)` gives each training row's
    from the others.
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
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        smoothing: float = 0.0,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        positions = self._predict(X, "predict")
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X, "predict_proba")
