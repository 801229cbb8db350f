"""k-means as a scikit-learn estimator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state

from foldwise.compiled.moments import Moments
from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.family import Data, Path
from foldwise.core.learner import Learner
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import each, slices
from foldwise.core.training import training_weights, weights_of, with_weight
from foldwise.core.unlabelled import EachAlone, Models, Unlabelled
from foldwise.core.validation import as_weights, check_finite
from foldwise.learners.clusters.lloyd import Points, Run, StreamedPoints
from foldwise.learners.clusters.panels import Frame, distances, nearest
from foldwise.learners.iterated import Iterated, Total
from foldwise.learners.sparsity import dense, in_faster_form


class _Clusterings(EachAlone, Iterated):
    takes_sparse = True

    def matrix(self, X: Any, check: bool = True) -> Matrix:
        return in_faster_form(super().matrix(X, check))

    def streamed_path(
        self, data: Data, rows: Rows, learners: Sequence[Any], total: Total, spreads: Moments
    ) -> Path:
        return Models(data, [learner.learned_from_stream(data, rows, total, spreads) for learner in learners])

    def training_matrix(self, X: Any) -> Matrix:
        return self.matrix(X, check=False)


def _against(
    centres: Floats, X: Matrix, rows: Rows, measure: Callable[[Any, Array], Array]
) -> tuple[Floats, float]:
    """`measure` of the rows against the centres, along the last axis, and the square of its unit."""
    origin, few = np.array(centres[0]), centres[1 :: len(centres) // 4 + 1]
    frame = Frame(origin, float(np.abs(few - origin).max(initial=0)) or 1.0, np.float64)
    packed = X.shape[1] if isinstance(X, np.ndarray) else 4
    laid_out, size = frame.centres(centres), 2**16 // (packed + len(centres) // 4) + 64

    def of_task(task: slice) -> list[Array]:
        parts = [rows[task][part] for part in slices(task.stop - task.start, size)]
        return [measure(frame.panels(X, part), laid_out)[:, : len(part)] for part in parts]

    parts = [part for parts in each(of_task, slices(len(rows), 8 * size)) for part in parts]
    return np.concatenate(parts, axis=1), frame.unit**2


def _tally(centres: Floats, data: Data, rows: Rows) -> tuple[Array, Floats]:
    """Each row's cluster, and each cluster's weight and scatter."""
    (labels, squares), unit = _against(centres, data.X, rows, nearest)
    labels = labels.astype(np.int32)
    shares = weights_of(rows, data.weight)
    return labels, np.array(
        [np.bincount(labels, terms, len(centres)) for terms in (shares, shares * squares * unit)]
    )


def _sizes(centres: Floats, data: Data, rows: Rows) -> Floats:
    return _tally(centres, data, rows)[1]


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Unlabelled):  # type: ignore[misc]
    """k-means, with the parameters and attributes of scikit-learn's. Either `algorithm` is Lloyd's.

    `transform` gives the distances to the centres, and `one_hot` the code of the nearest.
    """

    family = _Clusterings()
    rules: ClassVar[dict[str, Rule]] = {
        **dict.fromkeys(["n_clusters", "max_iter"], rules.whole(1)),
        "init": rules.only("k-means++", "random") | rules.SEQUENCE,
        "n_init": rules.one_of("auto") | rules.whole(1),
        "tol": rules.number(),
        "verbose": rules.VERBOSE,
        "random_state": rules.SEED,
        "copy_x": rules.BOOLEAN,
        "algorithm": rules.one_of("lloyd", "elkan"),
    }
    cluster_centers_: Floats

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return Learner.fit(self, X, None, sample_weight)

    def learned(self, data: Data, rows: Rows) -> Self:
        weight, count = training_weights(data, rows), self.n_clusters
        kept = with_weight(rows, weight)
        if len(kept) < count:
            raise InputError(f"n_samples={len(kept)} should be >= n_clusters={count}.")
        points = Points(data.X, kept, weight, count)
        random = check_random_state(self.random_state)
        starts = self.n_init if isinstance(self.init, str) else 1
        if starts == "auto":
            starts = 10 if self.init == "random" else 1
        best = min(
            (points.settle(self._start(points, random), self.max_iter, self.tol) for _ in range(starts)),
            key=lambda run: run.inertia,
        )
        labels, sizes = _tally(best.centres, data, rows)
        return self._holding(data, best, sizes, labels_=labels)

    def learned_from_stream(self, data: Data, rows: Rows, total: Total, spreads: Moments) -> Self:
        """It starts from the sample's own clusters, unless `init` is an array. It has no `labels_`."""
        points = StreamedPoints(data.X, rows, self.n_clusters, total, spreads)
        start = (
            self.learned(data, rows).cluster_centers_
            if isinstance(self.init, str)
            else self._start(points, None)
        )
        run = points.settle(start, self.max_iter, self.tol)
        return self._holding(data, run, total(partial(_sizes, run.centres)))

    def _holding(self, data: Data, run: Run, sizes: Floats, **more: Any) -> Self:
        masses, scatters = sizes
        return self.fitted(
            data,
            cluster_centers_=run.centres,
            inertia_=float(scatters.sum()),
            n_iter_=run.passes,
            cluster_variances_=scatters / np.maximum(masses, 1e-300),
            **more,
        )

    def trouble(self) -> str:
        if (
            not hasattr(self, "labels_")
            or (found := np.count_nonzero(np.bincount(self.labels_))) == self.n_clusters
        ):
            return ""
        return f"found only {found} distinct clusters; X may have fewer distinct rows than n_clusters"

    def _start(self, points: Points, random: Any) -> Floats:
        if not isinstance(self.init, str):
            centres = check_array(self.init, dtype=np.float64)
            shape = self.n_clusters, points.X.shape[1]
            if centres.shape != shape:
                raise ParameterError(f"init must have the shape {shape}. Got {centres.shape}.")
            return np.asarray(centres)
        if self.init == "k-means++":
            return points.spread_out(random)
        drawn = random.choice(
            points.rows, self.n_clusters, replace=False, p=points.weight / points.weight.sum()
        )
        return np.asarray(dense(points.X[drawn]), np.float64)

    def _measured(self, X: Any, measure: Callable[[Any, Array], Any]) -> tuple[Floats, float]:
        rows = self._rows(X, check=False)
        found, unit = _against(self.cluster_centers_, rows, np.arange(rows.shape[0]), measure)
        if measure is not nearest or not np.isfinite(found[1]).all() or not found[1].all():
            check_finite(rows)
        return found, unit

    def predict(self, X: Any) -> Array:
        return np.asarray(self._measured(X, nearest)[0][0], np.int32)

    def transform(self, X: Any) -> Floats:
        squares, unit = self._measured(X, distances)
        return np.sqrt(squares[: len(self.cluster_centers_)].T * unit)

    def one_hot(self, X: Any) -> Floats:
        """A column for each cluster, with a one in that of the row's nearest centre."""
        return np.asarray(self.predict(X)[:, None] == np.arange(len(self.cluster_centers_)), np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia, which only rises with more clusters.

        To choose their number, see `find_clusters`.
        """
        (_, squares), unit = self._measured(X, nearest)
        weight = as_weights(sample_weight, len(squares))
        return -unit * float(squares.sum() if weight is None else squares @ weight)

    def silhouette_samples(self, X: Any) -> Floats:
        """(b - a) / max(a, b), for the root mean square distances to a row's own cluster and the next."""
        squares, unit = self._measured(X, distances)
        squares = squares[: len(self.cluster_centers_)] * unit
        if len(squares) == 1:
            return np.zeros(squares.shape[1])
        own = squares.argmin(axis=0), np.arange(squares.shape[1])
        reach = np.sqrt(squares + self.cluster_variances_[:, None])
        inside, reach[own] = reach[own], np.inf
        outside = reach.min(axis=0)
        return np.asarray((outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def check_fitted_state(self) -> None:
        require_array(self.cluster_centers_, np.float64, self.n_clusters, self.n_features_in_)
        require_array(self.cluster_variances_, np.float64, self.n_clusters)
