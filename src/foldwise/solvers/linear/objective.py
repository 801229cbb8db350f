"""The weighted loss of linear scores, for many models in one pass over the rows.

A point holds a run of coefficients for each output: the slopes on x - origin, then any intercept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from foldwise.compiled.moments import moments_of, weighted_products
from foldwise.compiled.packing import NO_TARGET, NO_WEIGHT, pack_rows
from foldwise.compiled.vector import DOUBLES, padded
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.validation import as_matrix
from foldwise.losses.likelihoods import LogLoss

_WIDEST_BLOCK = 3000
_CALL_OVERHEAD = 5e6
"""What a step costs in Python, in the arithmetic that would take as long."""


class LinearObjective(ABC):
    """`y` and `weight` are for `rows`, in order."""

    def __init__(
        self, loss: LogLoss, X: Matrix, rows: Rows, y: Floats, weight: Floats, origin: Floats, intercept: bool
    ) -> None:
        self.loss, self.X, self.origin, self.intercept = loss, X, origin, intercept
        spare = padded(len(rows), DOUBLES) - len(rows)
        self.rows = np.append(rows, rows[:1].repeat(spare))
        self.y = np.append(y, np.zeros(spare))
        self.weight = np.append(weight, np.zeros(spare))
        self.run = int(X.shape[1]) + intercept
        self.size = loss.outputs * self.run
        self.shifts = loss.outputs
        self.exact = self._hessian_cost(1) <= 12
        self._sampled_rows = min(len(rows), max(5 * self.run, 20 * len(rows) // self.run))
        self._has_blocks = self.run <= _WIDEST_BLOCK and self._blocks_cost(1) <= 100

    @property
    def curvature_cells(self) -> int:
        return self.size * (self.size if self.exact else self.run if self._has_blocks else 1)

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

    def _in_steps(self, arithmetic: float, problems: int) -> float:
        """A step's thin products run at under half the speed of a curvature's."""
        one_step = self.loss.outputs * (10 * len(self.rows) * self._cells_per_row + 100 * self.run)
        return problems * arithmetic / (problems * one_step + _CALL_OVERHEAD)

    def _hessian_cost(self, problems: int) -> float:
        blocks, cells = self.loss.outputs * (self.loss.outputs + 1) / 2, self._cells_per_row
        return self._in_steps(blocks * len(self.rows) * cells * (cells + 20) + 4 * self.size**3, problems)

    def _blocks_cost(self, problems: int) -> float:
        return 2 + self._in_steps(self.size * self.run * (self._sampled_rows + 3 * self.run), problems)

    def steps_per_curvature(self, problems: int) -> int:
        if self.exact:
            return max(1, round(self._hessian_cost(problems)))
        return int(np.clip(self._blocks_cost(problems), 10, 30)) if self._has_blocks else 30

    def sample(self, stride: int) -> LinearObjective:
        """The same on every stride-th row, with the weight of all."""
        rows = self.rows[::stride]
        y = self.y[::stride]
        weight = stride * self.weight[::stride]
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
        if len(points) > 1 and (points == points[0]).all():
            values, gradients = self.evaluate(points[:1])
            return values.repeat(len(points)), gradients.repeat(len(points), axis=0)

        def of_part(Z: Any, part: slice) -> list[Floats]:
            scores = self._scores(Z, points)
            values = self.loss.value_and_gradient(scores, self.y[part], self.weight[part])
            return [values, scores.reshape(-1, Z.shape[0]) @ Z]

        values, gradients = self._summed(of_part, len(points) * self.loss.outputs)
        return values, gradients.reshape(points.shape)

    def curvature(self, points: Floats, which: Any = None) -> Floats:
        """The Hessian where it is cheap. Otherwise its block for each output, or else its diagonal."""
        points = points[:1] if (points == points[0]).all() else points
        if self.exact:
            return self.gauged(self.hessian(points))[:, None]
        diagonals = self.diagonals(points)
        if not self._has_blocks:
            return diagonals
        return np.array([self._blocks(*one) for one in zip(points, diagonals, strict=True)])

    def gauged(self, hessians: Floats) -> Floats:
        """With curvature along a shift of all classes' scores, which changes no loss.

        Without it they are singular, and an inverse's rounding spoils every other direction.
        """
        if (outputs := self.loss.outputs) == 1:
            return hessians
        bends = hessians.diagonal(0, -2, -1).reshape(-1, outputs, self.run).mean(axis=1) / outputs
        gauged, places = hessians.copy(), np.arange(self.run)
        gauged.reshape(-1, outputs, self.run, outputs, self.run)[:, :, places, :, places] += bends.T[
            ..., None, None
        ]
        return gauged

    def diagonals(self, points: Floats) -> Floats:
        def of_part(Z: Any, part: slice) -> list[Floats]:
            bend = self.loss.curvature(self._scores(Z, points)) * self.weight[part]
            return [bend.reshape(-1, Z.shape[0]) @ (Z * Z)]

        return self._summed(of_part, len(points) * self.loss.outputs)[0].reshape(len(points), -1, self.run)

    def _blocks(self, point: Floats, diagonals: Floats) -> Floats:
        bends = self.loss.curvature(self.scores(point))[0] * self.weight
        if np.ptp(diagonals / (diagonals[:1] + 1e-300), axis=1).max() < 1e-9 and len(bends) > 1:
            # At the start every row has the same scores, so the blocks differ only by a factor.
            bends, diagonals = bends.mean(axis=0)[None], diagonals.mean(axis=0)[None]
        return np.array(each(lambda at: self._sampled_block(bends[at], diagonals[at]), range(len(bends))))

    def _sampled_block(self, bend: Floats, diagonal: Floats) -> Floats:
        """From evenly spread rows, each as likely as its curvature. What they miss stays on the diagonal."""
        bend = bend + 1e-100
        wanted = self._sampled_rows if self._sampled_rows < len(self.rows) / 2 else np.inf
        chances = np.minimum(bend * (wanted / bend.sum()), 1)
        taken = np.flatnonzero(np.diff(np.floor(chances.cumsum()), prepend=0) * self.weight)
        weight = np.zeros(self.X.shape[0])
        weight[self.rows[taken]] = (bend / chances)[taken]
        mass, mean, scatter = moments_of(self.X, NO_TARGET, weight, self.rows[taken])
        offset = np.append(mean - self.origin, [1.0] * self.intercept)
        block = np.outer(offset, mass * offset)
        block[: len(mean), : len(mean)] += scatter
        np.fill_diagonal(block, np.maximum(block.diagonal(), diagonal))
        return block

    def hessian(self, points: Floats) -> Floats:
        lower = np.nonzero(np.tri(self.loss.outputs))

        def of_part(Z: Any, part: slice) -> list[Floats]:
            scores = self._scores(Z, points)
            bend = self.loss.curvature(scores)
            if self.loss.outputs > 1:
                own, coupling = bend, self.loss.coupling(scores)
                bend = coupling[:, lower[0]] * coupling[:, lower[1]]
                bend[:, lower[0] == lower[1]] = own
            return [self._gram(Z, np.ascontiguousarray((bend * self.weight[part]).reshape(-1, Z.shape[0])))]

        [blocks] = self._summed(of_part, len(points) * self.loss.outputs**2)
        blocks = blocks.reshape(len(points), -1, self.run, self.run)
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
        size = max(2**17 // (self.run + 3 * outputs), 128)
        if len(self.rows) <= max(size, min(1024, 2**22 // self.run)):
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
        return weighted_products(Z, weight)

    def transposed(self) -> Matrix:
        return np.subtract(self.X[self.rows].T, self.origin[:, None], order="C")


class _Sparse(LinearObjective):
    @cached_property
    def _cells_per_row(self) -> float:
        # A sparse cell costs several times a dense one.
        return float(5 * (self.X.nnz / self.X.shape[0] + 1))

    def _centred(self, part: slice) -> Matrix:
        Z = self.X[self.rows[part]]
        Z.data = Z.data - self.origin[Z.indices]
        return Z

    @cached_property
    def _pieces(self) -> list[tuple[Matrix, slice]]:
        parts = _parts(
            0, len(self.rows), max(len(self.rows) // 2 + DOUBLES, int(2**19 / self._cells_per_row))
        )
        ones = [sparse.csr_array(np.ones((part.stop - part.start, int(self.intercept)))) for part in parts]
        return [
            (sparse.hstack([self._centred(p), one], "csr"), p) for p, one in zip(parts, ones, strict=True)
        ]

    def _summed(self, function: Callable[[Any, slice], list[Floats]], outputs: int) -> list[Floats]:
        return _added(each(lambda piece: function(*piece), self._pieces))

    def _gram(self, Z: Any, weight: Floats) -> Floats:
        return np.array([(Z.T @ (sparse.diags_array(row) @ Z)).toarray() for row in weight])

    def transposed(self) -> Matrix:
        return self._centred(slice(None)).T.tocsr()


def linear_objective(
    loss: LogLoss, X: Matrix, rows: Rows, y: Floats, weight: Floats, means: Floats, intercept: bool
) -> LinearObjective:
    """With an intercept, columns are measured from their `means`: of sparse ones, only those with no zero."""
    origin = means * intercept
    if not sparse.issparse(X) or X.shape[0] * X.shape[1] <= 2**17:
        return _Dense(loss, as_matrix(X, keep_sparse=False), rows, y, weight, origin, intercept)
    origin[np.bincount(X[rows].indices, minlength=X.shape[1]) < len(rows)] = 0
    return _Sparse(loss, X, rows, y, weight, origin, intercept)
