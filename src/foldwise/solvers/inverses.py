"""Inverses of curvatures and of Cholesky factors."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.runs import add_multiple
from foldwise.core.arrays import Floats
from foldwise.core.threads import each

_JITTER = 1e-12


def inverse_of(curvature: Floats, l2: Floats) -> Floats:
    """(curvature + diag(l2))^-1, found on equilibrated coordinates. Zero for one that nothing depends on."""
    runs, size = curvature.shape[1:3]
    diagonal = curvature if curvature.ndim == 3 else curvature.diagonal(0, 2, 3)
    diagonal = diagonal + l2[:, : runs * size].reshape(-1, runs, size)
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)
    if curvature.ndim == 3:
        return inverse
    roots = np.sqrt(inverse)
    systems = curvature * roots[..., None]
    systems *= roots[..., None, :]
    systems[..., np.arange(size), np.arange(size)] = 1 + _JITTER
    if size < 50:
        systems[:] = np.linalg.inv(systems)
    else:
        each(_invert, list(systems.reshape(-1, size, size)))
    systems *= roots[..., None]
    systems *= roots[..., None, :]
    return np.asarray(systems)


def _invert(system: Floats) -> None:
    """In place. With system = L L^T, that is a third of the work of a general inverse."""
    try:
        root = inverse_of_triangle(np.asarray(np.linalg.cholesky(system), float))
        system[:] = root.T @ root
    except np.linalg.LinAlgError:
        system[:] = np.linalg.inv(system + 1e-9 * np.eye(len(system)))


def inverse_of_triangle(lower: Floats) -> Floats:
    """By halves, in products, which unlike SciPy's LAPACK calls leave other threads running."""
    size, inverse = lower.shape[-1], np.zeros(lower.shape)
    if size <= 64:
        _substitute(np.ascontiguousarray(lower).reshape(-1, size, size), inverse.reshape(-1, size, size))
        return inverse
    half = size // 2
    inverse[..., :half, :half] = top = inverse_of_triangle(lower[..., :half, :half])
    inverse[..., half:, half:] = bottom = inverse_of_triangle(lower[..., half:, half:])
    inverse[..., half:, :half] = -(bottom @ (lower[..., half:, :half] @ top))
    return inverse


@kernel
def _substitute(triangles: Floats, inverses: Floats) -> None:
    """Row i of an inverse is (e_i - sum over j < i of L_ij row_j) / L_ii. They start as zeros."""
    size = triangles.shape[1]
    for at, lower in enumerate(triangles):
        inverse = inverses[at]
        for row in range(size):
            inverse[row, row] = scale = 1 / lower[row, row]
            for above in range(row):
                add_multiple(
                    -scale * lower[row, above], inverse, above * size, inverse, row * size, above + 1
                )
