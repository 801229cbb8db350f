"""`check_gradient`: does a loss's gradient match its value?"""

from typing import Any

import numpy as np

from foldwise.losses import formulas
from foldwise.losses.loss import Loss


def check_gradient(loss: Loss, y: Any = None, score: Any = None, *, tolerance: float = 1e-5) -> float:
    """Raise AssertionError unless the gradient equals central differences of the value.

    It returns the largest gap, as a share of the gradient's size. `y` and `score` hold one number for each
    row. By default the scores are random, and so are the targets: 0 or 1 if `loss.for_classes`, and
    otherwise positive.
    """
    random = np.random.default_rng(0)
    loss = loss.sized(2 if loss.formula == formulas.SOFTMAX else 1)
    if y is None:
        rows = 40 if score is None else np.shape(score)[-1]
        y = random.integers(2, size=rows) if loss.for_classes else random.gamma(2.0, size=rows)
    y = np.asarray(y, float)
    scores = random.normal(y.mean() if y.mean() < 3 else 0.0, 1.5, (loss.outputs, len(y)))
    scores = scores if score is None else np.asarray(score, float).reshape(scores.shape)
    slopes, measured = loss.at(scores, y, np.ones(len(y)))[1], np.empty(scores.shape)
    for output, row in np.ndindex(scores.shape):
        nudge = 1e-6 * (1 + abs(scores[output, row])) * np.eye(loss.outputs)[:, [output]]
        up, down = (loss.at(scores[:, [row]] + move, y[[row]], np.ones(1))[0] for move in (nudge, -nudge))
        measured[output, row] = (up - down) / (2 * nudge.sum())
    gaps = np.abs(slopes - measured) / (np.abs(measured) + np.abs(measured).mean() + 1e-300)
    output, row = np.unravel_index(gaps.argmax(), gaps.shape)
    if not gaps[output, row] <= tolerance:
        raise AssertionError(
            f"At y={y[row]:.6g} and score={scores[output, row]:.6g}, {type(loss).__name__}'s gradient is "
            f"{slopes[output, row]:.6g}, but its value changes at the rate {measured[output, row]:.6g}."
        )
    return float(gaps[output, row])
