"""The rows that each tree draws, and what the trees predict for those that they did not."""

import warnings
from typing import NamedTuple

import numpy as np

from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.threads import each, slices
from foldwise.learners.ensembles.ensemble import Ensemble


class Bag(NamedTuple):
    """A tree draws so many rows, by their running `chances` or else evenly. No draws means all rows."""

    draws: int
    chances: Floats
    least_share: float
    """Of the weight, in a leaf."""
    class_starts: Rows
    """Empty, unless the classes are to weigh the same in each tree's draws."""


@kernel
def draw_rows(bag: Bag, seed: int, counts: Floats) -> None:
    counts[:] = 0.0
    for draw in range(bag.draws):
        share = (mix(seed + draw) >> 9) / 2.0**53
        if len(bag.chances):
            counts[np.searchsorted(bag.chances, share, side="right")] += 1
        else:
            counts[np.intp(share * len(counts))] += 1


@step
def balance(bag: Bag, counts: Floats) -> None:
    for label in range(len(bag.class_starts) - 1):
        own, drawn = range(bag.class_starts[label], bag.class_starts[label + 1]), 0.0
        for row in own:
            drawn += counts[row]
        for row in own:
            counts[row] *= bag.draws / (len(bag.class_starts) - 1) / max(drawn, 1.0)


def out_of_bag(trees: Ensemble, bag: Bag, seeds: Rows, X: Matrix, rows: Rows, places: Rows) -> Floats:
    """Each row's mean over the trees that did not draw it, or NaN. The bag holds the rows at `places`."""

    def of_trees(part: slice) -> tuple[Floats, Floats]:
        sums = np.zeros((len(rows), trees.value.shape[1]))
        votes, drawn = np.zeros((2, len(rows)))
        counts = np.empty(len(places))
        for tree in range(part.start, part.stop):
            draw_rows(bag, seeds[tree], counts)
            drawn[places] = counts
            out = np.flatnonzero(drawn == 0)
            sums[out] += trees.value[trees.starts[tree] + trees.leaves(tree, X, rows[out])]
            votes[out] += 1
        return sums, votes

    parts = each(of_trees, slices(len(trees), len(trees) // 4 + 1))
    sums, votes = (np.sum(some, axis=0) for some in zip(*parts, strict=True))
    if unseen := np.sum(votes == 0):
        warnings.warn(
            f"{unseen} rows were drawn by every tree, so they have no out-of-bag prediction.", stacklevel=2
        )
    return np.asarray(sums / np.where(votes, votes, np.nan)[:, None])
