"""The innermost loops of matrix products and distances: eight vectors of sums, held in registers.

Each takes `depth` rows of `left` (eight cells wide, `left_stride` apart) and of `right` (one vector wide,
`right_stride` apart), and returns one vector for each of left's eight columns.
"""

from typing import Any

from foldwise.compiled.jit import step
from foldwise.compiled.vector import cell, load, magnitude, multiply_add
from foldwise.core.arrays import Array

TILE = 8


@step
def product_tile(
    left: Array,
    at: int,
    left_stride: int,
    right: Array,
    to: int,
    right_stride: int,
    depth: int,
    start: Any,
    across: int = 1,
) -> tuple[Any, ...]:
    """start + sum over k of left[k, i] * right[k, :]. Left's columns lie `across` apart."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = start
    for _ in range(depth):
        lanes = load(right, to)
        s0 = multiply_add(cell(left, at), lanes, s0)
        s1 = multiply_add(cell(left, at + across), lanes, s1)
        s2 = multiply_add(cell(left, at + 2 * across), lanes, s2)
        s3 = multiply_add(cell(left, at + 3 * across), lanes, s3)
        s4 = multiply_add(cell(left, at + 4 * across), lanes, s4)
        s5 = multiply_add(cell(left, at + 5 * across), lanes, s5)
        s6 = multiply_add(cell(left, at + 6 * across), lanes, s6)
        s7 = multiply_add(cell(left, at + 7 * across), lanes, s7)
        at += left_stride
        to += right_stride
    return s0, s1, s2, s3, s4, s5, s6, s7


@step
def manhattan_tile(
    left: Array, at: int, left_stride: int, right: Array, to: int, right_stride: int, depth: int, start: Any
) -> tuple[Any, ...]:
    """start + sum over k of |left[k, i] - right[k, :]|."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = start
    for _ in range(depth):
        lanes = load(right, to)
        s0 += magnitude(lanes - cell(left, at))
        s1 += magnitude(lanes - cell(left, at + 1))
        s2 += magnitude(lanes - cell(left, at + 2))
        s3 += magnitude(lanes - cell(left, at + 3))
        s4 += magnitude(lanes - cell(left, at + 4))
        s5 += magnitude(lanes - cell(left, at + 5))
        s6 += magnitude(lanes - cell(left, at + 6))
        s7 += magnitude(lanes - cell(left, at + 7))
        at += left_stride
        to += right_stride
    return s0, s1, s2, s3, s4, s5, s6, s7
