"""The baseline: predict the same for every row."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.family import Data, OnRows, Path, Response
from foldwise.core.learner import Learner
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.training import classes_in, training_weights, weights_of


class _ConstantPath(Path):
    def __init__(self, data: Data, rows: Rows, learner: Any) -> None:
        self.data, self.rows, self.learner = data, rows, learner
        weights, y = training_weights(data, rows), data.y[rows]
        weight = weights_of(rows, weights)
        if data.classes is not None:
            self.constant = np.bincount(y, weight, data.n_classes) / weight.sum()
        elif learner.strategy == "median":
            self.constant = np.quantile(y, 0.5, weights=weight, method="inverted_cdf")
        else:
            self.constant = np.average(y, weights=weight)

    def predict(self, X: Matrix, response: Response) -> Array:
        value = self.constant.argmax() if self.data.n_classes and response == "predict" else self.constant
        return np.full((1, len(X), *value.shape), value)

    def model(self, index: int) -> Any:
        if self.data.classes is None:
            return self.learner.fitted(self.data, constant_=float(self.constant))
        present = classes_in(self.data, self.rows)
        return self.learner.fitted(
            self.data, classes_=self.data.classes[present], class_prior_=self.constant[present]
        )


class _Constants(OnRows):
    shares = "the checks on the data"
    takes_missing = True

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return _ConstantPath(data, rows, learners[0])


class ConstantRegressor(RegressorMixin, Learner):  # type: ignore[misc]
    """Predicts the training rows' mean or median."""

    family = _Constants()
    rules: ClassVar[dict[str, Rule]] = {"strategy": rules.one_of("mean", "median")}

    def __init__(self, strategy: str = "mean") -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Floats:
        return np.full(len(self._rows(X)), self.constant_)

    def check_fitted_state(self) -> None:
        require_array(np.array(self.constant_), np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class ConstantClassifier(ClassifierMixin, Learner):  # type: ignore[misc]
    """Predicts each class's share of the training rows."""

    family = _Constants()
    rules: ClassVar[dict[str, Rule]] = {}

    def predict_proba(self, X: Any) -> Floats:
        rows = len(self._rows(X))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Any) -> Array:
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def check_fitted_state(self) -> None:
        require_array(self.class_prior_, np.float64, len(self.classes_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
