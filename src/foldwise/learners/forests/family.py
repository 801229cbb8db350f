"""The family of random forests: the number of trees is its path, and a training set is ranked once."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state

from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.family import Data, OnRows, Path, Response
from foldwise.core.threads import each, slices
from foldwise.core.training import classes_in, training_weights, weights_of, with_weight
from foldwise.core.validation import MOST_DENSIFIED_CELLS, densify
from foldwise.learners.ensembles.bins import Bins
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.learners.forests.bags import Bag, out_of_bag
from foldwise.learners.forests.growing import Nodes, Ranked, Work, grow_trees
from foldwise.learners.forests.members import alone, tree_of
from foldwise.learners.forests.sparse_ranks import Listed, rank_cells
from foldwise.learners.forests.splits import Room
from foldwise.learners.trees.cells import stays_sparse
from foldwise.learners.trees.criteria import SQUARES
from foldwise.learners.trees.growing import Limits
from foldwise.learners.trees.layout import impurity_unit
from foldwise.learners.trees.settings import columns_per_split, count_of, pruned, target_for
from foldwise.learners.trees.tree import LEAF, likeliest

_MOST_RANKS = 2**16 - 1


def _ranked(X: Matrix, rows: Rows) -> tuple[Ranked, Listed | None]:
    width = X.shape[1]
    # Sparse rows are ranked as they are only where `Bins` would give each value a rank of its own.
    fits = len(rows) <= 4 * _MOST_RANKS and X.shape[0] * width <= MOST_DENSIFIED_CELLS
    if fits and stays_sparse(X) and np.bincount(X.indices, minlength=1).max() < _MOST_RANKS:
        codes, edges, listed = rank_cells(X[rows])
        return Ranked(codes, edges, np.zeros(width, bool)), listed
    X = densify(X) if sparse.issparse(X) else X
    bins = Bins.of(X, np.sort(rows), _MOST_RANKS, np.zeros(width, bool))
    codes = np.empty((len(rows), width), np.uint16)
    bins.encode(X, rows, np.arange(width), codes)
    return Ranked(codes, bins.edges, codes.min(axis=0) == 0), None


class ForestPath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.learners, self.all_rows, learner = data, learners, rows, learners[0]
        if not learner.bootstrap and (learner.oob_score or learner.max_samples is not None):
            raise ParameterError("oob_score and max_samples need bootstrap=True.")
        balance = getattr(learner, "class_weight", None)
        self.balances_draws = balance == "balanced_subsample" and learner.bootstrap
        if balance == "balanced_subsample":
            balance = None if self.balances_draws else "balanced"
        weights = training_weights(data, rows, balance)
        rows = with_weight(rows, weights)
        self.rows = rows = rows[np.argsort(data.y[rows], kind="stable")] if data.n_classes else rows
        self.weight = weights_of(rows, weights)
        self.ranked, self.listed = _ranked(data.X, rows)
        self.target = target_for(
            Data(self.ranked.codes, data.y[rows], None, data.classes),
            learner,
            np.arange(len(rows)),
            self.weight,
        )
        self.unit = impurity_unit(self.target, data.n_classes)
        self.bag = self._bag(learner, weights is not None)
        self.limits = Limits(
            int(min(learner.max_depth or len(rows), (learner.max_leaf_nodes or len(rows)) - 1)),
            max(2 * self.target.least_rows, count_of(learner.min_samples_split, len(rows))),
            float(learner.min_impurity_decrease / self.unit),
            columns_per_split(learner.max_features, data.X.shape[1]),
            0,
        )
        count = max(one.n_estimators for one in learners)
        seed = check_random_state(learner.random_state).randint(2**31 - 1)
        self.seeds = np.random.default_rng(seed).integers(2**62, size=count)
        parts = self._earlier(learner)
        kept = len(learner.earlier.trees_) if learner.earlier else 0
        fresh = slices(count - kept, min(2**16 // len(rows), count // 2 + 1)) if count > kept else []
        parts += each(lambda part: self._grow(self.seeds[kept:][part]), fresh)
        self.trees, self.facts = _joined(parts)

    def _earlier(self, learner: Any) -> list[tuple[Ensemble, Floats]]:
        """The trees that `warm_start` keeps. They keep their seeds too, which say what rows they drew."""
        if (earlier := learner.earlier) is None:
            return []
        if learner.n_estimators < (kept := len(earlier.trees_)):
            raise ParameterError(f"With warm_start, n_estimators cannot fall under the {kept} trees so far.")
        if earlier.trees_.value.shape[1] != (self.data.n_classes or self.data.y[0].size):
            raise InputError("warm_start needs as many targets as the last fit had. Clone the model first.")
        if learner.n_estimators == kept:
            warnings.warn("With warm_start, no new tree grows until n_estimators rises.", stacklevel=2)
        self.seeds[:kept] = earlier.tree_seeds_
        return [(earlier.trees_, earlier.node_facts_)]

    def _bag(self, learner: Any, is_weighted: bool) -> Bag:
        """As in scikit-learn, a row's weight is its chance to be drawn."""
        draws, running = learner.max_samples, self.weight.cumsum()
        if not isinstance(draws, (int, np.integer)):
            draws = len(self.rows) if draws is None else max(int(draws * running[-1]), 1)
        return Bag(
            int(draws * learner.bootstrap),
            running[: len(running) * is_weighted] / running[-1],
            float(learner.min_weight_fraction_leaf),
            np.unique(np.append(0, np.bincount(self.data.y[self.rows]).cumsum()))
            if self.balances_draws
            else np.empty(0, np.intp),
        )

    def _grow(self, seeds: Rows) -> tuple[Ensemble, Floats]:
        (count, width), targets = self.ranked.codes.shape, len(self.target.residuals)
        target = self.target._replace(
            weight=self.weight.copy(), residuals=np.empty_like(self.target.residuals)
        )
        outputs, learner = targets or self.data.n_classes, self.learners[0]
        nodes = Nodes.empty(len(seeds), 2 * (count // target.least_rows) + 1, outputs)
        room = Room.empty(count, outputs, targets or 1)
        work = Work.empty(count, width, learner.splitter == "random", learner.max_leaf_nodes)
        listed = None if self.listed is None else self.listed.with_own_room()
        grow_trees(self.ranked, listed, target, self.limits, self.bag, seeds, room, work, nodes)
        routes, threshold, value, facts = (array[: nodes.starts[-1]] for array in nodes[1:])
        facts[:, 2] *= self.unit / facts[:, 1]
        if self.data.n_classes and target.criterion == SQUARES:
            value = np.column_stack([1 - value, value]).clip(0, 1)
        trees = Ensemble(nodes.starts, routes, threshold, np.empty(0, np.intp), np.empty(0), value)
        if learner.max_leaf_nodes is None and not learner.ccp_alpha:
            return trees, facts
        whole = (tree_of(trees, facts, at, width, bool(self.data.n_classes)) for at in range(len(trees)))
        return _joined(
            [
                alone(tree.cut_at(pruned(tree, tree.falls, tree.children_right == LEAF, learner)))
                for tree in whole
            ]
        )

    def predict(self, X: Matrix, response: Response) -> Array:
        return self._predicted(X, None, response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._predicted(self.data.X, rows, response)

    def _predicted(self, X: Matrix, rows: Rows | None, response: Response) -> Array:
        counts, stages = np.unique([one.n_estimators for one in self.learners], return_inverse=True)
        sums = self.trees.sums(X, rows, [0, *counts])
        return np.array(
            [
                outcomes(one, self.trees, sums[stage], response)
                for one, stage in zip(self.learners, stages, strict=True)
            ]
        )

    def model(self, index: int) -> Any:
        data, learner, found = self.data, self.learners[index], dict[str, Any]()
        trees = self.trees.first(learner.n_estimators)
        if data.classes is not None:
            present = classes_in(data, self.all_rows)
            found = {"classes_": data.classes[present], "n_classes_": len(present)}
            trees = trees if len(present) == data.n_classes else replace(trees, value=trees.value[:, present])
        if learner.oob_score:
            found |= self._out_of_bag(learner, trees, found.get("classes_"))
        outputs = 1 if data.n_classes else trees.value.shape[1]
        return learner.fitted(
            data,
            trees_=trees,
            node_facts_=self.facts[: len(trees.value)],
            tree_seeds_=self.seeds[: len(trees)],
            n_outputs_=outputs,
            **found,
        )

    def _out_of_bag(self, learner: Any, trees: Ensemble, classes: Array | None) -> dict[str, Any]:
        data, rows = self.data, self.all_rows
        means = out_of_bag(trees, self.bag, self.seeds, data.X, rows, np.searchsorted(rows, self.rows))
        seen, score = ~np.isnan(means[:, 0]), learner.oob_score
        if not callable(score):
            score = r2_score if classes is None else accuracy_score
        if classes is None or data.classes is None:
            means = means[:, 0] if means.shape[1] == 1 else means
            return {"oob_prediction_": means, "oob_score_": float(score(data.y[rows][seen], means[seen]))}
        found = score(data.classes[data.y[rows][seen]], classes[means[seen].argmax(axis=1)])
        return {"oob_decision_function_": means, "oob_score_": float(found)}


def _joined(parts: list[tuple[Ensemble, Floats]]) -> tuple[Ensemble, Floats]:
    return Ensemble.joined([trees for trees, _ in parts]), np.concatenate([facts for _, facts in parts])


def outcomes(learner: Any, trees: Ensemble, sums: Floats, response: Response) -> Array:
    """From the sums over a learner's trees.

    A classifier has a `smoothing`, in trees that vote as the root.
    """
    if (smoothing := getattr(learner, "smoothing", None)) is None:
        return np.asarray((sums[:, 0] if sums.shape[1] == 1 else sums) / learner.n_estimators)
    if smoothing:
        sums = sums + smoothing * trees.value[trees.starts[: learner.n_estimators]].mean(axis=0)
    shares = sums / (learner.n_estimators + smoothing)
    return likeliest(shares) if response == "predict" else np.asarray(shares)


class Forests(OnRows):
    shares = "one ranking of the columns and one forest per fold for every number of trees"
    path_parameters = frozenset({"n_estimators", "smoothing"})
    takes_sparse = True
    takes_missing = True
    takes_several_targets = True

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return ForestPath(data, rows, learners)
