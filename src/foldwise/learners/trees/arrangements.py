"""The orders in which a column's entries are scanned for a cut.

A column of numbers has its own order, and one more with the missing values first. A column of categories
is ordered by each category's mean target, which holds the best subset for one output or two classes
(Breiman et al., 1984). With more, each class's or output's order is tried.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import step
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.trees.criteria import SQUARES, Target, weight_of


class Runs(NamedTuple):
    """Room for rearranged entries, and for the start and the mean target of each run of equal values."""

    entries: Array
    starts: Rows
    means: Floats


@step
def missing_first(entries: Array, runs: Runs) -> None:
    present = len(entries) - 1
    while present and not entries[present] & 1:
        present -= 1
    missing = len(entries) - present
    for position in range(missing):
        runs.entries[position] = entries[present + position]
    for position in range(present):
        runs.entries[missing + position] = entries[position]
    # The cut between missing and present values was tried in the column's own order.
    runs.entries[missing] &= 0xFFFFFFFE


@step
def by_mean_target(target: Target, entries: Array, output: int, runs: Runs) -> None:
    count, mass, total = 0, 0.0, 0.0
    for position in range(len(entries)):
        row = entries[position] >> 1
        if position == 0 or entries[position] & 1:
            runs.starts[count], mass, total = position, 0.0, 0.0
            count += 1
        mass += weight_of(target, row)
        if target.criterion == SQUARES:
            total += target.residuals[output, row]
        else:
            total += weight_of(target, row) * (target.labels[row] == output)
        if position + 1 == len(entries) or entries[position + 1] & 1:
            # Rounding makes equal means compare equal in whatever order they were summed.
            runs.means[count - 1] = (
                np.float32(total / mass) if 1e-30 < abs(total / mass) < 1e30 else total / mass
            )
    _sort_runs(runs, count)
    filled = 0
    for start in runs.starts[:count]:
        position = start
        while position == start or (position < len(entries) and not entries[position] & 1):
            runs.entries[filled] = entries[position] | (position == start)
            filled, position = filled + 1, position + 1


@step
def _sort_runs(runs: Runs, count: int) -> None:
    """Shell's sort by (mean, start)."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for position in range(gap, count):
            mean, start, at = runs.means[position], runs.starts[position], position
            while at >= gap and (
                runs.means[at - gap] > mean
                or (runs.means[at - gap] == mean and runs.starts[at - gap] > start)
            ):
                runs.means[at], runs.starts[at] = runs.means[at - gap], runs.starts[at - gap]
                at -= gap
            runs.means[at], runs.starts[at] = mean, start
