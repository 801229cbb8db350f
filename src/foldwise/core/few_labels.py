"""Families that also learn from rows without labels, which arrive as the fit argument `unlabelled`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.errors import InputError
from foldwise.core.family import Data, OnRows
from foldwise.core.validation import column_names


@dataclass(frozen=True)
class _WithUnlabelled(Data):
    unlabelled: Array | None = None


def unlabelled_in(data: Data) -> Array:
    """The unlabelled rows, of which there may be none. They belong to every training set."""
    rows = getattr(data, "unlabelled", None)
    return np.empty((0, data.X.shape[1])) if rows is None else rows


def _is_empty(rows: Any) -> bool:
    return not rows if isinstance(rows, (list, tuple)) else getattr(rows, "shape", ())[:1] == (0,)


class SemiSupervised(OnRows):
    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        data, given = super().load(learner, X, y, fit_params), fit_params.get("unlabelled")
        if given is None or _is_empty(given):
            return data
        try:
            rows = self.matrix(given)
        except ValueError as error:
            raise InputError(f"The unlabelled rows cannot be used. {error}") from error
        if rows.shape[1] != data.X.shape[1]:
            raise InputError(
                f"The unlabelled rows have {rows.shape[1]} columns, and X has {data.X.shape[1]}. "
                "Give both the same columns."
            )
        names = column_names(given)
        if not (names is None or data.names is None or np.array_equal(names, data.names)):
            raise InputError("The unlabelled rows must have the columns of X, in the same order.")
        return _WithUnlabelled(**vars(data), unlabelled=rows)
