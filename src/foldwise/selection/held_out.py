"""Every held-out prediction of a sweep, and the terms of the metric that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.selection.schemes import Scheme
from foldwise.selection.truth import Truth
from foldwise.stats.intervals import Estimate, estimate
from foldwise.stats.metrics import Metric


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry is one row in one test fold. Fold i has the entries from starts[i] to starts[i + 1]."""

    metric: Metric
    truth: Truth
    scheme: Scheme
    rows: Rows
    starts: Rows
    predictions: Array
    """Of shape (candidates, entries, ...)."""
    failed: Array

    @cached_property
    def folds(self) -> Rows:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def _terms_and_weight(self) -> tuple[Floats, Floats]:
        metric, weight = self.metric, self.truth.weight[self.rows]
        if not metric.within_folds:
            terms = self.truth.terms(metric, self.rows, self.predictions)
        else:
            parts = map(slice, self.starts[:-1], self.starts[1:])
            terms = np.hstack(
                [self.truth.terms(metric, self.rows[part], self.predictions[:, part]) for part in parts]
            )
            undefined = np.isnan(terms).all(axis=0)
            terms[:, undefined], weight[undefined] = 0, 0
        if not weight.any():
            need = (
                "a fold that holds two classes" if metric.within_folds else "held-out rows with some weight"
            )
            raise InputError(f"The metric {metric.name} needs {need}. Use fewer folds or another metric.")
        terms[self.failed] = np.nan
        return terms, weight

    @property
    def terms(self) -> Floats:
        return self._terms_and_weight[0]

    @property
    def weight(self) -> Floats:
        return self._terms_and_weight[1]

    @cached_property
    def risks(self) -> Floats:
        return np.asarray(self.terms @ self.weight / self.weight.sum())

    @cached_property
    def clusters(self) -> Rows:
        """Entries with the same number are not independent: one row, one group, or one stretch of time."""
        units = self.rows if self.scheme.units is None else self.scheme.units[self.rows]
        if self.scheme.kind != "time":
            return units
        order = np.unique(units, return_inverse=True)[1]
        stretches = min(int(np.clip(np.sqrt(len(order)) / 2, 5, 20)), order.max() + 1)
        return np.asarray(order * stretches // (order.max() + 1))

    def estimate(self, terms: Floats) -> Estimate:
        return estimate(self.metric, terms, self.weight, self.clusters)

    def by_row(self, values: Floats) -> Floats:
        """The mean of each row's entries, along the first axis. NaN for a row that was never held out."""
        counts = np.bincount(self.rows, minlength=self.scheme.rows)
        result = np.zeros((len(counts), *values.shape[1:]))
        if counts.max() == 1:
            result[self.rows] = values
        else:
            np.add.at(result, self.rows, values)
        result.T[...] /= np.where(counts, counts, np.nan)
        return result


def best_of(risks: Floats) -> Rows:
    """The first lowest along the first axis, passing over NaN and differences that are only rounding."""
    risks = np.where(np.isnan(risks), np.inf, risks)
    lowest = risks.min(axis=0)
    return np.asarray((risks <= lowest + 1e-12 * np.abs(lowest)).argmax(axis=0))
