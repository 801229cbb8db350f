"""Guarantees on a classifier's error rate that hold for any distribution of independent rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.validation import as_labels, as_matrix

_MARGINS = 2.0 ** np.arange(-20, 21)


@dataclass(frozen=True)
class Bound:
    """With probability `confidence`, the true error rate is at most `bound`."""

    method: str
    error: float
    """On the rows given."""
    bound: float
    confidence: float
    vacuous: bool
    """Whether it promises no more than always guessing the commonest class."""

    def __repr__(self) -> str:
        vacuous = (
            " That is vacuous: always guessing the commonest class does as well." if self.vacuous else ""
        )
        return (
            f"Error rate {self.error:.3g}, and at most {self.bound:.3g} on new rows ({self.method}, "
            f"{self.confidence:.0%} confidence).{vacuous}"
        )


def generalization_bound(
    model: Any, X: Any, y: Any, *, method: str = "binomial", candidates: int = 1, confidence: float = 0.95
) -> Bound:
    """Bound a fitted classifier's true error rate.

    "binomial" (exact) and "hoeffding" need rows that the model was not trained on. If it was picked from
    several `candidates` on those rows, a union bound allows for that. "vc" and "margin" take the training
    rows of a linear classifier of two classes.
    """
    rules.one_of("binomial", "hoeffding", "vc", "margin").check("generalization_bound", "method", method)
    rules.whole(1).check("generalization_bound", "candidates", candidates)
    rules.number(0.5, 1 - 1e-12).check("generalization_bound", "confidence", confidence)
    if not hasattr(model, "classes_"):
        raise ParameterError(
            "These bounds are for a fitted classifier. A squared error has no limit to bound it by."
        )
    labels, classes = as_labels(y)
    predicted = np.asarray(model.predict(X))
    rows = len(labels)
    risk = (1 - confidence) / candidates
    if predicted.shape != labels.shape:
        raise InputError(f"X has {len(predicted):,} rows and y has {rows:,}. Give one label for each row.")
    wrong = predicted != classes[labels]
    error = float(wrong.mean())
    if method == "binomial":
        bound = 1.0 if wrong.all() else float(betaincinv(wrong.sum() + 1, rows - wrong.sum(), 1 - risk))
    elif method == "hoeffding":
        bound = error + math.sqrt(math.log(1 / risk) / (2 * rows))
    elif np.ndim(getattr(model, "coef_", 0)) != 2 or len(model.classes_) != 2:
        raise ParameterError(f"The {method} bound is for a linear classifier of two classes, with coef_.")
    elif method == "vc":
        dimension = min(model.coef_.shape[1] + 1, 2 * rows)
        bound = error + math.sqrt(
            (dimension * (math.log(2 * rows / dimension) + 1) + math.log(4 / risk)) / rows
        )
    else:
        bound = _by_margin(model, X, np.where(wrong, -1, 1) * np.abs(model.decision_function(X)), risk)
    return Bound(
        method, error, min(bound, 1.0), confidence, bool(bound >= 1 - np.bincount(labels).max() / rows)
    )


def _by_margin(model: Any, X: Any, margins: Floats, risk: float) -> float:
    """The ramp loss plus twice its Rademacher complexity, with a union over a fixed list of margins.

    The intercept is the weight of a column of ones, and the weights are scaled to length one.
    """
    X, rows = as_matrix(X, keep_sparse=True), len(margins)
    length = math.sqrt(float((model.coef_ @ model.coef_.T).sum() + np.square(model.intercept_).sum())) or 1.0
    complexity = math.sqrt(float((X * X).sum()) + rows) / rows
    ramps = np.array([np.clip(1 - margins / (length * margin), 0, 1).mean() for margin in _MARGINS])
    return float(
        (ramps + 2 * complexity / _MARGINS).min()
        + 3 * math.sqrt(math.log(2 * len(_MARGINS) / risk) / (2 * rows))
    )
