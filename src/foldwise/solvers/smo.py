"""The dual of every support vector machine: maximize p.b - eps |b|_1 - b K b / 2, with sum(b) = 0 and bounds.

The gradient F = p - K b is kept for all rows. A round takes the few hundred rows that most violate the
optimality conditions, and runs second-order SMO (Fan, Chen and Lin, 2005) on their block of K, which stays in
the cache. Only the rows that moved are then needed in full.
"""

from typing import NamedTuple, Protocol

import numpy as np

from foldwise.compiled.elementary import larger
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import (
    BYTES,
    aligned,
    at_most,
    cell,
    if_less,
    least,
    load,
    lowest_bit,
    multiply_add,
    store,
)
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint

_NEVER = 1e30
_FEWEST, _MOST = 128, 736
"""Rows in a round. A block whose rows were a power of two long would thrash the cache."""


class Gram(Protocol):
    """A kernel matrix that is never whole."""

    def block(self, rows: Rows) -> Array:
        """K[rows, rows], with each of its rows padded to whole vectors by finite numbers."""

    def subtract(self, rows: Rows, factors: Floats, target: Floats) -> None:
        """target -= factors K[rows]."""


class Dual(NamedTuple):
    """The decision function is K b + `intercept`."""

    b: Floats
    gradient: Floats
    intercept: float = 0.0
    steps: int = 0
    converged: bool = True


class Bounds(NamedTuple):
    low: Floats
    high: Floats
    epsilon: float


class _Local(NamedTuple):
    """In the block's precision. The gain of raising b is pull + up, and of lowering it -(pull + down)."""

    pull: Array
    up: Array
    down: Array
    diagonal: Array
    places: Array
    lanes: Array


def solve(gram: Gram, start: Dual, bounds: Bounds, tol: float, most_steps: int) -> Dual:
    """Go on from a feasible `start` until no pair of rows violates the conditions by over `tol`."""
    b, gradient, steps = start.b.copy(), start.gradient.copy(), 0
    rising, falling, kept = np.empty(len(b)), np.empty(len(b)), np.empty(0, np.intp)
    while True:
        checkpoint()
        top, bottom, level, free = _slopes(b, gradient, bounds, rising, falling)
        solved = top - bottom <= max(tol, 1e-14 * (abs(top) + abs(bottom)))
        if solved or steps >= most_steps:
            return Dual(b, gradient, level, steps, solved)
        size = int(min(max(2 * free, len(b) / 24, _FEWEST), _MOST))
        chosen = _working_set(rising, falling, top, bottom, kept, size)
        block, before = gram.block(chosen), b[chosen]
        room = aligned(6 * block.shape[1], block.dtype.type).reshape(6, -1)
        goal = max(0.7 * tol / (top - bottom), 0.05 if len(chosen) < len(b) else 1e-3)
        allowed = min(most_steps - steps, 200_000)
        steps += _improve(block, chosen, b, gradient, bounds, top, bottom, goal, allowed, _Local(*room))
        change = b[chosen] - before
        moved = chosen[change != 0]
        if not len(moved):
            return Dual(b, gradient, level, steps, False)
        gram.subtract(moved, change[change != 0], gradient)
        # Without some memory of the last round, rounds would undo each other's work.
        kept = moved[(b[moved] != 0) & (b[moved] != bounds.low[moved]) & (b[moved] != bounds.high[moved])]


def _working_set(rising: Floats, falling: Floats, top: float, bottom: float, kept: Rows, size: int) -> Rows:
    """New rows first, then the newest of those `kept`."""
    if len(rising) <= max(2 * _FEWEST, size):
        return np.arange(len(rising))
    kept = kept[: size // 2]
    side = (size - len(kept)) // 2
    rising[kept], falling[kept] = -np.inf, np.inf
    ups = np.argpartition(rising, -side)[-side:]
    ups = ups[rising[ups] > bottom]
    falling[ups] = np.inf
    downs = np.argpartition(falling, side)[:side]
    downs = downs[falling[downs] < top]
    fresh = np.concatenate([ups, downs])
    fresh.sort()
    return np.concatenate([fresh, kept])


@step
def _offsets(b: float, row: int, bounds: Bounds) -> tuple[float, float]:
    """What the bounds and the tube add to the gradient, for raising b and for lowering it."""
    up = -_NEVER if b >= bounds.high[row] else -bounds.epsilon if b >= 0 else bounds.epsilon
    return up, _NEVER if b <= bounds.low[row] else bounds.epsilon if b <= 0 else -bounds.epsilon


@kernel
def _slopes(
    b: Floats, gradient: Floats, bounds: Bounds, rising: Floats, falling: Floats
) -> tuple[float, float, float, float]:
    """The optimum has max(rising) <= intercept <= min(falling). Returns those, it, and the free rows."""
    top, bottom, level, free = -np.inf, np.inf, 0.0, 0.0
    for row in range(len(b)):
        up, down = _offsets(b[row], row, bounds)
        rising[row] = -np.inf if up == -_NEVER else gradient[row] + up
        falling[row] = np.inf if down == _NEVER else gradient[row] + down
        top, bottom = max(top, rising[row]), min(bottom, falling[row])
        is_free = (up == down) & (b[row] != 0)
        level = level + is_free * (gradient[row] + bounds.epsilon * -np.sign(b[row]))
        free = free + is_free
    return top, bottom, level / free if free else (top + bottom) / 2, free


@kernel
def _improve(
    block: Array,
    chosen: Rows,
    b: Floats,
    gradient: Floats,
    bounds: Bounds,
    top: float,
    bottom: float,
    goal: float,
    allowed: int,
    local: _Local,
) -> int:
    """Gradients are measured from the middle in units of the violation, so float32 is enough."""
    width, middle, unit = block.shape[1], (top + bottom) / 2, top - bottom
    for place in range(width):
        local.pull[place], local.up[place], local.down[place] = 0.0, -_NEVER, _NEVER
        local.diagonal[place], local.places[place] = 1.0, place
    for place, row in enumerate(chosen):
        local.pull[place], local.diagonal[place] = (gradient[row] - middle) / unit, block[place, place]
        _set_offsets(local, place, b[row], row, bounds, unit)
    first = second = 0
    amount = 0.0
    for steps in range(allowed):
        first, highest, lowest = _shift_and_choose(block, local, first, second, amount / unit)
        if highest - lowest <= goal:
            return steps
        second = _partner(block, local, first, highest)
        raised, lowered = chosen[first], chosen[second]
        bend = np.float64(local.diagonal[first]) + local.diagonal[second] - 2.0 * block[first, second]
        ceiling = 0.0 if b[raised] < 0 and bounds.epsilon else bounds.high[raised]
        floor = 0.0 if b[lowered] > 0 and bounds.epsilon else bounds.low[lowered]
        wanted = (highest - (local.pull[second] + local.down[second])) * unit / max(bend, 1e-300)
        amount = min(wanted, ceiling - b[raised], b[lowered] - floor)
        # A row within rounding of its bound goes to it, or it would count as a support vector.
        b[raised] = ceiling if amount >= (1 - 1e-13) * (ceiling - b[raised]) else b[raised] + amount
        b[lowered] = floor if amount >= (1 - 1e-13) * (b[lowered] - floor) else b[lowered] - amount
        _set_offsets(local, first, b[raised], raised, bounds, unit)
        _set_offsets(local, second, b[lowered], lowered, bounds, unit)
    return allowed


@step
def _set_offsets(local: _Local, place: int, b: float, row: int, bounds: Bounds, unit: float) -> None:
    up, down = _offsets(b, row, bounds)
    local.up[place] = up if up == -_NEVER else up / unit
    local.down[place] = down if down == _NEVER else down / unit


@step
def _place_of_least(local: _Local, costs: Array, places: Array) -> int:
    store(local.lanes, 0, places)
    return int(cell(local.lanes, lowest_bit(at_most(costs, least(costs)))))


@step
def _shift_and_choose(
    block: Array, local: _Local, first: int, second: int, amount: float
) -> tuple[int, float, float]:
    """Apply the last step to the gradient, and find the row that most wants to rise."""
    width = block.shape[1]
    highs = load(local.pull, 0) * 0.0 - _NEVER
    lows = load(local.pull, 0) * 0.0 + _NEVER
    places = load(local.places, 0)
    for at in range(0, width, BYTES // block.itemsize):
        difference = load(block, second * width + at) - load(block, first * width + at)
        pull = multiply_add(amount, difference, load(local.pull, at))
        store(local.pull, at, pull)
        rising, falling = pull + load(local.up, at), pull + load(local.down, at)
        places = if_less(highs, rising, load(local.places, at), places)
        highs, lows = larger(rising, highs), if_less(falling, lows, falling, lows)
    return _place_of_least(local, 0.0 - highs, places), -least(0.0 - highs), least(lows)


@step
def _partner(block: Array, local: _Local, first: int, highest: float) -> int:
    """The row whose step with `first` would gain most: violation^2 / curvature."""
    width, own = block.shape[1], local.diagonal[first]
    best, places = load(local.pull, 0) * 0.0, load(local.places, 0)
    for at in range(0, width, BYTES // block.itemsize):
        violation = larger(highest - (load(local.pull, at) + load(local.down, at)), 0.0)
        bend = multiply_add(-2.0, load(block, first * width + at), load(local.diagonal, at) + own)
        gain = violation * violation / larger(bend, 1e-7 * abs(own) + 1e-25)
        places = if_less(best, gain, load(local.places, at), places)
        best = larger(gain, best)
    return _place_of_least(local, 0.0 - best, places)
