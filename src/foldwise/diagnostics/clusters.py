"""How many clusters there are, if any.

k-means is fitted on half of the rows, and judged on the other half.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bdtr

from foldwise.core import rules
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.threads import working
from foldwise.core.validation import as_matrix, check_finite
from foldwise.learners.clusters.kmeans import KMeans
from foldwise.learners.neighbours.index import Index
from foldwise.learners.sparsity import in_faster_form
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted

_MOST_ROWS, _SPLITS = 6000, 3
_STABLE, _LEVEL = 0.75, 0.005
"""Real clusters have at least this stability, and a p-value under this level."""
_NEARLY_AS_GOOD = 0.7


class Trial(NamedTuple):
    n_clusters: int
    silhouette: float
    stability: float
    """The adjusted Rand index between the two halves' clusterings."""
    p_value: float
    """Small if the rows thin out between every two clusters, as they do not where one cloud is cut up."""


@dataclass(frozen=True, eq=False)
class Clusters(Plotted):
    n_clusters: int
    """One if there are none."""
    model: KMeans
    """Fitted on up to 6,000 rows, without those that lie far from all others."""
    labels: Rows
    trials: list[Trial]

    def __repr__(self) -> str:
        if self.n_clusters == 1:
            most = f" into up to {self.trials[-1].n_clusters}" if self.trials else ""
            return f"No clusters: no way of splitting the rows{most} is both stable and parted by gaps."
        [own] = (one for one in self.trials if one.n_clusters == self.n_clusters)
        return (
            f"{self.n_clusters} clusters (held-out silhouette {own.silhouette:.2f}, stability "
            f"{own.stability:.2f})."
        )

    is_readable = True

    def plot(self, ax: Any = None) -> Any:
        counts, silhouettes, stabilities, _ = np.reshape(self.trials, (-1, 4)).T
        series = {"Silhouette": Series(counts, silhouettes), "Stability": Series(counts, stabilities)}
        return lines(ax, series, "Clusters", "")


def find_clusters(X: Any, n_clusters: Iterable[int] = range(2, 21), *, seed: int = 0) -> Clusters:
    """The most clusters that are stable, parted by gaps, and have a silhouette near the best of those."""
    check_finite(every := in_faster_form(as_matrix(X, keep_sparse=True)))
    counts, random = sorted(set(n_clusters)), np.random.default_rng(seed)
    for count in counts:
        rules.whole(1).check("find_clusters", "n_clusters", count)
    with working():
        matrix = _without_strays(every[random.permutation(every.shape[0])[:_MOST_ROWS]])
        orders = [random.permutation(matrix.shape[0]) for _ in range(_SPLITS)]
        turned = _in_few_columns(matrix)
        splits = [[turned[half] for half in np.array_split(order, 2)] for order in orders]
        trials = [
            Trial(int(count), *np.median([_tried(count, halves, seed) for halves in splits], axis=0).tolist())
            for count in counts
            if 1 < count <= matrix.shape[0] // 10
        ]
        real = [one for one in trials if one.stability >= _STABLE and one.p_value < _LEVEL]
        best = max([0.0, *(one.silhouette for one in real)])
        count = max([1, *(one.n_clusters for one in real if one.silhouette >= _NEARLY_AS_GOOD * best)])
        model = KMeans(count, n_init=10 if count > 1 else 1, random_state=seed).fit(matrix)
        return Clusters(count, model, model.predict(every), trials)


def _in_few_columns(X: Matrix) -> Matrix:
    """Rows as far apart as these, in no more columns than there are rows, where that repays finding them."""
    if isinstance(X, np.ndarray) and X.shape[1] > 2 * len(X):
        return np.linalg.qr((X - X.mean(axis=0, dtype=np.float64)).T, mode="r").T
    return X


def _without_strays(X: Matrix) -> Matrix:
    """A lone far row would take a centre of its own in whichever half held it."""
    if X.shape[0] < 20:
        return X
    index = Index(as_matrix(X, keep_sparse=True), np.arange(X.shape[0]), "euclidean", "auto")
    reach = index.nearest(X, 5).distances[:, -1]
    return X[reach <= (4 * np.quantile(reach, 0.95) or np.inf)]


def _tried(count: int, halves: list[Matrix], seed: int) -> tuple[float, float, float]:
    """The silhouette, stability and p-value of one split."""
    one, other = (KMeans(count, n_init=4, random_state=seed).fit(half) for half in halves)
    crossed = [(one, halves[1]), (other, halves[0])]
    silhouette = np.mean([model.silhouette_samples(rows).mean() for model, rows in crossed])
    by_one, by_other = (model.transform(rows) ** 2 for model, rows in crossed)
    stability = _adjusted_rand(
        np.append(one.labels_, by_one.argmin(axis=1)),
        np.append(by_other.argmin(axis=1), other.labels_),
        count,
    )
    p_value = _no_gap(one.cluster_centers_, by_one) * _no_gap(other.cluster_centers_, by_other)
    return float(silhouette), stability, p_value


def _adjusted_rand(first: Rows, second: Rows, count: int) -> float:
    table = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    both, one, other, every = (
        np.sum(sizes * (sizes - 1.0)) for sizes in (table, table.sum(0), table.sum(1), table.sum())
    )
    chance = one * other / every
    return float((both - chance) / max((one + other) / 2 - chance, 1e-9))


def _no_gap(centres: Floats, squares: Floats) -> float:
    """For the least parted pair of clusters, the p-value of rows being as dense midway as at the centres.

    `squares` holds each row's squared distance to each centre.
    """
    labels, apart = squares.argmin(axis=1), cdist(centres, centres, "sqeuclidean")
    # On the line to another centre, a row's own centre is at one, and midway is at zero.
    along = (squares - squares.min(axis=1, keepdims=True)) / np.where(apart, apart, np.inf)[labels]
    members = np.eye(len(centres))[labels].T
    central, midway = members @ (np.abs(along - 1) <= 1 / 3), members @ (along <= 1 / 3)
    midway, central = midway + midway.T, np.minimum(central, central.T)
    pairs = np.triu_indices(len(centres), 1)
    return float(bdtr(midway[pairs], (midway + central)[pairs].astype(int), 0.5).max())
