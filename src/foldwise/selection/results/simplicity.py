"""Which of two candidates is simpler, by what scikit-learn's parameter names mean."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from foldwise.core.arrays import Rows
from foldwise.selection.planning.blueprints import Blueprint

CAPACITY = {
    "degree": 1,
    "n_components": 1,
    "max_depth": 1,
    "max_leaf_nodes": 1,
    "min_samples_leaf": -1,
    "min_samples_split": -1,
    "ccp_alpha": -1,
    "min_impurity_decrease": -1,
    "n_neighbors": -1,
    "alpha": -1,
    "C": 1,
    "gamma": 1,
    "epsilon": -1,
    "n_estimators": 1,
    "max_iter": 1,
}
"""1 where a higher value gives more capacity, and -1 where less. Earlier names count for more."""


def capacity_of(name: str, value: Any) -> float:
    """A number that rises with capacity. None stands for no limit."""
    direction = CAPACITY.get(name.rpartition("__")[2], 0)
    return direction * float(value) if isinstance(value, Real) else math.inf if value is None else 0.0


def simplest_first(blueprints: Sequence[Blueprint]) -> Rows:
    """Kinds of model count as listed in the grid, simplest first. Within one, its parameters decide."""
    kinds: dict[tuple[int, ...], int] = {}

    def key(blueprint: Blueprint) -> tuple[int, list[float]]:
        kind = kinds.setdefault(tuple(id(type(step)) for step in blueprint.steps), len(kinds))
        values = {name.rpartition("__")[2]: value for name, value in blueprint.params.items()}
        return kind, [capacity_of(name, values.get(name, 0)) for name in CAPACITY]

    keys = [key(blueprint) for blueprint in blueprints]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))
