"""Fill each column's missing cells from a model of that column given the others."""

import warnings
from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.joint.conditionals import MOST_CLASSES, conditional, inputs_of
from foldwise.learners.densities.mixture import GaussianMixture
from foldwise.stats.wild import without_wild

_MOST_NUMBERS, _MOST_ROWS = 100, 10_000


def imputed(X: Floats, categorical: Sequence[int], wanted: Sequence[int]) -> Floats:
    """X with the `wanted` columns filled: a number by its mean given the rest, and a category by its mode."""
    filled, numbers = X.copy(), [at for at in range(X.shape[1]) if at not in categorical]
    tamed = without_wild(X)
    tamed[:, categorical] = X[:, categorical]
    law = _normal_law(tamed[:, numbers]) if 1 < len(numbers) <= _MOST_NUMBERS else None
    for column in wanted:
        gaps = np.isnan(X[:, column])
        if not gaps.any() or gaps.all():
            continue
        inputs, y, kept = tamed.copy(), tamed[:, column], ~np.isnan(tamed[:, column])
        inputs[:, column] = np.nan
        if law is not None:
            # The law fills the other gaps, and its guess for this column is one more input.
            inputs[:, numbers] = law.impute(inputs[:, numbers])
        if column in categorical:
            levels, counts = np.unique(y[kept], return_counts=True)
            kept = np.isin(y, levels[np.argsort(-counts, kind="stable")[:MOST_CLASSES]])
            y = np.nan_to_num(y).astype(np.intp)
        model = conditional(inputs[kept], y[kept], [at for at in categorical if at != column]).model
        filled[gaps, column] = np.clip(model.predict(inputs_of(inputs[gaps])), y[kept].min(), y[kept].max())
    return filled


def _normal_law(X: Floats) -> GaussianMixture | None:
    rows = X[:: len(X) // _MOST_ROWS + 1]
    if len(rows) < 3 * X.shape[1]:
        return None
    with warnings.catch_warnings():
        # A rough fit serves.
        warnings.simplefilter("ignore")
        return GaussianMixture(reg_covar=X.shape[1] / len(rows) / 20, max_iter=25).fit(rows)
