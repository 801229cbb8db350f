"""The same problem as `descent`, where there are too many columns for G: solve on a growing set of them.

Each round adds the columns that most violate the optimality conditions. A small set gets its own G.
A large one is swept against the residual, at a cost of the set's cells.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.runs import add_multiple, dot
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.threads import checkpoint
from foldwise.solvers.lasso.descent import Descent, Outcome, best_coordinate, gap_and_objective, is_solved
from foldwise.solvers.lasso.support import LARGEST

_NO_ROWS = np.empty(0, np.uint32)


class _Cells(NamedTuple):
    values: Floats
    starts: Rows
    rows: Array
    """Empty for dense columns."""


class Columns:
    """Column j is `transposed[j] - means[j] root`.

    Where any mean is not zero, each is orthogonal to `root`.
    """

    def __init__(self, transposed: Matrix, means: Floats, root: Floats) -> None:
        self.transposed, self.means, self.root = transposed, means, root
        self.dense = not sparse.issparse(transposed)
        if self.dense:
            starts = np.arange(len(means) + 1) * len(root)
            self.cells = _Cells(transposed.reshape(-1), starts, _NO_ROWS)
            squares = np.einsum("jr,jr->j", transposed, transposed)
        else:
            starts = transposed.indptr.astype(np.intp)
            rows = transposed.indices.astype(np.uint32)
            self.cells = _Cells(transposed.data, starts, rows)
            squares = transposed.power(2).sum(axis=1)
        sizes = squares - means**2 * (root @ root)
        self.sizes: Floats = np.where(sizes > 1e-13 * squares, sizes, 0.0)

    @classmethod
    def weighted(cls, transposed: Matrix, weight: Floats, centre: bool) -> tuple[Columns, Floats]:
        """sqrt(w) (column - its weighted mean), and those means."""
        root = np.sqrt(weight)
        means = transposed @ weight / weight.sum() if centre else np.zeros(transposed.shape[0])
        if sparse.issparse(transposed):
            scaled = transposed.copy()
            scaled.data *= root[scaled.indices]
            return cls(scaled, means, root), means
        centred = np.subtract(transposed, means[:, None], order="C")
        centred *= root
        return cls(centred, np.zeros_like(means), root), means

    def times(self, b: Floats) -> Floats:
        product = -(self.means @ b) * self.root
        _accumulate(self.cells, b, product)
        return np.asarray(product)


class WorkingSets:
    """Solves one problem after another on the same columns and target, each from where the last ended."""

    def __init__(self, columns: Columns, y: Floats, positive: bool = False) -> None:
        self.columns, self.y, self.total, self.positive = columns, y, float(y @ y), positive
        self.chosen = np.empty(0, np.intp)
        room = min(len(columns.means), LARGEST)
        self._descent = Descent(np.empty((room, room)), positive)
        self._taken = np.empty((room * columns.dense, len(y)))
        self._cross = np.empty(room)
        self._last: tuple[Floats, Floats, Floats] | None = None

    def _residual_and_gradient(self, b: Floats) -> tuple[Floats, Floats]:
        if self._last is None or not np.array_equal(self._last[0], b):
            residual = self.y - self.columns.times(b)
            self._last = b.copy(), residual, self.columns.transposed @ residual
        return self._last[1:]

    def solve(self, b: Floats, l1: Floats, l2: Floats, tol: float, most_sweeps: int) -> Outcome:
        """Improve `b` in place until the gap is at most `tol` times the objective."""
        done = 0
        if len(b) > len(self.y) and l1.min() > 0:
            # From far away, many columns come in only to leave again. Stages keep them out.
            pull = np.abs(self._residual_and_gradient(b)[1] - l2 * b) / l1
            for stage in range(min(int(np.log(max(pull.max(), 1)) / np.log(3) - 0.5), 12), 0, -1):
                done += self._solve(b, l1 * 3.0**stage, l2, 0.01, most_sweeps // 20).sweeps
        outcome = self._solve(b, l1, l2, tol, most_sweeps - done)
        return outcome._replace(sweeps=outcome.sweeps + done)

    def _solve(self, b: Floats, l1: Floats, l2: Floats, tol: float, most_sweeps: int) -> Outcome:
        sizes, done, settled = self.columns.sizes, 0, False
        while True:
            checkpoint()
            residual, gradient = self._residual_and_gradient(b)
            gap, objective = _measure(
                gradient, sizes, b, l1, l2, float(residual @ residual), self.total, self.positive
            )
            reach = gradient if self.positive else np.abs(gradient)
            excess = np.maximum(reach - l1, 0) ** 2 / np.where(sizes > 0, sizes, np.inf)
            excess[b != 0] = np.inf
            if len(self.chosen) > max(4 * int(np.count_nonzero(b)), len(self._cross) * 0.8, 1000):
                self.chosen = self.chosen[:0]
                self._descent = Descent(self._descent.gram, self.positive)
            excess[self.chosen] = 0
            solved = settled and bool(_is_solved(gap, excess.sum(), objective, self.total, tol))
            if solved or done >= most_sweeps:
                return Outcome(gap, done, solved)
            outside = np.flatnonzero(excess)
            wanted = np.isinf(excess).sum() + max(64, np.count_nonzero(b) // (2 if self.columns.dense else 1))
            settled = len(outside) <= wanted
            self._add(outside if settled else outside[np.argpartition(-excess[outside], wanted)[:wanted]])
            # While more columns wait to come in, an exact answer on these would be wasted.
            done += self._on_chosen(b, l1, l2, tol if settled else max(tol, 0.1), most_sweeps - done)

    def _add(self, columns: Rows) -> None:
        old, self.chosen = len(self.chosen), np.append(self.chosen, columns)
        new, gram = len(self.chosen), self._descent.gram
        if old < new <= len(gram):
            added = self.columns.transposed[columns]
            means = self.columns.means
            root = self.columns.root
            if self.columns.dense:
                self._taken[old:new] = added
                gram[old:new, :new] = added @ self._taken[:new].T
            else:
                products = (added @ self.columns.transposed[self.chosen].T).toarray()
                gram[old:new, :new] = products - np.outer(means[columns], root @ root * means[self.chosen])
            self._cross[old:new] = added @ self.y
            gram[:old, old:new] = gram[old:new, :old].T

    def _on_chosen(self, b: Floats, l1: Floats, l2: Floats, tol: float, most_sweeps: int) -> int:
        chosen, columns = self.chosen, self.columns
        part, l1, l2 = b[chosen], l1[chosen], l2[chosen]
        if len(chosen) <= len(self._cross):
            cross = self._cross[: len(chosen)]
            sweeps = self._descent.solve(cross, self.total, part, l1, l2, tol, most_sweeps).sweeps
        else:
            means, sizes, sweeps, solved = columns.means[chosen], columns.sizes[chosen], 0, False
            residual = self._residual_and_gradient(b)[0].copy()
            while not solved and sweeps < most_sweeps:
                checkpoint()
                sweeps += 1
                solved = _sweep(
                    columns.cells,
                    chosen,
                    means,
                    sizes,
                    columns.root,
                    residual,
                    part,
                    l1,
                    l2,
                    self.positive,
                    self.total,
                    tol,
                )
        b[chosen] = part
        return sweeps


@kernel
def _measure(
    gradient: Floats,
    sizes: Floats,
    b: Floats,
    l1: Floats,
    l2: Floats,
    residual: float,
    total: float,
    positive: bool,
) -> tuple[float, float]:
    return gap_and_objective(gradient, sizes, b, l1, l2, residual, total, positive)


_is_solved = is_solved.py_func  # type: ignore[attr-defined]


@kernel
def _accumulate(cells: _Cells, b: Floats, product: Floats) -> None:
    for column in range(len(b)):
        if b[column] != 0:
            _add_column(cells, column, b[column], product)


@step
def _add_column(cells: _Cells, column: int, factor: float, target: Floats) -> None:
    start, stop = cells.starts[column], cells.starts[column + 1]
    if len(cells.rows) == 0:
        add_multiple(factor, cells.values, start, target, 0, stop - start)
    else:
        for at in range(np.uintp(start), np.uintp(stop)):
            target[cells.rows[at]] += factor * cells.values[at]


@step
def _dot_column(cells: _Cells, column: int, other: Floats) -> float:
    start, stop, product = cells.starts[column], cells.starts[column + 1], 0.0
    if len(cells.rows) == 0:
        return dot(cells.values, start, other, 0, stop - start)
    for at in range(np.uintp(start), np.uintp(stop)):
        product += other[cells.rows[at]] * cells.values[at]
    return product


@kernel
def _sweep(
    cells: _Cells,
    chosen: Rows,
    means: Floats,
    sizes: Floats,
    root: Floats,
    residual: Floats,
    b: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    total: float,
    tol: float,
) -> bool:
    """The residual's part along `root` is one number, so that a sparse column touches only its cells."""
    mass, along, gain, penalty = dot(root, 0, root, 0, len(root)), 0.0, 0.0, 0.0
    for at in range(len(chosen)):
        gradient = _dot_column(cells, chosen[at], residual) + along * means[at] * mass
        moved = best_coordinate(b[at], gradient, sizes[at], l1[at], l2[at], positive)
        if moved != b[at]:
            _add_column(cells, chosen[at], b[at] - moved, residual)
            along += (moved - b[at]) * means[at]
            gain, b[at] = gain + sizes[at] * (moved - b[at]) ** 2, moved
        penalty += l1[at] * abs(moved) + l2[at] * moved**2 / 2
    add_multiple(along, root, 0, residual, 0, len(root))
    return is_solved(0.0, gain, dot(residual, 0, residual, 0, len(root)) / 2 + penalty, total, tol)
