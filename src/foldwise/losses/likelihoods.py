"""The log losses of two classes and of many.

Scores have the shape (models, outputs, rows). In `value_and_gradient` the rows must fill whole vectors:
pad them with rows of weight zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from foldwise.compiled.elementary import exp, larger, log1p
from foldwise.compiled.jit import kernel
from foldwise.compiled.vector import DOUBLES, if_less, load, magnitude, multiply_add, splat, store, total
from foldwise.core.arrays import Floats


class Loss(ABC):
    outputs: int

    @abstractmethod
    def value_and_gradient(self, scores: Floats, y: Floats, weight: Floats) -> Floats:
        """Each model's weighted sum of losses. `scores` is overwritten with that sum's gradient."""

    @abstractmethod
    def curvature(self, scores: Floats) -> Floats:
        """Each row's second derivative in each output."""

    def coupling(self, scores: Floats) -> Floats:
        """u, such that a row's second derivative across the outputs k and l is -u[k] u[l]."""
        return np.zeros_like(scores)

    @abstractmethod
    def probabilities(self, scores: Floats) -> Floats:
        """Of shape (models, classes, rows)."""

    @abstractmethod
    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        """The scores that minimize the loss if every row has the same."""


class Logistic(Loss):
    """log(1 + exp(s)) - y s, where y is the second class's share of the row."""

    outputs = 1

    def value_and_gradient(self, scores: Floats, y: Floats, weight: Floats) -> Floats:
        values = np.empty(len(scores))
        _logistic(scores, y, weight, values)
        return values

    def curvature(self, scores: Floats) -> Floats:
        tail = np.exp(-np.abs(scores))
        tail /= np.square(1 + tail)
        return np.asarray(tail)

    def probabilities(self, scores: Floats) -> Floats:
        against = np.concatenate([scores, -scores], axis=1)
        np.exp(np.minimum(against, 700, out=against), out=against)
        against += 1
        return np.asarray(np.reciprocal(against, out=against))

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        return np.log([weight @ y / (weight @ (1 - y))])


@dataclass
class Softmax(Loss):
    """log(sum of exp(s)) - s[y]."""

    outputs: int

    def value_and_gradient(self, scores: Floats, y: Floats, weight: Floats) -> Floats:
        values = np.empty(len(scores))
        _softmax(scores, y, weight, values)
        return values

    def curvature(self, scores: Floats) -> Floats:
        shares = self.probabilities(scores)
        return shares * (1 - shares)

    def coupling(self, scores: Floats) -> Floats:
        return self.probabilities(scores)

    def probabilities(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return np.asarray(odds)

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        logs: Floats = np.log(np.bincount(y.astype(np.intp), weight, self.outputs))
        return logs - float(logs.mean())


def log_loss_of(classes: int) -> Loss:
    return Logistic() if classes == 2 else Softmax(classes)


@kernel
def _logistic(scores: Floats, y: Floats, weight: Floats, values: Floats) -> None:
    rows = len(y)
    for model in range(len(scores)):
        sums = splat(0.0)
        for row in range(0, rows, DOUBLES):
            score, truth, share = load(scores, model * rows + row), load(y, row), load(weight, row)
            # Measured from the likelier class, neither a tiny loss nor a tiny gradient cancels.
            tail, missed = exp(0.0 - magnitude(score)), if_less(score, 0.0, truth, 1.0 - truth)
            sums = multiply_add(share, multiply_add(missed, magnitude(score), log1p(tail)), sums)
            slope = share * (tail / (1.0 + tail) - missed)
            store(scores, model * rows + row, if_less(score, 0.0, slope, 0.0 - slope))
        values[model] = total(sums)


@kernel
def _softmax(scores: Floats, y: Floats, weight: Floats, values: Floats) -> None:
    classes, rows = scores.shape[1], len(y)
    for model in range(len(scores)):
        sums = splat(0.0)
        for row in range(0, rows, DOUBLES):
            first, truth, share = model * classes * rows + row, load(y, row), load(weight, row)
            top, own, mass = load(scores, first), splat(0.0), splat(0.0)
            for label in range(classes):
                score = load(scores, first + label * rows)
                top, own = larger(top, score), if_less(magnitude(truth - label), 0.5, score, own)
            for label in range(classes):
                odds = exp(load(scores, first + label * rows) - top)
                store(scores, first + label * rows, odds)
                mass += odds
            sums = multiply_add(share, top - own + log1p(mass - 1.0), sums)
            unit = share / mass
            for label in range(classes):
                slope = load(scores, first + label * rows) * unit
                store(
                    scores, first + label * rows, if_less(magnitude(truth - label), 0.5, slope - share, slope)
                )
        values[model] = total(sums)
