"""What a learner's settings come to on a training set, for single trees and ensembles alike."""

import math
from typing import Any

import numpy as np
from scipy.special import xlogy

from foldwise.compiled.packing import NO_LABELS, NO_TARGET, NO_WEIGHT
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.categories import is_number
from foldwise.core.errors import ParameterError
from foldwise.core.family import Data
from foldwise.learners.trees import pruning
from foldwise.learners.trees.criteria import ENTROPY, GINI, SQUARES, Target
from foldwise.learners.trees.tree import Tree


def count_of(value: float, rows: int) -> int:
    """A number of rows, given as itself or as a share."""
    return int(value) if isinstance(value, (int, np.integer)) else math.ceil(value * rows)


def columns_per_split(setting: Any, width: int) -> int:
    if isinstance(setting, (int, np.integer)):
        return int(setting)
    count = {"sqrt": math.sqrt(width), "log2": math.log2(width), None: width}.get(setting)
    return max(1, int(setting * width if count is None else count))


def categorical_mask(setting: Any, data: Data) -> Array:
    """The columns that a setting names, and those that held words. "from_dtype" names all with labels."""
    by_type = isinstance(setting, str)
    held = [at for at, labels in data.labels.items() if by_type or not all(map(is_number, labels))]
    return _named(None if by_type else setting, data) | np.isin(np.arange(data.X.shape[1]), held)


def _named(setting: Any, data: Data) -> Array:
    width, chosen = data.X.shape[1], np.asarray([] if setting is None else setting)
    if chosen.dtype.kind == "b" and chosen.shape == (width,):
        return chosen.copy()
    known = np.arange(width) if chosen.dtype.kind in "iu" or data.names is None else data.names
    if chosen.size and (chosen.dtype.kind == "b" or not set(chosen.tolist()) <= set(known.tolist())):
        raise ParameterError(
            f"categorical_features must number, name or mask X's {width} columns. Got {setting!r}."
        )
    return np.isin(known, chosen) if chosen.size else np.zeros(width, bool)


def target_for(data: Data, learner: Any, rows: Rows, weight: Floats | None) -> Target:
    criterion = SQUARES if data.n_classes in (0, 2) else GINI
    if learner.criterion in ("entropy", "log_loss"):
        criterion = ENTROPY
    values = (
        data.y.reshape(len(data.y), -1).astype(np.float64, copy=False) if criterion == SQUARES else NO_TARGET
    )
    least_rows = count_of(learner.min_samples_leaf, len(rows))
    if weight is None:
        least_rows = max(least_rows, math.ceil(learner.min_weight_fraction_leaf * len(rows)))
    counts = np.arange(len(rows) + 1.0 if criterion == ENTROPY and weight is None else 0.0)
    return Target(
        criterion,
        read_only(values),
        NO_LABELS if criterion == SQUARES else read_only(data.y),
        NO_WEIGHT if weight is None else read_only(weight),
        np.empty(values.shape[::-1]),
        xlogy(counts, counts) / math.log(2),
        least_rows,
        0.0 if weight is None else learner.min_weight_fraction_leaf * weight[rows].sum() * (1 - 1e-12),
    )


def pruned(tree: Tree, gains: Floats, stops: Array, learner: Any) -> Array:
    """`stops`, with those that a learner's `max_leaf_nodes` and `ccp_alpha` add."""
    if learner.max_leaf_nodes is not None:
        stops = pruning.best_first(tree, gains, stops, learner.max_leaf_nodes)
    return pruning.cost_complexity(tree, stops, learner.ccp_alpha) if learner.ccp_alpha > 0 else stops
