"""The compiled formula of each loss, for Newton's method, networks and boosting alike.

Scores have the shape (outputs, rows) and `y` (targets, rows). Rows come in whole vectors: pad them with rows
of weight zero.
"""

from typing import Any

from foldwise.compiled.elementary import exp, larger, log1p
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, if_less, load, magnitude, multiply_add, splat, store, total
from foldwise.core.arrays import Floats

IN_PYTHON, SQUARED, HUBER, QUANTILE, ABSOLUTE, HINGE, LOGISTIC, POISSON, GAMMA, SOFTMAX, GAUSSIAN = range(11)


@kernel
def differentiate(
    formula: int,
    setting: float,
    scores: Floats,
    y: Floats,
    weight: Floats,
    slopes: Floats,
    bends: Floats,
    first: int,
    last: int,
) -> float:
    """The weighted sum of some rows' losses.

    Its first derivatives go into `slopes`, which may be `scores`, and its second into `bends`, unless that
    is empty. A loss made of straight lines has a bend of one.
    """
    sums, (outputs, rows) = splat(0.0), scores.shape
    for row in range(first, last, DOUBLES):
        share = load(weight, row)
        if formula == SOFTMAX:
            sums = multiply_add(share, _softmax(scores, load(y, row), share, slopes, bends, row), sums)
        elif formula == GAUSSIAN:
            sums = multiply_add(share, _gaussian(scores, load(y, row), share, slopes, row), sums)
        else:
            for at in range(row, outputs * rows, rows):
                value, slope, bend = _of_one_score(formula, setting, load(scores, at), load(y, at))
                sums = multiply_add(share, value, sums)
                store(slopes, at, share * slope)
                if bends.size:
                    store(bends, at, share * bend)
    return float(total(sums))


@step
def _of_one_score(formula: int, setting: float, score: Any, y: Any) -> tuple[Any, Any, Any]:
    error, one = score - y, splat(1.0)
    if formula == SQUARED:
        return 0.5 * error * error, error, one
    if formula == LOGISTIC:
        # Measured from the likelier class, neither a tiny loss nor a tiny gradient cancels.
        tail, missed = exp(0.0 - magnitude(score)), if_less(score, 0.0, y, 1.0 - y)
        rarer = tail / (1.0 + tail)
        slope = if_less(score, 0.0, rarer - missed, missed - rarer)
        return multiply_add(missed, magnitude(score), log1p(tail)), slope, rarer * (1.0 - rarer)
    if formula == HUBER:
        slope = larger(if_less(error, setting, error, setting), -setting)
        return slope * (error - 0.5 * slope), slope, one
    if formula == HINGE:
        side = 2.0 * y - 1.0
        shortfall = 1.0 - side * score
        return larger(shortfall, 0.0), if_less(0.0, shortfall, 0.0 - side, 0.0), one
    if formula == POISSON:
        mean = _capped_exp(score)
        return mean - y * score, mean - y, mean
    if formula == GAMMA:
        ratio = y * _capped_exp(0.0 - score)
        return score + ratio, 1.0 - ratio, ratio
    below, above = (-1.0, 1.0) if formula == ABSOLUTE else (-setting, 1.0 - setting)
    slope = if_less(error, 0.0, below, if_less(0.0, error, above, 0.0))
    return slope * error, slope, one


@step
def _capped_exp(x: Any) -> Any:
    return exp(if_less(700.0, x, 700.0, x))


@step
def _softmax(scores: Floats, y: Any, share: Any, slopes: Floats, bends: Floats, row: int) -> Any:
    classes, rows = scores.shape
    top, own, mass = load(scores, row), splat(0.0), splat(0.0)
    for label in range(classes):
        score = load(scores, row + label * rows)
        top, own = larger(top, score), if_less(magnitude(y - label), 0.5, score, own)
    for label in range(classes):
        odds = exp(load(scores, row + label * rows) - top)
        store(slopes, row + label * rows, odds)
        mass += odds
    unit = 1.0 / mass
    for label in range(classes):
        chance = load(slopes, row + label * rows) * unit
        store(slopes, row + label * rows, share * if_less(magnitude(y - label), 0.5, chance - 1.0, chance))
        if bends.size:
            store(bends, row + label * rows, share * chance * larger(1.0 - chance, 0.0))
    return top - own + log1p(mass - 1.0)


@step
def _gaussian(scores: Floats, y: Any, share: Any, slopes: Floats, row: int) -> Any:
    log_spread = load(scores, scores.shape[1] + row)
    sharpness = _capped_exp(0.0 - log_spread)
    z = (load(scores, row) - y) * sharpness
    store(slopes, row, share * z * sharpness)
    store(slopes, scores.shape[1] + row, share * (1.0 - z * z))
    return multiply_add(0.5 * z, z, log_spread + 0.9189385332046727)  # ln(2 pi) / 2


@kernel
def of_models(
    formula: int, setting: float, scores: Floats, y: Floats, weight: Floats, bends: Floats, values: Floats
) -> None:
    """`differentiate` in place, for each of a stack of scores. `bends` is empty, or has the stack's rows."""
    outputs = scores.shape[1]
    for model in range(len(scores)):
        own = bends[model * outputs : (model + 1) * outputs]
        values[model] = differentiate(
            formula, setting, scores[model], y, weight, scores[model], own, 0, len(weight)
        )
