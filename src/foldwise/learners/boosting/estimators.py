"""Gradient boosting as scikit-learn estimators."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.core.family import Response
from foldwise.core.learner import Learner
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.learners.boosting.family import Boosting
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.losses.distances import Absolute, Quantile, Squared
from foldwise.losses.likelihoods import Gamma, Poisson, log_loss_of
from foldwise.losses.loss import Loss
from foldwise.losses.responses import respond

_LOSSES = {"squared_error": Squared, "absolute_error": Absolute, "gamma": Gamma, "poisson": Poisson}
_RULES = {
    "learning_rate": rules.POSITIVE,
    **dict.fromkeys(["max_iter", "min_samples_leaf", "n_iter_no_change"], rules.whole(1)),
    "max_leaf_nodes": rules.NONE | rules.whole(2),
    "max_depth": rules.NONE | rules.whole(1),
    **dict.fromkeys(["l2_regularization", "tol"], rules.number()),
    "max_features": rules.FRACTION,
    "max_bins": Rule(lambda value: rules.whole(2).accepts(value) and value <= 255, "an int from 2 to 255"),
    "categorical_features": rules.one_of(None, "from_dtype") | rules.SEQUENCE,
    **dict.fromkeys(["monotonic_cst", "interaction_cst"], rules.only(None)),
    "warm_start": rules.BOOLEAN,
    "verbose": rules.VERBOSE,
    "early_stopping": rules.one_of("auto") | rules.BOOLEAN,
    "scoring": rules.only("loss"),
    "validation_fraction": rules.NONE | rules.SHARE | rules.whole(2),
    "random_state": rules.SEED,
}


class _Boosted(Learner):
    trees_: Ensemble
    baseline_: Floats

    def loss_for(self, classes: int) -> Loss:
        raise NotImplementedError

    def _respond(self, X: Any, response: Response) -> Array:
        rows = self._rows(X)
        [sums] = self.trees_.sums(rows, None, [0, len(self.trees_)], len(self.baseline_))
        return respond(self.baseline_ + sums, self._loss, response)

    def _staged(self, X: Any, response: Response) -> Iterator[Array]:
        rows = self._rows(X)
        scores, outputs = self.baseline_, len(self.baseline_)
        for tree in range(0, len(self.trees_), outputs):
            scores = scores + self.trees_.sums(rows, None, [tree, tree + outputs], outputs)[0]
            yield respond(scores, self._loss, response)

    @property
    def _loss(self) -> Loss:
        return self.loss_for(len(getattr(self, "classes_", ())))

    def check_fitted_state(self) -> None:
        self.trees_.check_for(self.n_features_in_)
        require_array(self.baseline_, np.float64, self._loss.outputs)
        require(
            self.trees_.value.shape[1] == 1 and len(self.trees_) % len(self.baseline_) == 0,
            "a round lacks a tree",
        )


class HistGradientBoostingRegressor(RegressorMixin, _Boosted):  # type: ignore[misc]
    """Boosted trees on binned columns, with the parameters and attributes of scikit-learn's.

    A frame's columns of categories or text are split as categories. Past the `max_bins` commonest, a category
    counts as missing, as does one that training never saw.
    """

    family = Boosting()
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        "loss": rules.only(*_LOSSES, "quantile"),
        "quantile": rules.NONE | rules.SHARE,
    }

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-07,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def loss_for(self, classes: int) -> Loss:
        if self.loss != "quantile":
            return _LOSSES[self.loss]()
        if self.quantile is None:
            raise ParameterError("loss='quantile' needs a quantile between 0 and 1.")
        return Quantile(self.quantile)

    def predict(self, X: Any) -> Floats:
        return self._respond(X, "predict")

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        return self._staged(X, "predict")


class HistGradientBoostingClassifier(ClassifierMixin, _Boosted):  # type: ignore[misc]
    """As `HistGradientBoostingRegressor`, for classes."""

    family = Boosting()
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        "loss": rules.only("log_loss"),
        "class_weight": rules.CLASS_WEIGHT,
    }
    classes_: Array

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-07,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._keep(locals())

    def loss_for(self, classes: int) -> Loss:
        return log_loss_of(classes)

    def predict(self, X: Any) -> Array:
        positions = self._respond(X, "predict")
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Floats:
        return self._respond(X, "predict_proba")

    def decision_function(self, X: Any) -> Floats:
        return self._respond(X, "decision_function")

    def staged_predict(self, X: Any) -> Iterator[Array]:
        return (self.classes_[positions] for positions in self._staged(X, "predict"))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        return self._staged(X, "predict_proba")

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        return self._staged(X, "decision_function")
