"""The user's rows in whatever form they came, and how to take some of them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from foldwise.core.arrays import Floats, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.validation import as_weights


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Any, rows: Rows) -> Any:
    if X is None:
        return None
    return X.take(rows, axis=0) if type(X) is np.ndarray and X.flags.c_contiguous else _safe_indexing(X, rows)


def is_streamed(X: Any) -> bool:
    """A path to Parquet, or one of Dask's collections."""
    return isinstance(X, str | os.PathLike) or hasattr(X, "__dask_graph__")


def guarded(X: Any) -> Any:
    """Several steps are given the same array, so one that works in place must make its own copy."""
    return read_only(X) if type(X) is np.ndarray else X


@dataclass(frozen=True)
class Sample:
    """`params` are arguments of `fit`, named as a pipeline takes them. `weight` is for the last step."""

    X: Any
    y: Any
    weight: Floats | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    unlabelled: Any = None
    """Rows with no target, which every training set has."""
    stream: Any = None
    """The `StreamedRows` that these are a sample of, if they are to be learned from."""

    @classmethod
    def of(cls, X: Any, y: Any, weight: Any = None, params: Mapping[str, Any] | None = None) -> Sample:
        if hasattr(X, "action_space"):
            raise InputError("An environment has no rows to hold out. Use FittedQ().sweep(grid, env).")
        if is_streamed(X):
            raise InputError(
                "Only sweep and fit_table take a path or a Dask collection. Pass rows in memory here."
            )
        if not (type(X) is type(y) is np.ndarray and X.ndim and y.ndim and len(X) == len(y)):
            X, y = indexable(X, y)
        if X is None or count_rows(X) == 0:
            raise InputError("X has no rows.")
        params = dict(params or {})
        unlabelled = [params.pop(name) for name in list(params) if name.rpartition("__")[2] == "unlabelled"]
        return cls(X, y, as_weights(weight, count_rows(X)), params, *unlabelled[:1])

    def __len__(self) -> int:
        return count_rows(self.X)

    def rows(self, rows: Rows) -> Sample:
        def is_per_row(value: Any) -> bool:
            has_rows = isinstance(value, (list, tuple)) or len(getattr(value, "shape", ())) > 0
            return has_rows and count_rows(value) == len(self)

        params = {
            name: take(indexable(value)[0], rows) if is_per_row(value) else value
            for name, value in self.params.items()
        }
        return Sample(
            take(self.X, rows),
            take(self.y, rows),
            take(self.weight, rows),
            params,
            self.unlabelled,
            self.stream and self.stream.on(rows),
        )

    def params_of(self, prefix: str) -> dict[str, Any]:
        """The arguments for the step whose parameters start with `prefix`."""
        return {
            name.removeprefix(prefix): value for name, value in self.params.items() if name.startswith(prefix)
        }
