"""t-SNE as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state

from foldwise.compiled.affine import affine
from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.family import Data
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import checkpoint, each, slices, working
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.learners.components import spectrum
from foldwise.learners.maps import forces
from foldwise.learners.neighbours.distances import METRIC, METRIC_PARAMS, Distance, check_given_distances
from foldwise.learners.neighbours.index import Index, Neighbours, embed

_EXAGGERATED, _BETWEEN_CHECKS, _BETWEEN_SORTS = 250, 50, 10
_TO_PLACE, _PLACING_PERPLEXITY = 15, 5.0


class _Map:
    def __init__(self, shares: Any, start: Floats, angle: float) -> None:
        self.shares = shares
        self.angle = angle
        self.tree = forces.Tree.for_points(len(start))
        self.edges = (
            shares.indptr.astype(np.intp),
            shares.indices.astype(np.int32),
            shares.data.astype(np.float32),
        )
        self.points, self.pulls, self.pushes = np.zeros((3, len(start), 3), np.float32)
        self.points[:, : start.shape[1]] = start
        self.parts = slices(len(self.tree.bounds) - 1, max(len(self.tree.bounds) // 4 + 1, 16))
        self.closeness = 1.0

    def gradient(self, exaggeration: float) -> Array:
        def of_part(part: slice) -> float:
            bounds, (starts, others, shares) = self.tree.bounds, self.edges
            forces.attract(
                self.points, starts, others, shares, bounds[part.start], bounds[part.stop], self.pulls
            )
            return forces.repel(self.tree, self.angle, part.start, part.stop, self.pushes)

        forces.refit(self.points, self.tree)
        self.closeness = max(sum(each(of_part, self.parts)), 1e-30)
        return np.asarray(4 * exaggeration * self.pulls - 4 / self.closeness * self.pushes)

    def divergence(self) -> float:
        """Kullback and Leibler's, of the map's affinities from the data's."""
        starts, others, shares = self.edges
        squares = sum((axis.repeat(np.diff(starts)) - axis[others]) ** 2 for axis in self.points.T.copy())
        return float(
            np.sum(shares * np.log(np.maximum(shares, 1e-30) * (1 + squares)), dtype=float)
            + np.log(self.closeness)
        )


class TSNE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Unlabelled):  # type: ignore[misc]
    """A map of up to three dimensions that keeps neighbours together, with scikit-learn's parameters.

    `transform` places each new row among its neighbours on the map, which stays as it is.
    """

    family = EachAlone()
    rules: ClassVar[dict[str, Rule]] = {
        "n_components": rules.whole(1),
        "perplexity": rules.POSITIVE,
        "early_exaggeration": rules.number(1),
        "learning_rate": rules.one_of("auto") | rules.POSITIVE,
        "max_iter": rules.whole(_EXAGGERATED),
        "n_iter_without_progress": rules.whole(-1),
        "min_grad_norm": rules.number(),
        "metric": METRIC,
        "metric_params": METRIC_PARAMS,
        "init": rules.one_of("pca", "random") | rules.SEQUENCE,
        "verbose": rules.VERBOSE,
        "random_state": rules.SEED,
        "method": rules.one_of("barnes_hut", "exact"),
        "angle": rules.number(0, 1),
        "n_jobs": rules.JOBS,
    }
    embedding_: Floats

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "pca",
        verbose: int = 0,
        random_state: Any = None,
        method: str = "barnes_hut",
        angle: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        check_given_distances(X, self.metric, square=True)
        return super().fit(X)

    def learned(self, data: Data, rows: Rows) -> Self:
        if self.n_components > 3:
            raise ParameterError("A map has at most three dimensions. For more, use PCA.")
        if self.metric == "precomputed" and isinstance(self.init, str) and self.init == "pca":
            raise ParameterError('Precomputed distances have no principal components. Set init="random".')
        if len(rows) <= max(self.perplexity, 1):
            raise InputError(f"perplexity ({self.perplexity}) must be less than n_samples = {len(rows)}.")
        X, is_exact = read_only(data.X[rows]), self.method == "exact"
        count = len(X) - 1 if is_exact else min(len(X) - 1, int(3 * self.perplexity + 1))
        found = self._index(X).nearest_others(X, slice(None), count)
        edges = _affinities(found, self.perplexity).ravel(), found.rows.ravel(), count * np.arange(len(X) + 1)
        shares = sparse.csr_array(edges, shape=(len(X), len(X)))
        drawn = _Map(
            (shares + shares.T) / (2 * len(X)), self._start(X), 0.0 if is_exact else float(self.angle)
        )
        rate = (
            max(len(X) / self.early_exaggeration / 4, 50)
            if self.learning_rate == "auto"
            else self.learning_rate
        )
        passes = self._descend(drawn, float(rate))
        embedding = drawn.points[:, : self.n_components].astype(np.float64)
        return self.fitted(
            data,
            embedding_=embedding,
            kl_divergence_=drawn.divergence(),
            n_iter_=passes - 1,
            learning_rate_=rate,
            rows_=X.copy(),
        )

    def _index(self, X: Array) -> Index:
        metric, options = Distance.of(self.metric, self.metric_params)
        check_given_distances(X, metric, square=True)
        return Index(embed(read_only(X), metric), np.arange(len(X)), metric, "auto", options)

    def _start(self, X: Array) -> Floats:
        if not isinstance(self.init, str):
            if (start := check_array(self.init)).shape != (len(X), self.n_components):
                raise ParameterError(
                    f"init must have the shape {(len(X), self.n_components)}. Got {start.shape}."
                )
            return np.asarray(start)
        start = 1e-4 * check_random_state(self.random_state).standard_normal((len(X), self.n_components))
        if self.init == "pca":
            found = spectrum.of_rows(X, np.arange(len(X)), min(self.n_components, *X.shape))
            axes = found.axes[found.scatters > 1e-12 * found.scatters[0]]
            if len(axes):
                scores = affine(X, None, found.mean, axes, np.zeros(len(axes)))
                start[:, : len(axes)] = 1e-4 * scores.T / scores[0].std()
        return np.asarray(start)

    def _descend(self, drawn: _Map, rate: float) -> int:
        """With momentum, and Jacobs's gain for each coordinate. Returns the number of passes."""
        best, since = np.inf, _EXAGGERATED
        for number in range(self.max_iter):
            checkpoint()
            if number in (0, _EXAGGERATED):
                velocity, gains = np.zeros_like(drawn.points), np.ones_like(drawn.points)
            if number % _BETWEEN_SORTS == 0:
                forces.sort_points(drawn.points, drawn.tree)
            is_early = number < _EXAGGERATED
            gradient = drawn.gradient(self.early_exaggeration if is_early else 1.0)
            gains = np.maximum(np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
            velocity = (0.5 if is_early else 0.8) * velocity - rate * gains * gradient
            drawn.points += velocity
            if not np.isfinite(velocity).all():
                raise InputError(f"The map diverged. Try a learning rate far under {rate:g}.")
            if not is_early and (number + 1) % _BETWEEN_CHECKS == 0:
                best, since = min((best, since), (drawn.divergence(), number))
                if (
                    number - since > self.n_iter_without_progress
                    or np.linalg.norm(gradient) <= self.min_grad_norm
                ):
                    break
        drawn.gradient(1.0)
        return int(number + 1)

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        """From its nearest row's place, each moves to where its neighbours' pulls balance."""
        check_given_distances(X, self.metric, square=False)
        rows = self._rows(X)
        with working(self.n_jobs):
            found = self._index(self.rows_).nearest(rows, min(_TO_PLACE, len(self.rows_)))
        shares, near = _affinities(found, _PLACING_PERPLEXITY), self.embedding_[found.rows]
        places = np.median(near[:, :3], axis=1)
        for _ in range(8):
            pulls = shares / (1 + np.sum((near - places[:, None]) ** 2, axis=2))
            places = np.einsum("rk,rkd->rd", pulls / pulls.sum(axis=1, keepdims=True), near)
        return np.where(found.distances[:, :1] == 0, near[:, 0], places)

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def check_fitted_state(self) -> None:
        require_array(
            self.rows_,
            np.float32 if self.rows_.dtype == np.float32 else np.float64,
            len(self.embedding_),
            self.n_features_in_,
        )
        self.rows_: Array = np.ascontiguousarray(self.rows_)


def _affinities(found: Neighbours, perplexity: float) -> Floats:
    parts = slices(len(found.rows), 2**15 // found.rows.shape[1] + 1)
    return np.vstack(each(lambda part: forces.affinities(found.distances[part] ** 2, perplexity), parts))
