"""A cached property for objects that threads work on side by side."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    """In Python 3.11, all instances share one lock, so one fit's thread would wait for another's."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        vars(self)["lock"] = nullcontext()
