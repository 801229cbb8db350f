"""From a loss's scores to what a user asks for."""

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.family import Response
from foldwise.losses.likelihoods import Gaussian, LogLoss
from foldwise.losses.loss import Loss


def respond(scores: Floats, loss: Loss, response: Response) -> Array:
    """Values, positions among the classes that were learned, or a column for each of those."""
    lone = scores.shape[1] == 1
    if not loss.for_classes:
        return loss.predict(scores[:, 0] if lone or isinstance(loss, Gaussian) else scores)
    if response == "predict":
        return np.asarray((scores[:, 0] > 0).astype(np.intp) if lone else scores.argmax(axis=1))
    if response == "decision_function":
        return scores if scores.shape[1] > 2 else scores[:, 0] if lone else scores[:, 1] - scores[:, 0]
    if isinstance(loss, LogLoss):
        return np.asarray(loss.probabilities(scores.T[None])[0]).T
    chances = loss.predict(scores)
    return np.hstack([1 - chances, chances]) if lone else chances / chances.sum(axis=1, keepdims=True)
