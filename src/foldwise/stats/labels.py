"""The metrics of several labels for one row. Targets are (rows, labels), of zeros and ones."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.stats.metric import Metric
from foldwise.stats.ratios import ratio_terms


def _hamming(y: Array, predicted: Array) -> Floats:
    return np.asarray((predicted != y).mean(axis=2))


def _any_wrong(y: Array, predicted: Array) -> Floats:
    return np.asarray((predicted != y).any(axis=2), float)


def _log_loss(y: Array, chances: Array) -> Floats:
    least = np.finfo(float).eps
    return np.asarray(-np.log(np.where(y, chances, 1 - chances).clip(least, 1 - least)).mean(axis=2))


def _micro_shortfall(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    """One minus F1 is the errors over the true and the predicted labels together."""
    return ratio_terms((predicted != y).sum(axis=2), (predicted + y).sum(axis=2), share)


def _macro_shortfall(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    """As in scikit-learn, a label that is neither true nor predicted anywhere has an F1 of zero."""
    terms = ratio_terms((predicted != y).swapaxes(1, 2), (predicted + y).swapaxes(1, 2), share)
    return np.asarray(np.nan_to_num(terms, nan=1.0).mean(axis=1))


_HAMMING = Metric("hamming_loss", "multilabel", "predict", _hamming, "share of wrong labels", limits=(0, 1))
LABEL_METRICS = [
    _HAMMING,
    replace(_HAMMING, name="subset_accuracy", loss=_any_wrong, loss_name="error", form="one_minus"),
    replace(_HAMMING, name="micro_f1", form="one_minus", influence=_micro_shortfall),
    replace(_HAMMING, name="macro_f1", form="one_minus", influence=_macro_shortfall),
    Metric("log_loss", "multilabel", "predict_proba", _log_loss, "log loss"),
]
