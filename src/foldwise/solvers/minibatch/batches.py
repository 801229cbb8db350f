"""The compiled loop over minibatches. A step costs batch x parameters, however many rows there are.

Each batch has three phases: forward to the loss, and backward, both shared out by rows; then the gradient and
the update, shared out by units. A loss written in Python is applied between the first two.
"""

from typing import NamedTuple

from foldwise.compiled import tickets
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, lanes_of, padded
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.losses.formulas import IN_PYTHON, differentiate
from foldwise.solvers.minibatch import layers
from foldwise.solvers.minibatch.layers import Inputs, Layers
from foldwise.solvers.minibatch.updates import Parameters, Rule, update

PHASES = 3
ROWS_TOGETHER = max(DOUBLES, 8)


class Cost(NamedTuple):
    """The loss of levels + units x the head's outputs. `y` is (targets, rows), like `weight` by row of X."""

    formula: int
    setting: float
    y: Floats
    weight: Floats
    levels: Floats
    units: Floats
    intercept: bool


class Batch(NamedTuple):
    """Room for one batch. `totals` gathers the loss of each piece, a cache line apart."""

    size: int
    scores: Floats
    y: Floats
    weight: Floats
    slopes: Array
    totals: Floats


@kernel
def work(
    net: Layers,
    parameters: Parameters,
    inputs: Inputs,
    cost: Cost,
    batch: Batch,
    rule: Rule,
    order: Rows,
    factor: float,
    steps_before: int,
    counters: Rows,
) -> int:
    """Take tickets for the batches of `order`. The gradient is that of `factor` x the weighted loss."""
    pieces = len(batch.totals)
    while True:
        ticket = tickets.take(counters, pieces)
        if ticket < 0:
            return ticket
        piece = ticket % pieces
        phase = ticket // pieces % PHASES
        number = ticket // pieces // PHASES
        rows = min(batch.size, len(order) - number * batch.size)
        groups = padded(rows, ROWS_TOGETHER) // ROWS_TOGETHER
        first = groups * piece // pieces * ROWS_TOGETHER
        last = min(groups * (piece + 1) // pieces * ROWS_TOGETHER, rows)
        if phase == 0 and first < last:
            _gather(net, inputs, cost, batch, order[number * batch.size :], first, last, piece)
            batch.totals[piece, 0] += _score(net, parameters.weights, cost, batch, first, last)
        elif phase == 1:
            for output in range(len(batch.scores)):
                for slot in range(first, last):
                    batch.slopes[output, slot] = batch.scores[output, slot] * (cost.units[output] * factor)
            layers.backward(net, parameters.weights, batch.slopes, first, last)
        elif phase == 2:
            _learn(net, parameters, cost, batch, rule, rows, steps_before, number + 1, piece)
        tickets.hand_in(counters)


@step
def _gather(
    net: Layers, inputs: Inputs, cost: Cost, batch: Batch, rows: Rows, first: int, last: int, piece: int
) -> None:
    if len(inputs.singles):
        layers.gather(inputs.singles, inputs, rows, net.values, first, last)
    elif len(inputs.doubles):
        layers.gather(inputs.doubles, inputs, rows, net.values, first, last)
    else:
        layers.gather_sparse(inputs, rows, net, first, last, len(net.cells) // len(batch.totals) * piece)
    for slot in range(first, padded(last, DOUBLES)):
        row = rows[min(slot, last - 1)]
        batch.weight[slot] = (cost.weight[row] if len(cost.weight) else 1.0) * (slot < last)
        for target in range(len(cost.y)):
            batch.y[target, slot] = cost.y[target, row]


@step
def _score(net: Layers, weights: Array, cost: Cost, batch: Batch, first: int, last: int) -> float:
    layers.forward(net, weights, first, last)
    end = padded(last, DOUBLES)
    for slot in range(first, end):
        for output in range(len(batch.scores)):
            raw = layers.head_output(net, weights, slot, output) if slot < last else 0.0
            batch.scores[output, slot] = cost.levels[output] + cost.units[output] * raw
    if cost.formula == IN_PYTHON:
        return 0.0
    scores = batch.scores
    return differentiate(
        cost.formula, cost.setting, scores, batch.y, batch.weight, scores, scores[:0], first, end
    )


@step
def _learn(
    net: Layers,
    parameters: Parameters,
    cost: Cost,
    batch: Batch,
    rule: Rule,
    rows: int,
    before: int,
    number: int,
    piece: int,
) -> None:
    """The panels, the head's rows and its biases are dealt to the pieces in turn."""
    lanes, hidden, outputs = lanes_of(net.values), len(net.widths) - 1, len(batch.scores)
    turn = 0
    for layer in range(hidden + 2):
        first = net.starts[layer]
        stop = net.starts[layer + 1] if layer <= hidden else len(parameters.weights)
        if layer < hidden:
            count = padded(net.widths[layer + 1], lanes) // lanes
        else:
            count = outputs if layer == hidden else 1
        cells = (stop - first) // count
        for part in range((piece - turn) % len(batch.totals), count, len(batch.totals)):
            if layer < hidden:
                layers.panel_gradient(net, parameters.gradient, rows, layer, part * lanes)
            elif layer == hidden:
                layers.head_gradient(net, parameters.gradient, rows, batch.slopes, part)
            else:
                for output in range(outputs * cost.intercept):
                    slope = 0.0
                    for slot in range(rows):
                        slope += batch.slopes[output, slot]
                    parameters.gradient[first + output] = slope
            update(
                parameters,
                rule,
                before,
                number,
                rows / batch.size,
                first + part * cells,
                first + (part + 1) * cells,
            )
            if 0 < layer < hidden and rule.rate:
                layers.transpose_panel(net, parameters.weights, layer, part * lanes)
        turn += count


@kernel
def transpose_all(net: Layers, weights: Array) -> None:
    for layer in range(1, len(net.widths) - 1):
        for unit in range(0, net.widths[layer + 1], lanes_of(weights)):
            layers.transpose_panel(net, weights, layer, unit)
