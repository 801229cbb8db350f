"""A normal law's view of rows that have missing cells.

With P the precision and m the missing columns, those have the covariance P_mm^-1 and the mean
mu_m - P_mm^-1 P_mo (x_o - mu_o). Rows with the same gaps that come together share one inverse.
"""

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Floats


@kernel
def fill_gaps(
    X: Floats,
    mean: Floats,
    precision: Floats,
    weight: Floats,
    filled: Floats,
    corrections: Floats,
    spread: Floats,
) -> None:
    """Fill in the conditional means, and what a row's log density gains over that of the filled row.

    `spread` gets the sum of the gaps' covariances, by `weight`, unless that is empty.
    """
    width = X.shape[1]
    gaps = np.empty(width, np.intp)
    inverse = np.empty((width, width))
    pulls = np.empty(width)
    count, correction = -1, 0.0
    for row in range(len(X)):
        found, is_new = 0, False
        for column in range(width):
            is_gap = np.isnan(X[row, column])
            filled[row, column] = 0.0 if is_gap else X[row, column] - mean[column]
            if is_gap:
                is_new |= found >= count or gaps[found] != column
                gaps[found], found = column, found + 1
        if is_new or found != count:
            count = found
            for one in range(count):
                for other in range(count):
                    inverse[one, other] = precision[gaps[one], gaps[other]]
            correction = (count * np.log(2 * np.pi) - _invert(inverse, count)) / 2
        for one in range(count):
            pulls[one] = 0.0
            for column in range(width):
                pulls[one] += precision[gaps[one], column] * filled[row, column]
        for one in range(count):
            for other in range(count):
                filled[row, gaps[one]] -= inverse[one, other] * pulls[other]
                if len(weight):
                    spread[gaps[one], gaps[other]] += weight[row] * inverse[one, other]
        for column in range(width):
            filled[row, column] += mean[column]
        corrections[row] = correction


@step
def _invert(matrix: Floats, size: int) -> float:
    """Gauss and Jordan's elimination in place, of a positive definite corner. Returns its log determinant."""
    logarithm = 0.0
    for pivot in range(size):
        logarithm += np.log(matrix[pivot, pivot])
        factor, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for column in range(size):
            matrix[pivot, column] *= factor
        for row in range(size):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return logarithm
