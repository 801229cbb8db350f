"""A regression tree's partial dependence, by Friedman's weighted traversal."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.trees.tree import LEAF, Tree


def partial_dependence(tree: Tree, grid: Floats, columns: list[int]) -> Floats:
    """The mean prediction, as (outputs, points), with `columns` set to each point of the grid.

    At a split on another column, a point goes both ways in the shares of the training weight.
    """
    total, masses = np.zeros((tree.n_outputs, len(grid))), tree.weighted_n_node_samples
    pending = [(0, np.ones(len(grid)))]
    while pending:
        node, shares = pending.pop()
        if tree.children_right[node] == LEAF:
            total += tree.value[node] * shares
        elif shares.any():
            left = masses[node + 1] / masses[node]
            if tree.feature[node] in columns:
                values = grid[:, columns.index(tree.feature[node])]
                left = (values <= tree.threshold[node]) | np.isin(values, tree.left_categories(node))
                left = np.where(np.isnan(values), tree.missing_go_to_left[node], left)
            pending += [(node + 1, shares * left), (tree.children_right[node], shares * (1.0 - left))]
    return total
