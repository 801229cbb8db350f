"""Each kernel as a function of z.z' + h + h', where h is -|z|^2 / 2 for the RBF and otherwise zero.

Rows are scaled to z. They are centred where that changes nothing, and are float32 where that is as good.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.elementary import exp
from foldwise.compiled.jit import step
from foldwise.compiled.moments import column_moments
from foldwise.compiled.vector import if_less
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.learners.sparsity import far_columns

RBF, _SIGMOID = -1, -2


class Kernel(NamedTuple):
    """z = scale (x - centre). The value is (z.z' + offset)^degree, but for `RBF` and `_SIGMOID`."""

    degree: int
    offset: float
    scale: float
    centre: Floats
    dtype: Any
    is_linear: bool = False

    @property
    def limit(self) -> float:
        """On each cell of z, so that no product overflows."""
        return 1e15 if self.dtype == np.float32 else 1e150


def kernel_for(learner: Any, gamma: float, X: Matrix, rows: Rows) -> Kernel | None:
    """For these rows, or None if the user computes it."""
    if learner.kernel in ("poly", "sigmoid"):
        degree = int(learner.degree) if learner.kernel == "poly" else _SIGMOID
        return Kernel(degree, float(learner.coef0), gamma**0.5, np.zeros(X.shape[1]), np.float64)
    if learner.kernel == "precomputed" or callable(learner.kernel):
        return None
    form = rbf_kernel(gamma, X, rows, precise=learner.tol < 1e-4)
    # With an intercept in the model, a linear kernel too may be measured from any centre.
    return form if learner.kernel == "rbf" else Kernel(1, 0.0, 1.0, form.centre, np.float64, is_linear=True)


def rbf_kernel(gamma: float, X: Matrix, rows: Rows, precise: bool) -> Kernel:
    sample = X[rows[:: len(rows) // 64 + 1]] if len(rows) else np.zeros((1, X.shape[1]))
    if isinstance(sample, np.ndarray):
        centre = sample.mean(axis=0, dtype=np.float64)
        square = np.square(sample - centre).sum() / len(sample)
    else:
        count, mean, scatter = column_moments(sample, None, np.arange(sample.shape[0]))
        centre = mean * far_columns(mean, np.sqrt(scatter / count))
        square = scatter.sum() / count + np.square(mean - centre).sum()
    # The exponent's error is a rounding of |z|^2.
    coarse = not precise and 2 * gamma * square < 30
    return Kernel(RBF, 0.0, (2 * gamma) ** 0.5, centre, np.float32 if coarse else np.float64)


@step
def finished(points: Any, product: Any, h: Any) -> Any:
    if points.degree == RBF:
        exponent = product + h
        return exp(if_less(exponent, 0.0, exponent, 0.0))
    if points.degree == _SIGMOID:
        doubled = (product + points.offset) * 2.0
        growth = exp(if_less(doubled, 40.0, doubled, 40.0))
        return (growth - 1.0) / (growth + 1.0)
    value = product * 0.0 + 1.0
    for _ in range(points.degree):
        value *= product + points.offset
    return value
