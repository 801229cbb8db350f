"""Logistic regression for bags in which one row, the witness, may carry the label."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint, each
from foldwise.tasks.bags.rows import batches, starts_of

_MOST_STEPS = 200


def bag_logits(coef: Floats, offsets: Floats, features: Array, sizes: Rows) -> tuple[Floats, Array]:
    """log mean exp(coef x) + a + b log(size) as (classes, bags), and each row's share of its bag's mean.

    If one row of a bag comes from a class's own law and the rest from a common one, the bag's likelihood
    ratio is the mean of its rows'. `offsets` holds a and b for each class.
    """
    # BLAS is twice as fast with the tall matrix first.
    scores = (features @ coef.astype(features.dtype).T).T.copy()
    starts = starts_of(sizes)
    top = np.maximum.reduceat(scores, starts, axis=1)
    shares = np.exp(np.maximum(scores - np.repeat(top, sizes, axis=1), -40))
    totals = np.add.reduceat(shares, starts, axis=1)
    shares /= np.repeat(totals, sizes, axis=1)
    return top + np.log(totals / sizes) + offsets[:, :1] + offsets[:, 1:] * np.log(sizes), shares


def fit_witnesses(features: Array, sizes: Rows, y: Rows, classes: int, alpha: float) -> tuple[Floats, Floats]:
    """`coef` and `offsets` that minimize the bags' log loss plus alpha |coef|^2 / 2, by L-BFGS from zero.

    A step costs O(rows x features x classes).
    """
    parts, usual = batches(sizes, features.shape[1]), np.log(sizes).mean()
    covariates = np.column_stack([np.ones(len(sizes)), np.log(sizes) - usual])
    penalty = np.append([0, 1], np.full(features.shape[1], alpha))

    def unpacked(point: Floats) -> tuple[Floats, Floats]:
        return point[:, 2:].copy(), point[:, :2] @ np.array([[1, 0], [-usual, 1]])

    def objective(flat: Floats) -> tuple[float, Floats]:
        checkpoint()
        point = flat.reshape(classes, -1)
        coef, offsets = unpacked(point)

        def of_part(part: tuple[slice, slice]) -> tuple[float, Floats]:
            bags, rows = part
            logits, shares = bag_logits(coef, offsets, features[rows], sizes[bags])
            logs, truth = log_softmax(logits, axis=0), y[bags] == np.arange(classes)[:, None]
            errors = np.exp(np.maximum(logs, -40)) - truth
            shares *= np.repeat(errors, sizes[bags], axis=1)
            return -logs[truth].sum(), np.hstack([errors @ covariates[bags], shares @ features[rows]])

        losses, gradients = zip(*each(of_part, parts), strict=True)
        return sum(losses) + np.sum(penalty * point**2) / 2, (sum(gradients) + penalty * point).ravel()

    start = np.zeros(classes * len(penalty))
    options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    return unpacked(
        minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x.reshape(classes, -1)
    )
