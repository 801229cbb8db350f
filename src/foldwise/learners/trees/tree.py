"""A fitted tree, and how rows find their leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.sparse_rows import SparseRows, add_row, wipe_row
from foldwise.compiled.vector import cell, put, rarely
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.required import require, require_array
from foldwise.core.threads import each, slices

LEAF, UNDEFINED = -1, -2
_ABREAST, _LEVELS_AT_ONCE = 128, 4


def likeliest(shares: Floats) -> Rows:
    """Rounding lets equal classes tie, and go to the first, in whatever order their weights were summed."""
    return np.asarray(shares.astype(np.float32).argmax(axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Arrays by node, named as in scikit-learn's `tree_`. A node's left child is the next node.

    A split on categories has the threshold NaN. It sends `left_categories(node)` left and all others right.
    """

    n_features: int
    children_left: Rows
    children_right: Rows
    feature: Rows
    threshold: Floats
    missing_go_to_left: Array
    category_starts: Rows
    categories: Floats
    value: Floats
    impurity: Floats
    n_node_samples: Rows
    weighted_n_node_samples: Floats

    def __repr__(self) -> str:
        return f"Tree({self.n_leaves} leaves, depth {self.max_depth})"

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_outputs(self) -> int:
        return int(self.value.shape[1])

    @property
    def n_classes(self) -> Rows:
        return np.full(self.n_outputs, self.value.shape[2])

    @property
    def max_depth(self) -> int:
        return int(self.depths.max())

    @cached_property
    def depths(self) -> Rows:
        depths = np.zeros(self.node_count, np.intp)
        _count_depths(read_only(self.children_right), depths)
        return depths

    @cached_property
    def parents(self) -> Rows:
        parents = np.full(self.node_count, LEAF)
        inner = np.flatnonzero(self.children_right != LEAF)
        parents[inner + 1] = parents[self.children_right[inner]] = inner
        return parents

    @cached_property
    def falls(self) -> Floats:
        """Each split's fall in weight x impurity."""
        risks = self.impurity * self.weighted_n_node_samples
        inner = np.flatnonzero(self.children_right != LEAF)
        falls = np.zeros(self.node_count)
        falls[inner] = np.maximum(risks[inner] - risks[inner + 1] - risks[self.children_right[inner]], 0)
        return falls

    @cached_property
    def likeliest(self) -> Rows:
        """Each node's class."""
        return likeliest(self.value[:, 0])

    def left_categories(self, node: int) -> Floats:
        return self.categories[self.category_starts[node] : self.category_starts[node + 1]]

    @cached_property
    def routes(self) -> Array:
        """Each node's (left, right, column, child for a missing value). A leaf leads to itself."""
        nodes = np.arange(self.node_count)
        routes = np.empty((len(nodes), 4), np.uint32)
        routes[:, 0] = np.maximum(self.children_left, nodes)
        routes[:, 1] = np.maximum(self.children_right, nodes)
        routes[:, 2] = np.maximum(self.feature, 0)
        routes[:, 3] = np.where(self.missing_go_to_left, routes[:, 0], routes[:, 1])
        return routes

    def apply(self, X: Matrix, rows: Rows | None = None) -> Rows:
        """The leaf of each row of X, or of some of them."""
        if np.ndim(X) != 2 or X.shape[1] != self.n_features:
            raise InputError(
                f"The tree takes a matrix of {self.n_features} columns. Got the shape {np.shape(X)}."
            )
        chosen = np.arange(X.shape[0]) if rows is None else rows
        leaves = np.empty(len(chosen), np.intp)
        routes = [
            read_only(one) for one in (self.routes, self.threshold, self.category_starts, self.categories)
        ]
        walk: Callable[..., None] = descend_sparse if sparse.issparse(X) else descend
        matrix = SparseRows.of(X) if sparse.issparse(X) else read_only(np.ascontiguousarray(X))
        each(
            lambda part: walk(matrix, read_only(chosen[part]), *routes, leaves[part]),
            slices(len(chosen), 2**13),
        )
        return leaves

    def stand_ins(self, stops: Array) -> Rows:
        """For each node, its highest ancestor that `stops` marks, or else itself."""
        result = np.arange(self.node_count)
        _pass_down(read_only(self.children_right), stops, result)
        return result

    def cut_at(self, stops: Array) -> Tree:
        """The tree in which the marked nodes are leaves."""
        kept = self.stand_ins(stops) == np.arange(self.node_count)
        if kept.all():
            return self
        inner, numbers = ~stops[kept], kept.cumsum() - 1
        lengths = np.diff(self.category_starts)
        return replace(
            self,
            children_left=np.where(inner, numbers[self.children_left[kept]], LEAF),
            children_right=np.where(inner, numbers[self.children_right[kept]], LEAF),
            feature=np.where(inner, self.feature[kept], UNDEFINED),
            threshold=np.where(inner, self.threshold[kept], UNDEFINED),
            missing_go_to_left=inner & self.missing_go_to_left[kept],
            category_starts=np.append(0, (lengths[kept] * inner).cumsum()),
            categories=self.categories[np.repeat(kept & ~stops, lengths)],
            value=self.value[kept],
            impurity=self.impurity[kept],
            n_node_samples=self.n_node_samples[kept],
            weighted_n_node_samples=self.weighted_n_node_samples[kept],
        )

    def check(self) -> None:
        """Raise ValueError unless every index is one that the kernels can follow."""
        count, nodes = self.node_count, np.arange(self.node_count)
        for indices in (self.children_left, self.children_right, self.feature, self.n_node_samples):
            require_array(indices, np.intp, count)
        for numbers in (self.threshold, self.impurity, self.weighted_n_node_samples):
            require_array(numbers, np.float64, count)
        require_array(self.missing_go_to_left, np.bool_, count)
        require_array(self.category_starts, np.intp, count + 1)
        require_array(self.categories, np.float64, self.category_starts[-1])
        require_array(self.value, np.float64, count, *self.value.shape[1:3])
        inner = self.children_right != LEAF
        children = np.sort(np.append(self.children_left[inner], self.children_right[inner]))
        require(
            count and self.value.ndim == 3 and np.array_equal(children, nodes[1:]), "the nodes are not a tree"
        )
        require((self.children_left == np.where(inner, nodes + 1, LEAF)).all(), "the nodes are out of order")
        require((self.children_right > nodes)[inner].all(), "the nodes are out of order")
        require((self.feature < self.n_features).all(), "a split is on no column")
        require(
            self.category_starts[0] == 0 and (np.diff(self.category_starts) >= 0).all(), "categories overlap"
        )


@kernel
def _count_depths(rights: Rows, depths: Rows) -> None:
    for node in range(len(rights)):
        if rights[node] != LEAF:
            depths[node + 1] = depths[rights[node]] = depths[node] + 1


@kernel
def _pass_down(rights: Rows, stops: Array, stand_ins: Rows) -> None:
    for node in range(len(rights)):
        if rights[node] != LEAF and (stops[node] or stand_ins[node] != node):
            stand_ins[node + 1] = stand_ins[rights[node]] = stand_ins[node]


@kernel
def descend(
    X: Array, rows: Rows, routes: Array, thresholds: Floats, starts: Rows, categories: Floats, leaves: Rows
) -> None:
    """Many rows go down abreast and without a branch, so that one's wait for memory hides the others'."""
    room = np.empty((3, _ABREAST), np.intp)
    slots, cells, nodes = room[0], room[1], room[2]
    for first in range(0, len(rows), _ABREAST):
        count = min(_ABREAST, len(rows) - first)
        for at in range(count):
            slots[at], cells[at], nodes[at] = first + at, rows[first + at] * X.shape[1], 0
        while count:
            for _ in range(_LEVELS_AT_ONCE):
                _go_down(X, cells[:count], nodes, routes, thresholds, starts, categories)
            count = _drop_arrived(routes, slots[:count], cells, nodes, leaves)


@step
def _go_down(
    X: Array, cells: Rows, nodes: Rows, routes: Array, thresholds: Floats, starts: Rows, categories: Floats
) -> None:
    """One level, for the rows that start at those `cells` of X."""
    for at in range(len(cells)):
        node = cell(nodes, at)
        value = cell(X, cell(cells, at) + cell(routes, 4 * node + 2))
        threshold = cell(thresholds, node)
        way = int(value > threshold)
        if rarely((value != value) | (threshold != threshold)):
            way = 3 if value != value else 1 - _holds(categories[starts[node] : starts[node + 1]], value)
        put(nodes, at, cell(routes, 4 * node + way))


@step
def _drop_arrived(routes: Array, slots: Rows, cells: Rows, nodes: Rows, leaves: Rows) -> int:
    """Returns how many rows have still to reach a leaf."""
    kept = 0
    for at in range(len(slots)):
        slot, start, node = cell(slots, at), cell(cells, at), cell(nodes, at)
        put(leaves, slot, node)
        put(slots, kept, slot)
        put(cells, kept, start)
        put(nodes, kept, node)
        kept += cell(routes, 4 * node) != node
    return kept


@kernel
def descend_sparse(
    X: SparseRows,
    rows: Rows,
    routes: Array,
    thresholds: Floats,
    starts: Rows,
    categories: Floats,
    leaves: Rows,
) -> None:
    values = np.zeros(X.width)
    for slot in range(len(rows)):
        add_row(X, rows[slot], 1.0, values)
        leaves[slot] = leaf_of(values, routes, thresholds, starts, categories)
        wipe_row(X, rows[slot], values)


@step
def leaf_of(values: Floats, routes: Array, thresholds: Floats, starts: Rows, categories: Floats) -> int:
    """Sparse rows mostly go the way of zero, so here branches are foreseen and cost little."""
    node, one, last = np.uintp(0), np.uintp(1), np.uintp(len(routes))
    while node != last:
        # Counting to a left child that comes next does not wait for memory.
        while routes[node, 0] == node + one and values[routes[node, 2]] <= thresholds[node]:
            node += one
        value, threshold, last = values[routes[node, 2]], thresholds[node], node
        if value <= threshold:
            node = np.uintp(routes[node, 0])
        elif value > threshold:
            node = np.uintp(routes[node, 1])
        elif value != value:
            node = np.uintp(routes[node, 3])
        else:
            node = np.uintp(routes[node, 1 - _holds(categories[starts[node] : starts[node + one]], value)])
    return np.intp(node)  # type: ignore[return-value]


@step
def _holds(ordered: Floats, value: float) -> bool:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low < len(ordered) and bool(ordered[low] == value)
