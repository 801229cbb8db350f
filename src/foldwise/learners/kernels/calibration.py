"""Probabilities from a machine's scores: Platt's sigmoid on held-out scores, coupled over class pairs."""

from collections.abc import Iterator

import numpy as np

from foldwise.compiled.vector import DOUBLES, padded
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.losses.likelihoods import Logistic
from foldwise.solvers.newton import minimize

_PARTS, _STRETCHES, _ENOUGH_ROWS = 4, 16, 1000


def held_out_parts(positive: Array) -> Iterator[Array]:
    """Masks of rows to hold out in turn, until enough have been. A class's only row never is.

    Each is made of stretches of both classes' rows, since related rows tend to lie together.
    """
    part_of = np.full(len(positive), -1)
    for side in (positive, ~positive):
        if (count := int(side.sum())) > 1:
            part_of[side] = np.arange(count) * min(_STRETCHES, count) // count % _PARTS
    for part in range(part_of.max() + 1):
        if part * len(positive) < _PARTS * _ENOUGH_ROWS:
            yield part_of == part


class _Sigmoids:
    """The log loss of a f + b, with a row of scores f for each problem."""

    exact, shifts, loss = True, 1, Logistic()

    def __init__(self, scores: Floats, y: Floats, weight: Floats) -> None:
        spare = (0, padded(len(y), DOUBLES) - len(y))
        self.Z = np.stack(
            [np.pad(scores, [(0, 0), spare]), np.ones((len(scores), len(y) + spare[1]))], axis=1
        )
        self.y, self.weight = np.pad(y, spare), np.pad(weight, spare)

    def evaluate(self, points: Floats, which: Rows) -> tuple[Floats, Floats]:
        odds = points[:, None] @ self.Z[which]
        return self.loss.value_and_gradient(odds, self.y, self.weight), np.vecdot(odds, self.Z[which])

    def curvature(self, points: Floats, which: Rows) -> Floats:
        Z = self.Z[which]
        return np.asarray(((self.loss.curvature(points[:, None] @ Z) * self.weight * Z) @ Z.mT)[:, None])

    def steps_per_curvature(self, problems: int) -> int:
        return 1


def fit_sigmoids(scores: Floats, positive: Array, weight: Floats) -> Floats:
    """(a, b) for each row of held-out scores f, such that the log odds are a f + b.

    As in Platt (1999), the targets stop short of 0 and 1, so that separable scores have an optimum.
    """
    ups, downs = weight[positive].sum(), weight[~positive].sum()
    y = np.where(positive, (ups + 1) / (ups + 2), 1 / (downs + 2))
    start = np.zeros((len(scores), 2))
    if not len(y):
        return np.tile([1.0, 0.0], (len(scores), 1))
    start[:, 1] = prior = np.log((ups + 1) / (downs + 1))
    points = minimize(_Sigmoids(scores, y, weight), start, 0 * start, 1e-5, 100).points
    # Scores that point the wrong way on held-out rows are no evidence at all.
    points[points[:, 0] < 0] = 0, prior
    return points


def coupled(log_odds: Floats, classes: int) -> Floats:
    """From (..., pairs) odds of each pair's first class to (..., classes) probabilities.

    They minimize the sum of (r[j, i] p[i] - r[i, j] p[j])^2: the second method of Wu, Lin and Weng (2004).
    """
    shares = Logistic().probabilities(log_odds.reshape(1, 1, -1))[0].reshape(2, *log_odds.shape)
    if classes == 2:
        return np.concatenate(shares[::-1], axis=-1)
    first, second = np.triu_indices(classes, 1)
    wins = np.zeros((*log_odds.shape[:-1], classes, classes))
    wins[..., second, first], wins[..., first, second] = shares.clip(1e-7, 1 - 1e-7)
    system = 1 - wins * wins.mT
    system[..., np.arange(classes), np.arange(classes)] = 1 + np.square(wins).sum(axis=-2)
    solved = np.maximum(np.linalg.solve(system, np.ones(classes)), 1e-15)
    return np.asarray(solved / solved.sum(axis=-1, keepdims=True))
