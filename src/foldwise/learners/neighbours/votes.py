"""From one list of neighbours to the prediction of every k and weighting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.packing import NO_LABELS, NO_TARGET
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.learners.neighbours.index import Neighbours


def vote(found: Neighbours, learners: Sequence[Any], y: Array, prior: Floats | None) -> Floats:
    """Mean targets, or class shares where there is a `prior` over the classes: (learners, rows, outputs)."""
    counts = np.array([learner.n_neighbors for learner in learners], np.intp)
    by_distance = np.array([learner.weights == "distance" for learner in learners])
    values, labels = (
        (read_only(y.reshape(len(y), -1)), NO_LABELS) if prior is None else (NO_TARGET, read_only(y))
    )
    result = np.empty((len(learners), len(found.rows), values.shape[1] if prior is None else len(prior)))
    _vote(
        *found,
        values,
        labels,
        counts,
        by_distance,
        np.argsort(counts),
        np.empty((2, result.shape[2])),
        result,
    )
    for means, learner in zip(result, learners, strict=True):
        if callable(learner.weights):
            rows = found.rows[:, : learner.n_neighbors]
            weight = np.asarray(learner.weights(found.distances[:, : learner.n_neighbors]), float)
            if weight.shape != rows.shape or not (np.isfinite(weight).all() and weight.sum(axis=1).all()):
                raise InputError(
                    "weights must give each neighbour a finite weight, and not all of them zero."
                )
            targets = values[rows] if prior is None else labels[rows, None] == np.arange(len(prior))
            means[:] = np.einsum("rk,rko->ro", weight / weight.sum(axis=1, keepdims=True), targets)
    if prior is not None:
        for shares, learner in zip(result, learners, strict=True):
            if learner.smoothing:
                shares += learner.smoothing / (learner.n_neighbors + learner.smoothing) * (prior - shares)
    return result


@kernel
def _vote(
    distances: Floats,
    rows: Rows,
    values: Floats,
    labels: Rows,
    counts: Rows,
    by_distance: Array,
    order: Rows,
    sums: Floats,
    result: Floats,
) -> None:
    for query in range(len(rows)):
        sums[:] = 0.0
        taken, mass, nearest = 0, 0.0, distances[query, 0]
        for learner in order:
            while taken < counts[learner]:
                row, distance = rows[query, taken], distances[query, taken]
                # Relative to the nearest, 1 / distance cannot overflow, and exact matches take it all.
                weight = 1.0 if distance == nearest else nearest / distance
                if len(labels):
                    sums[0, labels[row]] += 1.0
                    sums[1, labels[row]] += weight
                for output in range(values.shape[1]):
                    sums[0, output] += values[row, output]
                    sums[1, output] += weight * values[row, output]
                taken, mass = taken + 1, mass + weight
            for output in range(sums.shape[1]):
                result[learner, query, output] = (
                    sums[1, output] / mass if by_distance[learner] else sums[0, output] / taken
                )
