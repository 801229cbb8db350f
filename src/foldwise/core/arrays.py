"""Names for the kinds of array that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Rows = NDArray[np.intp]
"""Row numbers."""
type Matrix = Any
"""A two-dimensional NumPy array or a SciPy sparse matrix."""


def read_only(array: Array) -> Array:
    """A view that cannot be written to, so that a kernel is compiled once for every caller's array."""
    view = array.view()
    view.flags.writeable = False
    return view
