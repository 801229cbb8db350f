"""Metrics that are ratios of sums over examples, as one term for each example."""

import numpy as np

from foldwise.core.arrays import Array, Floats


def ratio_terms(top: Array, bottom: Array, share: Floats) -> Floats:
    """With r = mean(top) / mean(bottom), the terms r + (top - r bottom) / mean(bottom), that vary like r.

    Examples lie along the last axis, and `share` sums to 1. The terms are NaN where `bottom` is all zero.
    """
    size = (bottom @ share)[..., None]
    ratio = (top @ share)[..., None] / size
    return np.asarray(ratio + (top - ratio * bottom) / size)
