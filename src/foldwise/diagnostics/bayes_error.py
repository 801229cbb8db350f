"""A range for the least error that any model could reach, from nearest neighbours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.validation import as_labels, as_values
from foldwise.learners.neighbours.estimators import KNeighborsClassifier, KNeighborsRegressor
from foldwise.selection.columns import columns_of
from foldwise.selection.sample import Sample
from foldwise.selection.searches.sweeping import sweep
from foldwise.selection.splitting.copies import find_copies

_NEIGHBOURS, _MOST_ROWS, _FEW_CLASSES = 8, 20_000, 30
_NEAR = 0.15
"""Of the mean squared distance between any two rows. Neighbours farther apart than this say little."""


@dataclass(frozen=True)
class BayesError:
    """The least possible `metric` lies from `low` to `high`.

    Where the range is not `useful`, `low` is zero.
    """

    metric: str
    low: float
    high: float
    useful: bool
    message: str


def bayes_error(X: Any, y: Any, *, task: str | None = None, seed: int = 0) -> BayesError:
    """The least possible error rate for classes, or mean squared error for numbers.

    Unless `task` says otherwise, floats are numbers, as are ints with too many values to be classes. The high
    end is what nearest neighbours reach. The low end is Cover and Hart's bound for classes. For numbers, it
    is where half the squared difference of neighbours' targets is heading as their distance falls.
    """
    rules.one_of(None, "regression", "classification").check("bayes_error", "task", task)
    columns = columns_of(Sample.of(X, y).X)
    classifies = task == "classification" if task else _are_classes(np.asarray(y))
    targets = as_labels(y)[0] if classifies else as_values(y, several=False)
    originals = find_copies(columns.matrix, targets)
    distinct = np.arange(len(targets)) if originals is None else np.unique(originals)
    rows = np.random.default_rng(seed).permutation(distinct)[:_MOST_ROWS]
    if len(rows) < 30:
        raise InputError(
            f"{len(rows)} distinct rows are too few to say anything of the least possible error."
        )
    Z, targets = columns.standardized(rows), targets[rows]
    learner, metric = (KNeighborsClassifier(), "error_rate") if classifies else (KNeighborsRegressor(), "mse")
    grid = {"n_neighbors": [k for k in (1, 3, 7, 15, 31, 63, 127) if k < len(rows) / 3]}
    high = sweep(learner, grid, Z, targets, cv="loo", metric=metric, progress=False).generalization.high
    distances, neighbours = KNeighborsRegressor(_NEIGHBOURS).fit(Z, targets).kneighbors()
    nearness = float(np.mean(distances[:, 0] ** 2) / (2 * Z.var(axis=0).sum() or 1.0))
    if nearness > _NEAR:
        message = (
            f"With {len(columns.names):,} columns and {len(rows):,} rows, no row has near neighbours, so "
            f"the least possible {metric} may be anything up to {high:.3g}."
        )
        return BayesError(metric, 0.0, high, False, message)
    if classifies:
        low = min(_floor_for_classes(targets, distances, neighbours), high)
    else:
        low = min(_extrapolated((targets[neighbours] - targets[:, None]) ** 2 / 2, distances), high)
    message = (
        f"No model of these columns can bring {metric} under about {low:.3g}, and one has {high:.3g} or less."
    )
    return BayesError(metric, low, high, True, message)


def _are_classes(y: Array) -> bool:
    if y.dtype.kind in "iu":
        return len(np.unique(y)) <= max(_FEW_CLASSES, math.sqrt(len(y)))
    return y.dtype.kind != "f"


def _extrapolated(differences: Floats, distances: Floats) -> float:
    """A lower bound on the mean difference at distance zero, from a line over the neighbours' ranks."""
    reach = np.square(distances).mean(axis=0)
    design = np.column_stack([np.ones(len(reach)), reach - reach[0]])
    nearest, slope = np.linalg.pinv(design) @ differences.T
    # The line bends down near zero, so it is followed twice as far.
    terms = nearest - 2 * slope * reach[0]
    # Neighbours share their noise, which about doubles the variance.
    error = stdtrit(len(terms) - 1, 0.975) * np.sqrt(2 * terms.var() / len(terms))
    return max(float(min(terms.mean(), differences[:, 0].mean()) - error), 0.0)


def _floor_for_classes(labels: Rows, distances: Floats, neighbours: Rows) -> float:
    """The nearest neighbour's error R is at most B (2 - B / s), where s = 1 - 1 / classes."""
    chance = 1 - 1 / max(len(np.unique(labels)), 2)
    error = _extrapolated(np.asarray(labels[neighbours] != labels[:, None], float), distances)
    return float(chance * (1 - np.sqrt(max(1 - error / chance, 0))))
