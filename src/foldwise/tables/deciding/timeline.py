"""Finding a column of times along which neighbouring rows are alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.tables.columns import Column
from foldwise.tables.deciding.dependence import (
    autocorrelation,
    codes_of,
    detrended,
    explained,
    group_means,
    scores_of,
)
from foldwise.tables.deciding.roles import guess_role
from foldwise.tables.schema import Schema
from foldwise.tables.values.dates import DAY, read_dates
from foldwise.tables.values.table import Table

_YEAR = 365.25 * DAY
_FEWEST_TIMES = 8
_MOST_ROWS = 200_000
_HEAD = 2_000
# A count of days and a row number look the same, so there the name has to decide.
_PERIOD = re.compile(
    r"(?i)^t$|(^|[\W_])(time(stamp|step)?|date|day|week|month|quarter|year|period)s?($|[\W_])"
)
_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")


@dataclass(frozen=True, eq=False)
class Timeline:
    column: str
    times: Floats
    evidence: str


def stated_times(table: Table, schema: Schema, name: str) -> Floats:
    """The times in a column that the user named: dates as seconds, or numbers as they are."""
    rule = next(column for column in schema.columns if column.name == name)
    cells = table.frame[name]
    if rule.role == "date" or guess_role(cells) == "date":
        times = _seconds(table, rule)
    else:
        times = rule.numbers(table)
    known = times[~np.isnan(times)]
    if len(known) < len(times) / 2 or known.min() == known.max():
        raise InputError(
            f"{table.where(name)} cannot put the rows in time order. Name a column of dates or "
            "numbers that vary."
        )
    return times


def find_timeline(table: Table, schema: Schema, labels: Floats) -> Timeline | None:
    """Dates before numbers, and of those the column that the rows follow most closely."""
    found = []
    for name, times, is_date in _candidates(table, schema):
        known = ~np.isnan(times) & ~np.isnan(labels)
        if known.sum() < 0.8 * (~np.isnan(labels)).sum() or _BIRTH.search(name):
            continue
        order = _orderliness(times[known])
        if evidence := _dependence(times[known], labels[known], schema.classes is not None, order, is_date):
            found.append(((is_date, order), Timeline(name, times, evidence)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _seconds(table: Table, rule: Column) -> Floats:
    dates = read_dates(table.frame[rule.name])
    order = rule.order or dates.shown_order() or (dates.likely_order() if len(dates.ambiguous()) else "")
    return (dates.values(order, table.where(rule.name)).dt.epoch("us") / 1e6).to_numpy()


def _candidates(table: Table, schema: Schema) -> Iterator[tuple[str, Floats, bool]]:
    """Columns that may be times, dropped ones included: leaving a date out does not shuffle the rows."""
    for rule, cells in zip(schema.columns, map(table.column, schema.roles), strict=True):
        role = guess_role(cells) if rule.role == "dropped" else rule.role
        if role == "date":
            times = _seconds(table, rule)
            if not (np.nanmin(times) >= 0 and np.nanmax(times) < DAY):  # a time of day comes round again
                yield rule.name, times, True
        elif role in ("number", "id") and cells.dtype.is_numeric():
            head = cells[:_HEAD].cast(pl.Float64).to_numpy()
            low, high = np.fmin.reduce(head), np.fmax.reduce(head)
            years = low >= 1600 and high <= 2100
            stamps = any(low >= 6e8 * unit and high <= 2.5e9 * unit for unit in (1, 1e3))
            if not (years or stamps or _PERIOD.search(rule.name)):
                continue
            times = rule.numbers(table)
            known = times[~np.isnan(times)]
            if stamps and (_PERIOD.search(rule.name) or _orderliness(known) == 1):
                yield rule.name, times / (1e3 if low > 1e11 else 1), True
            elif _is_regular(np.unique(known)):
                order = _orderliness(known)
                if years and (order == 1 or (order >= 0.8 and known.max() <= 2100)):
                    yield rule.name, _with_months(table, times) if order == 1 else times, False
                elif order == 1:
                    yield rule.name, times, False


def _with_months(table: Table, years: Floats) -> Floats:
    """Years made finer by a column of months or quarters that counts up within each."""
    for cells in table.frame:
        if cells.dtype.is_numeric() and cells.min() == 1 and cells.max() in (4, 12):
            values = cells.cast(pl.Float64).to_numpy()
            finer = years + (values - 1) / np.nanmax(values)
            if (np.diff(finer) >= 0).all():
                return np.asarray(finer)
    return years


def _orderliness(times: Floats) -> float:
    """The share of changes that go the usual way: 1 if sorted, near 1 if sorted within each entity."""
    steps = np.diff(times)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return max(rises, falls) / max(rises + falls, 1)


def _is_regular(distinct: Floats) -> bool:
    """Whether most steps are equal, give or take the lengths of months."""
    steps = np.diff(distinct)
    return len(steps) > 0 and bool((np.abs(steps / np.median(steps) - 1) < 0.12).mean() >= 0.7)


def _dependence(times: Floats, labels: Floats, are_classes: bool, order: float, is_date: bool) -> str | None:
    """Evidence that rows near in time have similar targets."""
    scores = scores_of(labels, are_classes)
    if 0.8 <= order < 1:  # a panel: each run through time is one entity, whose own level hides the trend
        steps = np.diff(times)
        runs = np.r_[0, np.cumsum(steps * np.sign(np.sign(steps).sum()) < 0)]
        scores = scores - group_means(scores, runs)[runs]
    rows = np.argsort(times, kind="stable")
    regular = _is_regular(np.unique(times))
    if len(rows) > _MOST_ROWS:  # stretches from all over, so that neighbours stay neighbours
        rows = rows[np.arange(len(rows)) // 1000 % (len(rows) // _MOST_ROWS + 1) == 0]
    times, scores = times[rows], scores[rows]
    periods = codes_of(times)
    count = int(periods.max(initial=0)) + 1
    if count < _FEWEST_TIMES:
        return None
    means, distinct = group_means(scores, periods), np.unique(times)

    # The target may vary smoothly with any date, such as one of birth. That counts only if the date is the
    # table's own clock: the rows follow it, or each tick has its rows.
    sizes = np.bincount(periods)
    ticks = regular and sizes.std() <= 0.1 * sizes.mean()
    lifetimes = is_date and not regular and np.ptp(times) > 30 * _YEAR
    if not lifetimes and (order >= 0.8 or ticks):
        if (alike := autocorrelation(means)) > max(0.15, 2.8 / np.sqrt(count)):
            return f"the target is alike at neighbouring times (correlation {alike:.2f})"
        share, z = explained(scores, codes_of(np.floor(periods * min(20, len(rows) // 5, count) / count)))
        if share > 0.02 and z > 3.5:
            return f"the target drifts with time ({share:.0%} of its variance)"
    elif count >= 30:
        alike = autocorrelation(detrended(means, distinct, 6))
        if alike > max(0.2, 4 / np.sqrt(count)):
            return f"the target is alike at neighbouring times, beyond its trend (correlation {alike:.2f})"
    if is_date and len(rows) >= 2 * count:
        share, z = explained(detrended(scores, times, 3), periods)
        if share > 0.1 and z > 4 and (order >= 0.95 or ticks):
            return f"rows of the same time have similar targets ({share:.0%} of the variance)"
    return None
