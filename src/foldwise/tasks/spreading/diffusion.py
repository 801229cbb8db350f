"""Diffusion of labels over a graph of nearest neighbours (Zhou and others, 2004)."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from foldwise.compiled.jit import kernel
from foldwise.compiled.vector import DOUBLES, load, multiply_add, padded, splat, store
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint, each, slices
from foldwise.learners.neighbours.index import Neighbours

_DECAY = 4
_CELLS_PER_TASK = 2**21


def closeness(distances: Floats) -> Floats:
    """exp(-4 (d / r)^2), where r is each row's last distance: no unit of length is assumed."""
    reach = distances[:, -1:]
    return np.asarray(np.exp(-_DECAY * np.square(distances / np.where(reach > 0, reach, 1))))


class Graph:
    """S = D^(-1/2) W D^(-1/2), where W is `closeness` plus its transpose and D holds its row sums."""

    def __init__(self, found: Neighbours) -> None:
        self.found = found
        one_way = self._edges(closeness(found.distances))
        self.S = one_way + one_way.T
        roots = np.sqrt(self.S @ np.ones(len(found.rows)))
        self.S.data /= np.repeat(roots, np.diff(self.S.indptr)) * roots[self.S.indices]

    def _edges(self, values: Floats) -> sparse.csr_array:
        rows, k = values.shape
        return sparse.csr_array(
            (values.ravel(), self.found.rows.ravel(), np.arange(rows + 1) * k), (rows, rows)
        )

    def diffused(self, Y: Floats, alpha: float, steps: int) -> Floats:
        """The F that solves F = alpha S F + Y, both (rows, classes), in O(edges x classes) a step.

        The eigenvalues of S lie in [-1, 1], so Chebyshev's iteration applies. It has the guarantee of
        conjugate gradients, and needs no inner products.
        """
        S, width = self.S, padded(Y.shape[1], DOUBLES)
        source, earlier = np.zeros((2, len(Y), width))
        source[:, : Y.shape[1]] = Y
        edges = S.indptr.astype(np.intp), S.indices.astype(np.intp), alpha * S.data
        parts = slices(len(Y), _CELLS_PER_TASK // (width * (S.nnz // len(Y) + 1)))
        latest, omega = source.copy(), 2.0

        def advance(part: slice) -> None:
            _advance(*edges, source, latest, earlier, omega, part.start, part.stop)

        for _ in range(steps - 1):
            checkpoint()
            omega = 1 / (1 - alpha**2 * omega / 4)
            each(advance, parts)
            latest, earlier = earlier, latest
        return np.maximum(latest[:, : Y.shape[1]], 0)

    def nearest_along_edges(self, sources: Rows) -> Array:
        """For each row, the source with the shortest path to it, or a negative number if there is none."""
        lengths = self._edges(self.found.distances + np.finfo(float).tiny)
        return np.asarray(
            dijkstra(lengths, directed=False, indices=sources, min_only=True, return_predecessors=True)[2]
        )


def steps_needed(alpha: float, tol: float) -> int:
    """After so many, the norm of the error is at most `tol` times that of the solution."""
    rate = alpha / (1 + math.sqrt(1 - alpha**2))
    return math.ceil(math.log(tol / 2) / math.log(rate))


@kernel
def _advance(
    starts: Rows,
    ends: Rows,
    weights: Floats,
    source: Floats,
    latest: Floats,
    earlier: Floats,
    omega: float,
    first: int,
    last: int,
) -> None:
    """earlier += omega (alpha S latest + source - earlier), for some rows."""
    width = source.shape[1]
    for row in range(first, last):
        for lane in range(0, width, DOUBLES):
            at = row * width + lane
            inflow, old = load(source, at), load(earlier, at)
            for edge in range(starts[row], starts[row + 1]):
                inflow = multiply_add(splat(weights[edge]), load(latest, ends[edge] * width + lane), inflow)
            store(earlier, at, multiply_add(splat(omega), inflow - old, old))
