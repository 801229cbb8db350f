"""A kernel between two sets of rows, dense or sparse."""

from typing import Any

import numpy as np

from foldwise.compiled.vector import aligned
from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.learners.kernels.forms import Kernel
from foldwise.learners.kernels.points import Points
from foldwise.learners.kernels.sparse_points import SparsePoints


def points_of(form: Kernel, X: Matrix, rows: Rows) -> Points | SparsePoints:
    return (Points if isinstance(X, np.ndarray) else SparsePoints).of(form, X, rows)


def against(points: Points | SparsePoints, panels: Any) -> Array:
    """The kernel between all these points and the panels', with their padding."""
    rows = np.arange(len(points.h))
    values = aligned(len(rows) * len(panels.h), points.h.dtype.type).reshape(len(rows), -1)
    points.fill(rows, panels, values, rows)
    return values


def kernel_values(form: Kernel, X: Array, others: Array) -> Array:
    """The whole matrix, for few `others`."""
    columns = np.arange(len(others))
    panels = points_of(form, others, columns).panels(columns)
    return against(points_of(form, X, np.arange(len(X))), panels)[:, : len(others)]
