"""One step of each minibatch rule, on a stretch of the parameters."""

from typing import Any, NamedTuple

from foldwise.compiled.jit import step
from foldwise.compiled.vector import if_less, lanes_of, load, magnitude, multiply_add, root, store
from foldwise.core.arrays import Array

ADD_UP, MOMENTUM, NESTEROV, ADAM = range(4)
"""ADD_UP moves nothing, and sums the batches' gradients in `velocity`."""


class Rule(NamedTuple):
    kind: int
    rate: float = 0.0
    momentum: float = 0.0
    decay: float = 0.0
    """Of Adam's mean square."""
    epsilon: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    averages: bool = False
    drifts: bool = False


class Parameters(NamedTuple):
    """Flat arrays of one length. The penalty is on `penalized` x `weights`."""

    weights: Array
    gradient: Array
    velocity: Array
    squares: Array
    penalized: Array
    sums: Array
    """Of the weights after each step. The very first epoch's count as their number, since it starts far off.
    Later ones count alike, so that the rows' pulls cancel."""
    drift: Array
    """Added to each gradient, if the rule `drifts`."""


@step
def update(
    parameters: Parameters, rule: Rule, before: int, number: int, share: float, first: int, last: int
) -> None:
    """Step `number` of an epoch, counted from one, on a batch with that `share` of a full one's rows."""
    rate, l1, l2 = rule.rate, rule.l1 * share, rule.l2 * share
    if rule.kind == ADAM:
        rate *= (1 - rule.decay ** float(before + number)) ** 0.5 / (
            1 - rule.momentum ** float(before + number)
        )
    for at in range(first, last, lanes_of(parameters.weights)):
        slope, velocity = load(parameters.gradient, at), load(parameters.velocity, at)
        if rule.kind == ADD_UP:
            store(parameters.velocity, at, velocity + slope)
            continue
        if rule.drifts:
            slope = multiply_add(share, load(parameters.drift, at), slope)
        weight, penalized = load(parameters.weights, at), load(parameters.penalized, at)
        slope = multiply_add(l2 * penalized * penalized, weight, slope)
        velocity = _flushed(multiply_add(rule.momentum, velocity - slope, slope))
        store(parameters.velocity, at, velocity)
        if rule.kind == ADAM:
            square = multiply_add(slope, slope, 1e-30)
            square = multiply_add(rule.decay, load(parameters.squares, at) - square, square)
            store(parameters.squares, at, square)
            stride = rate / (root(square) + rule.epsilon)
        else:
            # The velocity is a mean of gradients, where the usual statement of momentum has their sum.
            stride = multiply_add(0.0, penalized, rate / (1 - rule.momentum))
            if rule.kind == NESTEROV:
                velocity = multiply_add(rule.momentum, velocity - slope, slope)
        weight = weight - stride * velocity
        if l1:
            cut = l1 * penalized * stride
            weight = if_less(magnitude(weight), cut, 0.0, weight - if_less(weight, 0.0, 0.0 - cut, cut))
        store(parameters.weights, at, _flushed(weight))
        if rule.averages:
            store(
                parameters.sums, at, multiply_add(1 if before else number, weight, load(parameters.sums, at))
            )


@step
def _flushed(lanes: Any) -> Any:
    """A dead unit's numbers decay without end, and arithmetic on subnormal ones is slow."""
    return if_less(magnitude(lanes), 1e-25, 0.0, lanes)
