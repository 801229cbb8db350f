"""How a sweep's held-out predictions agree with what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.plotting.figures import Series, cloud, grid, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.result import SweepResult, Which

_MOST_CLASSES, _MOST_CURVES, _POINTS = 10, 4, 200
_RECALL = "Recall: share of the class found"


def held_out_pairs(result: SweepResult, candidate: Which | None = None) -> tuple[Rows, Array, Array]:
    """The held-out rows, their targets or class positions, and predictions: by default the winner's."""
    held = result.held_out
    rows = np.flatnonzero(np.bincount(held.rows, held.weight))
    predicted = result.predictions(candidate).take(rows, axis=0)
    if result.classes is not None and held.metric.response == "predict":
        predicted = np.searchsorted(result.classes, predicted.astype(result.classes.dtype))
    return rows, held.truth.y[rows], predicted


@dataclass(frozen=True, eq=False)
class Agreement(Plotted):
    name: str
    actual: Floats
    predicted: Floats

    def plot(self, ax: Any = None) -> Any:
        return cloud(ax, self.predicted, self.actual, f"Predicted {self.name}", f"Actual {self.name}", 1.0)

    def plot_residuals(self, ax: Any = None) -> Any:
        residuals = self.actual - self.predicted
        return cloud(ax, self.predicted, residuals, f"Predicted {self.name}", "Actual minus predicted", 0.0)


def predicted_vs_actual(result: SweepResult, name: str = "value") -> Agreement:
    if result.held_out.truth.task != "regression" or result.held_out.truth.y.ndim > 1:
        raise ParameterError("This is for one numeric target. For classes, see `confusion`.")
    return Agreement(name, *held_out_pairs(result)[1:])


@dataclass(frozen=True, eq=False)
class Confusion(Plotted):
    """counts[i, j] rows of class i were predicted to be of class j."""

    classes: Sequence[str]
    counts: Rows

    def plot(self, ax: Any = None) -> Any:
        """Of many classes, all but the commonest are merged."""
        kept = np.sort(np.argsort(-self.counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
        merging = np.eye(len(self.counts), dtype=int)[kept]
        names = [self.classes[at] for at in kept]
        if len(kept) < len(self.counts):
            merging = np.vstack([merging, 1 - merging.sum(axis=0)])
            names.append(f"{len(self.counts) - len(kept)} others")
        return grid(ax, merging @ self.counts @ merging.T, names, "Predicted", "Actual")


def _names(result: SweepResult, names: Sequence[Any]) -> list[str]:
    if result.classes is None:
        raise ParameterError("This is for one target of classes. For numbers, see `predicted_vs_actual`.")
    if len(names) not in (0, len(result.classes)):
        raise ParameterError(
            f"There are {len(result.classes)} classes and {len(names)} names. Give one for each."
        )
    return [str(name) for name in (names if len(names) else result.classes)]


def confusion(result: SweepResult, names: Sequence[Any] = ()) -> Confusion:
    """`names` stand in for the classes' own."""
    classes, (_, actual, predicted) = _names(result, names), held_out_pairs(result)
    if result.held_out.metric.response != "predict":
        predicted = predicted.argmax(axis=1) if predicted.ndim == 2 else predicted > 0
    counts = np.bincount(actual * len(classes) + predicted, minlength=len(classes) ** 2)
    return Confusion(classes, counts.reshape(len(classes), -1))


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class against the rest, as the threshold falls. Scores from all folds are pooled."""

    name: str
    recall: Floats
    false_alarms: Floats
    precision: Floats
    share: float
    """Of the rows that are of the class."""


@dataclass(frozen=True, eq=False)
class Rankings(Plotted):
    """For the second of two classes, or the commonest few of more."""

    classes: Sequence[Ranking]

    def plot(self, ax: Any = None) -> Any:
        """The ROC curves."""
        series = {one.name: Series(one.false_alarms, one.recall) for one in self.classes}
        chance = {"By chance": Series([0, 1], [0, 1], dashed=True)}
        return lines(ax, series | chance, "False alarms: share of other rows flagged", _RECALL)

    def plot_precision(self, ax: Any = None) -> Any:
        series = {one.name: Series(one.recall[1:], one.precision[1:]) for one in self.classes}
        if len(series) == 1:
            series["By chance"] = Series([0, 1], [self.classes[0].share] * 2, dashed=True)
        ax = lines(ax, series, _RECALL, "Precision: share of flags right")
        ax.set_ylim(0, 1.03)
        return ax


def roc_curves(result: SweepResult, names: Sequence[Any] = ()) -> Rankings:
    classes, (_, actual, scores) = _names(result, names), held_out_pairs(result)
    if result.held_out.metric.response != "predict_proba":
        raise ParameterError(
            "These curves need a sweep by log_loss, brier or auc, of a model with probabilities."
        )
    sizes = np.bincount(actual, minlength=len(classes))
    shown = [1] if len(classes) == 2 else np.argsort(-sizes, kind="stable")[:_MOST_CURVES].tolist()
    return Rankings(
        [_ranking(classes[at], actual == at, scores[:, at]) for at in shown if 0 < sizes[at] < len(actual)]
    )


def _ranking(name: str, is_member: Array, scores: Floats) -> Ranking:
    """Thinned to points that lie evenly along the ROC curve."""
    order = np.argsort(-scores)
    flags = np.flatnonzero(np.diff(scores[order], append=-1.0)) + 1
    hits = is_member[order].cumsum()[flags - 1]
    recall, alarms = hits / hits[-1], (flags - hits) / (flags[-1] - hits[-1])
    kept = np.unique(np.searchsorted(recall + alarms, np.linspace(0, 2, _POINTS)).clip(max=len(hits) - 1))
    precision = np.append(1, hits[kept] / flags[kept])
    return Ranking(
        name, np.append(0, recall[kept]), np.append(0, alarms[kept]), precision, hits[-1] / flags[-1]
    )
