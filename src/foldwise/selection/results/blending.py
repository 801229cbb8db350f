"""Choose a blend from held-out predictions, and score each row by a blend that was chosen without it.

The weights are Caruana's (2004): a member is added again and again, each time the one that helps most. On
few rows that follows luck, so all that are tied with the best start in the blend. Who chooses for which rows
is as in `choosing`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each
from foldwise.selection.results.choosing import parts_of
from foldwise.selection.results.held_out import HeldOut, best_of
from foldwise.selection.truth import Truth
from foldwise.stats.metric import Metric

_STEPS, _MOST_ROWS, _WORTH_A_BLEND = 12, 15_000, 0.003
_MOST_TIED, _TIED_ERRORS = 8, 1.5


def tied_with_best(losses: Floats) -> Rows:
    """From each candidate's loss on each row, those that the rows cannot tell from the best, best first."""
    order = np.argsort(losses.mean(axis=1), kind="stable")[:_MOST_TIED]
    gaps = losses[order] - losses[order[0]]
    is_tied = gaps.mean(axis=1) < _TIED_ERRORS * gaps.std(axis=1) / np.sqrt(gaps.shape[1])
    return np.append(order[0], order[is_tied])


def greedy_weights(
    metric: Metric, truth: Truth, rows: Rows, predicted: Array, first: Sequence[int] = ()
) -> Floats:
    """For candidates whose predictions for `rows` are stacked in `predicted`. `first` get a step each."""
    stride = len(rows) // _MOST_ROWS + 1
    rows, predicted, counts = rows[::stride], predicted[:, ::stride], np.zeros(len(predicted))
    counts[list(first)] = 1
    total = predicted[list(first)].sum(axis=0)
    for size in range(len(first) + 1, _STEPS + 1):
        added = best_of(truth.risks(metric, rows, (total + predicted) / size))
        counts[added], total = counts[added] + 1, total + predicted[added]
    return counts / _STEPS


def as_asked(metric: Metric, truth: Truth, predicted: Array) -> Array:
    """Values or probabilities as a metric takes them: a label is the likeliest class."""
    return (
        predicted.argmax(axis=-1) if truth.classes is not None and metric.response == "predict" else predicted
    )


class Blended(NamedTuple):
    weights: Floats
    """Of each candidate, chosen on all rows."""
    predictions: Array
    inner: dict[tuple[int, int], float]
    """As in `HeldOut`."""
    handicap: float


@dataclass(frozen=True)
class Blender:
    """`held` has a smooth metric, which sets the weights, and `metric` decides between a blend and one model.

    Only the best of each of the `groups` may join. Under nesting, `inner[i]` has every other fold's
    predictions from models that saw neither that fold nor fold i.
    """

    held: HeldOut
    metric: Metric
    groups: Sequence[Sequence[int]]
    inner: Mapping[int, Array]

    def _terms(self, metric: Metric, predicted: Array, entries: Rows) -> Floats:
        truth = self.held.truth
        return np.nan_to_num(truth.terms(metric, self.held.rows[entries], as_asked(metric, truth, predicted)))

    def _chooser(self, predicted: Array) -> _Chooser:
        every = np.arange(len(self.held.rows))
        smooth = self._terms(self.held.metric, predicted, every)
        is_same = (
            self.metric.loss is self.held.metric.loss and self.metric.limits[1] == self.held.metric.limits[1]
        )
        return _Chooser(
            self, predicted, smooth, None if is_same else self._terms(self.metric, predicted, every)
        )

    def _risk(self, predicted: Array, entries: Rows) -> float:
        truth = self.held.truth
        asked = as_asked(self.metric, truth, predicted[None])
        return float(truth.risks(self.metric, self.held.rows[entries], asked)[0])

    def blended(self) -> Blended:
        held, chooser = self.held, self._chooser(self.held.predictions)
        folds, every = held.folds, np.arange(len(held.rows))
        if held.scheme.kind == "time" and folds.max() > 0:
            parts = folds
            choosing = [folds < fold if fold else folds > 0 for fold in range(folds.max() + 1)]
        else:
            parts = parts_of(held, 10 if len(every) < _MOST_ROWS else 5)
            choosing = [parts != part if parts.max() else parts == 0 for part in range(parts.max() + 1)]
        *weights, whole = each(chooser.weights, [*choosing, every >= 0])
        stored = _by_part(weights, parts, held.predictions)
        if not self.inner:
            return Blended(whole, stored, {}, 0.0)
        choosers = {fold: self._chooser(predicted) for fold, predicted in self.inner.items()}
        nested = _by_part(
            [one.weights(folds != fold) for fold, one in choosers.items()], folds, held.predictions
        )
        inner = {}
        for other, fold in held.inner:
            without = choosers[fold].weights((folds != fold) & (folds != other))
            entries = every[folds == fold]
            inner[other, fold] = self._risk(_mixed(without, self.inner[other][:, entries]), entries)
        return Blended(whole, nested, inner, max(self._risk(nested, every) - self._risk(stored, every), 0.0))


class _Chooser(NamedTuple):
    """`asked` has the user's metric's terms, unless they rank models as the `smooth` ones do."""

    blender: Blender
    predicted: Array
    smooth: Floats
    asked: Floats | None

    def weights(self, chosen: Array) -> Floats:
        blender, held, entries = self.blender, self.blender.held, np.flatnonzero(chosen)
        risks, weights = self.smooth @ chosen / len(entries), np.zeros(len(self.predicted))
        shortlist = [group[int(best_of(risks[list(group)]))] for group in blender.groups]
        predicted = self.predicted[shortlist][:, entries]
        tied = tied_with_best(self.smooth[shortlist][:, entries]).tolist()
        weights[shortlist] = greedy_weights(held.metric, held.truth, held.rows[entries], predicted, tied)
        blend = _mixed(weights[shortlist], predicted)[None]
        if self.asked is None:
            single = best_of(risks)
            wins = blender._terms(held.metric, blend, entries).mean() < (1 - _WORTH_A_BLEND) * risks[single]
        else:
            # The best of many by a count of errors is mostly lucky, so it must win by more than that.
            single = best_of(self.asked @ chosen)
            gaps = blender._terms(blender.metric, blend, entries)[0] - self.asked[single, entries]
            wins = gaps.mean() <= 2 * gaps.std() / np.sqrt(len(gaps))
        return weights if wins else np.asarray(np.arange(len(weights)) == single, float)


def _mixed(weights: Floats, predicted: Array) -> Array:
    return np.asarray(sum(weights[at] * predicted[at] for at in np.flatnonzero(weights)))


def _by_part(weights: Sequence[Floats], parts: Rows, predicted: Array) -> Array:
    mixed = np.empty(predicted.shape[1:])
    for part, own in enumerate(weights):
        mixed[parts == part] = _mixed(own, predicted)[parts == part]
    return mixed
