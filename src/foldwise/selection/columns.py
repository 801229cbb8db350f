"""The user's rows as a matrix with named columns, for the checks that look inside X."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.validation import densify
from foldwise.selection.sample import Sample

_NEEDED = "This check needs X as a frame or a matrix of numbers."


class Source(NamedTuple):
    """Examples that are more than a row of numbers: rows with text, or bags of rows."""

    X: Any
    step: Any
    """An unfitted step that makes a matrix of them."""
    spans: Mapping[int, slice]
    """For a column of text, the columns of X that hold its words."""


class Columns(NamedTuple):
    """Categories are codes, which `levels` names. Missing values are NaN."""

    matrix: Floats
    names: Sequence[str]
    levels: Mapping[str, Sequence[str]]
    source: Source | None = None

    @property
    def X(self) -> Any:
        """What a model is given."""
        return self.matrix if self.source is None else self.source.X

    @property
    def categorical(self) -> list[int]:
        return [at for at, name in enumerate(self.names) if name in self.levels]

    def value_in_words(self, name: str, value: float) -> str:
        if np.isnan(value):
            return "missing"
        if name not in self.levels:
            return f"{value:.10g}"
        return self.levels[name][int(value)] if value >= 0 else "rare"

    def cell(self, row: int, name: str) -> str:
        return self.value_in_words(name, self.matrix[row, list(self.names).index(name)])

    def standardized(self, rows: Rows) -> Floats:
        """For distances: numbers in standard units, with zero if missing, and categories' indicators."""
        return self.encoded(rows)[0]

    def encoded(self, rows: Rows) -> tuple[Floats, Rows]:
        """The same, and which column each of those came from."""
        parts = {}
        for at, values in enumerate(self.matrix[rows].T):
            known = values[~np.isnan(values)]
            if self.names[at] in self.levels:
                codes, counts = np.unique(known, return_counts=True)
                parts[at] = values[:, None] == codes[np.argsort(-counts, kind="stable")[:20]]
            elif len(known) and np.ptp(known):
                parts[at] = np.nan_to_num((values - known.mean()) / known.std())[:, None]
        parts = parts or {0: np.zeros((len(rows), 1))}
        owners = np.repeat(list(parts), [part.shape[1] for part in parts.values()])
        return np.hstack(list(parts.values()), dtype=np.float64), owners

    @classmethod
    def of(cls, matrix: Floats, features: Sequence[Any]) -> Columns:
        """From a table's features, each with a name and perhaps levels."""
        levels = {feature.name: feature.levels for feature in features if feature.levels is not None}
        return cls(np.ascontiguousarray(matrix), [feature.name for feature in features], levels)


def columns_of(X: Any) -> Columns:
    if isinstance(X, Columns):
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        try:
            matrix = np.asarray(densify(X) if sparse.issparse(X) else X, np.float64)
        except (ValueError, TypeError) as error:
            raise InputError(f"{_NEEDED} {error}") from error
        if matrix.ndim != 2:
            raise InputError(f"{_NEEDED} Got the shape {matrix.shape}.")
        return Columns(matrix, [f"x{at}" for at in range(matrix.shape[1])], {})
    matrix, levels = np.empty(frame.shape), {}
    for at, column in enumerate(frame.iter_columns()):
        values, missing = column.to_numpy(), column.is_null().to_numpy()
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            matrix[~missing, at] = values[~missing].astype(np.float64)
        else:
            names, matrix[~missing, at] = np.unique(values[~missing].astype(str), return_inverse=True)
            levels[str(column.name)] = names.tolist()
        matrix[missing, at] = np.nan
    return Columns(matrix, list(map(str, frame.columns)), levels)


def describing(sample: Sample, X: Any) -> Columns:
    """The columns of a sweep's rows: their own, or those of another X that stands in for them."""
    columns = columns_of(sample.X if X is None else X)
    if len(columns.matrix) != len(sample):
        raise InputError(
            f"X has {len(columns.matrix):,} rows, and the sweep had {len(sample):,}. Give the same rows."
        )
    return columns
