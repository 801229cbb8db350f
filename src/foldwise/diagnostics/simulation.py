"""Targets drawn from a model beside the real ones, along one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.diagnostics.columns import Columns
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted

_MOST_BINS = 8


@dataclass(frozen=True, eq=False)
class Simulation(Plotted):
    """By bin of a column: the mean, and the 10% and 90% quantiles, of the real targets and the drawn."""

    column: str
    what: str
    bins: list[str]
    real: Floats
    drawn: Floats
    is_share: bool
    gap: float
    """The largest difference of the means, in standard errors."""

    def plot(self, ax: Any = None) -> Any:
        places, parts = np.arange(len(self.bins)), {"Real": self.real, "Drawn from the model": self.drawn}
        series = {name: Series(places, *part[: 1 if self.is_share else 3]) for name, part in parts.items()}
        return lines(ax, series, self.column, self.what, self.bins)


def simulation(columns: Columns, column: str, rows: Rows, real: Array, drawn: Array, what: str) -> Simulation:
    """`real` and `drawn` are for `rows`: numbers, or whether each row is of one class."""
    values, levels = columns.matrix[rows, list(columns.names).index(column)], columns.levels.get(column)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if levels is not None or len(distinct) <= _MOST_BINS:
        kept = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_BINS]])
        bins = {columns.value_in_words(column, one): values == one for one in kept}
    else:
        edges = np.unique(
            np.nanquantile(values, np.linspace(0, 1, int(np.clip(len(rows) // 25, 2, _MOST_BINS)) + 1)[1:-1])
        )
        members = [(np.searchsorted(edges, values) == at) & ~np.isnan(values) for at in range(len(edges) + 1)]
        bins = {
            f"{float(f'{np.median(values[inside]):.4g}'):,.10g}": inside for inside in members if inside.any()
        }
    bins |= {"missing": np.isnan(values)} if np.isnan(values).sum() > 0.03 * len(rows) else {}
    both = (
        np.transpose(
            [(one[inside].mean(), *np.quantile(one[inside] + 0.0, [0.1, 0.9])) for inside in bins.values()]
        )
        for one in (real, drawn)
    )
    gaps = [(drawn[inside] + 0.0 - real[inside]) for inside in bins.values()]
    gap = max(
        (abs(one.mean()) * np.sqrt(len(one)) / one.std() for one in gaps if len(one) > 5 and one.std()),
        default=0.0,
    )
    return Simulation(column, what, list(bins), next(both), next(both), real.dtype == bool, float(gap))
