"""The activations of a network's units, and their slopes."""

from typing import Any

import numpy as np

from foldwise.compiled.elementary import exp, larger
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import (
    DOUBLES,
    if_less,
    load_some,
    magnitude,
    store_some,
)
from foldwise.core.arrays import Floats

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
_IDENTITY, _RELU, _TANH, _LOGISTIC = range(4)


@step
def activate(activation: int, z: Any) -> Any:
    if activation == _IDENTITY:
        return z
    if activation == _RELU:
        return if_less(z, 0.0, 0.0, z)
    tail = exp(magnitude(z) * (-2.0 if activation == _TANH else -1.0))
    top = (1.0 - tail if activation == _TANH else larger(tail, 1.0)) / (1.0 + tail)
    return if_less(z, 0.0, 0.0 - top if activation == _TANH else tail * top, top)


@step
def through(activation: int, value: Any, delta: Any) -> Any:
    """`delta` times the activation's slope where it gave `value`."""
    if activation == _IDENTITY:
        return delta
    if activation == _RELU:
        return if_less(0.0, value, delta, 0.0)
    return delta * (1.0 - value * value if activation == _TANH else value * (1.0 - value))


def activate_rows(activation: str, values: Floats, biases: Floats) -> None:
    """Replace each row of a row-major matrix by the activation of itself plus `biases`."""
    _activate_rows(ACTIVATIONS.index(activation), values, np.array(biases, np.float64))


@kernel
def _activate_rows(activation: int, values: Floats, biases: Floats) -> None:
    width = len(biases)
    for start in range(0, values.size, width):
        for at in range(0, width, DOUBLES):
            z = load_some(values, start + at, width - at) + load_some(biases, at, width - at)
            store_some(values, start + at, width - at, activate(activation, z))
