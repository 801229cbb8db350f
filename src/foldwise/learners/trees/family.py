"""The family of decision trees: columns are sorted once, and one deep tree per fold gives every candidate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.core.categories import TakingLabels
from foldwise.core.family import Blocks, Candidate, Data, Path, Response
from foldwise.core.training import classes_in, mass_of, training_weights
from foldwise.core.validation import densify
from foldwise.learners.trees.cells import Cells, stays_sparse
from foldwise.learners.trees.growing import Columns, Limits, grow
from foldwise.learners.trees.layout import impurity_unit, lay_out
from foldwise.learners.trees.orders import keep_rows, sort_columns
from foldwise.learners.trees.settings import (
    categorical_mask,
    columns_per_split,
    count_of,
    pruned,
    target_for,
)
from foldwise.learners.trees.sparse_growing import grow_sparse
from foldwise.learners.trees.tree import LEAF, Tree, likeliest


class Sorted(NamedTuple):
    data: Data
    blocks: Blocks
    orders: Array
    has_missing: Array
    cells: Cells | None = None
    """Of sparse rows, for which `orders` has no entries."""


class TreePath(Path):
    def __init__(self, shared: Sorted, training: Sequence[int], candidates: Sequence[Candidate]) -> None:
        self.data = data = shared.data
        self.learners = learners = [candidate.learner for candidate in candidates]
        self.rows = shared.blocks.join(training)
        weight = training_weights(data, self.rows, getattr(learners[0], "class_weight", None))
        rows = self.rows.copy() if weight is None else self.rows[weight[self.rows] > 0]
        target = target_for(data, learners[0], self.rows, weight)
        self.rows_to_split = [
            max(2 * target.least_rows, count_of(one.min_samples_split, len(self.rows))) for one in learners
        ]
        self.columns_per_split = columns_per_split(learners[0].max_features, data.X.shape[1])
        self.categorical = categorical_mask(learners[0].categorical_features, data)
        mass = mass_of(rows, weight)
        draws = self.columns_per_split < data.X.shape[1]
        limits = Limits(
            int(max(min(one.max_depth or len(rows), one.max_leaf_nodes or len(rows)) for one in learners)),
            min(self.rows_to_split),
            float(
                min(one.min_impurity_decrease for one in learners)
                * mass
                / impurity_unit(target, data.n_classes)
            ),
            self.columns_per_split,
            int(check_random_state(learners[0].random_state).randint(2**31 - 1)) if draws else 0,
        )
        orders = keep_rows(shared.orders, rows) if shared.cells is None else shared.orders
        columns = Columns(
            data.X, orders, rows, shared.has_missing, self.categorical, np.empty(len(data.y), np.uint8)
        )
        outputs = len(target.residuals) or data.n_classes
        if shared.cells is None:
            splits = grow(columns, target, outputs, limits)
        else:
            splits = grow_sparse(columns, shared.cells.within(rows), target, outputs, limits)
        self.tree, self.gains = lay_out(columns, target, outputs, splits, data.n_classes)

    def stops(self, index: int) -> Array:
        """The nodes of the deep tree at which one candidate stops."""
        tree, learner = self.tree, self.learners[index]
        stops = (tree.children_right == LEAF) | (tree.n_node_samples < self.rows_to_split[index])
        if learner.max_depth is not None:
            stops |= tree.depths >= learner.max_depth
        if learner.min_impurity_decrease > 0:
            stops |= self.gains < learner.min_impurity_decrease
        return pruned(tree, self.gains, stops, learner)

    def predict(self, X: Matrix, response: Response) -> Array:
        return self._at(self.tree.apply(X), response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._at(self.tree.apply(self.data.X, rows), response)

    def _at(self, leaves: Rows, response: Response) -> Array:
        outcomes: dict[float | None, Array] = {}
        predictions = []
        for index, learner in enumerate(self.learners):
            smoothing = getattr(learner, "smoothing", None)
            if smoothing not in outcomes:
                outcomes[smoothing] = node_outcomes(self.tree, smoothing, response)
            predictions.append(
                outcomes[smoothing].take(self.tree.stand_ins(self.stops(index))[leaves], axis=0)
            )
        return np.array(predictions)

    def model(self, index: int) -> Any:
        data, tree, labels = self.data, self.tree.cut_at(self.stops(index)), {}
        if data.classes is not None:
            present = classes_in(data, self.rows)
            labels = {"classes_": data.classes[present], "n_classes_": len(present)}
            tree = tree if len(present) == data.n_classes else replace(tree, value=tree.value[:, :, present])
        return self.learners[index].fitted(
            data,
            tree_=tree,
            n_outputs_=tree.n_outputs,
            max_features_=self.columns_per_split,
            is_categorical_=self.categorical,
            **({"labels_": dict(data.labels)} if data.labels else {}),
            **labels,
        )


def node_outcomes(
    tree: Tree, smoothing: float | None, response: Response, nodes: Rows | slice = slice(None)
) -> Array:
    """What nodes predict: their means, or for a classifier, which has a `smoothing`, its response."""
    if smoothing is None:
        return tree.value[nodes, 0, 0] if tree.n_outputs == 1 else tree.value[nodes, :, 0]
    if response == "predict" and not smoothing:
        return tree.likeliest[nodes]
    shares = tree.value[nodes, 0]
    if smoothing:
        pull = smoothing / (tree.weighted_n_node_samples[nodes, None] + smoothing)
        shares = shares + pull * (tree.value[0, 0] - shares)
    return likeliest(shares) if response == "predict" else shares


class Trees(TakingLabels[Sorted]):
    shares = "one sort of each column for all folds; one deep tree per fold for every depth and pruning"
    path_parameters = frozenset(
        {
            "max_depth",
            "min_samples_split",
            "max_leaf_nodes",
            "min_impurity_decrease",
            "ccp_alpha",
            "smoothing",
        }
    )
    takes_sparse = True
    takes_missing = True
    takes_several_targets = True

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> Sorted:
        if stays_sparse(data.X) and all(one.learner.categorical_features is None for one in candidates):
            width = data.X.shape[1]
            return Sorted(data, blocks, np.empty((width, 0)), np.zeros(width, bool), Cells.of(data.X))
        data = replace(data, X=densify(data.X)) if sparse.issparse(data.X) else data
        return Sorted(data, blocks, *sort_columns(data.X))

    def solve(self, shared: Sorted, training: Sequence[int], candidates: Sequence[Candidate]) -> TreePath:
        return TreePath(shared, training, candidates)
