"""What a ridge solution's inverse gives besides coefficients: standard errors and leverages."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.threads import each, slices
from foldwise.learners.linear.problems import Tall


def standard_errors(problem: Tall, alpha: float, position: int, coefficients: Floats) -> Floats:
    """Of each slope and then the intercept, as (targets, columns + 1). NaN where there is none.

    With G = Z^T W Z and M = (G + alpha I)^-1, the slopes' covariance is s^2 M G M = s^2 (M - alpha M M),
    where s^2 is the residual sum over sum(w) - trace(M G), less one for an intercept.
    """
    variances = np.full(problem.width + 1, np.nan)
    freedom = problem.weight - problem.learner.fit_intercept
    variances[-1] = 1 / problem.weight if problem.learner.fit_intercept else 0.0
    for found in problem.solutions:
        for gains in found.gains[found.which == position]:
            root = found.basis * np.sqrt(gains)
            centre = (problem.x_mean - problem.training.shift[: problem.width]) / problem.scale
            contrasts = np.vstack([root, centre[problem.varying] @ root])
            spread = np.einsum("ij,ij->i", contrasts, contrasts)
            freedom -= root.shape[1] - alpha * spread[:-1].sum()
            if alpha > 0:
                spread -= alpha * ((contrasts @ root.T) ** 2).sum(axis=1)
            if found.undetermined is not None:
                spread[
                    np.append(found.undetermined, found.undetermined.any() and problem.learner.fit_intercept)
                ] = np.nan
            variances[problem.varying] = spread[:-1]
            variances[-1] += spread[-1]
    noise = problem.residual_sums(coefficients) / (freedom if freedom > 1e-6 else np.nan)
    return np.asarray(np.sqrt(np.outer(noise, np.maximum(variances, 0))))


def leverages(problem: Tall, count: int) -> Floats:
    """The hat matrix's diagonal w (1 / sum(w) + z M z^T) for every row, as (alphas, rows)."""
    data = problem.design.data
    weight = np.ones(len(data.y)) if data.weight is None else data.weight
    result = np.tile(weight * problem.learner.fit_intercept / problem.weight, (count, 1))

    def fill(part: slice) -> None:
        Z = problem.centring.centred(problem.design, np.arange(part.start, part.stop))[:, problem.varying]
        for found in problem.solutions:
            result[found.which, part] += found.gains @ ((Z @ found.basis) ** 2).T

    each(fill, slices(len(weight), 2**16 // problem.width + 64))
    return result
