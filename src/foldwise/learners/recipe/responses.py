"""From fitted layers to scores, and from scores to what a user asks for."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.vector import DOUBLES, load, padded, store
from foldwise.core.arrays import Array, Floats, Matrix
from foldwise.core.family import Response
from foldwise.core.threads import each, slices
from foldwise.losses.likelihoods import Gaussian, LogLoss
from foldwise.losses.loss import Loss
from foldwise.solvers.layers import ACTIVATIONS, activate


def scores_of(X: Matrix, coefs: list[Floats], intercepts: list[Floats], activation: str) -> Floats:
    """Of shape (rows, outputs). Rows go through all layers a cacheful at a time."""
    scores = np.empty((X.shape[0], len(intercepts[-1])))

    def fill(part: slice) -> None:
        values = X[part]
        for matrix, biases in zip(coefs[:-1], intercepts, strict=False):
            count = values.shape[0] * len(biases)
            cells = np.zeros(padded(count, DOUBLES))
            values = np.add(values @ matrix, biases, out=cells[:count].reshape(-1, len(biases)))
            _activate_all(ACTIVATIONS.index(activation), cells)
        np.add(values @ coefs[-1], intercepts[-1], out=scores[part])

    each(fill, slices(len(scores), max(2**16 // max(map(len, intercepts)), 256)))
    return scores


@kernel
def _activate_all(activation: int, cells: Floats) -> None:
    for at in range(0, len(cells), DOUBLES):
        store(cells, at, activate(activation, load(cells, at)))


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
        return np.transpose(loss.probabilities(scores.T[None])[0])
    chances = loss.predict(scores)
    return np.hstack([1 - chances, chances]) if lone else chances / chances.sum(axis=1, keepdims=True)
