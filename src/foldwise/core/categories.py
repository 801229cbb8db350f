"""A frame's columns of categories, as numbers that mean the same in any frame."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from foldwise.core.arrays import Matrix
from foldwise.core.family import Data, Family
from foldwise.core.validation import column_names


def is_number(label: str) -> bool:
    try:
        return bool(np.isfinite(value := float(label))) and label in (repr(value), str(int(value)))
    except ValueError:
        return False


def number_for(label: str) -> float:
    """A label that is a number stands for itself, and any other for 48 bits of its digest."""
    return float(label) if is_number(label) else _digest(label)


def _digest(label: str) -> float:
    return float(
        int.from_bytes(hashlib.blake2b(label.encode(errors="surrogatepass"), digest_size=6).digest())
    )


def as_numbers(X: Any) -> tuple[Any, dict[int, list[str]]]:
    """X, and the labels of each column that held categories or text."""
    frame = nw.from_native(X, eager_only=True, pass_through=True) if hasattr(X, "columns") else X
    if not isinstance(frame, nw.DataFrame):
        return X, {}
    labels: dict[int, list[str]] = {
        at: []
        for at, kind in enumerate(frame.schema.values())
        if kind in (nw.Categorical, nw.Enum, nw.String)
    }
    if not labels:
        return X, {}
    matrix = np.full(frame.shape, np.nan)
    for at, column in enumerate(frame.iter_columns()):
        values = column.drop_nulls()
        if at in labels and len(values):
            values = values.cast(nw.String)
            labels[at] = sorted(values.unique().to_list())
            values = values.replace_strict(
                labels[at], list(map(number_for, labels[at])), return_dtype=nw.Float64
            )
        matrix[~column.is_null().to_numpy(), at] = values.to_numpy()
    return matrix, labels


class TakingLabels[Shared](Family[Shared]):
    """For a family that takes a frame's categories and text as they are."""

    def matrix(self, X: Any, check: bool = True) -> Matrix:
        return super().matrix(as_numbers(X)[0], check)

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        numbers, labels = as_numbers(X)
        return replace(super().load(learner, numbers, y, fit_params), names=column_names(X), labels=labels)
