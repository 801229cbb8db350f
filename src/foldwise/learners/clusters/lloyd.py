"""k-means++ and Lloyd's iteration.

A pass costs rows x centres x columns, and only rows that move change the sums.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.moments import Moments, checked, column_moments
from foldwise.compiled.sparse_rows import SparseRows
from foldwise.compiled.tiles import TILE
from foldwise.compiled.vector import DOUBLES, load_some, multiply_add, store_some
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.training import weights_of
from foldwise.learners.clusters.panels import Frame, distances, nearest
from foldwise.learners.clusters.scattered import move_scattered_rows
from foldwise.learners.sparsity import dense

_WORTH_THREADS = 2**20
_FINEST_IN_SINGLES = 1e-3
"""Clusters tighter than this share of the data's variance are resolved in float64."""


class Run(NamedTuple):
    centres: Floats
    inertia: float
    passes: int


class Points:
    """Some rows of X, with their weights, in a few parts for the threads."""

    def __init__(
        self, X: Matrix, rows: Rows, weight: Floats | None, count: int, dtype: type = np.float32
    ) -> None:
        self.X, self.rows, self.given_weight, self.count = X, rows, weight, count
        self.weight = weights_of(rows, weight)
        mass, mean, scatter = checked(column_moments(X, weight, rows), X)
        self.variance, self.mass = float(scatter.sum() / mass), mass
        width, dtype = (X.shape[1], dtype) if isinstance(X, np.ndarray) else (X.nnz // X.shape[0], np.float64)
        self.width = width
        self.frame = Frame(mean, float(np.sqrt(self.variance)) or 1.0, dtype)
        self.parts = slices(len(rows), max(2**22 // (width * (count + 8) + 64), len(rows) // 4 + 1))
        self.panels = each(lambda part: self.frame.panels(X, rows[part]), self.parts)

    def spread_out(self, random: Any) -> Floats:
        """Greedy k-means++: of a few rows drawn as likely as their squared distance, keep the best."""
        chosen, tries = list[int](), min(2 + int(np.log(self.count)), TILE)
        weight: Array = self.weight.astype(self.frame.dtype)
        closest = np.full_like(weight, np.inf)
        mapped: Any = each if len(weight) * (self.width + 16) > _WORTH_THREADS else map
        while len(chosen) < self.count:
            checkpoint()
            chances = (self.weight * closest if chosen else self.weight).cumsum()
            drawn = np.searchsorted(chances, random.random(tries if chosen else 1) * chances[-1]).clip(
                max=len(chances) - 1
            )
            centres = self.frame.centres(dense(self.X[self.rows[drawn]]))

            def tried(at: int, centres: Array = centres, count: int = len(drawn)) -> tuple[Array, Array]:
                part = self.parts[at]
                found = distances(self.panels[at], centres)[:count, : part.stop - part.start]
                return np.minimum(found, closest[part], out=found), found @ weight[part]

            found, totals = zip(*mapped(tried, range(len(self.parts))), strict=True)
            best = int(np.sum(totals, axis=0).argmin())
            np.concatenate([one[best] for one in found], out=closest)
            chosen.append(drawn[best])
        return np.asarray(dense(self.X[self.rows[chosen]]), np.float64)

    def assigner(self) -> Callable[[Floats], tuple[Floats, Array]]:
        """From centres to the sums of their nearest rows, and the squared distances in the frame's unit."""
        labels, frame = np.full(len(self.rows), -1, np.int32), self.frame
        sums = np.zeros((self.count, self.X.shape[1] + 2))
        is_dense = isinstance(self.X, np.ndarray)
        move = _move_rows if is_dense else move_scattered_rows
        X: Any = read_only(self.X) if is_dense else SparseRows.of(self.X)

        def of_part(laid_out: Array, at: int) -> tuple[Floats, Array]:
            part = self.parts[at]
            change = np.zeros_like(sums)
            found, squares = nearest(self.panels[at], laid_out)
            move(X, self.rows[part], self.weight[part], frame.origin, found, labels[part], change)
            return change, squares[: part.stop - part.start]

        def assign(centres: Floats) -> tuple[Floats, Array]:
            changes, squares = zip(
                *each(partial(of_part, frame.centres(centres)), range(len(self.parts))), strict=True
            )
            np.add(sums, sum(changes), out=sums)
            return sums, np.concatenate(squares)

        return assign

    def settle(self, centres: Floats, most_passes: int, tol: float) -> Run:
        """Until no row moves, or the centres move by under `tol` times a column's mean variance."""
        assign, frame, passes, moved = self.assigner(), self.frame, 0, np.inf
        while passes < most_passes and moved > tol * self.variance / self.X.shape[1]:
            checkpoint()
            (sums, squares), passes = assign(centres), passes + 1
            filled, before = sums[:, -1] > 0, centres
            centres = frame.origin + sums[:, :-2] / np.where(filled, sums[:, -2], 1)[:, None]
            if not filled.all():
                farthest = np.argsort(-squares, kind="stable")[: np.sum(~filled)]
                centres[~filled] = dense(self.X[self.rows[farthest]])
            moved = float(np.sum((centres - before) ** 2))
        tightness = float(squares @ self.weight) / self.mass
        if frame.dtype is np.float32 and tightness < _FINEST_IN_SINGLES:
            finer = Points(self.X, self.rows, self.given_weight, self.count, np.float64)
            self.frame, self.panels = finer.frame, finer.panels
            return self.settle(centres, most_passes, tol * max(tightness, 1e-9))
        return Run(centres, tightness * self.mass * frame.unit**2, passes)


class StreamedPoints(Points):
    """A sample, whose centres follow all the rows. `total` sums a function over those."""

    def __init__(
        self, X: Matrix, rows: Rows, count: int, total: Callable[[Any], Any], spreads: Moments
    ) -> None:
        super().__init__(X, rows, None, count, np.float64)
        self.total, self.variance = total, float(spreads.scatter.sum() / spreads.weight)

    def assigner(self) -> Callable[[Floats], tuple[Floats, Array]]:
        own = super().assigner()
        return lambda centres: (self.total(partial(_sums, self.frame.origin, centres)), own(centres)[1])


def _sums(origin: Floats, centres: Floats, data: Data, rows: Rows) -> Floats:
    points = Points(data.X, rows, None, len(centres), np.float64)
    sums = points.assigner()(centres)[0]
    sums[:, :-2] += sums[:, -2:-1] * (points.frame.origin - origin)
    return sums


@kernel
def _move_rows(
    X: Array, rows: Rows, weight: Floats, origin: Floats, found: Array, labels: Array, sums: Floats
) -> None:
    """A centre's sums are of its rows' weighted offsets, their weight and their count."""
    width = X.shape[1]
    for slot in range(len(rows)):
        if found[slot] != labels[slot]:
            start = rows[slot] * width
            for sign in range(-1 if labels[slot] >= 0 else 1, 2, 2):
                own = sums[labels[slot] if sign < 0 else np.intp(found[slot])]
                share = sign * weight[slot]
                for at in range(0, width, DOUBLES):
                    offsets = load_some(X, start + at, width - at) - load_some(origin, at, width - at)
                    store_some(
                        own, at, width - at, multiply_add(share, offsets, load_some(own, at, width - at))
                    )
                own[width], own[width + 1] = own[width] + share, own[width + 1] + sign
            labels[slot] = found[slot]
