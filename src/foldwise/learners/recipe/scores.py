"""The scores of fitted layers, in float64."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.vector import DOUBLES, load, padded, store
from foldwise.core.arrays import Floats, Matrix
from foldwise.core.threads import each, slices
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
