"""A model of one column given others: a blend of a constant, a linear model and boosting, chosen on held-
out rows.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.blend import Blend
from foldwise.learners.boosting.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from foldwise.learners.constant import ConstantClassifier, ConstantRegressor
from foldwise.learners.linear.estimators import Ridge
from foldwise.learners.logistic.estimator import LogisticRegression
from foldwise.selection.results.blending import greedy_weights
from foldwise.selection.results.held_out import best_of
from foldwise.selection.searches.sweeping import cross_validated
from foldwise.selection.setting import Setting
from foldwise.stats.metrics import allowing_unseen, find_metric
from foldwise.tables.features.encoder import Encoder

MOST_CLASSES = 30
_FEWEST_ROWS, _MOST_ROWS, _ROWS_FOR_ONE_SPLIT = 15, 30_000, 3000


class Conditional(NamedTuple):
    model: Any
    rows: Rows
    predictions: Array
    """For those rows, held out."""


def conditional(X: Floats, y: Array, categorical: Sequence[int]) -> Conditional:
    """Integer targets are classes. X may have no columns: the model then takes `inputs_of` it."""
    classes, X = len(np.unique(y)) * (y.dtype.kind == "i"), inputs_of(X)
    constant = ConstantClassifier() if classes else ConstantRegressor()
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0 or not np.ptp(np.nan_to_num(X), axis=0).any():
        return Conditional(constant.fit(X, y), np.arange(len(y)), constant.predict(X))
    kept = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS])
    X, y, grid = X[kept], y[kept], _grid(classes, list(categorical), X.shape[1])
    metric = allowing_unseen(find_metric(None, "classification" if classes else "regression"), 1 / len(y))
    with warnings.catch_warnings():
        # A candidate that fails or does not converge only loses.
        warnings.simplefilter("ignore")
        pipeline = Pipeline([("encode", "passthrough"), ("learn", constant)])
        setting = Setting.of(
            pipeline, grid, X, y, cv=0.25 if len(y) > _ROWS_FOR_ONE_SPLIT else 4, metric=metric
        )
        held, blueprints = cross_validated(setting, nested=False), setting.plan.blueprints
        kinds = np.array([type(one.learner).__name__ for one in blueprints])
        bests = np.array(
            [
                best_of(np.where(kinds == kind, held.risks, np.nan))
                for kind in dict.fromkeys(kinds[~held.failed])
            ]
        )
        weights = greedy_weights(metric, held.truth, held.rows, held.predictions[bests])
        model = Blend(
            [blueprints[number].estimator for number in bests[weights > 0]], weights[weights > 0].tolist()
        )
        return Conditional(
            model.fit(X, y), kept[held.rows], np.tensordot(weights, held.predictions[bests], 1)
        )


def inputs_of(X: Floats) -> Floats:
    return X if X.shape[1] else np.zeros((len(X), 1))


def _grid(classes: int, categorical: list[int], width: int) -> list[dict[str, Any]]:
    linear = (
        {"learn": [LogisticRegression(tol=1e-2)], "learn__C": [0.03, 1.0, 30.0]}
        if classes
        else {"learn": [Ridge()], "learn__alpha": [1e-3, 0.3, 3.0, 30.0, 300.0]}
    )
    kind, most = (
        (HistGradientBoostingClassifier, 160 if classes < 6 else 40)
        if classes
        else (HistGradientBoostingRegressor, 240)
    )
    booster = kind(
        max_leaf_nodes=12,
        min_samples_leaf=8,
        l2_regularization=1.0,
        max_features=0.5 if width > 4 else 1.0,
        categorical_features=categorical,
        early_stopping=False,
        random_state=0,
    )
    boosting = {"learn": [booster], "learn__max_iter": [most // 8, most // 4, most // 2, most]}
    return [{}, linear | {"encode": [Encoder(categorical)]}, boosting]
