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
from foldwise.core.arrays import Floats, Rows
from foldwise.core.threads import working
from foldwise.core.validation import as_matrix, check_finite
from foldwise.learners.clusters.kmeans import KMeans
from foldwise.plotting.figures import Series, lines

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
class Clusters:
    n_clusters: int
    """One if there are none."""
    model: KMeans
    """Fitted on all rows."""
    trials: list[Trial]

    @property
    def labels(self) -> Rows:
        return np.asarray(self.model.labels_)

    def __repr__(self) -> str:
        if self.n_clusters == 1:
            return "No clusters: no way of splitting the rows is both stable and parted by gaps."
        [own] = (one for one in self.trials if one.n_clusters == self.n_clusters)
        return (
            f"{self.n_clusters} clusters (held-out silhouette {own.silhouette:.2f}, stability "
            f"{own.stability:.2f})."
        )

    def plot(self, ax: Any = None) -> Any:
        counts, silhouettes, stabilities, _ = np.reshape(self.trials, (-1, 4)).T
        return lines(
            ax,
            {"Silhouette": Series(counts, silhouettes), "Stability": Series(counts, stabilities)},
            "Clusters",
            "",
        )


def find_clusters(X: Any, n_clusters: Iterable[int] = range(2, 11), *, seed: int = 0) -> Clusters:
    """The most clusters that are stable, parted by gaps, and have a silhouette near the best of those."""
    check_finite(matrix := as_matrix(X, keep_sparse=False))
    counts, random = sorted(set(n_clusters)), np.random.default_rng(seed)
    for count in counts:
        rules.whole(1).check("find_clusters", "n_clusters", count)
    splits = [np.array_split(matrix[random.permutation(len(matrix))[:_MOST_ROWS]], 2) for _ in range(_SPLITS)]
    with working():
        trials = [
            Trial(int(count), *np.median([_tried(count, halves, seed) for halves in splits], axis=0).tolist())
            for count in counts
            if 1 < count <= len(matrix) // 10
        ]
        real = [one for one in trials if one.stability >= _STABLE and one.p_value < _LEVEL]
        best = max([0.0, *(one.silhouette for one in real)])
        count = max([1, *(one.n_clusters for one in real if one.silhouette >= _NEARLY_AS_GOOD * best)])
        return Clusters(count, KMeans(count, n_init=10 if count > 1 else 1, random_state=seed).fit(X), trials)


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
