"""Every held-out prediction of a sweep, and the terms of the metric that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.selection.splitting.schemes import Scheme
from foldwise.selection.truth import Truth
from foldwise.stats.intervals import Scored, stretches_of
from foldwise.stats.metric import Metric


class Piece(NamedTuple):
    """Some candidates' predictions for one fold, or for all if that is None. None if they failed."""

    candidates: list[int]
    fold: int | None
    predictions: Array | None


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
    inner: Mapping[tuple[int, int], Floats]
    """inner[i, j] is each candidate's risk on fold j, when trained without folds i and j.

    For a lone validation split, inner[0, 0] is the risk when trained on fewer of its training rows.
    """

    @classmethod
    def of(
        cls,
        metric: Metric,
        truth: Truth,
        scheme: Scheme,
        count: int,
        pieces: Sequence[Piece],
        inner: Mapping[tuple[int, int], Floats],
    ) -> HeldOut:
        rows, starts = np.arange(scheme.rows), np.arange(scheme.rows + 1)
        if scheme.listed is not None:
            tests = [split.tests[0] for split in scheme.listed]
            rows, starts = np.concatenate(tests), np.cumsum([0, *map(len, tests)])
        shape = next((found.shape[2:] for *_, found in pieces if found is not None), ())
        is_label = truth.classes is not None and metric.response == "predict"
        blank: Any = "" if truth.task == "sequence" else 0
        kind = object if truth.task == "sequence" else np.intp if is_label else float
        predictions = np.full((count, len(rows), *shape), blank, kind)
        failed = np.zeros(count, bool)
        for candidates, fold, found in pieces:
            if found is None:
                failed[candidates] = True
            else:
                entries = slice(None) if fold is None else slice(*starts[fold : fold + 2])
                predictions[candidates, entries] = found
        return cls(metric, truth, scheme, rows, starts, predictions, failed, dict(sorted(inner.items())))

    @cached_property
    def _entries_of_folds(self) -> list[slice]:
        return list(map(slice, self.starts[:-1], self.starts[1:], strict=True))

    @cached_property
    def folds(self) -> Rows:
        """Each entry's fold."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def _terms_and_weight(self) -> tuple[Floats, Floats]:
        metric, weight = self.metric, self.truth.weight[self.rows]
        if not metric.within_folds:
            terms = self.truth.terms(metric, self.rows, self.predictions)
        else:
            parts = self._entries_of_folds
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
        return stretches_of(units) if self.scheme.kind == "time" else units

    @cached_property
    def _clustered(self) -> bool:
        return bool(np.bincount(self.clusters).max() > 1)

    @cached_property
    def sizes(self) -> Floats:
        """Each fold's weight."""
        return np.asarray(np.bincount(self.folds, self.weight))

    @cached_property
    def partition(self) -> int:
        """How many folds hold the rows once. It is 1 where two folds never train each other's models."""
        if self.scheme.kind == "time" or len(self.sizes) == 1:
            return 1
        return max(round(len(self.sizes) * self.scheme.rows / len(self.rows)), 2)

    @cached_property
    def fold_risks(self) -> Floats:
        """Of shape (candidates, folds)."""
        parts = self._entries_of_folds
        if self.metric.influence is None:
            sums = [self.terms[:, part] @ self.weight[part] for part in parts]
            return np.asarray(np.transpose(sums) / np.where(self.sizes > 0, self.sizes, np.nan))
        return np.transpose(
            [self.truth.risks(self.metric, self.rows[part], self.predictions[:, part]) for part in parts]
        )

    @cached_property
    def moves(self) -> Floats:
        """Of shape (candidates, pairs in `inner`): how the risk on fold j changes without fold i."""
        moves = [risks - self.fold_risks[:, fold] for (_, fold), risks in self.inner.items()]
        # A lone split's inner model had the same share of its training rows as those are of all the rows.
        scale = 1 - len(self.rows) / self.scheme.rows if len(self.sizes) == 1 else 1.0
        return scale * np.reshape(moves, (len(moves), len(self.failed))).T

    def scored(self, terms: Floats, moves: Floats) -> Scored:
        return Scored(terms, self.weight, self.clusters if self._clustered else None, self.partition, moves)

    def of_candidate(self, number: int) -> Scored:
        return self.scored(self.terms[number], self.moves[number])

    def losses(self, number: int) -> Floats:
        """One candidate's loss on each entry."""
        losses: Floats = self.metric.loss(self.truth.y[self.rows], self.predictions[number : number + 1])[0]
        return losses * np.nan if self.failed[number] else losses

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
