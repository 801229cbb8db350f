"""Error against the number of training rows, and what more rows would gain."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Unpack

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.diagnostics.traces import traces
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.held_out import best_of
from foldwise.selection.running.executors import running_on
from foldwise.selection.setting import Options, Setting
from foldwise.selection.splitting.schemes import Split
from foldwise.stats.intervals import Estimate, Scored, estimate
from foldwise.stats.metric import Metric
from foldwise.stats.power_law import PowerLaws, fit_power_laws

SHARES = (0.125, 0.21, 0.35, 0.6, 1.0)
_LAST_SHARES = (0.82, 0.88, 0.94, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Plotted):
    """The metric at each of the `sizes`, with the capacity chosen again.

    `low` and `high` bound `held_out`.
    """

    measure: Metric
    sizes: Rows
    best_params: list[dict[str, Any]]
    training: Floats
    held_out: Floats
    low: Floats
    high: Floats
    risks: Floats
    laws: PowerLaws

    @property
    def metric(self) -> str:
        return self.measure.name

    @property
    def gain(self) -> Estimate:
        """How much better the metric would be with twice as many rows as there are."""
        return _summarized(self.measure.gain(self.laws.level, self.laws.at(2 * self.laws.rows)))

    @property
    def peak(self) -> int | None:
        """The size at which the error is far worse than with fewer rows, as where rows equal coefficients."""
        return int(self.sizes[self.risks.argmax()]) if self.risks.max() > 1.5 * self.risks[0] > 0 else None

    def forecast(self, rows: float) -> Estimate:
        """The metric to expect from training on so many rows."""
        return _summarized(self.measure.value(np.clip(self.laws.at(rows), *self.measure.limits)))

    is_readable = True

    def plot(self, ax: Any = None) -> Any:
        ahead = np.geomspace(self.sizes[-1], 2 * self.laws.rows, 8)
        forecast = np.transpose([astuple(self.forecast(rows)) for rows in ahead])
        series = {
            "Held out": Series(self.sizes, self.held_out, self.low, self.high),
            "Training": Series(self.sizes, self.training),
            "Forecast": Series(ahead, forecast[0], forecast[1], forecast[2], dashed=True),
        }
        return lines(ax, series, "Training rows", self.metric)

    def __repr__(self) -> str:
        rows = zip(self.sizes, self.training, self.held_out, strict=True)
        body = [f"{size:10,} {training:10.4g} {held_out:10.4g}" for size, training, held_out in rows]
        heading = f"{'rows':>10} {'training':>10} {'held out':>10}"
        return "\n".join([heading, *body, f"Twice the data would improve {self.metric} by {self.gain!r}"])


def _summarized(draws: Floats) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 0.025, 0.975]).tolist())


def learning_curve(
    estimator: Any,
    grid: Any,
    X: Any,
    y: Any = None,
    *,
    sizes: Sequence[float] = SHARES,
    executor: Any = None,
    **options: Unpack[Options],
) -> LearningCurve:
    """Sweep `grid` on nested subsets of each fold's training rows. The options are those of `sweep`.

    `sizes` are three or more shares of the training rows, or numbers of rows. Subsets hold whole groups, keep
    the classes' shares and, in time order, are the latest rows.
    """
    with running_on(executor):
        return learning_curve_of(Setting.of(estimator, grid, X, y, **options), sizes)


def learning_curve_of(setting: Setting, sizes: Sequence[float] = SHARES) -> LearningCurve:
    """Past a peak, only the last stretch of the curve says where it is going."""
    curve = _measured(setting, sizes)
    return replace(curve, laws=_measured(setting, _LAST_SHARES).laws) if curve.peak else curve


def _measured(setting: Setting, sizes: Sequence[float]) -> LearningCurve:
    splits = _subsets(setting, sizes)
    count = len(splits) // len(setting.plan.scheme)
    rows = len(setting.sample)
    metric = setting.metric
    counts = np.reshape([len(split.training(rows)) for split in splits], (-1, count)).mean(axis=0)
    found = traces(setting, splits, count)
    usable = [at for at, trace in enumerate(found) if not trace.held_out.failed.all()]
    if len(set(counts[usable])) < 3:
        raise InputError(
            "A learning curve needs three sizes at which some candidate can be fitted. Use more rows."
        )
    found, counts = [found[at] for at in usable], counts[usable]
    scored = [chosen(held) for held, _ in found]
    winners = [int(best_of(held.risks)) for held, _ in found]
    held_out, low, high = np.transpose([astuple(estimate(metric, one)) for one in scored])
    training = np.array([trace.training[winner] for trace, winner in zip(found, winners, strict=True)])
    risks = np.array([one.risk for one in scored])
    covariance = _covariance(scored, found[0].held_out.folds)
    return LearningCurve(
        metric,
        counts.round().astype(np.intp),
        [setting.plan.blueprints[winner].params for winner in winners],
        metric.value(training),
        held_out,
        low,
        high,
        risks,
        fit_power_laws(counts, risks, covariance, rows, metric.limits[0]),
    )


def _subsets(setting: Setting, sizes: Sequence[float]) -> list[Split]:
    scheme, shares = setting.plan.scheme, np.unique(np.asarray(sizes, float))
    trainings = [split.training(scheme.rows) for split in scheme.splits]
    if len(shares) and shares[-1] > 1:
        shares = shares / np.mean([len(train) for train in trainings])
    if len(shares) < 3 or not 0 < shares[0] < shares[-1] <= 1.01:
        raise ParameterError("sizes must be three or more shares of the training rows, or numbers of them.")
    places, splits = _places(setting), []
    for fold, (split, train) in enumerate(zip(scheme.splits, trainings, strict=True)):
        # Each fold starts elsewhere, so that the folds' small subsets are independent.
        turns = -places[train] if scheme.kind == "time" else (places[train] + fold / len(scheme)) % 1
        last = np.sort(turns)[np.clip(np.round(shares * len(train)).astype(np.intp), 1, len(train)) - 1]
        splits += [Split(split.tests, train[turns <= cut]) for cut in last]
    return splits


def _places(setting: Setting) -> Floats:
    """A place in [0, 1) for each row: the same within a unit, and evenly spread within a class."""
    scheme, labels = setting.plan.scheme, setting.truth.labels
    units = np.arange(scheme.rows) if scheme.units is None else scheme.units
    if scheme.kind == "time":
        return np.asarray(units / (units.max() + 1))
    kinds, places = np.zeros(units.max() + 1, np.intp), np.empty(units.max() + 1)
    kinds[units] = 0 if labels is None else labels
    random = np.random.default_rng(0)
    for members in (np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))):
        places[random.permutation(members)] = (np.arange(len(members)) + random.random()) / len(members)
    return places[units]


def _covariance(scored: list[Scored], folds: Rows) -> Floats:
    """Of the risks: from the test rows, which the sizes share, and from the luck of each size's subsets."""
    pulls, weight = np.array([one.pulls() for one in scored]), scored[-1].weight
    sizes = np.bincount(folds, weight)
    means = (
        np.array([np.bincount(folds, one.terms * weight) for one in scored])[:, sizes > 0] / sizes[sizes > 0]
    )
    luck = np.var(means - means[-1], axis=1) / max(means.shape[1] - 1, 1)
    luck[-1] = luck[-2] / 2
    return np.asarray(pulls @ pulls.T + np.diag(luck))
