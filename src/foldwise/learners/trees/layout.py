"""Lay grown splits out as a `Tree`, and work out what each node predicts."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Floats, Rows
from foldwise.learners.trees.criteria import SQUARES, Target, class_impurity, summarize
from foldwise.learners.trees.growing import Columns, Splits
from foldwise.learners.trees.tree import LEAF, UNDEFINED, Tree


def lay_out(
    columns: Columns, target: Target, outputs: int, splits: Splits, classes: int
) -> tuple[Tree, Floats]:
    """The tree, and each node's fall in impurity as a share of the root's weight."""
    count = 2 * np.count_nonzero(splits.children) + 1
    cuts, starts, stops, rights = np.empty((4, count), np.intp)
    totals, mass, impurity = np.empty((count, outputs)), np.empty(count), np.empty(count)
    _walk(splits.children, len(columns.rows), cuts, starts, stops, rights, np.empty((count, 4), np.intp))
    _summarize_nodes(target, columns.rows, starts, stops, rights, totals, mass, impurity)
    inner, unit = cuts > 0, impurity_unit(target, classes)
    feature = np.where(inner, splits.column[cuts], UNDEFINED)
    if not classes:
        value = totals[:, :, None]
    elif target.criterion == SQUARES:
        value = np.column_stack([1 - totals, totals]).clip(0, 1)[:, None]
    else:
        value = (totals / mass[:, None])[:, None]
    listed = {}
    for node in np.flatnonzero(inner & columns.categorical[np.maximum(feature, 0)]):
        seen = np.unique(columns.X[columns.rows[starts[node] : cuts[node]], feature[node]])
        listed[node] = seen[~np.isnan(seen)]
    lengths = np.zeros(count + 1, np.intp)
    lengths[1:][list(listed)] = [len(categories) for categories in listed.values()]
    tree = Tree(
        n_features=len(columns.orders),
        children_left=np.where(inner, np.arange(1, count + 1), LEAF),
        children_right=rights,
        feature=feature,
        threshold=np.where(inner, splits.threshold[cuts], UNDEFINED),
        missing_go_to_left=inner & splits.missing_left[cuts],
        category_starts=lengths.cumsum(),
        categories=np.concatenate([np.empty(0), *listed.values()]),
        value=value,
        impurity=impurity / mass * unit,
        n_node_samples=stops - starts,
        weighted_n_node_samples=mass,
    )
    return tree, np.where(inner, splits.gain[cuts], 0) * (unit / mass[0])


def impurity_unit(target: Target, classes: int) -> float:
    """scikit-learn's impurity over the one that growing uses."""
    if target.criterion != SQUARES:
        return 1.0
    return 2.0 if classes else 1 / len(target.residuals)


@kernel
def _walk(
    children: Rows, rows: int, cuts: Rows, starts: Rows, stops: Rows, rights: Rows, pending: Rows
) -> None:
    """Number the nodes with each before its left subtree, and that before its right."""
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, rows, LEAF
    waiting = 1
    for node in range(len(cuts)):
        waiting -= 1
        place = pending[waiting, 0]
        start = pending[waiting, 1]
        stop = pending[waiting, 2]
        parent = pending[waiting, 3]
        cut = children[place]
        cuts[node], starts[node], stops[node], rights[node] = cut, start, stop, LEAF
        if parent != LEAF:
            rights[parent] = node
        if cut:
            right, left = pending[waiting], pending[waiting + 1]
            right[0], right[1], right[2], right[3] = 2 * cut + 1, cut, stop, node
            left[0], left[1], left[2], left[3] = 2 * cut, start, cut, LEAF
            waiting += 2


@kernel
def _summarize_nodes(
    target: Target,
    rows: Rows,
    starts: Rows,
    stops: Rows,
    rights: Rows,
    totals: Floats,
    mass: Floats,
    impurity: Floats,
) -> None:
    """Leaves from their rows, and every other node from its children."""
    for node in range(len(starts) - 1, -1, -1):
        left, right = node + 1, rights[node]
        if right == LEAF:
            mass[node], impurity[node] = summarize(target, rows[starts[node] : stops[node]], totals[node])
            continue
        mass[node], impurity[node] = mass[left] + mass[right], impurity[left] + impurity[right]
        for output in range(totals.shape[1]):
            if target.criterion == SQUARES:
                gap, share = totals[right, output] - totals[left, output], mass[right] / mass[node]
                totals[node, output] = totals[left, output] + gap * share
                impurity[node] += gap * gap * mass[left] * share
            else:
                totals[node, output] = totals[left, output] + totals[right, output]
        if target.criterion != SQUARES:
            impurity[node] = class_impurity(target.criterion, totals[node])
