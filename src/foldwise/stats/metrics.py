"""The metrics by name, and those of one value or class for each row.

Classes are positions, and the last of two is positive.
"""

import difflib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.stats.labels import LABEL_METRICS
from foldwise.stats.metric import Metric, Task
from foldwise.stats.ratios import ratio_terms
from foldwise.stats.sequences import SEQUENCE_METRICS


def _over_targets(losses: Floats) -> Floats:
    return losses if losses.ndim == 2 else losses.mean(axis=2)


def _squared_error(y: Array, predicted: Array) -> Floats:
    errors = predicted - y
    return _over_targets(np.square(errors, out=errors))


def _absolute_error(y: Array, predicted: Array) -> Floats:
    return _over_targets(np.abs(predicted - y))


def _error(y: Array, labels: Array) -> Floats:
    return np.asarray(labels != y, float)


def _log_loss(y: Array, probabilities: Array, unseen: float = 0.0) -> Floats:
    least, own = np.finfo(float).eps, probabilities[:, np.arange(len(y)), y]
    return np.asarray(-np.log((np.where(own, own, unseen) if unseen else own).clip(least, 1 - least)))


def allowing_unseen(metric: Metric, chance: float) -> Metric:
    """The metric with this `chance` for a class that a training fold lacked, in place of zero."""
    return replace(metric, loss=partial(_log_loss, unseen=chance)) if metric.loss is _log_loss else metric


def _brier(y: Array, probabilities: Array) -> Floats:
    errors = probabilities - (y[:, None] == np.arange(probabilities.shape[2]))
    return np.asarray(np.einsum("crk,crk->cr", errors, errors) / (2 if probabilities.shape[2] == 2 else 1))


def _score_error(y: Array, scores: Array) -> Floats:
    return _error(y, scores > 0 if scores.ndim == 2 else scores.argmax(axis=2))


def _surprise(y: Array, log_densities: Array) -> Floats:
    return -log_densities


def _shortfall(y: Array, silhouettes: Array) -> Floats:
    return 1 - silhouettes


def _unexplained(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    offsets = y - y[share.argmax()]
    spread = _squared_error(offsets, np.full((1, *y.shape), share @ offsets))[0]
    return ratio_terms(_squared_error(y, predicted), spread, share)


def _balanced_error(y: Array, labels: Array, share: Floats, classes: int) -> Floats:
    sizes, errors = np.bincount(y, share), _error(y, labels)
    inverse = np.where(sizes > 0, 1 / sizes, 0)
    rates = np.array([np.bincount(y, share * row) for row in errors]) * inverse
    present = np.count_nonzero(sizes)
    return np.asarray((rates.sum(axis=1, keepdims=True) + (errors - rates[:, y]) * inverse[y]) / present)


def _f1_shortfall(y: Array, labels: Array, share: Floats, classes: int) -> Floats:
    """Each class's F1 is 2 hits / (true + predicted). Two classes use the last; more use their mean."""
    terms = np.empty(labels.shape)
    for row, guess in zip(terms, labels.astype(np.intp), strict=True):
        sizes = np.bincount(y, share, classes) + np.bincount(guess, share, classes)
        counted = (sizes > 0) & ((np.arange(classes) == 1) | (classes > 2))
        inverse = np.where(counted, 1 / sizes, 0)
        scores = 2 * np.bincount(y, share * (y == guess), classes) * inverse
        pull = 2 * (y == guess) * inverse[y] - (scores * inverse)[y] - (scores * inverse)[guess]
        row[:] = 1 - (scores.sum() + pull) / counted.sum()
    return terms


def _misordered(y: Array, scores: Array, share: Floats, classes: int) -> Floats:
    """One minus the AUC, with DeLong's placements. More than two classes use each against the rest."""
    scores = scores[..., None] if scores.ndim == 2 else scores
    sizes = np.bincount(y, share, classes)
    labels = [label for label in (range(classes) if classes > 2 else [-1]) if sizes[label] > 0]
    if np.count_nonzero(sizes) < 2:
        return np.full(scores.shape[:2], np.nan)
    terms = np.ones(scores.shape[:2])
    for row, columns in zip(terms, scores, strict=True):
        for label in labels:
            positive, size = y == label % classes, sizes[label]
            rank = np.unique(columns[:, label], return_inverse=True)[1]
            ups = np.bincount(rank, share * positive) / size
            downs = np.bincount(rank, share * ~positive) / (1 - size)
            beats = (downs.cumsum() - downs / 2)[rank]
            beaten = (1 - ups.cumsum() + ups / 2)[rank]
            area = (share * positive) @ beats / size
            pull = np.where(positive, (beats - area) / size, (beaten - area) / (1 - size))
            row -= (area + pull) / len(labels)
    return terms


_MSE = Metric("mse", "regression", "predict", _squared_error, "squared error")
_LOG_LOSS = Metric("log_loss", "classification", "predict_proba", _log_loss, "log loss")
_ERROR_RATE = Metric("error_rate", "classification", "predict", _error, "error", limits=(0, 1))
_ACCURACY = replace(_ERROR_RATE, name="accuracy", form="one_minus")
_AUC = replace(
    _LOG_LOSS, name="auc", form="one_minus", limits=(0, 1), influence=_misordered, within_folds=True
)
AUC_OF_DECISIONS = replace(_AUC, response="decision_function", loss=_score_error, loss_name="error")
METRICS = [
    replace(_MSE, name="rmse", form="root"),
    _MSE,
    Metric("mae", "regression", "predict", _absolute_error, "absolute error"),
    replace(_MSE, name="r2", form="one_minus", influence=_unexplained),
    _LOG_LOSS,
    Metric("brier", "classification", "predict_proba", _brier, "Brier score", limits=(0, 2)),
    _ACCURACY,
    _ERROR_RATE,
    replace(_ACCURACY, name="balanced_accuracy", influence=_balanced_error),
    replace(_ACCURACY, name="f1", influence=_f1_shortfall),
    _AUC,
    replace(_LOG_LOSS, name="log_probability", form="minus"),
    Metric(
        "log_probability", "density", "score_samples", _surprise, "log loss", "minus", (-math.inf, math.inf)
    ),
    Metric("silhouette", "density", "silhouette_samples", _shortfall, "1 - silhouette", "one_minus", (0, 2)),
    *LABEL_METRICS,
    *SEQUENCE_METRICS,
]
"""The first of each task is its default."""


@dataclass(frozen=True)
class _UsersLoss:
    function: Callable[[Any, Any], Any]
    classes: Array | None

    def __call__(self, y: Array, predicted: Array) -> Floats:
        if self.classes is not None:
            y, predicted = self.classes[y], self.classes[predicted.astype(np.intp)]
        losses = np.array([self.function(y, row) for row in predicted], float)
        if losses.shape != predicted.shape[:2]:
            raise ParameterError(
                "A metric function takes (y_true, y_pred) and returns one loss for each row."
            )
        return losses


def find_metric(
    metric: str | Metric | Callable[[Any, Any], Any] | None, task: Task, classes: Array | None = None
) -> Metric:
    """A metric by name, a task's default, or one made of a per-example loss function."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        name = getattr(metric, "__name__", "loss")
        return Metric(name, task, "predict", _UsersLoss(metric, classes), name, limits=(-math.inf, math.inf))
    known = {one.name: one for one in METRICS if one.task == task}
    if metric is None:
        return next(iter(known.values()))
    if metric not in known:
        near = difflib.get_close_matches(str(metric).lower(), known, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Use one of: {', '.join(known)}."
        raise ParameterError(f"{metric!r} is not a metric for {task}. {hint}")
    return known[metric]
