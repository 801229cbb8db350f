"""The first check on examples that are not rows of a table: bags, sentences, signals and strings."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from foldwise.core.errors import InputError


def is_list(value: Any) -> bool:
    """Whether it has items in an order, and is not text or a frame, whose items would be a surprise."""
    if type(value) is list:
        return True
    return not (isinstance(value, (str, bytes, Mapping, Set)) or hasattr(value, "columns")) and np.iterable(
        value
    )


def listed(values: Any, name: str, what: str) -> list[Any]:
    if not is_list(values):
        raise InputError(
            f"{name} must be a list of {what}, one for each example. Got a {type(values).__name__}."
        )
    return list(values)
