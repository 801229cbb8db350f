"""Running sums of gradient, weight and count over the bins of eight columns.

A row's three terms are rounded to about 12 bits and packed into one integer, so a cell costs one addition.
Rows are summed in blocks that cannot overflow a field. The rounding touches only the choice of a split: what
a leaf predicts is summed exactly.

A table is flat float32, with eight lanes each of (gradient, weight, count) for every bin and those below it.
"""

from typing import Any

import numpy as np

from foldwise.compiled.eights import EIGHT, eight, load_eight, load_field, store_eight
from foldwise.compiled.jit import step
from foldwise.compiled.vector import cell, multiply_add, put
from foldwise.core.arrays import Array, Floats

BIN = 3 * EIGHT
MOST_BINS, BLOCK = 256, 4095
_WEIGHT_AT, _GRADIENT_AT = 13, 38
_TYPICAL, _FULL = 2**11, 2**24
"""A term of average size, and the most that a block's terms may add up to."""


@step
def pack(gradient: Floats, weight: Floats, gradient_size: float, weight_size: float, packed: Array) -> None:
    """The sizes are the terms' mean magnitudes."""
    per_gradient = _TYPICAL / max(gradient_size, 1e-300)
    per_weight = _TYPICAL / max(weight_size, 1e-300)
    for row in range(len(packed)):
        rounded = np.int64(np.rint(min(max(gradient[row] * per_gradient, 1.0 - _FULL), _FULL - 1.0)))
        mass = np.int64(np.rint(min(weight[row] * per_weight, _FULL - 1.0)))
        packed[row] = (rounded << _GRADIENT_AT) + (mass << _WEIGHT_AT) + 1


@step
def take_block(packed: Array, rows: Array, block: Array) -> int:
    """Copy the terms of as many of the first rows as can be summed. Returns how many."""
    gradients = weights = 0
    for slot in range(min(len(rows), BLOCK)):
        terms = cell(packed, cell(rows, slot))
        gradients += abs(terms >> _GRADIENT_AT)
        weights += terms >> _WEIGHT_AT & 2 * _FULL - 1
        if (gradients | weights) >= _FULL:
            return slot
        put(block, slot, terms)
    return min(len(rows), BLOCK)


@step
def add_rows(codes: Array, first: int, rows: Array, block: Array, cells: Array) -> None:
    """Sum a block by the bins of eight columns from `first`, into `cells`, which is (bins, 8)."""
    width = codes.shape[1]
    for slot in range(len(rows)):
        at, terms = np.intp(cell(rows, slot)) * width + first, cell(block, slot)
        for column in range(EIGHT):
            to = np.intp(cell(codes, at + column)) * EIGHT + column
            put(cells, to, cell(cells, to) + terms)


@step
def drain(
    cells: Array, bins: int, gradient_size: float, weight_size: float, table: Array, at: int, adds: bool
) -> None:
    """Move a block's sums into a table, or add them to it, and leave `cells` zero."""
    gradient = weight = count = eight(0.0)
    for source in range(0, bins * EIGHT, EIGHT):
        gradient += load_field(cells, source, _GRADIENT_AT, 64)
        weight += load_field(cells, source, _WEIGHT_AT, _GRADIENT_AT)
        count += load_field(cells, source, 0, _WEIGHT_AT)
        before = sums_at(table, at) if adds else (eight(0.0), eight(0.0), eight(0.0))
        store_eight(table, at, multiply_add(gradient, gradient_size / _TYPICAL, before[0]))
        store_eight(table, at + EIGHT, multiply_add(weight, weight_size / _TYPICAL, before[1]))
        store_eight(table, at + 2 * EIGHT, count + before[2])
        at += BIN
    for source in range(bins * EIGHT):
        put(cells, source, 0)


@step
def sums_at(table: Array, at: int) -> tuple[Any, Any, Any]:
    return load_eight(table, at), load_eight(table, at + EIGHT), load_eight(table, at + 2 * EIGHT)
