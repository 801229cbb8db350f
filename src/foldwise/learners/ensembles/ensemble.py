"""Many fitted trees in one set of arrays, and the sums of what they predict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.sparse_rows import SparseRows, add_row, wipe_row
from foldwise.compiled.vector import DOUBLES, cell, if_equal, if_less, load, put, splat, store
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.required import require, require_array
from foldwise.core.threads import checkpoint, each, slices
from foldwise.learners.trees.tree import descend, descend_sparse, leaf_of

_SMALL_TREE, _ROWS_ACROSS = 160, 4 * DOUBLES


class _Arrays(NamedTuple):
    starts: Rows
    routes: Array
    threshold: Floats
    category_starts: Rows
    categories: Floats
    value: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Tree t has the nodes from starts[t] to starts[t + 1], and each child comes after its parent.

    `routes`, `threshold` and the categories are as in `Tree`, with children numbered within their tree.
    Without any split on categories, `category_starts` may be empty.
    """

    starts: Rows
    routes: Array
    threshold: Floats
    category_starts: Rows
    categories: Floats
    value: Floats
    """Of shape (nodes, outputs)."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __repr__(self) -> str:
        return f"Ensemble({len(self):,} trees, {len(self.value):,} nodes)"

    def first(self, count: int) -> Ensemble:
        nodes, listed = self.starts[count], self.category_starts[: self.starts[count] + 1]
        categories = self.categories[: listed[-1] if len(listed) else 0]
        return Ensemble(
            self.starts[: count + 1],
            self.routes[:nodes],
            self.threshold[:nodes],
            listed,
            categories,
            self.value[:nodes],
        )

    @classmethod
    def joined(cls, parts: Sequence[Ensemble]) -> Ensemble:
        def offsets(name: str) -> Rows:
            lengths = np.concatenate([np.diff(getattr(part, name)) for part in parts])
            return np.append(0, lengths.cumsum()) if len(lengths) else lengths

        def whole(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        if len(parts) == 1:
            return parts[0]
        fields: list[Array] = [
            (offsets if name.endswith("starts") else whole)(name) for name in _Arrays._fields
        ]
        return cls(*fields)

    def _arrays(self) -> _Arrays:
        return _Arrays(*(read_only(np.ascontiguousarray(getattr(self, name))) for name in _Arrays._fields))

    def sums(self, X: Matrix, rows: Rows | None, marks: Sequence[int], cycle: int = 1) -> Floats:
        """For each mark after the first, the sum of the trees from the first up to it.

        The shape is (marks - 1, rows, outputs). With a `cycle`, tree t adds to the output t % cycle.
        """
        chosen = np.arange(X.shape[0]) if rows is None else rows
        arrays = self._arrays()
        stops = np.array(marks, np.intp)
        sums = np.zeros((len(stops) - 1, len(chosen), cycle * self.value.shape[1]))
        trees, nodes = stops[-1] - stops[0], self.starts[stops[-1]] - self.starts[stops[0]]
        is_small = nodes <= _SMALL_TREE * trees and len(chosen) >= 8 and X.shape[1] < 4 * nodes
        add: Callable[..., None] = _add_by_sweeping if is_small else _add_by_descending
        add = _add_sparse if sparse.issparse(X) else add
        matrix: Any = SparseRows.of(X) if sparse.issparse(X) else read_only(np.ascontiguousarray(X))

        def fill(part: slice) -> None:
            checkpoint()
            add(arrays, matrix, read_only(chosen), part.start, part.stop, stops, sums)

        each(
            fill,
            slices(
                len(chosen),
                max(2**17 // max(trees, 1), 256 if is_small else min(len(chosen) // 2 + 64, 2**14)),
            ),
        )
        return sums if len(sums) == 1 else sums.cumsum(axis=0)

    def leaves(self, tree: int, X: Matrix, rows: Rows) -> Rows:
        found, arrays = np.empty(len(rows), np.intp), self._arrays()
        if sparse.issparse(X):
            own = slice(self.starts[tree], None)
            routes = arrays.routes[own]
            thresholds = arrays.threshold[own]
            starts = arrays.category_starts[own]
            descend_sparse(
                SparseRows.of(X), read_only(rows), routes, thresholds, starts, arrays.categories, found
            )
        else:
            _find_leaves(arrays, tree, read_only(np.ascontiguousarray(X)), read_only(rows), found)
        return found

    def check_for(self, columns: int) -> None:
        """Raise ValueError unless every index is one that the kernels can follow."""
        count = len(self.threshold)
        require_array(self.starts, np.intp, len(self.starts))
        require_array(self.routes, np.uint32, count, 4)
        require_array(self.threshold, np.float64, count)
        require_array(self.value, np.float64, count, self.value.shape[-1])
        sizes, listed = np.diff(self.starts), self.category_starts
        require(
            len(sizes) and self.starts[0] == 0 and self.starts[-1] == count and sizes.min() > 0,
            "trees overlap",
        )
        own = np.arange(count) - np.repeat(self.starts[:-1], sizes)
        children = self.routes[:, [0, 1, 3]].T
        require(
            ((children >= own) & (children < np.repeat(sizes, sizes))).all(), "the nodes are out of order"
        )
        require(self.routes[:, 2].max() < columns, "a split is on no column")
        require_array(listed, np.intp, count + 1 if len(listed) or np.isnan(self.threshold).any() else 0)
        require_array(self.categories, np.float64, listed[-1] if len(listed) else 0)
        require((np.diff(listed, prepend=0) >= 0).all(), "categories overlap")


@kernel
def _find_leaves(trees: _Arrays, tree: int, X: Array, rows: Rows, leaves: Rows) -> None:
    root = trees.starts[tree]
    descend(
        X,
        rows,
        trees.routes[root:],
        trees.threshold[root:],
        trees.category_starts[root:],
        trees.categories,
        leaves,
    )


@step
def _add_leaves(trees: _Arrays, tree: int, leaves: Array, count: int, sums: Floats, at: int) -> None:
    outputs, width = trees.value.shape[1], sums.shape[2]
    root, at = trees.starts[tree], at * width + tree * outputs % width
    for output in range(outputs):
        for slot in range(count):
            to, node = at + slot * width + output, root + np.intp(cell(leaves, slot))
            put(sums, to, cell(sums, to) + cell(trees.value, node * outputs + output))


@kernel
def _add_by_descending(
    trees: _Arrays, X: Array, rows: Rows, first: int, last: int, marks: Rows, sums: Floats
) -> None:
    leaves = np.empty(last - first, np.intp)
    for stage in range(len(sums)):
        for tree in range(marks[stage], marks[stage + 1]):
            _find_leaves(trees, tree, X, rows[first:last], leaves)
            _add_leaves(trees, tree, leaves, len(leaves), sums, stage * len(rows) + first)


@kernel
def _add_sparse(
    trees: _Arrays, X: SparseRows, rows: Rows, first: int, last: int, marks: Rows, sums: Floats
) -> None:
    values, leaf = np.zeros(X.width), np.empty(1, np.intp)
    for slot in range(first, last):
        add_row(X, rows[slot], 1.0, values)
        for stage in range(len(sums)):
            for tree in range(marks[stage], marks[stage + 1]):
                root = trees.starts[tree]
                routes, starts = trees.routes[root:], trees.category_starts[root:]
                leaf[0] = leaf_of(values, routes, trees.threshold[root:], starts, trees.categories)
                _add_leaves(trees, tree, leaf, len(leaf), sums, stage * len(rows) + slot)
        wipe_row(X, rows[slot], values)


@kernel
def _add_by_sweeping(
    trees: _Arrays, X: Array, rows: Rows, first: int, last: int, marks: Rows, sums: Floats
) -> None:
    """For small trees it is quicker to try every split in turn, on vectors of rows."""
    columns, places = np.zeros((X.shape[1], _ROWS_ACROSS)), np.empty(_ROWS_ACROSS)
    for start in range(first, last, _ROWS_ACROSS):
        count = min(_ROWS_ACROSS, last - start)
        for slot in range(count):
            for column in range(X.shape[1]):
                columns[column, slot] = X[rows[start + slot], column]
        for stage in range(len(sums)):
            for tree in range(marks[stage], marks[stage + 1]):
                places[:] = 0.0
                for node in range(trees.starts[tree + 1] - trees.starts[tree]):
                    if trees.routes[trees.starts[tree] + node, 0] != node:
                        _pass_on(trees, trees.starts[tree] + node, node, columns, places)
                _add_leaves(trees, tree, places, count, sums, stage * len(rows) + start)


@step
def _pass_on(trees: _Arrays, at: int, node: int, columns: Floats, places: Floats) -> None:
    """Move the rows that are at a node to its children."""
    left = cell(trees.routes, 4 * at)
    right = cell(trees.routes, 4 * at + 1)
    missing = cell(trees.routes, 4 * at + 3)
    source = np.intp(cell(trees.routes, 4 * at + 2)) * _ROWS_ACROSS
    threshold = cell(trees.threshold, at)
    for offset in range(0, _ROWS_ACROSS, DOUBLES):
        values, place = load(columns, source + offset), load(places, offset)
        if threshold == threshold:
            child = if_less(threshold, values, right, left)
        else:
            child = splat(np.float64(right))
            for listed in range(trees.category_starts[at], trees.category_starts[at + 1]):
                child = if_equal(values, cell(trees.categories, listed), left, child)
        store(places, offset, if_equal(place, node, if_equal(values, values, child, missing), place))
