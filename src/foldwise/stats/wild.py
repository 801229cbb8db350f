"""Stray values, such as 999999 among weights, which would decide a mean or a variance alone."""

import numpy as np

from foldwise.core.arrays import Array, Floats

_REACH, _FEWEST_ROWS, _MOST_ROWS = 10, 20, 5000


def without_wild(X: Array) -> Floats:
    """A copy with NaN for each cell that lies ten times the span of its column's middle 90% outside that."""
    tamed = np.array(X, np.float64)
    for values in tamed.T:
        known = values[~np.isnan(values)]
        if len(known) >= _FEWEST_ROWS:
            low, high = np.quantile(known[:: len(known) // _MOST_ROWS + 1], [0.05, 0.95], method="nearest")
            reach = _REACH * (high - low) or np.inf
            values[(values < low - reach) | (values > high + reach)] = np.nan
    return tamed
