"""Newton's step on the coordinates that are not zero, which finishes what coordinate descent only nears.

With the signs s of the support S fixed, the optimum solves (G + l2)_SS d = (g - l2 b - l1 s)_S. The step
stops where a coordinate reaches zero, drops it, and goes on. The Cholesky factor follows S as it changes,
at a cost of |S|^2 for each coordinate that comes or goes.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import step
from foldwise.compiled.runs import add_multiple, dot
from foldwise.compiled.vector import cell, put
from foldwise.core.arrays import Array, Floats, Rows

LARGEST = 2000
_JITTER = 1e-12
"""Dependent columns then give a long step along the null space, which ends by dropping one of them."""


class Support(NamedTuple):
    """factor^T factor is the system of the first size[0] `members`, which `held` marks."""

    factor: Floats
    members: Rows
    size: Rows
    held: Array
    pull: Floats
    move: Floats


def empty_support(width: int) -> Support:
    room = min(width, LARGEST)
    return Support(
        np.empty((room, room)),
        np.empty(room, np.intp),
        np.zeros(1, np.intp),
        np.zeros(width, bool),
        np.empty(room),
        np.empty(room),
    )


@step
def cost_of_step(support: Support, b: Floats) -> float:
    """In multiplications. It is infinite if the support has no room."""
    size = changes = 0
    for at in range(len(b)):
        size += b[at] != 0
        changes += (b[at] != 0) != support.held[at]
    return np.inf if size > len(support.members) else (2.0 + changes / 2) * size * size


@step
def take_step(
    support: Support, gram: Floats, gradient: Floats, b: Floats, l1: Floats, l2: Floats, positive: bool
) -> None:
    """Move `b`, and leave `gradient`, which is cross - gram b, for the caller to renew."""
    for place in range(support.size[0] - 1, -1, -1):
        if b[support.members[place]] == 0:
            _remove(support, place)
    for at in range(len(b)):
        if b[at] != 0 and not support.held[at]:
            _append(support, gram, at, l2[at])
    for place in range(support.size[0]):
        at = support.members[place]
        support.pull[place] = gradient[at] - l2[at] * b[at] - l1[at] * np.sign(b[at])
    first = 0
    while first >= 0:
        _solve(support)
        length, first = 1.0, -1
        for place in range(support.size[0]):
            at = support.members[place]
            if (positive or l1[at] > 0) and b[at] * (b[at] + length * support.move[place]) < 0:
                length, first = -b[at] / support.move[place], place
        for place in range(support.size[0]):
            at = support.members[place]
            moved = b[at] + length * support.move[place]
            b[at] = 0.0 if place == first or ((positive or l1[at] > 0) and moved * b[at] <= 0) else moved
            support.pull[place] *= 1 - length
        for place in range(support.size[0] - 1, -1, -1):
            if b[support.members[place]] == 0:
                _remove(support, place)


@step
def _forward(support: Support) -> None:
    """move = factor^-T move."""
    size, room, move = support.size[0], len(support.factor), support.move
    for place in range(size):
        move[place] /= support.factor[place, place]
        add_multiple(
            -move[place], support.factor, place * room + place + 1, move, place + 1, size - place - 1
        )


@step
def _solve(support: Support) -> None:
    size, room, move = support.size[0], len(support.factor), support.move
    for place in range(size):
        move[place] = support.pull[place]
    _forward(support)
    for place in range(size - 1, -1, -1):
        known = dot(support.factor, place * room + place + 1, move, place + 1, size - place - 1)
        move[place] = (move[place] - known) / support.factor[place, place]


@step
def _append(support: Support, gram: Floats, at: int, l2: float) -> None:
    size = support.size[0]
    for place in range(size):
        support.move[place] = gram[at, support.members[place]]
    _forward(support)
    for place in range(size):
        support.factor[place, size] = support.move[place]
    left = gram[at, at] + l2 - dot(support.move, 0, support.move, 0, size)
    support.factor[size, size] = np.sqrt(max(left + _JITTER * gram[at, at], _JITTER * gram[at, at] / 2))
    support.members[size], support.held[at], support.size[0] = at, True, size + 1


@step
def _remove(support: Support, place: int) -> None:
    """Delete a column of the factor, and rotate pairs of rows to make it a triangle again."""
    factor, size, room = support.factor, support.size[0] - 1, len(support.factor)
    support.held[support.members[place]], support.size[0] = False, size
    for row in range(size + 1):
        for at in range(row * room + max(place, row - 1), row * room + size):
            put(factor, at, cell(factor, at + 1))
    for row in range(place, size):
        support.members[row], support.pull[row] = support.members[row + 1], support.pull[row + 1]
        length = np.hypot(factor[row, row], factor[row + 1, row])
        cosine, sine = factor[row, row] / length, factor[row + 1, row] / length
        for at in range(row * room + row, row * room + size):
            upper, lower = cell(factor, at), cell(factor, at + room)
            put(factor, at, cosine * upper + sine * lower)
            put(factor, at + room, cosine * lower - sine * upper)
