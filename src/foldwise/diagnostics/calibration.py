"""Whether held-out probabilities mean what they say."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.result import SweepResult, Which


@dataclass(frozen=True, eq=False)
class Calibration(Plotted):
    """By bins of equal count: the mean probability, and how often it came true, with a 95% interval.

    The probability is the second class's or, with more than two, that of the likeliest class.
    """

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats
    counts: Rows
    error: float
    """The mean distance between the two."""
    p_value: float
    """Of so large a distance, if the probabilities were right."""

    def plot(self, ax: Any = None) -> Any:
        series = {
            "Held out": Series(self.predicted, self.observed, self.low, self.high),
            "Ideal": Series([0, 1], [0, 1], dashed=True),
        }
        return lines(ax, series, "Predicted probability", "Observed share")


def calibration(result: SweepResult, candidate: Which | None = None) -> Calibration:
    """Of the winner, or another candidate. The sweep's metric must be one of probabilities."""
    held = result.held_out
    if held.metric.response != "predict_proba":
        raise ParameterError("Calibration needs a sweep of a classifier by log_loss, brier or auc.")
    shares = result.predictions(candidate)
    rows = np.flatnonzero(~np.isnan(shares[:, 0]) & (held.truth.weight > 0))
    claims = np.ones(len(rows), np.intp) if shares.shape[1] == 2 else shares[rows].argmax(axis=1)
    chances, hits = shares[rows, claims], held.truth.y[rows] == claims
    edges = np.quantile(chances, np.linspace(0, 1, int(np.clip(len(rows) // 40, 2, 10)) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
    counts, true = np.bincount(bins), np.bincount(bins, hits)
    predicted, observed = np.bincount(bins, chances) / counts, true / counts
    # Exact binomial tails, since a bin near 0 or 1 expects under one surprise. Related rows count for less.
    overlap = 1.0 if held.scheme.units is None else _design_effect(hits - chances, held.scheme.units[rows])
    trials, successes = np.ceil(counts / overlap), np.round(observed * np.ceil(counts / overlap))
    tails = np.minimum(
        stats.binom.cdf(successes, trials, predicted), stats.binom.sf(successes - 1, trials, predicted)
    )
    p_value = float(stats.combine_pvalues(np.clip(2 * tails, 1e-300, 1)).pvalue)
    low, high = (stats.beta.ppf(level, successes + 0.5, trials - successes + 0.5) for level in (0.025, 0.975))
    error = float(np.average(np.abs(observed - predicted), weights=counts))
    return Calibration(
        predicted, observed, np.minimum(low, observed), np.maximum(high, observed), counts, error, p_value
    )


def _design_effect(residuals: Floats, units: Rows) -> float:
    residuals = residuals - residuals.mean()
    return max(float(np.square(np.bincount(units, residuals)).sum() / (residuals @ residuals or 1.0)), 1.0)
