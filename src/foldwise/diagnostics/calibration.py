"""Whether held-out probabilities mean what they say."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc, betaincinv, chdtrc

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.diagnostics.agreement import held_out_pairs
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.result import SweepResult, Which

_ROWS_FOR_A_BIN, _MOST_BINS = 40, 10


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
    if held.metric.response != "predict_proba" or result.classes is None:
        raise ParameterError("Calibration needs a sweep of one target's classes by log_loss, brier or auc.")
    rows, actual, shares = held_out_pairs(result, candidate)
    if shares.shape[1] == 2:
        chances, hits = shares[:, 1].copy(), actual == 1
    else:
        chances, hits = shares.max(axis=1), actual == shares.argmax(axis=1)
    counts, predicted, observed = _binned(chances, hits)
    # Related rows count for less.
    overlap = 1.0 if held.scheme.units is None else _design_effect(hits - chances, held.scheme.units[rows])
    trials = np.ceil(counts / overlap).astype(np.intp)
    successes = np.round(observed * trials)
    # Exact binomial tails, since a bin near 0 or 1 expects under one surprise. Fisher's method joins them.
    tails = np.minimum(bdtr(successes, trials, predicted), bdtrc(successes - 1, trials, predicted))
    p_value = float(chdtrc(2 * len(tails), -2 * np.log(np.clip(2 * tails, 1e-300, 1)).sum()))
    low, high = betaincinv(successes + 0.5, trials - successes + 0.5, [[0.025], [0.975]])
    error = float(np.abs(observed - predicted) @ counts / len(rows))
    return Calibration(
        predicted, observed, np.minimum(low, observed), np.maximum(high, observed), counts, error, p_value
    )


def _binned(chances: Floats, hits: Array) -> tuple[Rows, Floats, Floats]:
    """Each bin's count, mean chance and share of hits. Equal chances share a bin."""
    most = min(max(len(chances) // _ROWS_FOR_A_BIN, 2), _MOST_BINS)
    places = np.arange(1, most) * (len(chances) - 1) // most
    bins = (chances > np.partition(chances, places)[places, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
    counts = np.bincount(bins)
    predicted, observed = (np.bincount(bins, one)[counts > 0] / counts[counts > 0] for one in (chances, hits))
    return counts[counts > 0], predicted, observed


def _design_effect(residuals: Floats, units: Rows) -> float:
    """How many times larger the variance of a sum is than if the rows were independent."""
    residuals = residuals - residuals.mean()
    return max(float(np.square(np.bincount(units, residuals)).sum() / (residuals @ residuals or 1.0)), 1.0)
