"""Checks on the winner's held-out residuals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.diagnostics.columns import Columns, columns_of
from foldwise.learners.neighbours.estimators import KNeighborsRegressor
from foldwise.learners.trees.estimators import DecisionTreeRegressor
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.result import SweepResult
from foldwise.selection.searches.sweeping import cross_validated
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.folds import Folds
from foldwise.stats.intervals import Scored, above_zero

_LEVEL, _MOST_ROWS, _MOST_COLUMNS = 0.01, 5000, 200


@dataclass(frozen=True)
class Check:
    """It fails if the effect is both significant, at the 1% level, and large enough to matter."""

    name: str
    statistic: float
    p_value: float
    passed: bool
    message: str


class Pattern(NamedTuple):
    """The share of the residuals' variance that the columns predict, and the columns that matter most."""

    share: float
    p_value: float
    columns: tuple[str, ...]

    @property
    def is_real(self) -> bool:
        return self.p_value < _LEVEL and self.share >= 0.03


def residual_pattern(result: SweepResult, columns: Columns) -> Pattern:
    """For classes, a residual is the indicator of a class less its probability."""
    held, nothing = result.held_out, Pattern(0.0, 1.0, ())
    entries = np.unique(held.rows, return_index=True)[1]
    entries = np.sort(np.random.default_rng(0).permutation(entries[held.weight[entries] > 0])[:_MOST_ROWS])
    rows, predicted, units = (
        held.rows[entries],
        held.predictions[result.best][entries],
        held.clusters[entries],
    )
    targets, is_regression = held.truth.y[rows], held.truth.task == "regression"
    if not (is_regression or held.metric.response == "predict_proba") or len(columns.names) > _MOST_COLUMNS:
        return nothing
    if len(rows) < 60 or len(np.unique(units)) < 5:
        return nothing
    residuals = (targets if is_regression else targets[:, None] == np.arange(predicted.shape[1])) - predicted
    residuals = residuals.reshape(len(rows), -1)
    residuals = residuals[:, np.argsort(-residuals.var(axis=0))[:8]]
    tree = DecisionTreeRegressor(min_samples_leaf=10, categorical_features=columns.categorical)
    tries = [(tree, {"max_depth": [1, 2, 4, 6, 8]}, columns.matrix[rows])]
    tries.append(
        (
            KNeighborsRegressor(),
            {"n_neighbors": [k for k in (5, 15, 40) if k < len(rows) / 5]},
            columns.standardized(rows),
        )
    )
    found = []
    for learner, grid, X in tries:
        setting = Setting.of(
            learner, grid, X, residuals, cv=Folds(5), groups=units, n_jobs=result.setting.n_jobs
        )
        scored = chosen(cross_validated(setting, nested=False))
        variances = np.square(residuals - residuals.mean(axis=0)).mean(axis=1)[
            np.concatenate([split.tests[0] for split in setting.plan.scheme.splits])
        ]
        gains = scored._replace(terms=variances - scored.terms)
        found.append((gains.risk / (variances.mean() or 1.0), min(len(tries) * above_zero(gains), 1.0)))
    importances = tree.set_params(max_depth=5).fit(columns.matrix[rows], residuals).feature_importances_
    leading = [columns.names[at] for at in np.argsort(-importances)[:3] if importances[at] >= 0.15]
    return Pattern(*max(found), tuple(leading))


def residual_checks(result: SweepResult, *, X: Any = None) -> list[Check]:
    """For a regression: a mean of zero, no pattern left, an even spread, light tails, and independent
    rows.
    """
    held = result.held_out
    if held.truth.task != "regression" or held.truth.y.ndim > 1:
        raise ParameterError("Residual checks are for one numeric target. For classes, see `calibration`.")
    predicted = result.predictions()
    rows = np.flatnonzero(~np.isnan(predicted) & (held.truth.weight > 0))
    predicted, residuals = predicted[rows], (held.truth.y - predicted)[rows]
    units, size = (
        None if held.scheme.units is None else held.scheme.units[rows],
        float(residuals.std()) or 1.0,
    )
    pattern = residual_pattern(result, columns_of(result.setting.sample.X if X is None else X))
    among = f", above all from {', '.join(map(repr, pattern.columns))}" if pattern.columns else ""
    bias, bias_p = _mean(residuals / size, units)
    spread, spread_p = _mean(_ranks(np.abs(residuals)) * _ranks(predicted), units)
    order, order_p = _mean(_ranks(residuals[1:]) * _ranks(residuals[:-1]), None)
    far = int(
        np.sum(
            np.abs(residuals - np.median(residuals))
            > 4 * (stats.median_abs_deviation(residuals, scale="normal") or size)
        )
    )
    far_p = float(stats.poisson.sf(far - 1, 0.002 * len(rows)))
    checks = [
        (
            "bias",
            bias,
            bias_p,
            abs(bias) > 0.1,
            f"Predictions are {abs(bias) * size:.3g} too {'low' if bias > 0 else 'high'} on average.",
        ),
        (
            "pattern",
            pattern.share,
            pattern.p_value,
            pattern.is_real,
            f"{max(pattern.share, 0):.0%} of the residuals' variance can be predicted{among}.",
        ),
        (
            "spread",
            spread,
            spread_p,
            abs(spread) > 0.1,
            f"The size of the errors has a rank correlation of {spread:.2f} with the prediction.",
        ),
        (
            "tails",
            far / len(rows),
            far_p,
            True,
            f"{far:,} of {len(rows):,} errors lie over four robust standard deviations out.",
        ),
        (
            "order",
            order,
            order_p,
            abs(order) > 0.1,
            f"Each row's error has a rank correlation of {order:.2f} with the next row's.",
        ),
    ]
    return [
        Check(name, value, p, not (large and p < _LEVEL), message)
        for name, value, p, large, message in checks
    ]


def _ranks(values: Floats) -> Floats:
    ranks = stats.rankdata(values) - (len(values) + 1) / 2
    return np.asarray(ranks / (ranks.std() or 1.0))


def _mean(terms: Floats, units: Rows | None) -> tuple[float, float]:
    """And the p-value of its being zero."""
    scored = Scored(terms, np.ones(len(terms)), units)
    return scored.risk, 2 * min(above_zero(scored), above_zero(scored._replace(terms=-terms)), 0.5)
