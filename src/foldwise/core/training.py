"""What a learner asks of its training rows: their weights, their classes, and a share to stop early by."""

import math
from typing import Any

import numpy as np
from sklearn.utils import compute_class_weight

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Data
from foldwise.core.validation import check_some_weight


def weights_of(rows: Rows, weight: Floats | None) -> Floats:
    return np.ones(len(rows)) if weight is None else weight[rows]


def mass_of(rows: Rows, weight: Floats | None) -> float:
    return float(len(rows) if weight is None else weight[rows].sum())


def with_weight(rows: Rows, weight: Floats | None) -> Rows:
    """Without the rows of weight zero, which count as removed."""
    return rows if weight is None else rows[weight[rows] > 0]


def class_weights(data: Data, rows: Rows, class_weight: Any) -> Floats:
    """For each of `data.classes`, as a fit on `rows` alone would set them."""
    of_class = np.ones(data.n_classes)
    if class_weight is not None and data.classes is not None:
        labels, counts = data.y[rows], None if data.weight is None else data.weight[rows]
        present = np.flatnonzero(np.bincount(labels, counts))
        kept = np.isin(labels, present)
        of_class[present] = compute_class_weight(
            class_weight,
            classes=data.classes[present],
            y=data.classes[labels[kept]],
            sample_weight=None if counts is None else counts[kept],
        )
    return of_class


def training_weights(data: Data, rows: Rows, class_weight: Any = None) -> Floats | None:
    """Sample weight times class weight, for every row of `data`."""
    weight = data.weight
    if class_weight is not None and data.classes is not None:
        weight = class_weights(data, rows, class_weight)[data.y] * (1.0 if weight is None else weight)
    if weight is not None:
        check_some_weight(weight[rows].sum())
    return weight


def classes_in(data: Data, rows: Rows) -> Array:
    """The positions in `data.classes` of the classes that `rows` hold."""
    return np.flatnonzero(np.bincount(data.y[rows]))


def classes_to_learn(data: Data, rows: Rows) -> Array:
    """The same, for a learner that needs a boundary."""
    if len(present := classes_in(data, rows)) < 2:
        raise InputError("The training rows hold only one class, and this learner needs at least 2 classes.")
    return present


def set_aside(data: Data, rows: Rows, share: float, random: Any) -> tuple[Rows, Rows]:
    """Rows to train on, and rows to stop early by. Each class gives that share, and keeps a row."""
    shuffled = random.permutation(rows)
    ranks = np.arange(len(rows)) / len(rows)
    if data.n_classes:
        shuffled = shuffled[np.argsort(data.y[shuffled], kind="stable")]
        sizes = np.bincount(data.y[rows])
        ranks = (np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)) / np.repeat(sizes, sizes)
    taken = np.argsort(-ranks, kind="stable")[: math.ceil(share * len(rows))]
    held = np.zeros(len(data.y), bool)
    held[shuffled[taken[ranks[taken] > 0]]] = True
    if held.sum() < 2:
        raise InputError("The validation set is too small. Raise validation_fraction, or use more rows.")
    return rows[~held[rows]], np.flatnonzero(held)
