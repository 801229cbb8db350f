"""How far a model's distribution is from the data's, in nats."""

from typing import Any

import numpy as np
from scipy import stats

from foldwise.core.errors import InputError


def cross_entropy(model: Any, data: Any) -> float:
    """The mean of -log p(row). `model` is a frozen SciPy distribution, or a function that gives log p."""
    log_density = getattr(model, "logpdf", None) or getattr(model, "logpmf", model)
    logs = np.asarray(log_density(np.asarray(data)), float)
    if not logs.size or np.isnan(logs).any():
        raise InputError("The model gave no log-density for some of the data. Is any of it missing?")
    return -float(logs.mean())


def kl_divergence(model: Any, data: Any, *, discrete: bool | None = None) -> float:
    """KL(data, model): the cross-entropy less the data's own entropy, which no model can change.

    For discrete data that is the entropy of the observed shares. For one continuous variable it is estimated
    from the spacing of the values, so a good model can come out slightly under zero. By default, data is
    discrete if the model has `logpmf` or the values are not floats.
    """
    data = np.asarray(data)
    if discrete is None:
        discrete = hasattr(model, "logpmf") or (not hasattr(model, "logpdf") and data.dtype.kind != "f")
    if discrete:
        return cross_entropy(model, data) - float(
            stats.entropy(np.unique(data, axis=0, return_counts=True)[1])
        )
    with np.errstate(divide="ignore"):
        entropy = float(stats.differential_entropy(data)) if data.ndim == 1 and len(data) >= 10 else np.nan
    if not np.isfinite(entropy):
        raise InputError(
            "The entropy of continuous data needs one variable with ten or more values, few of them equal."
        )
    return cross_entropy(model, data) - entropy
