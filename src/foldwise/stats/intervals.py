"""An interval for a metric on new data, from held-out terms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from foldwise.core.arrays import Floats, Rows
from foldwise.stats.metrics import Metric


@dataclass(frozen=True)
class Estimate:
    """A metric's expected value on new data, with its 95% interval."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.value:.4g} (95% interval {self.low:.4g} to {self.high:.4g})"


def estimate(metric: Metric, terms: Floats, weight: Floats, cluster: Rows) -> Estimate:
    """The weighted mean of the terms, as the metric. Rows of one `cluster` count as one draw."""
    share = weight / weight.sum()
    risk = float(np.clip(terms @ share, *metric.limits))
    draws = int(np.count_nonzero(np.bincount(cluster, share)))
    if draws < 2 or not np.isfinite(risk):
        low, high = metric.limits if np.isfinite(risk) else (risk, risk)
    else:
        pulls = np.bincount(cluster, share * (terms - risk))
        low, high = _bounds(risk, float(pulls @ pulls) * draws / (draws - 1), draws, metric.limits)
    ends = sorted(float(metric.value(end)) for end in (low, high))
    return Estimate(float(metric.value(risk)), *ends)


def _bounds(risk: float, variance: float, draws: int, limits: tuple[float, float]) -> tuple[float, float]:
    floor, top = limits
    if np.isfinite(top):
        # Clopper and Pearson's interval, for as many trials as would give a rate this variance.
        rate = risk / top
        trials = rate * (1 - rate) * top**2 / variance if variance > 1e-20 and 0 < rate < 1 else draws
        errors, rest = rate * trials, (1 - rate) * trials
        low = betaincinv(errors, rest + 1, 0.025) if errors > 0 else 0.0
        return top * low, top * (betaincinv(errors + 1, rest, 0.975) if rest > 0 else 1.0)
    reach = stdtrit(draws - 1, 0.975) * np.sqrt(variance)
    if floor == 0 and risk > 0:
        # A mean of positive losses is skewed, and its logarithm much less so.
        return risk * np.exp(-reach / risk), risk * np.exp(reach / risk)
    return max(floor, risk - reach), risk + reach
