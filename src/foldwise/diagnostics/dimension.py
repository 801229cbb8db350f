"""How many dimensions the rows really fill, from their nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma

from foldwise.core import rules
from foldwise.core.arrays import Floats, read_only
from foldwise.core.errors import InputError
from foldwise.core.threads import each, slices, working
from foldwise.core.validation import as_matrix, check_finite
from foldwise.learners.neighbours.index import Index

FEWEST_ROWS, _MOST_REFERENCES = 10, 20_000


@dataclass(frozen=True, eq=False)
class Dimension:
    value: float
    """From how fast the number of neighbours grows with distance. It runs low above about ten."""
    local: Floats
    """For each row, in how many directions its neighbours spread evenly: two where two curves cross."""

    def __repr__(self) -> str:
        low, high = np.quantile(self.local, [0.05, 0.95])
        return f"Dimension({self.value:.1f}; {low:.1f} to {high:.1f} round nine in ten rows)"


def intrinsic_dimension(X: Any, n_neighbors: int | None = None) -> Dimension:
    """At the scale of `n_neighbors`, by default 10 to 40. More of them see past more noise.

    Distances are Euclidean, so scale the columns alike. Copies of a row count once.
    """
    (rules.NONE | rules.whole(4)).check("intrinsic_dimension", "n_neighbors", n_neighbors)
    check_finite(X := as_matrix(X, keep_sparse=False))
    X, copies = np.unique(X, axis=0, return_inverse=True)
    if len(X) < FEWEST_ROWS:
        raise InputError(f"The dimension needs at least {FEWEST_ROWS} distinct rows, and X has {len(X)}.")
    references = np.sort(np.random.default_rng(0).permutation(len(X))[:_MOST_REFERENCES])
    count = min(n_neighbors or int(np.clip(len(X) // 25, 10, 40)), len(references) - 1)
    index, nearer = Index(read_only(X), references, "euclidean", "auto"), count // 3

    def of_part(part: slice) -> Floats:
        distances, rows = index.nearest(X[part], count + 1)
        distances = np.where(distances[:, :1] == 0, distances[:, 1:], distances[:, :-1])
        return np.array([np.log(distances[:, -1] / distances[:, nearer - 1]), _evenness(X[rows])])

    with working():
        growth, local = np.hstack(each(of_part, slices(len(X), 2**20 // (count * X.shape[1]) + 16)))
    value = (digamma(count) - digamma(nearer)) / max(growth.mean(), 1e-12)
    return Dimension(min(float(value), X.shape[1]), np.clip(local, 1, X.shape[1])[copies])


def _evenness(neighbours: Floats) -> Floats:
    """(tr C)^2 / tr C^2 of each neighbourhood's covariance, with both corrected for how few rows it has."""
    offsets = neighbours - neighbours.mean(axis=1, keepdims=True)
    offsets /= np.abs(offsets).max(axis=(1, 2), keepdims=True)
    tall = offsets if offsets.shape[1] > offsets.shape[2] else offsets.swapaxes(1, 2)
    products, freedom = tall.swapaxes(1, 2) @ tall, neighbours.shape[1] - 1
    trace = np.trace(products, axis1=1, axis2=2)
    squares = np.sum(products**2, axis=(1, 2))
    return np.asarray(
        ((freedom + 1) * trace**2 - 2 * squares) / np.maximum(freedom * squares - trace**2, 1e-12)
    )
