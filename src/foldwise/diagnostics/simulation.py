"""Targets drawn from a model beside the real ones, along one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.plotting.figures import Series, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.columns import Columns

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
        places = np.arange(len(self.bins))
        parts = {"Real": self.real, "Drawn from the model": self.drawn}
        series = {name: Series(places, *part[: 1 if self.is_share else 3]) for name, part in parts.items()}
        return lines(ax, series, self.column, self.what, self.bins)


def simulation(columns: Columns, column: str, rows: Rows, real: Array, drawn: Array, what: str) -> Simulation:
    """`real` and `drawn` are for `rows`: numbers, or whether each row is of one class."""
    bins = _bins(columns, column, rows)

    def summaries(targets: Array) -> Floats:
        parts = [targets[inside].astype(float) for inside in bins.values()]
        return np.transpose([(part.mean(), *np.quantile(part, [0.1, 0.9])) for part in parts])

    gaps = [np.subtract(drawn[inside], real[inside], dtype=float) for inside in bins.values()]
    errors = [abs(one.mean()) * np.sqrt(len(one)) / one.std() for one in gaps if len(one) > 5 and one.std()]
    gap = float(max(errors, default=0.0))
    return Simulation(column, what, list(bins), summaries(real), summaries(drawn), real.dtype == bool, gap)


def _bins(columns: Columns, column: str, rows: Rows) -> dict[str, Array]:
    """Which rows each bin holds, by its name: the commonest values, or ranges named by their medians."""
    values = columns.matrix[rows, list(columns.names).index(column)]
    missing = np.isnan(values)
    distinct, counts = np.unique(values[~missing], return_counts=True)
    if column in columns.levels or len(distinct) <= _MOST_BINS:
        kept = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_BINS]])
        bins = {columns.value_in_words(column, one): values == one for one in kept}
    else:
        count = int(np.clip(len(rows) // 25, 2, _MOST_BINS))
        places = np.searchsorted(np.nanquantile(values, np.linspace(0, 1, count + 1)[1:-1]), values)
        members = [(places == at) & ~missing for at in np.unique(places[~missing])]
        bins = {f"{float(f'{np.median(values[inside]):.4g}'):,.10g}": inside for inside in members}
    return bins | {"missing": missing} if missing.mean() > 0.03 else bins
