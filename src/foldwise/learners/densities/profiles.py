"""Kernel densities with bumps other than the normal one. A bump is a function of r = distance / bandwidth."""

from collections.abc import Callable

import numpy as np
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp

from foldwise.core.arrays import Array, Floats
from foldwise.core.threads import each, slices

BOUNDED: dict[str, Callable[[Floats], Array]] = {
    "tophat": lambda r: np.less(r, 1),
    "epanechnikov": lambda r: np.maximum(1 - r * r, 0),
    "linear": lambda r: np.maximum(1 - r, 0),
    "cosine": lambda r: np.sin(np.pi / 2 * np.maximum(1 - r, 0)),
}
"""These are zero from r = 1 on. The one other is "exponential", exp(-r)."""


def _log_volume(name: str, width: int) -> float:
    """Under a bump of bandwidth one: the unit ball's volume, times the mean height over the ball."""
    ball = width / 2 * np.log(np.pi) - gammaln(width / 2 + 1)
    if name not in BOUNDED:
        return float(ball + gammaln(width + 1))
    return float(ball + np.log(quad(lambda share: BOUNDED[name](share ** (1 / width)), 0, 1)[0]))


def log_densities(name: str, X: Array, centres: Floats, weight: Floats, bandwidths: Floats) -> Floats:
    """Of shape (bandwidths, rows). A row that no bump reaches has minus infinity."""

    def log_sum(r: Floats, weight: Floats) -> Floats:
        if name not in BOUNDED:
            return np.asarray(logsumexp(-r, axis=1, b=weight))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(BOUNDED[name](r) @ weight))

    width, sums = X.shape[1], np.empty((len(bandwidths), len(X)))
    reach = bandwidths.max() * 1.001 if name in BOUNDED else np.inf
    # Rows that lie together in the first two columns are reached by the same few centres.
    own_places, places = X[:, :2].T.astype(np.float64), centres[:, :2].T.copy()
    order = np.lexsort((own_places[-1], own_places[0] // (2 * reach)))

    def fill(task: slice) -> None:
        rows = order[task]
        box = own_places[:, rows, None]
        near = ((places >= box.min(axis=1) - reach) & (places <= box.max(axis=1) + reach)).all(axis=0)
        own, shares = (centres, weight) if near.all() else (centres[near], weight[near])
        for part in slices(len(rows), 2**17 // (len(own) + 1)):
            distances = cdist(X[rows[part]], own)
            sums[:, rows[part]] = [log_sum(distances / bandwidth, shares) for bandwidth in bandwidths]

    each(fill, slices(len(X), max(2**17 // len(centres), 64)))
    return np.asarray(sums - width * np.log(bandwidths)[:, None] - _log_volume(name, width))
