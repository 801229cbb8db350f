"""The distances that neighbours take, and a plain search for those that have no compiled one."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from foldwise.compiled.tiles import LARGEST, SQUARED, SUMMED
from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.threads import checkpoint, slices

_NORMS = {"manhattan": SUMMED, "chebyshev": LARGEST} | dict.fromkeys(
    ["euclidean", "cosine", "haversine"], SQUARED
)
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev"}
_OPTIONS = {"minkowski": {"p"}, "seuclidean": {"V"}, "mahalanobis": {"VI"}}
_PLAIN = ("sqeuclidean", "braycurtis", "canberra", "correlation", "hamming", "jaccard", "dice")
OVERFLOW = "X holds values so large that their distances overflow. Rescale them."
METRIC = rules.only(*_NORMS, *_ALIASES, *_OPTIONS, *_PLAIN, "precomputed") | rules.FUNCTION
METRIC_PARAMS = rules.NONE | rules.instance(dict, "a dict")


class Distance(NamedTuple):
    """`metric` is a name, or a function of two rows."""

    metric: Any
    options: dict[str, Any]

    @classmethod
    def of(cls, metric: Any, options: dict[str, Any] | None, p: float = 2) -> Distance:
        """From scikit-learn's parameters, under its simplest name."""
        options = {name: value for name, value in (options or {}).items() if value is not None}
        if callable(metric):
            return cls(metric, options)
        if metric == "minkowski":
            options = {"p": p} | options
            if len(options) == 1 and options["p"] in (1, 2, np.inf):
                return cls({1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}[options["p"]], {})
        if metric == "mahalanobis" and "V" in options:
            options["VI"] = np.linalg.inv(options.pop("V"))
        needed = _OPTIONS.get(metric, set())
        if options.keys() - ({"w"} if metric == "minkowski" else set()) != needed:
            raise ParameterError(
                f"The metric {metric!r} takes {sorted(needed) or 'nothing'} in metric_params. "
                f"Got {sorted(options)}."
            )
        return cls(_ALIASES.get(metric, metric), options)

    @property
    def norm(self) -> float | None:
        """What the compiled searches measure, if they can."""
        if self.metric != "minkowski":
            return None if callable(self.metric) else _NORMS.get(self.metric)
        return float(self.options["p"]) if len(self.options) == 1 and self.options["p"] > 0 else None

    def search(self, X: Array, rows: Rows, queries: Array, distances: Floats, nearest: Rows) -> None:
        """Fill the last two with each query's nearest among `rows` of X. It measures every pair."""
        k = distances.shape[1]
        references = X[:0] if self.metric == "precomputed" else X[rows]
        for part in slices(len(queries), 2**20 // len(rows)):
            checkpoint()
            if self.metric == "precomputed":
                table = queries[part][:, rows]
            elif self.metric in ("jaccard", "dice"):
                table = np.nan_to_num(cdist(queries[part] != 0, references != 0, self.metric))
            else:
                table = cdist(queries[part], references, self.metric, **self.options)
            if not (table >= 0).all():
                raise InputError(f"The metric {self.metric!r} gave a distance that is negative or NaN.")
            query, place = np.nonzero(table <= np.partition(table, k - 1)[:, k - 1, None])
            chosen = place[first_of_each(query, table[query, place], len(table), k)]
            distances[part] = np.take_along_axis(table, chosen, axis=1)
            nearest[part] = rows[chosen]


def first_of_each(query: Rows, distances: Floats, count: int, k: int) -> Rows:
    """Of pairs listed by query and then by row, the places of each of `count` queries' k nearest."""
    order = np.lexsort((distances, query))
    return np.asarray(order[np.searchsorted(query, np.arange(count))[:, None] + np.arange(k)])


def check_given_distances(X: Any, metric: Any, *, square: bool) -> None:
    """In a sparse graph a missing cell is far away, and making it dense would put it at zero."""
    if metric == "precomputed" and sparse.issparse(X):
        raise InputError("foldwise does not support a sparse graph of distances. Pass a dense matrix.")
    if metric == "precomputed" and square and len(set(np.shape(X))) > 1:
        raise InputError(f"Precomputed distances must be a square matrix. Got the shape {np.shape(X)}.")
