"""The scores of fitted layers, in float64."""

import numpy as np

from foldwise.compiled.activations import activate_rows
from foldwise.compiled.sparse_rows import SparseRows, times
from foldwise.core.arrays import Floats, Matrix
from foldwise.core.threads import each, slices


def scores_of(X: Matrix, coefs: list[Floats], intercepts: list[Floats], activation: str) -> Floats:
    """Of shape (rows, outputs). Rows go through all layers a cacheful at a time."""
    scores = np.empty((X.shape[0], len(intercepts[-1])))
    cells = None if isinstance(X, np.ndarray) else SparseRows.of(X)
    size = max(2**15 // max(map(len, intercepts)), 256)

    def fill(task: slice) -> None:
        for start in range(task.start, task.stop, size):
            part = slice(start, min(start + size, task.stop))
            if cells is None:
                values = X[part].astype(np.float64, copy=False) @ coefs[0]
            else:
                values = times(cells, np.arange(part.start, part.stop), coefs[0])
            for biases, matrix in zip(intercepts, coefs[1:], strict=False):
                activate_rows(activation, values, biases)
                values = values @ matrix
            np.add(values, intercepts[-1], out=scores[part])

    each(fill, slices(len(scores), 4 * size))
    return scores
