"""The best cut of a node's ordered entries, for each measure of impurity.

A cut's gain is the fall in weight x impurity. Each scan returns (gain, entries on the left) for the first
cut that beats `best` by more than rounding, or (best, 0). So ties go to the earlier column and threshold.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import step
from foldwise.compiled.vector import rarely
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.trees.orders import ONE

SQUARES, GINI, ENTROPY = range(3)
"""With two classes, Gini impurity is twice the variance of a 0/1 target, so SQUARES serves."""


class Target(NamedTuple):
    """What a tree is grown to predict, by row of the whole data. `weight` is empty if all rows are equal."""

    criterion: int
    values: Floats
    labels: Rows
    weight: Floats
    residuals: Floats
    """Each row's weight x (value - its node's mean): sums of the raw values would cancel."""
    x_log_x: Floats
    least_rows: int
    least_weight: float


class Sums(NamedTuple):
    """Room for one node's totals and its left side's, by class or output, and for n / (i (n - i))."""

    node: Floats
    left: Floats
    factors: Floats


@step
def weight_of(target: Target, row: int) -> float:
    return target.weight[row] if len(target.weight) else 1.0


@step
def x_log_x(x: float) -> float:
    return x * np.log2(x) if x > 0 else 0.0


@step
def summarize(target: Target, rows: Rows, totals: Floats) -> tuple[float, float]:
    """The rows' weight and weight x impurity. `totals` gets each class's weight or each output's mean."""
    mass = impurity = 0.0
    totals[:] = 0.0
    if target.criterion == SQUARES:
        for output in range(target.values.shape[1]):
            first, mass, offset = target.values[rows[0], output], 0.0, 0.0
            for row in rows:
                mass += weight_of(target, row)
                offset += weight_of(target, row) * (target.values[row, output] - first)
            totals[output] = first + offset / mass
            for row in rows:
                residual = target.values[row, output] - first - offset / mass
                target.residuals[output, row] = weight_of(target, row) * residual
                impurity += target.residuals[output, row] * residual
        return mass, impurity
    for row in rows:
        totals[target.labels[row]] += weight_of(target, row)
        mass += weight_of(target, row)
    return mass, class_impurity(target.criterion, totals)


@step
def class_impurity(criterion: int, totals: Floats) -> float:
    """Weight x impurity, from each class's weight."""
    mass = impurity = 0.0
    for total in totals:
        mass += total
    for total in totals:
        impurity += -mass * x_log_x(total / mass) if criterion == ENTROPY else total * (1 - total / mass)
    return impurity


@step
def best_cut(
    target: Target, entries: Array, sums: Sums, mass: float, best: float, slack: float
) -> tuple[float, int]:
    if target.criterion == GINI:
        return _by_gini(target, entries, sums, mass, best, slack)
    if target.criterion == ENTROPY:
        return _by_entropy(target, entries, sums, mass, best, slack)
    if len(target.weight) or len(target.residuals) > 1:
        return _by_weighted_squares(target, entries, sums, mass, best, slack)
    return _by_squares(target.residuals[0], entries, sums.factors, target.least_rows, best, slack)


@step
def _by_squares(
    residuals: Floats, entries: Array, factors: Floats, least: int, best: float, slack: float
) -> tuple[float, int]:
    """gain = s^2 n / (i (n - i)), where s is the sum of the first i residuals."""
    left, cut, bar = 0.0, np.uint64(0), best + slack
    for position in range(np.uint64(least)):
        left += residuals[np.uint64(entries[position]) >> ONE]
    for position in range(np.uint64(least), np.uint64(len(entries) - least + 1)):
        entry = np.uint64(entries[position])
        gain = left * left * factors[position]
        if rarely((gain > bar) & (entry & ONE != 0)):
            best, cut, bar = gain, np.uint64(position), gain + slack
        left += residuals[entry >> ONE]
    return best, np.intp(cut)  # type: ignore[return-value]


@step
def _allowed(target: Target, entries: Array, position: int, left: float, mass: float) -> bool:
    enough_rows = target.least_rows <= position <= len(entries) - target.least_rows
    return enough_rows and min(left, mass - left) > target.least_weight


@step
def _by_weighted_squares(
    target: Target, entries: Array, sums: Sums, mass: float, best: float, slack: float
) -> tuple[float, int]:
    """gain = |s|^2 W / (L (W - L)), where L is the weight on the left."""
    outputs, residuals = np.uint64(len(target.residuals)), target.residuals
    left = first = 0.0
    cut = 0
    sums.left[:] = 0.0
    for position in range(len(entries)):
        entry = np.uint64(entries[position])
        row, size = entry >> ONE, first * first
        first += residuals[0, row]
        for output in range(ONE, outputs):
            size += sums.left[output] ** 2
            sums.left[output] += residuals[output, row]
        beats = (size * mass > (best + slack) * left * (mass - left)) & (entry & ONE != 0)
        if rarely(beats) and _allowed(target, entries, position, left, mass):
            best, cut = size * mass / (left * (mass - left)), position
        left += weight_of(target, row)  # type: ignore[arg-type]
    return best, cut


@step
def _by_gini(
    target: Target, entries: Array, sums: Sums, mass: float, best: float, slack: float
) -> tuple[float, int]:
    """gain = A / L + B / (W - L) - C / W: the sums of squared class weights on the left, right and in all."""
    whole = left = on_left = 0.0
    for label in range(len(sums.node)):
        whole += sums.node[label] ** 2
        sums.left[label] = 0.0
    on_right, cut, bar = whole, 0, best + slack + whole / mass
    for position in range(len(entries)):
        entry = np.uint64(entries[position])
        score = on_left * (mass - left) + on_right * left
        if rarely((score > bar * left * (mass - left)) & (entry & ONE != 0)) and _allowed(
            target, entries, position, left, mass
        ):
            best, cut = score / (left * (mass - left)) - whole / mass, position
            bar = best + slack + whole / mass
        label, weight = np.uint64(target.labels[entry >> ONE]), weight_of(target, entry >> ONE)  # type: ignore[arg-type,assignment]
        before = sums.left[label]
        sums.left[label] = before + weight
        on_left += weight * (2 * before + weight)
        on_right -= weight * (2 * (sums.node[label] - before) - weight)
        left += weight
    return best, cut


@step
def x_log_x_of(target: Target, x: float) -> float:
    return x_log_x(x) if len(target.weight) else target.x_log_x[np.uint64(np.int64(x))]


@step
def _by_entropy(
    target: Target, entries: Array, sums: Sums, mass: float, best: float, slack: float
) -> tuple[float, int]:
    """With f(x) = x log2 x, a side's weight x entropy is f(its weight) - the sum of f(class weight)."""
    left = moved = 0.0
    cut, whole = 0, x_log_x_of(target, mass)
    sums.left[:] = 0.0
    for position in range(len(entries)):
        entry = np.uint64(entries[position])
        if entry & ONE:
            gain = whole - x_log_x_of(target, left) - x_log_x_of(target, mass - left) + moved
            if gain > best + slack and _allowed(target, entries, position, left, mass):
                best, cut = gain, position
        label, weight = np.uint64(target.labels[entry >> ONE]), weight_of(target, entry >> ONE)  # type: ignore[arg-type]
        before, rest = sums.left[label], sums.node[label] - sums.left[label]
        sums.left[label] = before + weight
        moved += (
            x_log_x_of(target, before + weight)
            - x_log_x_of(target, before)
            + x_log_x_of(target, rest - weight)
            - x_log_x_of(target, rest)
        )
        left += weight
    return best, cut
