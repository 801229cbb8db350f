"""A set of reference rows that answers nearest-neighbour queries by the method that suits it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats, Matrix, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.threads import Once, each, slices, thread_count
from foldwise.learners.neighbours import kd_tree, products, scan
from foldwise.learners.neighbours.distances import OVERFLOW, Distance
from foldwise.learners.sparsity import dense

_MOST_NEIGHBOURS_BY_TREE = 256


class Neighbours(NamedTuple):
    """For each query, nearest first and then by row: both of shape (queries, k)."""

    distances: Floats
    rows: Rows


def embed(X: Matrix, metric: Any, *, as_queries: bool = False) -> Matrix:
    """Rows in the space where the search is by a norm.

    Cosine distance is half the squared distance between unit vectors. A zero row is at distance one from
    everything, so it points along an axis of its own: one axis for references, another for queries.
    The haversine distance is the arc over the chord between points on a sphere.
    """
    if not isinstance(X, np.ndarray) and metric in products.METRICS:
        return products.unit_rows(X) if metric == "cosine" else X
    X = read_only(dense(X))
    if metric == "haversine":
        if X.shape[1] != 2:
            raise InputError("The haversine distance needs two columns: latitude and longitude, in radians.")
        north, east = X.T.astype(np.float64)
        return read_only(
            np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        )
    if metric != "cosine":
        return X
    largest = np.abs(X).max(axis=1, keepdims=True)
    unit = np.zeros((len(X), X.shape[1] + 2))
    np.divide(X, largest, out=unit[:, :-2], where=largest > 0, dtype=np.float64)
    unit[:, -1 - as_queries] = largest[:, 0] == 0
    unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    return read_only(unit)


class Index:
    """Some rows of `embedded`, which `embed` made."""

    def __init__(
        self, embedded: Matrix, rows: Rows, metric: Any, algorithm: str, options: dict[str, Any] | None = None
    ) -> None:
        distance = Distance(metric, options or {})
        self.plain, self.norm = distance if distance.norm is None else None, distance.norm
        self.X, self.rows, self.metric, self.algorithm = embedded, rows, metric, algorithm
        self._built: dict[Any, Once[Any]] = {scan: Once(), kd_tree: Once(), products: Once()}

    def _method(self, k: int) -> Any:
        if not isinstance(self.X, np.ndarray):
            return products
        if self.metric == "minkowski":
            return kd_tree
        if self.algorithm in ("kd_tree", "brute"):
            return kd_tree if self.algorithm == "kd_tree" else scan
        width = self.X.shape[1]
        few_columns = width <= scan.SEQUENTIAL_WIDTH and len(self.rows) >= 2 ** (1.5 * width + 5.7)
        return kd_tree if few_columns and k <= _MOST_NEIGHBOURS_BY_TREE else scan

    def nearest(self, queries: Matrix, k: int) -> Neighbours:
        if k > len(self.rows):
            raise InputError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {len(self.rows)}."
            )
        if isinstance(self.X, np.ndarray):
            queries = dense(queries)
        elif isinstance(queries, np.ndarray):
            queries = sparse.csr_array(queries, dtype=np.float64)
        count = queries.shape[0]
        found = Neighbours(np.empty((count, k)), np.empty((count, k), np.intp))
        if plain := self.plain:
            each(
                lambda part: plain.search(
                    self.X, self.rows, queries[part], found.distances[part], found.rows[part]
                ),
                slices(count, max(2**22 // len(self.rows), 16)),
            )
            return found
        method = self._method(k)
        norm = self.metric if method is products else self.norm
        structure = self._built[method].get(lambda: method.build(self.X, self.rows, norm))

        def fill(part: slice) -> None:
            points = embed(
                queries if part == slice(0, count) else queries[part], self.metric, as_queries=True
            )
            if method is not products:
                points = read_only(points.astype(np.float64, copy=False))
            distances = found.distances[part]
            method.search(self.X, structure, points, distances, found.rows[part])
            if self.metric == "euclidean":
                np.sqrt(distances, out=distances)
            elif self.metric == "minkowski" and self.norm:
                distances **= 1 / self.norm
            elif self.metric == "cosine":
                distances /= 2
            elif self.metric == "haversine":
                distances[:] = 2 * np.arcsin(np.minimum(np.sqrt(distances) / 2, 1))

        width = 256 if method is products else self.X.shape[1]
        cost = 2**16 + (0 if method is kd_tree else len(self.rows) * (width + 8))
        even_share = max(-(-count // thread_count()), 2**25 // cost, 8)
        each(fill, slices(count, min(max(2**28 // cost, 128), even_share)))
        if np.isinf(found.distances[:, -1]).any():
            raise InputError(OVERFLOW)
        return found

    def nearest_others(self, X: Matrix, part: slice, k: int) -> Neighbours:
        """The neighbours of X[part] other than each row itself, where the index holds all of X."""
        found = self.nearest(X[part], k + 1)
        itself = found.rows == np.arange(X.shape[0])[part, None]
        itself[:, -1] |= ~itself.any(axis=1)  # Its earlier copies can crowd a row out of its own list.
        return Neighbours(found.distances[~itself].reshape(-1, k), found.rows[~itself].reshape(-1, k))
