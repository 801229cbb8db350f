"""The scores of fitted layers, in float64."""

from typing import Any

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
            values = activated(activation, np.add, values @ matrix, biases)
        np.add(values @ coefs[-1], intercepts[-1], out=scores[part])

    each(fill, slices(len(scores), max(2**16 // max(map(len, intercepts)), 256)))
    return scores


def activated(activation: str, operation: np.ufunc, values: Floats, operand: Any) -> Floats:
    """The activation of operation(values, operand), which is laid where it can be done in whole vectors."""
    cells = np.zeros(padded(values.size, DOUBLES))
    result: Floats = operation(values, operand, out=cells[: values.size].reshape(values.shape))
    _activate_all(ACTIVATIONS.index(activation), cells)
    return result


@kernel
def _activate_all(activation: int, cells: Floats) -> None:
    for at in range(0, len(cells), DOUBLES):
        store(cells, at, activate(activation, load(cells, at)))
