"""From fitted machines to predictions. Each pair of classes has a machine, in favour of the first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from foldwise.compiled.affine import affine
from foldwise.compiled.sparse_rows import SparseRows, times
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Response
from foldwise.core.threads import each, slices, thread_count
from foldwise.core.validation import as_matrix, densify
from foldwise.learners.kernels.calibration import coupled
from foldwise.learners.kernels.forms import Kernel
from foldwise.learners.kernels.points import Points
from foldwise.learners.kernels.sparse_points import SparsePoints
from foldwise.learners.kernels.values import against, points_of
from foldwise.learners.sparsity import dense

_FEW_ROWS = 16
"""Too few to fill a vector's lanes, so the support vectors do."""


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
    X: Matrix
    rows: Rows
    coefficients: Matrix
    intercepts: Floats
    function: Any = None

    @cached_property
    def _points(self) -> Points | SparsePoints:
        assert self.form is not None
        return points_of(self.form, self.X, self.rows)

    @cached_property
    def _as_panels(self) -> tuple[Any, SparseRows]:
        """The support vectors, and each machine's coefficients on them."""
        return self._points.panels(np.arange(len(self.rows))), SparseRows.of(self.coefficients.T)

    @cached_property
    def slopes(self) -> Floats:
        """Of a linear kernel's machines, about its centre."""
        return np.asarray(safe_sparse_dot(self.coefficients.T, self._points.z, dense_output=True))

    def scores(self, X: Matrix, rows: Rows) -> Floats:
        """Of shape (machines, rows)."""
        if self.form is None:
            if callable(self.function) and len(self.rows):
                values = called(self.function, dense(X[rows]), self.X[self.rows])
            else:
                values = dense(X[rows])[:, self.rows]
            return np.asarray(self.coefficients.T @ values.T + self.intercepts[:, None])
        if self.form.is_linear:
            return affine(X, rows, self.form.centre, self.slopes, self.intercepts)
        share = max(-(-len(rows) // thread_count()), 2**24 // max(self._points.z.size, 1), _FEW_ROWS)
        most = 512 if isinstance(self._points, Points) else max(2**17 // (len(self.rows) + 1), 16)
        sums = np.hstack(each(lambda part: self._sums(X, rows[part]), slices(len(rows), min(share, most))))
        if not np.isfinite(sums).all():
            raise InputError("X holds values so large that the kernel overflows. Rescale them.")
        return sums + self.intercepts[:, None]

    def _sums(self, X: Matrix, rows: Rows) -> Floats:
        assert self.form is not None
        if sparse.issparse(X) != sparse.issparse(self.X):
            X = densify(X[rows]) if sparse.issparse(X) else sparse.csr_array(X[rows], dtype=np.float64)
            rows = np.arange(len(rows))
        points, queries = self._points, points_of(self.form, X, rows)
        if isinstance(points, Points) and isinstance(queries, Points) and len(rows) > _FEW_ROWS:
            return points.expand(SparseRows.of(self.coefficients), queries)
        panels, by_machine = self._as_panels
        return times(by_machine, np.arange(len(self.intercepts)), against(queries, panels).T)

    def responses(self, X: Matrix, rows: Rows, models: int, respond: Callable[[Floats], Array]) -> Array:
        """respond(scores of shape (models, rows, one model's machines)), for many rows at a time."""
        parts = [
            respond(self.scores(X, rows[part]).reshape(models, -1, part.stop - part.start).mT)
            for part in slices(len(rows), max(2**21 // len(self.intercepts), 64))
        ]
        return np.concatenate(parts, axis=1)


@cache
def _sides(classes: int) -> Floats:
    """For each pair, 1 at its first class and -1 at its second. Class k is the second of k pairs."""
    firsts, seconds = np.eye(classes)[np.array(np.triu_indices(classes, 1))]
    return np.asarray(firsts - seconds)


def classify(scores: Floats, classes: int, sigmoids: Floats, learner: Any, response: Response) -> Array:
    """`sigmoids` holds each machine's (a, b), as (models, pairs, 2)."""
    if response == "predict_proba":
        return coupled(scores * sigmoids[:, None, :, 0] + sigmoids[:, None, :, 1], classes)
    if classes == 2:
        return (scores[..., 0] <= 0).astype(np.intp) if response == "predict" else -scores[..., 0]
    if response != "predict" and learner.decision_function_shape == "ovo":
        return scores
    sides = _sides(classes)
    votes = (scores > 0) @ sides + np.arange(classes)
    if response != "predict" or learner.break_ties:
        # The margins settle ties, squeezed so that they cannot outweigh a vote.
        margins = scores @ sides
        votes += margins / (3 * (np.abs(margins) + 1))
    return np.asarray(votes.argmax(axis=2) if response == "predict" else votes)
