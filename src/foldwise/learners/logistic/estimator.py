"""Logistic regression as a scikit-learn estimator."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.core.learner import LogProbabilities
from foldwise.core.required import require
from foldwise.core.rules import Rule
from foldwise.learners.linear.estimators import LinearModel
from foldwise.learners.logistic.family import Logistics
from foldwise.losses.likelihoods import log_loss_of

_UNSET = "deprecated"
"""scikit-learn's default for the parameters that it is phasing out. They work here with no warning."""
_SOLVERS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)


def _or_one(setting: Any) -> float:
    return 1.0 if setting == _UNSET else float(setting)


class LogisticRegression(LogProbabilities, ClassifierMixin, LinearModel):  # type: ignore[misc]
    """Logistic or softmax regression, with the parameters and attributes of scikit-learn's.

    Set the penalty by `alpha` or by `C`, which is 1 / alpha. `l1_ratio` is 0 for L2 and 1 for L1. Every
    `solver` is Newton's method: `max_iter` counts its rounds, and it stops when a step would gain under `tol`
    squared of the objective. "liblinear" keeps its own objective, for two classes, in which the intercept is
    the penalized slope of a column that holds `intercept_scaling`.

    `coef_stderr_` and `intercept_stderr_` hold each estimate's spread over repeated samples, without the
    bias that a penalty brings. They are NaN with L1, for a coefficient that the data does not determine,
    and with a penalty where they would cost more than the fit: on a large table, or with over 60 coefficients
    and under five rows for each.
    """

    family = Logistics()
    rules: ClassVar[dict[str, Rule]] = {
        "penalty": rules.one_of(_UNSET, "l1", "l2", "elasticnet", None),
        "C": rules.POSITIVE | rules.one_of(math.inf, _UNSET),
        "alpha": rules.number(),
        "l1_ratio": rules.number(0, 1) | rules.NONE,
        "dual": rules.BOOLEAN | rules.one_of(_UNSET),
        "tol": rules.number(),
        "fit_intercept": rules.BOOLEAN,
        "intercept_scaling": rules.POSITIVE | rules.one_of(_UNSET),
        "class_weight": rules.CLASS_WEIGHT,
        "random_state": rules.SEED,
        "solver": rules.one_of(*_SOLVERS),
        "max_iter": rules.whole(1),
        "verbose": rules.VERBOSE,
        "warm_start": rules.BOOLEAN,
        "n_jobs": rules.JOBS,
    }
    classes_: Array

    def __init__(
        self,
        penalty: str | None = _UNSET,
        *,
        alpha: float = 1.0,
        C: float | str = _UNSET,
        l1_ratio: float | None = 0.0,
        dual: bool | str = _UNSET,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | str = _UNSET,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ParameterError("penalty='elasticnet' needs an l1_ratio from 0 to 1.")
        if self.C not in (1, _UNSET) and self.alpha != 1:
            raise ParameterError("alpha is 1 / C. Set only one of them.")

    @property
    def strength(self) -> float:
        """The penalty's weight beside the sum of losses."""
        return 0.0 if self.penalty is None else float(self.alpha / _or_one(self.C))

    @property
    def constant(self) -> float:
        """What liblinear's extra column holds, whose slope stands for the intercept, or else zero."""
        return _or_one(self.intercept_scaling) if self.solver == "liblinear" and self.fit_intercept else 0.0

    @property
    def l1_share(self) -> float:
        return {"l1": 1.0, "l2": 0.0}.get(self.penalty, self.l1_ratio or 0.0) if self.strength else 0.0

    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_.take((scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1))
        )

    def predict_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        return np.asarray(log_loss_of(len(self.classes_)).probabilities(scores.T[None])[0].T)

    def check_fitted_state(self) -> None:
        super().check_fitted_state()
        require(len(self.classes_) >= 2, "there are too few classes")
        outputs = log_loss_of(len(self.classes_)).outputs
        require(self.coef_.ndim == 2 and len(self.coef_) == outputs, "coef_ is for other classes")
