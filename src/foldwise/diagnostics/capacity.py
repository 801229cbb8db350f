"""Training and held-out error against one parameter."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Unpack

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import ParameterError
from foldwise.diagnostics.traces import traces
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.held_out import best_of
from foldwise.selection.results.result import value_in_words
from foldwise.selection.running.executors import running_on
from foldwise.selection.setting import Options, Setting
from foldwise.stats.intervals import estimate


@dataclass(frozen=True, eq=False, repr=False)
class CapacityCurve(Plotted):
    """The metric for each of a parameter's `values`. `low` and `high` are the interval of `held_out`."""

    parameter: str
    values: list[Any]
    metric: str
    training: Floats
    held_out: Floats
    low: Floats
    high: Floats
    gap: Floats
    """How much worse the held-out rows do than the training rows."""
    best: Any

    is_readable = True

    def plot(self, ax: Any = None) -> Any:
        numeric = all(isinstance(value, Real) for value in self.values)
        order = np.argsort(self.values) if numeric else np.arange(len(self.values))
        x = np.array(self.values)[order] if numeric else order
        series = {
            "Held out": Series(x, self.held_out[order], self.low[order], self.high[order]),
            "Training": Series(x, self.training[order]),
        }
        names = [] if numeric else list(map(value_in_words, self.values))
        return lines(ax, series, self.parameter, self.metric, names)

    def __repr__(self) -> str:
        rows = zip(self.values, self.training, self.held_out, self.gap, strict=True)
        body = [f"{value_in_words(value):>12} {a:10.4g} {b:10.4g} {c:10.3g}" for value, a, b, c in rows]
        return "\n".join(
            [
                f"{self.metric} by {self.parameter}, best at {self.best}",
                f"{'':12} {'training':>10} {'held out':>10} {'gap':>10}",
                *body,
            ]
        )


def capacity_curve(
    estimator: Any, grid: Any, X: Any, y: Any = None, *, executor: Any = None, **options: Unpack[Options]
) -> CapacityCurve:
    """`grid` is a dict in which one parameter has several values. The options are those of `sweep`."""
    setting = Setting.of(estimator, grid, X, y, **options)
    varying = [name for name, values in grid.items() if len(values) > 1] if isinstance(grid, dict) else []
    if len(varying) != 1:
        raise ParameterError(
            "A capacity curve needs a grid in which one parameter varies, as in {'alpha': [1, 10]}."
        )
    with running_on(executor):
        return capacity_curve_of(setting, varying[0])


def capacity_curve_of(setting: Setting, parameter: str) -> CapacityCurve:
    [(held, training)], metric = traces(setting, setting.plan.scheme.splits), setting.metric
    values = [blueprint.params[parameter] for blueprint in setting.plan.blueprints]
    found = [estimate(metric, held.of_candidate(number)) for number in range(len(values))]
    held_out, low, high = np.transpose([(one.value, one.low, one.high) for one in found])
    gap = metric.gain(held.risks, training)
    return CapacityCurve(
        parameter,
        values,
        metric.name,
        metric.value(training),
        held_out,
        low,
        high,
        gap,
        values[best_of(held.risks)],
    )
