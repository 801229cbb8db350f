"""Prediction intervals from held-out residuals, wider where the noise is larger.

A shallow tree learns the size of the residuals. Divided by its own held-out predictions, the residuals are
about exchangeable, so their 90% quantile is a conformal factor.
"""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.trees.estimators import DecisionTreeRegressor
from foldwise.selection.searches.sweeping import sweep
from foldwise.tables.model import Margin

_COVERAGE = 0.9
_MOST_ROWS = 50_000


def margin_for(X: Floats, y: Floats, predicted: Floats, categorical: Sequence[int], seed: int) -> Margin:
    """`predicted` holds held-out predictions, and NaN for rows that were never held out."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(predicted)))[:_MOST_ROWS]
    inputs = np.column_stack([X[rows], predicted[rows]])
    residuals = np.abs(y - predicted)[rows]
    # Square roots keep a few huge residuals from deciding every split.
    roots = np.sqrt(residuals)
    tree = DecisionTreeRegressor(
        min_samples_leaf=max(30, len(rows) // 100), categorical_features=list(categorical)
    )
    grid = [{"min_samples_split": [len(rows) + 2]}, {"max_depth": [1, 2, 3, 4, 6]}]
    folds = [
        (np.delete(np.arange(len(rows)), test), test)
        for test in np.array_split(np.arange(len(rows)), min(5, len(rows)))
    ]
    found = sweep(tree, grid, inputs, roots, cv=folds, nested=False, progress=False)
    floor = max(float(roots.mean()) / 4, 1e-150)
    ratios = np.sort(residuals / np.maximum(found.predictions(), floor) ** 2)
    return Margin(
        found.model, floor, float(ratios[min(math.ceil(_COVERAGE * (len(rows) + 1)), len(rows)) - 1])
    )
