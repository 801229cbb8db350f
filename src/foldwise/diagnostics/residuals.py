"""Checks on the winner's held-out residuals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.diagnostics.agreement import held_out_pairs
from foldwise.learners.neighbours.estimators import KNeighborsRegressor
from foldwise.learners.trees.estimators import DecisionTreeRegressor
from foldwise.selection.columns import Columns, describing
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.result import SweepResult
from foldwise.selection.searches.sweeping import cross_validated
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.folds import Folds
from foldwise.stats.intervals import Scored, above_zero

_LEVEL, _MOST_ROWS, _MOST_COLUMNS = 0.01, 5000, 200
_SLIGHT = 0.1
"""A correlation, or a bias in standard deviations, that is too small to matter."""
_USUALLY_FAR = 0.002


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
    rows, units = held.rows[entries], held.clusters[entries]
    predicted = held.predictions[result.best][entries]
    targets, is_regression = held.truth.y[rows], held.truth.task == "regression"
    if not (is_regression or held.metric.response == "predict_proba") or len(columns.names) > _MOST_COLUMNS:
        return nothing
    if len(rows) < 60 or len(np.unique(units)) < 5:
        return nothing
    residuals = (targets if is_regression else targets[:, None] == np.arange(predicted.shape[1])) - predicted
    residuals = residuals.reshape(len(rows), -1)
    residuals = residuals[:, np.argsort(-residuals.var(axis=0))[:8]]
    tree = DecisionTreeRegressor(min_samples_leaf=10, categorical_features=columns.categorical)
    neighbours = [k for k in (5, 15, 40) if k < len(rows) / 5]
    tries = [
        (tree, {"max_depth": [1, 2, 4, 6, 8]}, columns.matrix[rows]),
        (KNeighborsRegressor(), {"n_neighbors": neighbours}, columns.standardized(rows)),
    ]
    share, p_value = max(
        _explained(Setting.of(*one, residuals, cv=Folds(5), groups=units, n_jobs=result.setting.n_jobs))
        for one in tries
    )
    importances = tree.set_params(max_depth=5).fit(columns.matrix[rows], residuals).feature_importances_
    leading = [columns.names[at] for at in np.argsort(-importances)[:3] if importances[at] >= 0.15]
    return Pattern(share, min(len(tries) * p_value, 1.0), tuple(leading))


def _explained(setting: Setting) -> tuple[float, float]:
    """The share of the targets' variance that the best candidate predicts, and the p-value of none."""
    held = cross_validated(setting, nested=False)
    targets = setting.truth.y.reshape(len(setting.sample), -1)
    scored = chosen(held)
    variances = np.square(targets - targets.mean(axis=0)).mean(axis=1)[held.rows]
    gains = scored._replace(terms=variances - scored.terms)
    return gains.risk / (variances.mean() or 1.0), above_zero(gains)


def residual_checks(result: SweepResult, *, X: Any = None) -> list[Check]:
    """For a regression: a zero mean, no pattern left, an even spread, light tails and independent rows."""
    held = result.held_out
    if held.truth.task != "regression" or held.truth.y.ndim > 1:
        raise ParameterError("Residual checks are for one numeric target. For classes, see `calibration`.")
    return residual_checks_of(result, residual_pattern(result, describing(result.setting.sample, X)))


def residual_checks_of(result: SweepResult, pattern: Pattern) -> list[Check]:
    held, (rows, actual, predicted) = result.held_out, held_out_pairs(result)
    residuals = actual - predicted
    units = None if held.scheme.units is None else held.scheme.units[rows]
    return [
        _bias(residuals, units),
        _pattern(pattern),
        _spread(residuals, predicted, units),
        _tails(residuals),
        _order(residuals),
    ]


def _check(name: str, statistic: float, p_value: float, matters: bool, message: str) -> Check:
    return Check(name, statistic, p_value, not (matters and p_value < _LEVEL), message)


def _bias(residuals: Floats, units: Rows | None) -> Check:
    size = float(residuals.std()) or 1.0
    bias, p_value = _mean(residuals / size, units)
    message = f"Predictions are {abs(bias) * size:.3g} too {'low' if bias > 0 else 'high'} on average."
    return _check("bias", bias, p_value, abs(bias) > _SLIGHT, message)


def _pattern(found: Pattern) -> Check:
    among = f", above all from {', '.join(map(repr, found.columns))}" if found.columns else ""
    message = f"{max(found.share, 0):.0%} of the residuals' variance can be predicted{among}."
    return _check("pattern", found.share, found.p_value, found.is_real, message)


def _spread(residuals: Floats, predicted: Floats, units: Rows | None) -> Check:
    correlation, p_value = _mean(_ranks(np.abs(residuals)) * _ranks(predicted), units)
    message = f"The size of the errors has a rank correlation of {correlation:.2f} with the prediction."
    return _check("spread", correlation, p_value, abs(correlation) > _SLIGHT, message)


def _tails(residuals: Floats) -> Check:
    deviation = stats.median_abs_deviation(residuals, scale="normal") or residuals.std()
    far = int(np.sum(np.abs(residuals - np.median(residuals)) > 4 * deviation))
    rows = len(residuals)
    message = f"{far:,} of {rows:,} errors lie over four robust standard deviations out."
    return _check("tails", far / rows, float(stats.poisson.sf(far - 1, _USUALLY_FAR * rows)), True, message)


def _order(residuals: Floats) -> Check:
    correlation, p_value = _mean(_ranks(residuals[1:]) * _ranks(residuals[:-1]), None)
    message = f"Each row's error has a rank correlation of {correlation:.2f} with the next row's."
    return _check("order", correlation, p_value, abs(correlation) > _SLIGHT, message)


def _ranks(values: Floats) -> Floats:
    ranks = stats.rankdata(values) - (len(values) + 1) / 2
    return np.asarray(ranks / (ranks.std() or 1.0))


def _mean(terms: Floats, units: Rows | None) -> tuple[float, float]:
    """And the p-value of its being zero."""
    scored = Scored(terms, np.ones(len(terms)), units)
    return scored.risk, 2 * min(above_zero(scored), above_zero(scored._replace(terms=-terms)), 0.5)
