"""Gradient boosting on one training set: its buffers, and the trees that it has grown."""

from functools import partial
from typing import Any

import numpy as np

from foldwise.compiled import tickets
from foldwise.compiled.vector import DOUBLES, padded
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint, slices
from foldwise.learners.boosting import rounds
from foldwise.learners.boosting.columns import Columns
from foldwise.learners.boosting.splits import Limits
from foldwise.learners.boosting.state import NODES, TREE, Fit, Grown, Open, Shards
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.losses.likelihoods import Poisson
from foldwise.losses.loss import Loss

_LEAST_CURVATURE = 1e-3
"""Of a leaf, in rows of average weight."""
_CELLS_PER_CALL = 2**27


class Booster:
    """`y` and `weight` are for the training rows alone."""

    def __init__(
        self, columns: Columns, loss: Loss, y: Floats, weight: Floats, learner: Any, seed: int
    ) -> None:
        self.columns, self.loss, self.y, self.weight = columns, loss, y, weight
        count, width, spare = len(y), len(columns.at_place), padded(len(y), DOUBLES) - len(y)
        self.baseline = loss.best_constant(y, weight)
        scores = self.baseline[:, None].repeat(count + spare, axis=1)
        gradient_unit = float(np.abs(loss.at(self.baseline[:, None], y, weight)[1]).mean()) or 1.0
        curvature_unit = float(np.mean(weight * y if isinstance(loss, Poisson) else weight))
        self.fit = Fit(
            loss.formula,
            loss.setting,
            np.append(y, y[:1].repeat(spare))[None],
            np.append(weight, np.zeros(spare)),
            scores,
            np.empty_like(scores),
            np.empty_like(scores),
            gradient_unit,
            curvature_unit,
            float(learner.learning_rate),
            seed,
            not loss.smooth,
        )
        full = 2 ** min(learner.max_depth or 40, 40)
        most = max(min(learner.max_leaf_nodes or count, count // learner.min_samples_leaf, full), 1)
        self.limits = Limits(
            int(most),
            int(learner.max_depth or count),
            int(learner.min_samples_leaf),
            _LEAST_CURVATURE,
            float(learner.l2_regularization / curvature_unit),
            max(int(np.ceil(learner.max_features * len(columns.bins.counts))), 1),
            most == learner.max_leaf_nodes,
        )
        self.shards = Shards.empty(count, width, 2 * most)
        self.open = Open.empty(
            columns.binned, len(self.shards.sizes), most, most if self.limits.is_best_first else min(most, 64)
        )
        self.parts: list[Ensemble] = []
        self.losses: list[float] = []
        """The training rows' weighted sum before each round."""

    def resume(self, baseline: Floats, trees: Ensemble, X: Array, rows: Rows) -> None:
        """Go on from the rounds of an earlier fit. `rows` of X are the training rows."""
        self.baseline, self.parts, outputs = baseline, [trees], self.loss.outputs
        self.fit.scores[:] = baseline[:, None]
        for tree in range(0, len(trees), outputs):
            self.losses.append(self.training_loss())
            self.fit.scores[:, : len(rows)] += trees.sums(X, rows, [tree, tree + outputs], outputs)[0].T

    def grow(self, count: int) -> Ensemble:
        """That many more rounds, each of a tree for every output."""
        before = len(self.parts)
        cost = self.loss.outputs * (self.columns.binned.codes.size + 64 * self.limits.leaves)
        for part in slices(
            count, min(_CELLS_PER_CALL // cost, 2**20 // (self.loss.outputs * self.limits.leaves))
        ):
            checkpoint()
            self.parts.append(self._grow((part.stop - part.start) * self.loss.outputs))
        return Ensemble.joined(self.parts[before:])

    def _grow(self, trees: int) -> Ensemble:
        pieces, state = len(self.shards.sizes), self.open.state
        grown = Grown.empty(trees, self.limits.leaves, pieces)
        fit = self.fit._replace(seed=self.fit.seed + len(self.losses) * self.loss.outputs)
        work = partial(rounds.work, self.columns.binned, self.limits, fit, self.shards, self.open, grown)
        state[TREE] = 0
        rounds.begin_tree.py_func(self.open, len(self.y))  # type: ignore[attr-defined]
        while state[TREE] < trees:
            tickets.share(work, 0, 2**62, pieces)
            if state[TREE] < trees:
                self._set_leaves(grown)
        self.losses += grown.losses[:: self.loss.outputs].sum(axis=1).tolist()
        return self.columns.ensemble(grown)

    def _set_leaves(self, grown: Grown) -> None:
        """A loss of straight lines has no Newton step, so a leaf takes its residuals' best constant."""
        root = grown.starts[self.open.state[TREE]]
        routes = grown.routes[root : root + self.open.state[NODES]]
        for node in np.flatnonzero(routes[:, 0] == routes[:, 1]):
            rows = np.concatenate(
                [self.shards.rows[start:stop] for start, stop in self.shards.spans[:, node]]
            )
            [best] = self.loss.best_constant(self.y[rows] - self.fit.scores[0, rows], self.weight[rows])
            grown.value[root + node] = self.fit.rate * best

    def training_loss(self) -> float:
        """The weighted sum, as it now is."""
        return self.loss.at(self.fit.scores[:, : len(self.y)], self.y, self.weight)[0]
