"""Where a split lies between two neighbouring values."""

import numpy as np

from foldwise.compiled.jit import step


@step
def between(low: float, high: float) -> float:
    """Just above the midpoint, so that a value on it goes left however its column was scaled."""
    if np.isnan(high):
        return np.inf
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    threshold = middle + min(half / 2, max(half * 1e-9, abs(middle) * 1e-15))
    return threshold if low <= threshold < high else low
