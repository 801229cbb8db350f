"""A model of one column given others: a blend of a constant, a linear model and boosting."""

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
from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.results.blending import greedy_weights
from foldwise.selection.results.held_out import HeldOut, best_of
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


class _Member(NamedTuple):
    estimator: Any
    params: dict[str, Any]
    predictions: Array


def conditional(X: Floats, y: Array, categorical: Sequence[int]) -> Conditional:
    """Integer targets are classes. X may have no columns: the model then takes `inputs_of` it."""
    classes, X = len(np.unique(y)) if y.dtype.kind == "i" else 0, inputs_of(X)
    constant = ConstantClassifier() if classes else ConstantRegressor()
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0 or not np.ptp(np.nan_to_num(X), axis=0).any():
        return Conditional(constant.fit(X, y), np.arange(len(y)), constant.predict(X))
    kept = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS])
    X, y = X[kept], y[kept]
    metric = allowing_unseen(find_metric(None, "classification" if classes else "regression"), 1 / len(y))
    pipeline = Pipeline([("encode", "passthrough"), ("learn", constant)])
    cv = 0.25 if len(y) > _ROWS_FOR_ONE_SPLIT else 4
    booster, rounds = _booster(classes, list(categorical), X.shape[1])

    def bests_of(grid: list[dict[str, Any]]) -> tuple[HeldOut, list[_Member]]:
        setting = Setting.of(pipeline, grid, X, y, cv=cv, metric=metric)
        held = cross_validated(setting, nested=False)
        return held, _best_of_each_kind(held, setting.plan.blueprints)

    def weights_of(members: list[_Member]) -> Floats:
        return greedy_weights(metric, held.truth, held.rows, np.array([one.predictions for one in members]))

    with warnings.catch_warnings():
        # A candidate that fails or does not converge only loses.
        warnings.simplefilter("ignore")
        short = {"learn": [booster], "learn__max_iter": rounds[:2]}
        held, members = bests_of([{}, _linear(classes, list(categorical)), short])
        weights = weights_of(members)
        # Boosting is most of the cost, so it goes on only where it helps and is still gaining.
        if weights[-1] > 0 and members[-1].params.get("learn__max_iter") == rounds[1]:
            members[-1:] = bests_of([short | {"learn__max_iter": rounds[1:]}])[1]
            weights = weights_of(members)
        used = [one for one, weight in zip(members, weights, strict=True) if weight > 0]
        model = Blend([one.estimator for one in used], weights[weights > 0].tolist()).fit(X, y)
    return Conditional(model, kept[held.rows], np.tensordot(weights, [one.predictions for one in members], 1))


def inputs_of(X: Floats) -> Floats:
    """With a column of zeros if there are none, since a learner needs one."""
    return X if X.shape[1] else np.zeros((len(X), 1))


def _best_of_each_kind(held: HeldOut, blueprints: Sequence[Blueprint]) -> list[_Member]:
    kinds = np.array([type(one.learner).__name__ for one in blueprints])
    bests = [
        int(best_of(np.where(kinds == kind, held.risks, np.nan)))
        for kind in dict.fromkeys(kinds[~held.failed])
    ]
    return [_Member(blueprints[at].estimator, blueprints[at].params, held.predictions[at]) for at in bests]


def _linear(classes: int, categorical: list[int]) -> dict[str, Any]:
    encoded = {"encode": [Encoder(categorical)]}
    if classes:
        return encoded | {"learn": [LogisticRegression(tol=1e-2)], "learn__C": [0.03, 1.0, 30.0]}
    return encoded | {"learn": [Ridge()], "learn__alpha": [1e-3, 0.3, 3.0, 30.0, 300.0]}


def _booster(classes: int, categorical: list[int], width: int) -> tuple[Any, list[int]]:
    """And the numbers of rounds to try. Each round has a tree for each class, so many classes get fewer."""
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    fewest = 30 if not classes else 20 if classes < 6 else 5
    booster = kind(
        max_leaf_nodes=12,
        min_samples_leaf=8,
        l2_regularization=1.0,
        max_features=0.5 if width > 4 else 1.0,
        categorical_features=categorical,
        early_stopping=False,
        random_state=0,
    )
    return booster, [fewest * factor for factor in (1, 2, 4, 8)]
