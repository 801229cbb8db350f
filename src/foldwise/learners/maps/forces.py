"""The forces on the points of a t-SNE map, which has three coordinates of which some may stay zero.

The points are sorted into a balanced tree whose leaves are one vector each. All the points of a leaf feel a
distant node as one mass at its centre, as in Barnes and Hut's method, so an iteration costs about n log n.
Node 1 is the root, and node i has the children 2 i and 2 i + 1.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import SINGLES, cell, load, multiply_add, store, zeros
from foldwise.core.arrays import Array, Floats, Rows

_MASS, _CENTRE, _LOW, _HIGH = 0, 1, 4, 7


class Tree(NamedTuple):
    """Leaf j has the points order[bounds[j] : bounds[j + 1]], whose coordinates are places[:, j]."""

    order: Rows
    bounds: Rows
    places: Array
    nodes: Array

    @classmethod
    def for_points(cls, count: int) -> Tree:
        leaves = 2 ** max(int(np.ceil(np.log2(count / SINGLES))), 0)
        places = np.zeros((3, leaves, SINGLES), np.float32)
        nodes = np.zeros((2 * leaves, 10), np.float32)
        return cls(np.arange(count), count * np.arange(leaves + 1) // leaves, places, nodes)


@kernel
def sort_points(points: Array, tree: Tree) -> None:
    """Halve each node along its longest side."""
    leaves = len(tree.bounds) - 1
    span = leaves
    while span > 1:
        for first in range(0, leaves, span):
            members = tree.order[tree.bounds[first] : tree.bounds[first + span]]
            longest, side = -1.0, 0
            for axis in range(3):
                low, high = np.inf, -np.inf
                for member in members:
                    low, high = min(low, points[member, axis]), max(high, points[member, axis])
                longest, side = (high - low, axis) if high - low > longest else (longest, side)
            _select(points[:, side], members, tree.bounds[first + span // 2] - tree.bounds[first])
        span //= 2


@step
def _select(keys: Array, members: Rows, middle: int) -> None:
    """Hoare's selection: no key before `middle` is above one after it."""
    low, high = 0, len(members) - 1
    while low < high:
        pivot, left, right = keys[members[middle]], low, high
        while left <= right:
            while keys[members[left]] < pivot:
                left += 1
            while keys[members[right]] > pivot:
                right -= 1
            if left <= right:
                members[left], members[right] = members[right], members[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high


@kernel
def refit(points: Array, tree: Tree) -> None:
    """Each node's mass, centre and box, for where its points now are."""
    leaves, nodes = len(tree.bounds) - 1, tree.nodes
    for leaf in range(leaves):
        members = tree.order[tree.bounds[leaf] : tree.bounds[leaf + 1]]
        node = nodes[leaves + leaf]
        node[_MASS] = len(members)
        for axis in range(3):
            total, low, high = 0.0, np.inf, -np.inf
            for lane in range(len(members)):
                value = tree.places[axis, leaf, lane] = points[members[lane], axis]
                total, low, high = total + value, min(low, value), max(high, value)
            node[_CENTRE + axis], node[_LOW + axis], node[_HIGH + axis] = total / len(members), low, high
    for at in range(leaves - 1, 0, -1):
        node, one, other = nodes[at], nodes[2 * at], nodes[2 * at + 1]
        node[_MASS] = one[_MASS] + other[_MASS]
        for axis in range(3):
            node[_CENTRE + axis] = (
                one[_MASS] * one[_CENTRE + axis] + other[_MASS] * other[_CENTRE + axis]
            ) / node[_MASS]
            node[_LOW + axis] = min(one[_LOW + axis], other[_LOW + axis])
            node[_HIGH + axis] = max(one[_HIGH + axis], other[_HIGH + axis])


@step
def _pushed(own: Any, sums: Any, x: float, y: float, z: float, mass: Any) -> Any:
    dx, dy, dz = own[0] - x, own[1] - y, own[2] - z
    closeness = 1.0 / multiply_add(dx, dx, multiply_add(dy, dy, multiply_add(dz, dz, 1.0)))
    push = closeness * closeness * mass
    return (
        multiply_add(push, dx, sums[0]),
        multiply_add(push, dy, sums[1]),
        multiply_add(push, dz, sums[2]),
        multiply_add(closeness, mass, sums[3]),
    )


@kernel
def repel(tree: Tree, angle: float, first: int, last: int, pushes: Array) -> float:
    """For some leaves' points, fill in sum q^2 (y - y'), and return sum q, where q = 1 / (1 + |y - y'|^2)."""
    leaves, nodes, places, total = len(tree.bounds) - 1, tree.nodes, tree.places, 0.0
    waiting, found = np.empty(64, np.intp), np.empty((4, SINGLES), np.float32)
    for leaf in range(first, last):
        own = (
            load(places[0], leaf * SINGLES),
            load(places[1], leaf * SINGLES),
            load(places[2], leaf * SINGLES),
        )
        sums = zeros(places), zeros(places), zeros(places), zeros(places)
        box = nodes[leaves + leaf]
        waiting[0], count = 1, 1
        while count:
            count -= 1
            at, size, gap = waiting[count], 0.0, 1.0
            node = nodes[at]
            for axis in range(3):
                centre = node[_CENTRE + axis]
                size = max(size, node[_HIGH + axis] - node[_LOW + axis])
                gap += max(box[_LOW + axis] - centre, centre - box[_HIGH + axis], 0.0) ** 2
            # The kernel is flat within a distance of one, but a point must not be pushed by its own share.
            if size * size < angle * angle * (gap - 0.99):
                sums = _pushed(own, sums, node[_CENTRE], node[_CENTRE + 1], node[_CENTRE + 2], node[_MASS])
            elif at < leaves:
                waiting[count], waiting[count + 1], count = 2 * at, 2 * at + 1, count + 2
            else:
                for source in range((at - leaves) * SINGLES, (at - leaves) * SINGLES + np.intp(node[_MASS])):
                    sums = _pushed(
                        own,
                        sums,
                        cell(places[0], source),
                        cell(places[1], source),
                        cell(places[2], source),
                        np.float32(1),
                    )
        for part in range(4):
            store(found, part * SINGLES, sums[part])
        for lane in range(tree.bounds[leaf + 1] - tree.bounds[leaf]):
            for axis in range(3):
                pushes[tree.order[tree.bounds[leaf] + lane], axis] = found[axis, lane]
            total += found[3, lane] - 1.0
    return total


@kernel
def attract(
    points: Array, starts: Rows, others: Array, shares: Array, first: int, last: int, pulls: Array
) -> None:
    """Fill in sum p q (y - y') over each point's neighbours."""
    for point in range(first, last):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        along_x = along_y = along_z = np.float32(0)
        for edge in range(starts[point], starts[point + 1]):
            at = 3 * np.intp(cell(others, edge))
            dx, dy, dz = x - cell(points, at), y - cell(points, at + 1), z - cell(points, at + 2)
            pull = cell(shares, edge) / (np.float32(1) + dx * dx + dy * dy + dz * dz)
            along_x = along_x + pull * dx
            along_y = along_y + pull * dy
            along_z = along_z + pull * dz
        pulls[point, 0], pulls[point, 1], pulls[point, 2] = along_x, along_y, along_z


def affinities(squares: Floats, perplexity: float) -> Floats:
    """Each row's Gaussian weights on its neighbours, as wide as to have that perplexity."""
    squares = squares - squares[:, :1]
    squares /= np.where(squares[:, -1:] > 0, squares[:, -1:], 1)
    sharpness, stride = np.full((len(squares), 1), 8.0), 16.0
    for _ in range(20):
        shares = np.exp(squares * -np.exp2(sharpness))
        mass = shares.sum(axis=1, keepdims=True)
        entropy = np.log(mass) + np.exp2(sharpness) * np.vecdot(shares, squares)[:, None] / mass
        sharpness = sharpness + np.where(entropy > np.log(perplexity), stride, -stride)
        stride = stride / 2
    return np.asarray(shares / mass)
