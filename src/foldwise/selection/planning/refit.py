"""The family of every other estimator: clone it and fit it. Everything works, and nothing is shared."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from foldwise.core.arrays import Array, Matrix
from foldwise.core.family import Blocks, Candidate, Data, Family, Path, Response
from foldwise.core.validation import as_sequences

_C_RANDOM_STATE = threading.Lock()


@dataclass(frozen=True)
class _Arguments(Data):
    params: Mapping[str, Any] = field(default_factory=dict)


class _Fitted(Path):
    def __init__(self, data: Data, estimator: Any) -> None:
        has_one_label = is_classifier(estimator) and np.shape(data.y)[1:] <= (1,)
        classes = getattr(estimator, "classes_", None) if has_one_label else None
        self.data = replace(data, classes=classes if isinstance(classes, np.ndarray) else None)
        self.estimator = estimator

    def predict(self, X: Matrix, response: Response) -> Array:
        predicted = getattr(self.estimator, response)(X)
        if hasattr(self.estimator, "sequence_metric"):
            return np.expand_dims(as_sequences(predicted), 0)
        predicted = np.asarray(predicted)
        if response == "predict" and (classes := self.data.classes) is not None:
            order = np.argsort(classes)
            predicted = order[np.searchsorted(classes, predicted.reshape(-1), sorter=order)]
        return np.expand_dims(predicted, 0)

    def model(self, index: int) -> Any:
        return self.estimator


def _draws_from_c(estimator: Any) -> bool:
    """liblinear and libsvm seed one generator for the whole process, so two at once would not repeat."""
    return (
        getattr(estimator, "solver", None) == "liblinear"
        or type(estimator).__name__.startswith("LinearSV")
        or getattr(estimator, "probability", None) is True
    )


class Refit(Family[_Arguments]):
    shares = "nothing"
    across_folds = False

    def matrix(self, X: Any, check: bool = True) -> Any:
        return X

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        return _Arguments(X, y, params=fit_params)

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> _Arguments:
        assert isinstance(data, _Arguments)
        return data

    def prepare_whole(self, data: Data, candidates: Sequence[Candidate]) -> _Arguments:
        return self.prepare(data, Blocks([]), candidates)

    def solve(self, shared: _Arguments, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        [candidate] = candidates
        estimator = clone(candidate.learner)
        with _C_RANDOM_STATE if _draws_from_c(estimator) else nullcontext():
            estimator.fit(*((shared.X,) if shared.y is None else (shared.X, shared.y)), **shared.params)
        return _Fitted(shared, estimator)
