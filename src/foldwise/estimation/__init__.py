"""Estimators and likelihood: how good a statistic is, maximum likelihood, priors and posteriors."""

from foldwise.estimation.conjugate import (
    Posterior,
    beta_bernoulli,
    dirichlet_categorical,
    gamma_poisson,
    normal_mean,
)
from foldwise.estimation.information import cross_entropy, kl_divergence
from foldwise.estimation.likelihood import Peak, maximum_a_posteriori, maximum_likelihood
from foldwise.estimation.sampling import Consistency, Sampling, consistency, resample, simulate

__all__ = [
    "Consistency",
    "Peak",
    "Posterior",
    "Sampling",
    "beta_bernoulli",
    "consistency",
    "cross_entropy",
    "dirichlet_categorical",
    "gamma_poisson",
    "kl_divergence",
    "maximum_a_posteriori",
    "maximum_likelihood",
    "normal_mean",
    "resample",
    "simulate",
]
