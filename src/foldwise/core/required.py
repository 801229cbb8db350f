"""What `check_fitted_state` requires of the attributes that a model file gave."""

from typing import Any

import numpy as np


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def require_array(value: Any, dtype: type, *shape: int) -> None:
    require(
        isinstance(value, np.ndarray) and value.dtype == dtype and value.shape == shape,
        f"an array is not {np.dtype(dtype)} of shape {shape}",
    )
