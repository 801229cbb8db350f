"""One tree of a forest as a `Tree`, so that it can be shown and pruned like any other."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.learners.trees.tree import LEAF, UNDEFINED, Tree


def tree_of(trees: Ensemble, facts: Floats, number: int, columns: int, classifies: bool) -> Tree:
    """`facts` holds each node's rows, weight and impurity."""
    nodes = slice(*trees.starts[number : number + 2])
    left, right, column, missing = trees.routes[nodes].T.astype(np.intp)
    value = trees.value[nodes]
    inner, (rows, mass, impurity) = left != right, facts[nodes].T.copy()
    return Tree(
        n_features=columns,
        children_left=np.where(inner, left, LEAF),
        children_right=np.where(inner, right, LEAF),
        feature=np.where(inner, column, UNDEFINED),
        threshold=np.where(inner, trees.threshold[nodes], UNDEFINED),
        missing_go_to_left=inner & (missing == left),
        category_starts=np.zeros(len(inner) + 1, np.intp),
        categories=np.empty(0),
        value=value[:, None] if classifies else value[:, :, None],
        impurity=impurity,
        n_node_samples=rows.astype(np.intp),
        weighted_n_node_samples=mass,
    )


def alone(tree: Tree) -> tuple[Ensemble, Floats]:
    """The inverse: a forest of one tree, and its facts."""
    value = tree.value.reshape(tree.node_count, -1)
    trees = Ensemble(
        np.array([0, tree.node_count]), tree.routes, tree.threshold, np.empty(0, np.intp), np.empty(0), value
    )
    return trees, np.column_stack([tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity])
