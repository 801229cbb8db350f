"""Forward and backward through dense layers, for some rows of a batch. A linear model has only the head.

A row of `values` holds the inputs and then each hidden layer, every one padded to whole vectors. A hidden
layer's weights are panels, each one vector of units wide, with a row for each input and then the biases. The
head has a row of weights for each output, and the outputs' biases last.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.activations import activate, through
from foldwise.compiled.jit import step
from foldwise.compiled.tiles import TILE, product_tile
from foldwise.compiled.vector import (
    cell,
    lanes_of,
    load,
    multiply_add,
    padded,
    prefetch,
    put,
    store,
    total,
    zeros,
)
from foldwise.core.arrays import Array, Floats, Rows

AHEAD = 8


class Inputs(NamedTuple):
    """Rows in one of three forms, with the others empty. The network sees (x - origin) x factor."""

    singles: Array
    doubles: Floats
    cells: Floats
    columns: Array
    row_starts: Rows
    origin: Floats
    factor: Floats


class Layers(NamedTuple):
    activation: int
    widths: Rows
    """Of the inputs and each hidden layer."""
    places: Rows
    """Where each of those starts in a row of `values`, and where the last ends. Sparse inputs take none."""
    starts: Rows
    """Where each layer's weights start, then the head's, then the head's biases."""
    real: Array
    """One for a unit, and zero for padding."""
    values: Array
    deltas: Array
    transposed: Array
    """The weights of the layers after the first, as panels of inputs."""
    spans: Rows
    """Of each row of a sparse batch, in `cells` and `columns`. Empty for a dense one."""
    cells: Array
    columns: Array


@step
def panel_cells(net: Layers, layer: int) -> int:
    return int((padded(net.widths[layer], TILE) + 1) * lanes_of(net.values))


@step
def gather(X: Array, inputs: Inputs, rows: Rows, values: Array, first: int, last: int) -> None:
    """`rows` runs on past the batch, so that the next rows can be on their way from memory."""
    width, origin, factor = X.shape[1], inputs.origin, inputs.factor
    for slot in range(first, last):
        ahead = rows[min(slot + AHEAD, len(rows) - 1)] * width
        for column in range(min(width * X.itemsize + 127, 1024) // 64):
            prefetch(X, ahead + column * (64 // X.itemsize))
        source, target = X[rows[slot]], values[slot]
        for column in range(width):
            target[column] = (source[column] - origin[column]) * factor[column]


@step
def gather_sparse(inputs: Inputs, rows: Rows, net: Layers, first: int, last: int, filled: int) -> None:
    for slot in range(first, last):
        prefetch(inputs.row_starts, rows[min(slot + 2 * AHEAD, len(rows) - 1)])
        ahead = inputs.row_starts[rows[min(slot + AHEAD, len(rows) - 1)]]
        for line in range(5):
            prefetch(inputs.cells, ahead + 8 * line)
            prefetch(inputs.columns, ahead + 8 * line)
        net.spans[slot, 0] = filled
        for at in range(inputs.row_starts[rows[slot]], inputs.row_starts[rows[slot] + 1]):
            column = cell(inputs.columns, at)
            put(net.columns, filled, column)
            put(net.cells, filled, cell(inputs.cells, at) * cell(inputs.factor, column))
            filled += 1
        net.spans[slot, 1] = filled


@step
def forward(net: Layers, weights: Array, first: int, last: int) -> None:
    values, lanes, stride = net.values, lanes_of(weights), net.values.shape[1]
    for layer in range(len(net.widths) - 1):
        panel, cells = net.starts[layer], panel_cells(net, layer)
        for place in range(net.places[layer + 1], net.places[layer + 2], lanes):
            bias, real = load(weights, panel + cells - lanes), load(net.real, place)
            if layer == 0 and len(net.spans):
                for slot in range(first, last):
                    z = bias
                    for at in range(net.spans[slot, 0], net.spans[slot, 1]):
                        column, x = cell(net.columns, at), cell(net.cells, at)
                        z = multiply_add(x, load(weights, panel + column * lanes), z)
                    store(values, slot * stride + place, z)
            else:
                for slot in range(first, last, TILE):
                    at = slot * stride + net.places[layer]
                    tile = product_tile(values, at, 1, weights, panel, lanes, net.widths[layer], bias, stride)
                    _store_tile(values, slot * stride + place, stride, tile)
            for at in range(first * stride + place, last * stride, stride):
                store(values, at, real * activate(net.activation, load(values, at)))
            panel += cells


@step
def _store_tile(array: Array, at: int, stride: int, tile: tuple[Any, ...]) -> None:
    s0, s1, s2, s3, s4, s5, s6, s7 = tile
    store(array, at, s0)
    store(array, at + stride, s1)
    store(array, at + 2 * stride, s2)
    store(array, at + 3 * stride, s3)
    store(array, at + 4 * stride, s4)
    store(array, at + 5 * stride, s5)
    store(array, at + 6 * stride, s6)
    store(array, at + 7 * stride, s7)


@step
def head_output(net: Layers, weights: Array, slot: int, output: int) -> float:
    width = padded(net.widths[-1], lanes_of(weights))
    start = net.starts[-2] + output * width
    result = np.float64(weights[net.starts[-1] + output])
    if net.places[-1] == 0:
        for at in range(net.spans[slot, 0], net.spans[slot, 1]):
            column, x = cell(net.columns, at), cell(net.cells, at)
            result += x * cell(weights, start + column)
        return result
    at, sums = slot * net.values.shape[1] + net.places[-2], zeros(weights)
    for unit in range(0, width, lanes_of(weights)):
        sums = multiply_add(load(net.values, at + unit), load(weights, start + unit), sums)
    return result + total(sums)  # type: ignore[no-any-return]


@step
def backward(net: Layers, weights: Array, slopes: Array, first: int, last: int) -> None:
    """Fill `deltas` from the loss's `slopes` in the head's outputs, which are (outputs, rows)."""
    deltas = net.deltas
    lanes = lanes_of(weights)
    stride = net.values.shape[1]
    top = len(net.widths) - 1
    for layer in range(top, 0, -1):
        width = net.places[layer + 1] - net.places[layer]
        for unit in range(0, width, lanes):
            if layer == top:
                left, at, depth_stride, across = slopes, 0, slopes.shape[1], 1
                right, to, right_stride, depth = weights, net.starts[top] + unit, width, len(slopes)
            else:
                left, at, depth_stride, across = deltas, net.places[layer + 1], 1, stride
                depth = net.widths[layer + 1]
                right, to, right_stride = net.transposed, _transposed_at(net, layer, unit), lanes
            place = net.places[layer] + unit
            for slot in range(first, last, TILE):
                tile = product_tile(
                    left,
                    at + slot * across,
                    depth_stride,
                    right,
                    to,
                    right_stride,
                    depth,
                    zeros(right),
                    across,
                )
                _store_tile(deltas, slot * stride + place, stride, tile)
            for at in range(first * stride + place, last * stride, stride):
                store(deltas, at, through(net.activation, load(net.values, at), load(deltas, at)))


@step
def _transposed_at(net: Layers, layer: int, unit: int) -> int:
    """Where a panel of a layer's inputs starts. It has a row for each of the layer's units."""
    before = 0
    for earlier in range(1, layer):
        before += (net.places[earlier + 1] - net.places[earlier]) * net.widths[earlier + 1]
    return before + unit * net.widths[layer + 1]  # type: ignore[no-any-return]


@step
def transpose_panel(net: Layers, weights: Array, layer: int, unit: int) -> None:
    lanes = lanes_of(weights)
    panel = net.starts[layer] + unit // lanes * panel_cells(net, layer)
    for first in range(0, net.widths[layer], lanes):
        to = _transposed_at(net, layer, first) + unit * lanes
        for lane in range(min(lanes, net.widths[layer + 1] - unit)):
            for source in range(min(lanes, net.widths[layer] - first)):
                weight = cell(weights, panel + (first + source) * lanes + lane)
                put(net.transposed, to + lane * lanes + source, weight)


@step
def panel_gradient(net: Layers, gradient: Array, rows: int, layer: int, unit: int) -> None:
    lanes = lanes_of(gradient)
    stride = net.values.shape[1]
    cells = panel_cells(net, layer)
    panel = net.starts[layer] + unit // lanes * cells
    place = net.places[layer + 1] + unit
    if layer == 0 and len(net.spans):
        gradient[panel : panel + cells] = 0
        for slot in range(rows):
            delta = load(net.deltas, slot * stride + place)
            for at in range(net.spans[slot, 0], net.spans[slot, 1]):
                column, x = cell(net.columns, at), cell(net.cells, at)
                to = panel + column * lanes
                store(gradient, to, multiply_add(x, delta, load(gradient, to)))
    else:
        for source in range(0, net.widths[layer], TILE):
            at = net.places[layer] + source
            tile = product_tile(net.values, at, stride, net.deltas, place, stride, rows, zeros(gradient))
            _store_tile(gradient, panel + source * lanes, lanes, tile)
    sums = zeros(gradient)
    for slot in range(rows):
        sums += load(net.deltas, slot * stride + place)
    store(gradient, panel + cells - lanes, sums)


@step
def head_gradient(net: Layers, gradient: Array, rows: int, slopes: Array, output: int) -> None:
    lanes, stride, slope = lanes_of(gradient), net.values.shape[1], slopes[output]
    width = padded(net.widths[-1], lanes)
    start = net.starts[-2] + output * width
    if net.places[-1] == 0:
        gradient[start : start + width] = 0
        for slot in range(rows):
            for at in range(net.spans[slot, 0], net.spans[slot, 1]):
                column, x = cell(net.columns, at), cell(net.cells, at)
                put(gradient, start + column, cell(gradient, start + column) + x * cell(slope, slot))
        return
    for unit in range(0, width, lanes):
        sums = zeros(gradient)
        for slot in range(rows):
            sums = multiply_add(
                cell(slope, slot), load(net.values, slot * stride + net.places[-2] + unit), sums
            )
        store(gradient, start + unit, sums)
