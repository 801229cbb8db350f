"""Posteriors in closed form, as frozen SciPy distributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Posterior:
    parameter: Any
    """The parameter's distribution given the data."""
    predictive: Any
    """The distribution of the next observation."""
    map: Any
    """The parameter's most probable value."""


def _checked(data: Any, what: str, most: float | None = None, **positives: float) -> Floats:
    """With a `most`, the values must be whole numbers from 0 to that."""
    for name, value in positives.items():
        rules.POSITIVE.check("the prior", name, value)
    values = np.asarray(data, float).reshape(-1)
    if not np.isfinite(values).all() or (
        most is not None and (values != np.clip(values.round(), 0, most)).any()
    ):
        raise InputError(f"The data must be {what}, with none missing.")
    return values


def _mode_of_shares(counts: Floats) -> Floats:
    excess = np.maximum(counts - 1, 0)
    return np.asarray(excess / excess.sum() if excess.any() else counts / counts.sum())


def beta_bernoulli(data: Any, a: float = 1.0, b: float = 1.0) -> Posterior:
    """The chance of a 1, under a Beta(a, b) prior."""
    values = _checked(data, "zeros and ones", 1, a=a, b=b)
    a, b = a + values.sum(), b + len(values) - values.sum()
    return Posterior(
        stats.beta(a, b), stats.bernoulli(a / (a + b)), float(_mode_of_shares(np.array([a, b]))[0])
    )


def dirichlet_categorical(data: Any, prior: Any) -> Posterior:
    """The shares of the categories 0, 1 ..., with a Dirichlet `prior` count for each."""
    if (prior := np.asarray(prior, float)).ndim != 1 or not len(prior):
        raise InputError("The prior must be a list with a count for each category, as in [1, 1, 1].")
    values = _checked(data, f"category numbers below {len(prior)}", len(prior) - 1, prior=prior.min())
    counts = prior + np.bincount(values.astype(np.intp), minlength=len(prior))
    predictive = stats.rv_discrete(values=(np.arange(len(counts)), counts / counts.sum()))
    return Posterior(stats.dirichlet(counts), predictive, _mode_of_shares(counts))


def gamma_poisson(data: Any, shape: float = 1.0, rate: float = 1.0) -> Posterior:
    """The mean of counts, under a Gamma(shape, rate) prior."""
    values = _checked(data, "counts", np.inf, shape=shape, rate=rate)
    shape, rate = shape + values.sum(), rate + len(values)
    return Posterior(
        stats.gamma(shape, scale=1 / rate), stats.nbinom(shape, rate / (rate + 1)), max(shape - 1, 0) / rate
    )


def normal_mean(data: Any, noise_std: float, mean: float = 0.0, std: float = 1.0) -> Posterior:
    """The mean of Gaussian data of known spread, under a Normal(mean, std) prior."""
    values = _checked(data, "numbers", noise_std=noise_std, std=std)
    variance = 1 / (1 / std**2 + len(values) / noise_std**2)
    centre = float(mean + variance * (values - mean).sum() / noise_std**2)
    return Posterior(
        stats.norm(centre, variance**0.5), stats.norm(centre, (variance + noise_std**2) ** 0.5), centre
    )
