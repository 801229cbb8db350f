"""The candidates that `fit` tries on a table, and their names."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from foldwise.core.arrays import Floats
from foldwise.learners.constant import ConstantClassifier, ConstantRegressor
from foldwise.learners.linear.estimators import Ridge
from foldwise.learners.neighbours.estimators import KNeighborsClassifier, KNeighborsRegressor
from foldwise.learners.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from foldwise.tables.encoder import Encoder
from foldwise.tables.schema import Schema

BASELINE = 0
"""The constant's number among the candidates. Being first, it wins a tie."""
_MOST_NEIGHBOUR_WORK = 4e11
_MOST_TERM_CELLS = 2e7


class Portfolio(NamedTuple):
    pipeline: Any
    grid: list[dict[str, list[Any]]]
    notes: list[str]


class Choice(NamedTuple):
    """A candidate as a reader knows it."""

    model: str
    params: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.model} ({self.settings})" if self.params else self.model

    @property
    def settings(self) -> str:
        return ", ".join(
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.params.items()
        )


def portfolio_for(schema: Schema, X: Floats, metric: str, least_training: int) -> Portfolio:
    """Simpler candidates come first. `least_training` is the number of rows in the smallest training set."""
    categorical = [position for position, feature in enumerate(schema.features) if feature.levels is not None]
    encoder, classifies, notes = Encoder(categorical), schema.classes is not None, []
    rows, width = len(X), Encoder(categorical).fit_transform(X[:: len(X) // 2000 + 1]).shape[1]
    constant = (
        ConstantClassifier() if classifies else ConstantRegressor("median" if metric == "mae" else "mean")
    )
    grid = [_entry(constant)]
    if not classifies:
        grid += _ridge(encoder, rows, width)
    tree = DecisionTreeClassifier(smoothing=1.0) if classifies else DecisionTreeRegressor()
    depths = [depth for depth in (1, 2, 3, 4, 6, 8, 10, 12, 16, 24) if depth <= 1.5 * math.log2(rows)]
    leaves = [size for size in (100, 20, 5, 1) if size == 1 or rows / 2000 <= size <= rows / 10][:3]
    grid.append(
        _entry(tree.set_params(categorical_features=categorical), max_depth=depths, min_samples_leaf=leaves)
    )
    if rows**2 * (width + 8) <= _MOST_NEIGHBOUR_WORK:
        counts = [k for k in (64, 48, 32, 24, 16, 12, 8, 5, 3, 1) if k <= max(least_training // 2, 1)]
        neighbours = KNeighborsClassifier(smoothing=0.5) if classifies else KNeighborsRegressor()
        grid.append(_entry(neighbours, encoder, n_neighbors=counts, weights=["uniform", "distance"]))
    else:
        notes.append(f"Nearest neighbours were not tried: {rows:,} rows would take too long to compare.")
    return Portfolio(
        Pipeline([("encode", "passthrough"), ("terms", "passthrough"), ("learn", constant)]), grid, notes
    )


def _entry(learner: Any, encoder: Any = "passthrough", **values: list[Any]) -> dict[str, list[Any]]:
    return {
        "encode": [encoder],
        "learn": [learner],
        **{f"learn__{name}": some for name, some in values.items()},
    }


def _ridge(encoder: Encoder, rows: int, width: int) -> list[dict[str, list[Any]]]:
    top = math.ceil(math.log10(max(rows, width)))
    plain = _entry(Ridge(), encoder, alpha=np.logspace(top + 1, -3, 2 * top + 9).tolist())
    most_terms = min(500, rows, _MOST_TERM_CELLS / rows)
    degrees = [degree for degree in (2, 3) if math.comb(width + degree, degree) <= most_terms]
    curved = plain | {"terms": [PolynomialFeatures(include_bias=False)], "terms__degree": degrees}
    return [plain, curved] if degrees else [plain]


def choice_of(params: Mapping[str, Any]) -> Choice:
    name = type(params["learn"]).__name__
    settings = {key.partition("__")[2]: value for key, value in params.items() if "__" in key}
    if name.startswith("Constant"):
        return Choice("Constant", {})
    return Choice(f"Polynomial {name}" if "terms__degree" in params else name, settings)
