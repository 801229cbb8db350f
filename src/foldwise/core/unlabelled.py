"""The bases for learners that need no target."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.core.family import Data, Family, OnRows, Path, Response
from foldwise.core.learner import Learner
from foldwise.core.validation import as_weights, column_names


def without_target(family: Family[Any], X: Any, fit_params: Mapping[str, Any]) -> Data:
    """For `Family.load`. The targets are zeros."""
    matrix = family.training_matrix(X)
    weight = as_weights(fit_params.get("sample_weight"), matrix.shape[0])
    return Data(matrix, np.zeros(matrix.shape[0]), weight, None, column_names(X))


class Models(Path):
    """A path that is simply a list of fitted learners."""

    to_predict = ("models",)

    def __init__(self, data: Data, models: Sequence[Any]) -> None:
        self.data, self.models = data, models

    def predict(self, X: Matrix, response: Response) -> Array:
        return np.array([model.respond(X, response) for model in self.models])

    def model(self, index: int) -> Any:
        return self.models[index]

    def trouble(self, index: int) -> str:
        return str(self.models[index].trouble())


class EachAlone(OnRows):
    """Candidates that share nothing but the checks on the data. Each has `learned(data, rows)`."""

    shares = "the checks on the data"

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        return without_target(self, X, fit_params)

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return Models(data, [learner.learned(data, rows) for learner in learners])


class Unlabelled(Learner):
    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """`y` is there only for pipelines."""
        return super().fit(X, None)

    def respond(self, X: Matrix, response: Response) -> Array:
        """For rows that have been checked, and have lost their names on the way."""
        nameless = object.__new__(type(self))
        nameless.__dict__ = {name: value for name, value in vars(self).items() if name != "feature_names_in_"}
        return np.asarray(getattr(nameless, response)(X))

    def trouble(self) -> str:
        """For `Path.trouble`."""
        return "" if getattr(self, "converged_", True) else "did not converge; raise max_iter or tol"
