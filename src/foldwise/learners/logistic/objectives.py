"""The objective of some rows: as they are, streamed, or for wide data in the space that they span."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats
from foldwise.core.validation import as_matrix
from foldwise.learners.linear.design import TrainingSet
from foldwise.learners.logistic.fit import FEW_COEFFICIENTS
from foldwise.losses.likelihoods import LogLoss
from foldwise.solvers.linear.objective import LinearObjective, linear_objective
from foldwise.solvers.linear.streamed import StreamedObjective


class Objectives(NamedTuple):
    """Makes the objective of any rows. It holds none, so it can travel to where they are."""

    loss: LogLoss
    codes: Floats
    of_class: Floats
    """Each class's code and weight."""
    means: Floats
    intercept: bool
    constant: float

    def of(self, training: TrainingSet) -> LinearObjective:
        data, rows = training.design.data, training.rows
        weight = self.of_class[data.y[rows]] * (1.0 if data.weight is None else data.weight[rows])
        rows = rows[weight > 0]
        weight = weight[weight > 0]
        X = training.design.columns(len(self.means))
        means, y = self.means, self.codes[data.y[rows]]
        if self.constant:
            stack = sparse.hstack if sparse.issparse(X) else np.hstack
            X = as_matrix(stack([X, np.full((X.shape[0], 1), self.constant)]), keep_sparse=True)
            means = np.append(means, 0.0)
        return linear_objective(self.loss, X, rows, y, weight, means, self.intercept and not self.constant)

    def call(self, function: Callable[[LinearObjective], Any], training: TrainingSet) -> Any:
        return (
            function(self.of(training))
            if self.of_class[training.design.data.y[training.rows]].any()
            else None
        )

    def streamed(self, training: TrainingSet, sizes: Floats, scatter: Floats) -> StreamedObjective:
        design = training.design
        sampled = np.bincount(design.data.y[training.rows], minlength=len(sizes)).clip(1)
        held = self._replace(of_class=self.of_class * sizes / sampled).of(training)
        return StreamedObjective(
            held, lambda function: design.total(training, partial(self.call, function)), scatter
        )


class RowSpace(NamedTuple):
    """A wide problem with only as many unknowns as rows: with an L2 penalty, the slopes are a mix of those.

    With Z Z^T = U S^2 U^T, `objective` is on the columns U S, and its slopes a stand for Z^T U a / S.
    """

    objective: LinearObjective
    Z: Floats
    mixing: Floats
    scale: Floats

    @classmethod
    def of(
        cls, wide: LinearObjective, scale: Floats, scatter: Floats, learners: Collection[Any]
    ) -> RowSpace | None:
        suits = all(one.strength and not (one.l1_share or one.earlier or one.constant) for one in learners)
        rows, width = len(wide.rows), len(scale)
        # The products and their eigenvectors, against some forty thin products for each model.
        pays = rows * (width + 25 * rows) < 400 * width * wide.loss.outputs * len(learners)
        if not (suits and pays and width > max(2 * rows, FEW_COEFFICIENTS)) or sparse.issparse(wide.X):
            return None
        # The rows' products would lose small columns beside a huge one.
        squares = (scatter + wide.weight.sum() * (wide.X[wide.rows[0]] - wide.origin) ** 2) / scale**2
        if squares.max() > 1e5 * np.median(squares):
            return None
        real = np.flatnonzero(wide.weight)
        Z = (wide.X[wide.rows[real]] - wide.origin) / scale
        values, vectors = np.linalg.eigh(Z @ Z.T)
        roots = np.sqrt(values[kept := values > 1e-13 * values[-1]])
        vectors = vectors[:, kept]
        if not len(roots):
            return None
        arguments = (
            np.arange(len(real)),
            wide.y[real],
            wide.weight[real],
            np.zeros(len(roots)),
            wide.intercept,
        )
        return cls(linear_objective(wide.loss, vectors * roots, *arguments), Z, vectors / roots, scale)

    def point(self, found: Floats) -> Floats:
        runs, count = found.reshape(self.objective.loss.outputs, -1), self.mixing.shape[1]
        return np.hstack([runs[:, :count] @ self.mixing.T @ self.Z / self.scale, runs[:, count:]]).ravel()
