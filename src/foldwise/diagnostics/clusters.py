"""How many clusters there are, if any.

k-means is fitted on half of the rows, and judged on the other half.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.threads import working
from foldwise.core.validation import as_matrix, check_finite
from foldwise.learners.clusters.kmeans import KMeans
from foldwise.learners.neighbours.index import Index
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted

_MOST_ROWS, _SPLITS = 6000, 3
_STABLE, _LEVEL, _NEARLY_AS_GOOD = 0.75, 0.005, 0.7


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
        return lines(
            ax,
            {"Silhouette": Series(counts, silhouettes), "Stability": Series(counts, stabilities)},
            "Clusters",
            "",
        )


def find_clusters(X: Any, n_clusters: Iterable[int] = range(2, 21), *, seed: int = 0) -> Clusters:
    """The most clusters that are stable, parted by gaps, and have a silhouette near the best of those."""
    check_finite(every := as_matrix(X, keep_sparse=False))
    counts, random = sorted(set(n_clusters)), np.random.default_rng(seed)
    for count in counts:
        rules.whole(1).check("find_clusters", "n_clusters", count)
    with working():
        matrix = _without_strays(read_only(every[random.permutation(len(every))[:_MOST_ROWS]]))
        splits = [np.array_split(random.permutation(matrix), 2) for _ in range(_SPLITS)]
        trials = [
            Trial(int(count), *np.median([_tried(count, halves, seed) for halves in splits], axis=0).tolist())
            for count in counts
            if 1 < count <= len(matrix) // 10
        ]
        real = [one for one in trials if one.stability >= _STABLE and one.p_value < _LEVEL]
        best = max([0.0, *(one.silhouette for one in real)])
        count = max([1, *(one.n_clusters for one in real if one.silhouette >= _NEARLY_AS_GOOD * best)])
        model = KMeans(count, n_init=10 if count > 1 else 1, random_state=seed).fit(matrix)
        return Clusters(count, model, model.predict(every), trials)


def _without_strays(X: Array) -> Array:
    """A lone far row would take a centre of its own in whichever half held it."""
    if len(X) < 20:
        return X
    reach = Index(X, np.arange(len(X)), "euclidean", "auto").nearest(X, 5).distances[:, -1]
    return np.asarray(X[reach <= (4 * np.quantile(reach, 0.95) or np.inf)])


def _tried(count: int, halves: list[Floats], seed: int) -> tuple[float, float, float]:
    models = [KMeans(count, n_init=4, random_state=seed).fit(half) for half in halves]
    crossed = list(zip(models, halves[::-1], strict=True))
    silhouette = np.mean([model.silhouette_samples(rows).mean() for model, rows in crossed])
    first, second = (model.predict(np.vstack(halves)) for model in models)
    return (
        float(silhouette),
        _adjusted_rand(first, second, count),
        float(np.prod([_no_gap(*pair) for pair in crossed])),
    )


def _adjusted_rand(first: Rows, second: Rows, count: int) -> float:
    table = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    both, one, other, every = (
        np.sum(sizes * (sizes - 1.0)) for sizes in (table, table.sum(0), table.sum(1), table.sum())
    )
    chance = one * other / every
    return float((both - chance) / max((one + other) / 2 - chance, 1e-9))


def _no_gap(model: KMeans, rows: Floats) -> float:
    """The p-value, for the least parted pair, that midway between their centres rows are as dense as at
    one.
    """
    labels, squares, worst = model.predict(rows), model.transform(rows) ** 2, 0.0
    for one, other in combinations(range(model.n_clusters), 2):
        theirs, apart = (
            (labels == one) | (labels == other),
            np.sum(np.diff(model.cluster_centers_[[one, other]], axis=0) ** 2),
        )
        along = (squares[theirs, one] - squares[theirs, other]) / (apart or np.inf)
        at_one, midway, at_other = np.histogram(along, [-4 / 3, -2 / 3, -1 / 3, 1 / 3, 2 / 3, 4 / 3])[0][::2]
        worst = max(worst, bdtr(midway, midway + min(at_one, at_other), 0.5))
    return float(worst)
