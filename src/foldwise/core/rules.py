"""What values a parameter takes. A value that we do not support is refused, never ignored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.errors import ParameterError


@dataclass(frozen=True)
class Rule:
    accepts: Callable[[Any], Any]
    words: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value), f"{self.words} or {other.words}"
        )

    def check(self, owner: str, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ParameterError(f"The {name!r} parameter of {owner} must be {self.words}. Got {value!r}.")


def one_of(*options: Any) -> Rule:
    def accepts(value: Any) -> bool:
        return (value is None or isinstance(value, (str, int, float, np.generic))) and value in options

    return Rule(accepts, " or ".join(map(repr, options)))


def only(*options: Any) -> Rule:
    """For a parameter of which scikit-learn takes more values than we do."""
    rule = one_of(*options)
    return Rule(rule.accepts, f"{rule.words} (foldwise supports no other value)")


def whole(least: int) -> Rule:
    return Rule(
        lambda value: isinstance(value, (int, np.integer)) and value >= least, f"an int from {least} up"
    )


def number(least: float = 0, most: float = math.inf) -> Rule:
    def accepts(value: Any) -> bool:
        return _is_number(value) and least <= value <= most and math.isfinite(value)

    return Rule(accepts, f"a number from {least} " + ("up" if most == math.inf else f"to {most}"))


def instance(kind: type | tuple[type, ...], words: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind), words)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, np.integer, np.floating))


NONE = one_of(None)
BOOLEAN = instance((bool, np.bool_), "True or False")
POSITIVE = Rule(lambda value: _is_number(value) and 0 < value < math.inf, "a number above 0")
FRACTION = Rule(lambda value: isinstance(value, (float, np.floating)) and 0 < value <= 1, "a float in (0, 1]")
SHARE = Rule(lambda value: _is_number(value) and 0 < value < 1, "a number between 0 and 1")
BELOW_ONE = one_of(0) | SHARE
SEQUENCE = instance((list, tuple, range, np.ndarray), "an array")
VERBOSE = whole(0) | BOOLEAN
FUNCTION = Rule(callable, "a function")
JOBS = NONE | instance((int, np.integer), "an int")
SEED = NONE | whole(0) | instance(np.random.RandomState, "a RandomState")
CLASS_WEIGHT = one_of(None, "balanced") | instance(dict, "a dict")
