"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]
"""Row numbers."""
Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy sparse matrix."""


def read_only(array: Array) -> Array:
    """A view that cannot be written to, so that a kernel is compiled once for every caller's array."""
    view = array.view()
    view.flags.writeable = False
    return view
