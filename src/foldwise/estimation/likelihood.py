"""The peak of a user's likelihood or posterior, and standard errors from its curvature."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError

LogDensity = Callable[[Any, Floats], Any]
Limits = Sequence[tuple[float | None, float | None]] | None
Cost = Callable[[Floats], float]


@dataclass(frozen=True, eq=False)
class Peak:
    """`covariance` is the inverse of the curvature.

    It is NaN at a bound, or if a parameter is not determined.
    """

    parameters: Floats
    standard_errors: Floats
    covariance: Floats
    log_likelihood: float
    converged: bool


def maximum_likelihood(log_density: LogDensity, data: Any, start: Any, *, bounds: Limits = None) -> Peak:
    """Maximize the sum of `log_density(data, parameters)`, from `start`, within (low, high) `bounds`."""
    return maximum_a_posteriori(log_density, lambda _: 0.0, data, start, bounds=bounds)


def maximum_a_posteriori(
    log_density: LogDensity,
    log_prior: Callable[[Floats], Any],
    data: Any,
    start: Any,
    *,
    bounds: Limits = None,
) -> Peak:
    """The same with `log_prior(parameters)` added.

    The standard errors are those of Laplace's approximation.
    """
    point = np.array(start, float).reshape(-1)
    limits = np.array([(None, None)] * len(point) if bounds is None else bounds, float).reshape(len(point), 2)
    low, high = np.where(np.isnan(limits), [-np.inf, np.inf], limits).T

    def cost(at: Floats) -> float:
        if (at < low).any() or (at > high).any():
            return np.inf
        value = -float(np.sum(log_density(data, at)) + np.sum(log_prior(at)))
        return value if np.isfinite(value) else np.inf

    with np.errstate(all="ignore"):
        if not np.isfinite(cost(point)):
            raise InputError(
                "The log-density is not finite at `start`. Start inside the bounds, where every row "
                "is possible."
            )
        point, converged = _descend(cost, point, low, high)
        covariance = _covariance(cost, point)
    if not converged:
        warnings.warn(
            "No peak was reached. The likelihood may have none; try another start.", ConvergenceWarning, 2
        )
    return Peak(
        point, np.sqrt(covariance.diagonal()), covariance, float(np.sum(log_density(data, point))), converged
    )


def _units(cost: Cost, point: Floats) -> Floats:
    """For each parameter, a step that changes the cost by about a half: near a peak, a standard error."""
    units, here = np.maximum(np.abs(point), 1e-3) / 10, cost(point)
    for at, axis in enumerate(np.eye(len(point))):
        for _ in range(60):
            sides = [cost(point + sign * units[at] * axis) - here for sign in (1, -1)]
            change = max((abs(side) for side in sides if np.isfinite(side)), default=np.inf)
            if 0.2 < change < 1 or units[at] > 1e15 * (1 + abs(point[at])):
                break
            units[at] *= np.clip(np.sqrt(0.5 / (change + 1e-300)), 0.1, 10)
    return units


def _descend(cost: Cost, point: Floats, low: Floats, high: Floats) -> tuple[Floats, bool]:
    """L-BFGS in units that suit the place, renewed until it gains nothing.

    A simplex gets it past kinks and walls.
    """
    slopes = {"ftol": 1e-15, "gtol": 1e-7}
    simplex = {"xatol": 1e-6, "fatol": 1e-10, "initial_simplex": np.eye(len(point) + 1, len(point), -1) / 2}
    for _ in range(30):
        before = cost(point)
        point = _searched(cost, point, low, high, method="L-BFGS-B", jac="3-point", options=slopes)
        point = _searched(cost, point, low, high, method="Nelder-Mead", options=simplex)
        if before - cost(point) <= 1e-9 + 1e-14 * abs(before):
            return point, True
    return point, False


def _searched(cost: Cost, start: Floats, low: Floats, high: Floats, **how: Any) -> Floats:
    """Where one of SciPy's searches ends, if that is better than where it began."""
    units, here = _units(cost, start), cost(start)

    def moved(move: Floats) -> Floats:
        return np.clip(start + units * move, low, high)

    limits = np.column_stack([low - start, high - start]) / units[:, None]
    found = minimize(lambda move: min(cost(moved(move)) - here, 1e10), 0 * start, bounds=limits, **how)
    return moved(found.x) if found.fun < 0 else start


def _covariance(cost: Cost, point: Floats) -> Floats:
    units = _units(cost, point)
    steps, hessian = np.diag(units / 100), np.empty((len(point),) * 2)
    for i, j in combinations_with_replacement(range(len(point)), 2):
        corners = [a * b * cost(point + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1)]
        hessian[i, j] = hessian[j, i] = sum(corners) * 100**2 / 4
    if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian)[0] < 1e-6:
        return np.full_like(hessian, np.nan)
    return np.asarray(np.linalg.inv(hessian) * np.outer(units, units))
