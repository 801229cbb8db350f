"""The weighted loss of linear scores, for many models in one pass over the rows.

A point holds a run of coefficients for each output: the slopes on x - origin, then any intercept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from foldwise.compiled.moments import NO_TARGET, NO_WEIGHT, pack_rows
from foldwise.compiled.vector import DOUBLES, padded
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.threads import checkpoint, each, slices
from foldwise.losses.likelihoods import Loss

_CALL_OVERHEAD = 5e6
"""What a step costs in Python, in the arithmetic that would take as long."""


class LinearObjective(ABC):
    """`y` and `weight` are for `rows`, in order."""

    def __init__(
        self, loss: Loss, X: Matrix, rows: Rows, y: Floats, weight: Floats, origin: Floats, intercept: bool
    ) -> None:
        self.loss, self.X, self.origin, self.intercept = loss, X, origin, intercept
        spare = padded(len(rows), DOUBLES) - len(rows)
        self.rows, self.y = np.append(rows, rows[:1].repeat(spare)), np.append(y, np.zeros(spare))
        self.weight, self.run = np.append(weight, np.zeros(spare)), X.shape[1] + intercept
        self.size = loss.outputs * self.run
        self.exact = self._curvature_cost(loss.outputs, 1) <= (300 if loss.outputs == 1 else 15)
        self._has_matrix = self.exact or self._curvature_cost(1, 1) <= 300

    @property
    @abstractmethod
    def _cells_per_row(self) -> float: ...

    @abstractmethod
    def _summed(self, function: Callable[[Any, slice], list[Floats]], outputs: int) -> list[Floats]:
        """The sums of function(Z, part) over parts of the rows, where Z is [x - origin, 1]."""

    @abstractmethod
    def _gram(self, Z: Any, weight: Floats) -> Floats:
        """Z^T diag(w) Z for each row of `weight`, which is not negative."""

    @abstractmethod
    def transposed(self) -> Matrix:
        """(X - origin)^T for these rows."""

    def _curvature_cost(self, outputs: int, problems: int) -> float:
        """In steps. A step's thin products run at under half the speed of a curvature's."""
        cells = len(self.rows) * self._cells_per_row
        once = outputs * (outputs + 1) / 2 * cells * (self._cells_per_row + 20) + 2 * (outputs * self.run) ** 3
        return problems * once / (problems * self.loss.outputs * (10 * cells + 100 * self.run) + _CALL_OVERHEAD)

    def steps_per_curvature(self, problems: int) -> int:
        cost = self._curvature_cost(self.loss.outputs if self.exact else 1, problems)
        return int(np.clip(cost, 1 if self.exact else 20, 30)) if self._has_matrix else 30

    def sample(self, stride: int) -> "LinearObjective":
        """The same on every stride-th row, with the weight of all."""
        rows, y, weight = (part[::stride] for part in (self.rows, self.y, stride * self.weight))
        return type(self)(self.loss, self.X, rows, y, weight, self.origin, self.intercept)

    def _scores(self, Z: Any, points: Floats) -> Floats:
        scores = np.ascontiguousarray(points.reshape(-1, self.run) @ Z.T)
        return scores.reshape(len(points), self.loss.outputs, -1)

    def scores(self, point: Floats) -> Floats:
        """Of shape (1, outputs, rows)."""
        scores = np.empty((1, self.loss.outputs, len(self.rows)))

        def fill(Z: Any, part: slice) -> list[Floats]:
            scores[..., part] = self._scores(Z, point[None])
            return []

        self._summed(fill, self.loss.outputs)
        return scores

    def evaluate(self, points: Floats, which: Any = None) -> tuple[Floats, Floats]:
        def of_part(Z: Any, part: slice) -> list[Floats]:
            scores = self._scores(Z, points)
            values = self.loss.value_and_gradient(scores, self.y[part], self.weight[part])
            return [values, scores.reshape(-1, Z.shape[0]) @ Z]

        values, gradients = self._summed(of_part, len(points) * self.loss.outputs)
        return values, gradients.reshape(points.shape)

    def curvature(self, points: Floats, which: Any = None) -> Floats:
        """The Hessian where it is cheap. Otherwise the mean of its outputs' blocks, or that block's diagonal."""
        points = points[:1] if (points == points[0]).all() else points

        def of_part(Z: Any, part: slice) -> list[Floats]:
            bend = self.loss.curvature(self._scores(Z, points), across=False).mean(axis=1) * self.weight[part]
            return [self._gram(Z, bend) if self._has_matrix else bend @ (Z * Z)]

        return self.hessian(points) if self.exact else self._summed(of_part, len(points) * self.loss.outputs)[0]

    def hessian(self, points: Floats) -> Floats:
        lower = np.tril_indices(self.loss.outputs)

        def of_part(Z: Any, part: slice) -> list[Floats]:
            bend = np.abs(self.loss.curvature(self._scores(Z, points), across=True)[:, lower[0], lower[1]])
            return [self._gram(Z, (bend * self.weight[part]).reshape(-1, Z.shape[0]))]

        [blocks] = self._summed(of_part, len(points) * self.loss.outputs**2)
        blocks = blocks.reshape(len(points), -1, self.run, self.run)
        # Raising one class's score lowers the others' shares, so the blocks across classes are negative.
        blocks[:, lower[0] != lower[1]] *= -1
        places = np.zeros((self.loss.outputs,) * 2, np.intp)
        places[lower] = places.T[lower] = np.arange(len(lower[0]))
        return blocks[:, places].transpose(0, 1, 3, 2, 4).reshape(len(points), self.size, self.size)


def _parts(start: int, stop: int, size: int) -> list[slice]:
    """Slices of about `size` rows that are whole vectors."""
    pieces = slices((stop - start) // DOUBLES, size // DOUBLES)
    return [slice(start + piece.start * DOUBLES, start + piece.stop * DOUBLES) for piece in pieces]


def _added(sums: list[list[Floats]]) -> list[Floats]:
    for more in sums[1:]:
        for total, term in zip(sums[0], more, strict=True):
            total += term
    return sums[0]


class _Dense(LinearObjective):
    """Rows are centred a cacheful at a time, so X is never copied."""

    @property
    def _cells_per_row(self) -> float:
        return self.run

    def _packed(self, part: slice, into: Floats) -> Floats:
        Z = into[: part.stop - part.start]
        pack_rows(self.X, NO_TARGET, NO_WEIGHT, self.rows[part], self.origin, Z)
        return Z

    @cached_property
    def _whole(self) -> Floats:
        return self._packed(slice(0, len(self.rows)), np.empty((len(self.rows), self.run)))

    def _summed(self, function: Callable[[Any, slice], list[Floats]], outputs: int) -> list[Floats]:
        size = max(2**16 // (self.run + outputs), 128)
        if len(self.rows) <= size:
            return function(self._whole, slice(0, len(self.rows)))

        def of_task(task: slice) -> list[Floats]:
            chunk, sums = np.empty((size, self.run)), None
            for part in _parts(task.start, task.stop, size):
                checkpoint()
                terms = function(self._packed(part, chunk), part)
                sums = terms if sums is None else _added([sums, terms])
            return sums or []

        return _added(each(of_task, _parts(0, len(self.rows), max(4 * size, len(self.rows) // 8 + DOUBLES))))

    def _gram(self, Z: Any, weight: Floats) -> Floats:
        grams, roots = np.empty((len(weight), self.run, self.run)), np.sqrt(weight)[:, :, None]
        for some in slices(len(weight), 2**16 // Z.size):
            scaled = roots[some] * Z
            np.matmul(scaled.transpose(0, 2, 1), scaled, out=grams[some])
        return grams

    def transposed(self) -> Matrix:
        return np.subtract(self.X[self.rows].T, self.origin[:, None], order="C")


class _Sparse(LinearObjective):
    @cached_property
    def _cells_per_row(self) -> float:  # type: ignore[override]
        # A sparse cell costs several times a dense one.
        return float(5 * (self.X.nnz / self.X.shape[0] + 1))

    def _centred(self, part: slice) -> Matrix:
        Z = self.X[self.rows[part]]
        Z.data = Z.data - self.origin[Z.indices]
        return Z

    @cached_property
    def _pieces(self) -> list[tuple[Matrix, slice]]:
        parts = _parts(0, len(self.rows), max(len(self.rows) // 2 + DOUBLES, int(2**19 / self._cells_per_row)))
        ones = [sparse.csr_array(np.ones((part.stop - part.start, int(self.intercept)))) for part in parts]
        return [(sparse.hstack([self._centred(p), one], "csr"), p) for p, one in zip(parts, ones, strict=True)]

    def _summed(self, function: Callable[[Any, slice], list[Floats]], outputs: int) -> list[Floats]:
        return _added(each(lambda piece: function(*piece), self._pieces))

    def _gram(self, Z: Any, weight: Floats) -> Floats:
        return np.array([(Z.T @ (sparse.diags_array(row) @ Z)).toarray() for row in weight])

    def transposed(self) -> Matrix:
        return self._centred(slice(None)).T.tocsr()


def linear_objective(
    loss: Loss, X: Matrix, rows: Rows, y: Floats, weight: Floats, means: Floats, intercept: bool
) -> LinearObjective:
    """With an intercept, columns are measured from their `means`: of sparse ones, only those with no zero."""
    origin = means * intercept
    if not sparse.issparse(X):
        return _Dense(loss, X, rows, y, weight, origin, intercept)
    origin[np.bincount(X[rows].indices, minlength=X.shape[1]) < len(rows)] = 0
    return _Sparse(loss, X, rows, y, weight, origin, intercept)
