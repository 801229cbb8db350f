"""Kernel densities with bumps other than the normal one. A bump is a function of r = distance / bandwidth."""

from collections.abc import Callable

import numpy as np
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp

from foldwise.core.arrays import Array, Floats
from foldwise.core.threads import each, slices

BOUNDED: dict[str, Callable[[Floats], Floats]] = {
    "tophat": np.ones_like,
    "epanechnikov": lambda r: 1 - r * r,
    "linear": lambda r: 1 - r,
    "cosine": lambda r: np.cos(np.pi / 2 * r),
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

    def log_sum(r: Floats) -> Floats:
        if name not in BOUNDED:
            return np.asarray(logsumexp(-r, axis=1, b=weight))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.where(r < 1, BOUNDED[name](r), 0) @ weight))

    def of_part(part: slice) -> list[Floats]:
        distances = cdist(X[part], centres)
        return [log_sum(distances / bandwidth) for bandwidth in bandwidths]

    sums, width = np.hstack(each(of_part, slices(len(X), 2**17 // len(centres)))), X.shape[1]
    return np.asarray(sums - width * np.log(bandwidths)[:, None] - _log_volume(name, width))
