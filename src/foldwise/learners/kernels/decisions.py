"""From fitted machines to predictions. Each pair of classes has a machine, in favour of the first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.compiled.affine import affine
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.cached import cached_property
from foldwise.core.errors import InputError
from foldwise.core.family import Response
from foldwise.core.threads import slices
from foldwise.core.validation import as_matrix
from foldwise.learners.kernels.calibration import coupled
from foldwise.learners.kernels.values import Kernel, Points, expand, points_of


def called(function: Any, X: Array, others: Array) -> Array:
    """The user's kernel between two sets of rows."""
    values = as_matrix(function(X, others), keep_sparse=False)
    if values.shape != (len(X), len(others)) or not np.isfinite(values).all():
        raise InputError("A kernel function must give a finite matrix, with a cell for each pair of rows.")
    return np.asarray(values)


@dataclass(frozen=True, eq=False)
class Machines:
    """Machine m scores x as intercepts[m] + the sum over i of coefficients[i, m] K(X[rows[i]], x).

    `form` is None for a precomputed kernel, and for one that is the user's `function`.
    """

    form: Kernel | None
    X: Array
    rows: Rows
    coefficients: Matrix
    intercepts: Floats
    function: Any = None

    @cached_property
    def _points(self) -> Points:
        assert self.form is not None
        return points_of(self.form, self.X, self.rows)

    @cached_property
    def slopes(self) -> Floats:
        """Of a linear kernel's machines, about its centre."""
        return np.asarray(self.coefficients.T @ self._points.z)

    def scores(self, X: Array, rows: Rows) -> Floats:
        """Of shape (machines, rows)."""
        if self.form is None:
            if callable(self.function) and len(self.rows):
                values = called(self.function, X[rows], self.X[self.rows])
            else:
                values = X[np.ix_(rows, self.rows)]
            return np.asarray(self.coefficients.T @ values.T + self.intercepts[:, None])
        if self.form.is_linear:
            return affine(X, rows, self.form.centre, self.slopes, self.intercepts)
        return expand(self.form, self._points, self.coefficients, X, rows) + self.intercepts[:, None]

    def responses(self, X: Array, rows: Rows, models: int, respond: Callable[[Floats], Array]) -> Array:
        """respond(scores of shape (models, rows, machines of one model)), for as many rows at a time as
        fit.
        """
        parts = [
            respond(self.scores(X, rows[part]).reshape(models, -1, part.stop - part.start).mT)
            for part in slices(len(rows), max(2**21 // len(self.intercepts), 64))
        ]
        return np.concatenate(parts, axis=1)


def classify(scores: Floats, classes: int, sigmoids: Floats, learner: Any, response: Response) -> Array:
    """`sigmoids` holds each machine's (a, b), as (models, pairs, 2)."""
    if response == "predict_proba":
        return coupled(scores * sigmoids[:, None, :, 0] + sigmoids[:, None, :, 1], classes)
    if classes == 2:
        return (scores[..., 0] <= 0).astype(np.intp) if response == "predict" else -scores[..., 0]
    if response != "predict" and learner.decision_function_shape == "ovo":
        return scores
    firsts, seconds = np.eye(classes)[np.array(np.triu_indices(classes, 1))]
    votes = (scores > 0) @ (firsts - seconds) + seconds.sum(axis=0)
    if response != "predict" or learner.break_ties:
        # The margins settle ties, squeezed so that they cannot outweigh a vote.
        margins = scores @ (firsts - seconds)
        votes += margins / (3 * (np.abs(margins) + 1))
    return np.asarray(votes.argmax(axis=2) if response == "predict" else votes)
