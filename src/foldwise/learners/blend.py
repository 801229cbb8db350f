"""A weighted mean of several models' predictions or probabilities."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.metaestimators import available_if

from foldwise.core.arrays import Array, Floats
from foldwise.core.fitting import fit_with_unlabelled
from foldwise.core.required import require
from foldwise.core.threads import each


class Blend(BaseEstimator):  # type: ignore[misc]
    """`members` are all regressors or all classifiers, and `weights` add up to one."""

    def __init__(self, members: Any = (), weights: Any = ()) -> None:
        self.members, self.weights = members, weights

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        self.members_ = each(
            lambda member: fit_with_unlabelled(clone(member), X, y, unlabelled), self.members
        )
        return self

    def holding(self, fitted: list[Any]) -> Blend:
        """A copy whose members have been fitted elsewhere."""
        blend = Blend(self.members, self.weights)
        blend.members_ = fitted
        return blend

    @property
    def classes_(self) -> Array:
        return np.asarray(self.members_[0].classes_)

    def _mean(self, method: str, X: Any) -> Floats:
        terms = (
            weight * getattr(one, method)(X) for one, weight in zip(self.members_, self.weights, strict=True)
        )
        return np.asarray(sum(terms))

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._mean("predict_proba", X)

    def predict(self, X: Any) -> Array:
        return (
            self.classes_[self.predict_proba(X).argmax(axis=1)]
            if is_classifier(self)
            else self._mean("predict", X)
        )

    def check_fitted_state(self) -> None:
        require(
            len(self.members_) == len(self.weights) and np.isclose(sum(self.weights), 1),
            "a blend lacks a member",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if is_classifier(self.members[0]) else "regressor"
        return tags
