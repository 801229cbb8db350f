"""The innermost loops of matrix products and distances: eight vectors of sums, held in registers.

Each takes `depth` rows of `left` (eight cells wide, `left_stride` apart) and of `right` (one vector wide,
`right_stride` apart), and returns one vector for each of left's eight columns.
"""

from typing import Any

from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import step
from foldwise.compiled.vector import cell, load, magnitude, multiply_add
from foldwise.core.arrays import Array

TILE = 8
LARGEST, SUMMED, SQUARED = 0.0, 1.0, 2.0
"""The norms of Chebyshev, Manhattan and Euclid. A norm p sums the gaps' p-th powers, and takes no root."""


@step
def _power(norm: float, size: Any) -> Any:
    if norm > 10 or norm != int(norm):
        return size**norm
    term = size
    for _ in range(int(norm) - 1):
        term *= size
    return term


@step
def with_gap(norm: float, lanes: Any, gap: Any) -> Any:
    """Distances so far, with one more column's gaps."""
    if norm == SQUARED:
        return lanes + gap * gap
    if norm == SUMMED:
        return lanes + magnitude(gap)
    return larger(lanes, magnitude(gap)) if norm == LARGEST else lanes + _power(norm, magnitude(gap))


@step
def with_one_gap(norm: float, distance: float, gap: float) -> float:
    """The same for one distance. It rounds as a lane does."""
    if norm == SQUARED:
        return distance + gap * gap
    if norm == SUMMED:
        return distance + abs(gap)
    return max(distance, abs(gap)) if norm == LARGEST else distance + float(_power(norm, abs(gap)))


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
def norm_tile(
    norm: float,
    left: Array,
    at: int,
    left_stride: int,
    right: Array,
    to: int,
    right_stride: int,
    depth: int,
    start: Any,
) -> tuple[Any, ...]:
    """The norm over k of left[k, i] - right[k, :], on top of `start`."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = start
    for _ in range(depth):
        lanes = load(right, to)
        s0 = with_gap(norm, s0, lanes - cell(left, at))
        s1 = with_gap(norm, s1, lanes - cell(left, at + 1))
        s2 = with_gap(norm, s2, lanes - cell(left, at + 2))
        s3 = with_gap(norm, s3, lanes - cell(left, at + 3))
        s4 = with_gap(norm, s4, lanes - cell(left, at + 4))
        s5 = with_gap(norm, s5, lanes - cell(left, at + 5))
        s6 = with_gap(norm, s6, lanes - cell(left, at + 6))
        s7 = with_gap(norm, s7, lanes - cell(left, at + 7))
        at += left_stride
        to += right_stride
    return s0, s1, s2, s3, s4, s5, s6, s7
