"""Stray values, such as 999999 among weights, which would decide a mean or a variance alone."""

import numpy as np

from foldwise.core.arrays import Array, Floats

_REACH, _FEWEST_ROWS, _MOST_ROWS = 10, 20, 5000


def without_wild(X: Array) -> Floats:
    """A copy with NaN for each cell that lies ten times the span of its column's middle 90% outside that."""
    tamed = np.array(X, np.float64)
    ordered = np.sort(tamed[:: len(tamed) // _MOST_ROWS + 1], axis=0)
    known = np.count_nonzero(~np.isnan(ordered), axis=0)
    if (enough := known >= _FEWEST_ROWS).any():
        places = np.rint(np.outer([0.05, 0.95], known - 1)).astype(np.intp)
        low, high = np.take_along_axis(ordered, places, axis=0)
        reach = np.where(enough & (high > low), _REACH * (high - low), np.inf)
        tamed[(tamed < low - reach) | (tamed > high + reach)] = np.nan
    return tamed
