"""The losses that are minus a log likelihood."""

import numpy as np
from scipy.special import xlogy

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.losses import formulas
from foldwise.losses.distances import Squared
from foldwise.losses.loss import Loss


class LogLoss(Loss):
    """Of classes. Scores have the shape (models, outputs, rows)."""

    for_classes = True

    def curvature(self, scores: Floats) -> Floats:
        """Each row's second derivative in each output. The rows fill whole vectors."""
        bends, (models, outputs, rows) = np.empty(scores.shape), scores.shape
        y, flat = np.zeros((outputs, rows)), bends.reshape(-1, rows)
        formulas.of_models(self.formula, 0.0, scores.copy(), y, np.ones(rows), flat, np.empty(models))
        return bends

    def coupling(self, scores: Floats) -> Floats:
        """u, such that a row's second derivative across the outputs k and l is -u[k] u[l]."""
        return np.zeros_like(scores)

    def probabilities(self, scores: Floats) -> Floats:
        """Of shape (models, classes, rows)."""
        raise NotImplementedError


class Logistic(LogLoss):
    """log(1 + exp(s)) - y s. With more than two classes, each is set against the rest."""

    formula = formulas.LOGISTIC

    def probabilities(self, scores: Floats) -> Floats:
        against = np.concatenate([scores, -scores], axis=1) if scores.shape[1] == 1 else -scores
        np.exp(np.minimum(against, 700, out=against), out=against)
        against += 1
        shares = np.asarray(np.reciprocal(against, out=against))
        return shares if scores.shape[1] == 1 else shares / shares.sum(axis=1, keepdims=True)

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        y = np.atleast_2d(y)
        return np.asarray(np.log(y @ weight / ((1 - y) @ weight)))


class Softmax(LogLoss):
    """log(sum of exp(s)) - s[y], with a score for each class."""

    formula = formulas.SOFTMAX

    def coupling(self, scores: Floats) -> Floats:
        return self.probabilities(scores)

    def probabilities(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return np.asarray(odds)

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        logs: Floats = np.log(np.bincount(y.ravel().astype(np.intp), weight, self.outputs))
        return logs - float(logs.mean())


def log_loss_of(classes: int) -> LogLoss:
    return Logistic() if classes == 2 else Softmax().sized(classes)


class _OfLogMean(Loss):
    for_classes = False

    def predict(self, score: Floats) -> Floats:
        return np.exp(np.minimum(score, 700))

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        return np.asarray(np.log(np.atleast_2d(y) @ weight / weight.sum()))


class Poisson(_OfLogMean):
    """Half the Poisson deviance, for counts whose mean is exp(s)."""

    formula = formulas.POISSON

    def check_targets(self, y: Floats) -> None:
        if y.min() < 0 or not y.max(axis=-1).all():
            raise InputError("The Poisson loss needs targets of zero or more, and some above zero.")

    def offset(self, y: Floats, weight: Floats) -> float:
        return float(((xlogy(y, y) - y) @ weight).sum())

    def scales(self, y: Floats, weight: Floats, levels: Floats) -> tuple[Floats, float]:
        return np.ones(len(levels)), float(np.exp(levels).mean())


class Gamma(_OfLogMean):
    """Half the gamma deviance, for positive amounts whose spread grows as their mean, exp(s)."""

    formula = formulas.GAMMA

    def check_targets(self, y: Floats) -> None:
        if y.min() <= 0:
            raise InputError("The gamma loss needs targets above zero.")

    def offset(self, y: Floats, weight: Floats) -> float:
        return -float(((np.log(y) + 1) @ weight).sum())


class Gaussian(Loss):
    """Minus the log density of a normal law with two scores: its mean, and the log of its spread."""

    formula, for_classes, outputs = formulas.GAUSSIAN, False, 2

    def sized(self, outputs: int) -> Gaussian:
        if outputs > 1:
            raise InputError("The Gaussian loss takes one target. Fit a model for each.")
        return self

    def check_targets(self, y: Floats) -> None:
        if not np.ptp(y):
            raise InputError("The Gaussian loss needs a target that varies, or its spread would be zero.")

    def best_constant(self, y: Floats, weight: Floats) -> Floats:
        mean = Squared().best_constant(y, weight)
        return np.append(mean, np.log(Squared().scales(y, weight, mean)[0]))

    def scales(self, y: Floats, weight: Floats, levels: Floats) -> tuple[Floats, float]:
        return np.array([np.exp(levels[1]), 0.5]), 1.0
