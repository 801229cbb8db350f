"""A frame's columns of categories, as numbers that mean the same in any frame."""

import hashlib
from typing import Any

import narwhals as nw
import numpy as np

from foldwise.core.arrays import Array


def _number_for(label: str) -> float:
    """A label that is a number stands for itself, and any other for 48 bits of its digest."""
    try:
        if np.isfinite(value := float(label)):
            return value if label in (repr(value), str(int(value))) else _digest(label)
    except ValueError:
        pass
    return _digest(label)


def _digest(label: str) -> float:
    return float(
        int.from_bytes(hashlib.blake2b(label.encode(errors="surrogatepass"), digest_size=6).digest())
    )


def as_numbers(X: Any) -> tuple[Any, Array | None]:
    """X, and which of its columns held categories or text. None if X is not a frame that has any."""
    frame = X if isinstance(X, np.ndarray) else nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return X, None
    labelled = np.array([kind in (nw.Categorical, nw.Enum, nw.String) for kind in frame.schema.values()])
    if not labelled.any():
        return X, None
    matrix = np.full(frame.shape, np.nan)
    for target, column, has_labels in zip(matrix.T, frame.iter_columns(), labelled, strict=True):
        present = ~column.is_null().to_numpy()
        values = column.drop_nulls()
        if has_labels and present.any():
            values = values.cast(nw.String)
            labels = values.unique().to_list()
            values = values.replace_strict(
                labels, [_number_for(label) for label in labels], return_dtype=nw.Float64
            )
        target[present] = values.to_numpy()
    return matrix, labelled
