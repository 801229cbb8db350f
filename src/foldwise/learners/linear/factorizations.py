"""Solve (Z^T Z + alpha I) b = Z^T Y for many alphas, each by the cheapest method that is accurate.

One eigendecomposition serves every alpha, but loses small columns beside large ones. A Cholesky factor of
the equilibrated system does not, but squares the condition number. An orthogonal factor does neither.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint

_EPSILON = float(np.finfo(float).eps)
_WORST_CONDITION = 1e7
_WORST_UNPENALIZED_CONDITION = 1e4


class Solutions(NamedTuple):
    """For alphas[which[i]]: b = coefficients[i], and the system's inverse is basis diag(gains[i]) basis^T."""

    which: Rows
    coefficients: Floats
    basis: Floats
    gains: Floats
    undetermined: Array | None = None
    """The columns that others stand in for exactly, when there is no penalty."""


def solve_symmetric(
    gram: Floats, cross: Floats, alphas: Floats, fallback: Callable[[int], Solutions]
) -> list[Solutions]:
    """Solutions that cover every alpha. `fallback(i)` is called where `gram` has lost too many digits."""
    found: list[Solutions] = []
    left = np.arange(len(alphas))
    if len(alphas) >= min(12, 3 + len(gram) // 10):
        found.append(_by_eigenvectors(gram, cross, alphas))
        left = np.delete(left, found[0].which)
    for index in left.tolist():
        checkpoint()
        found.append(_by_cholesky(gram, cross, alphas, index) or fallback(index))
    return found


def _worst_condition(alphas: Floats) -> Array:
    # A penalty's own bias dwarfs the digits lost, but plain least squares is held to certified values.
    return np.where(alphas > 0, _WORST_CONDITION, _WORST_UNPENALIZED_CONDITION)


def _by_eigenvectors(gram: Floats, cross: Floats, alphas: Floats) -> Solutions:
    values, vectors = np.linalg.eigh(gram)
    which = np.flatnonzero(values[-1] + alphas < _worst_condition(alphas) * (values[0] + alphas))
    gains = 1 / (values + alphas[which, None])
    return Solutions(which, vectors @ (gains[:, :, None] * (vectors.T @ cross)), vectors, gains)


def _by_cholesky(gram: Floats, cross: Floats, alphas: Floats, index: int) -> Solutions | None:
    norms = np.sqrt(gram.diagonal() + alphas[index])
    system = gram / norms / norms[:, None]
    np.fill_diagonal(system, 1.0)
    try:
        factor = np.linalg.cholesky(system)
    except np.linalg.LinAlgError:
        return None
    root = lapack.dtrtri(factor.T)[0]
    # The inverse's largest diagonal cell is the worst variance inflation, which is what costs digits.
    if not np.einsum("ij,ij->i", root, root).max() < _worst_condition(alphas[index]):
        return None
    root /= norms[:, None]
    return Solutions(np.array([index]), (root @ (root.T @ cross))[None], root, np.ones((1, len(root))))


def by_singular_values(Z: Floats, Y: Floats, alphas: Floats, index: int, noise: Floats) -> Solutions:
    """The least-norm solution from Z itself, or from any R with R^T R = Z^T Z and Y rotated likewise.

    The rank is judged on equilibrated columns, against `noise`: the rounding in each column as given.
    """
    width = Z.shape[1]
    if alphas[index] > 0:
        Z = np.vstack([Z, np.sqrt(alphas[index]) * np.eye(width)])
    elif len(Z) < width:
        Z = np.vstack([Z, np.zeros((width - len(Z), width))])
    norms = np.linalg.norm(Z, axis=0)
    left, values, right = np.linalg.svd(Z / norms, full_matrices=False)
    floor = _EPSILON * (width + 100) * values[0] + 2 * np.linalg.norm(right * (noise / norms), axis=1)
    kept = values > floor
    root = right[kept].T / values[kept] / norms[:, None]
    null = np.where(abs(right[~kept]) > 1e-9, right[~kept], 0).T / norms[:, None]
    if null.size:
        directions = np.linalg.qr(null)[0]
        root -= directions @ (directions.T @ root)
    coefficients = root @ (left[: len(Y), kept].T @ Y)
    return Solutions(np.array([index]), coefficients[None], root, np.ones((1, kept.sum())), null.any(axis=1))


def row_space(Z: Floats) -> tuple[Floats, Floats]:
    """Q with orthonormal columns and a square or tall T such that Z = T Q^T, for a wide Z.

    Householder's method keeps each column's own digits if the largest columns come first.
    """
    norms = np.linalg.norm(Z, axis=0)
    order = np.argsort(-norms)
    sorted_basis, triangle, pivots = qr(Z[:, order].T, mode="economic", pivoting=True, check_finite=False)
    remaining = np.sqrt(np.cumsum(norms[order[::-1]] ** 2)[::-1])[: len(triangle)]
    kept = abs(triangle.diagonal()) > _EPSILON * max(Z.shape) * remaining
    return sorted_basis[np.argsort(order)][:, kept], triangle[kept].T[np.argsort(pivots)]
