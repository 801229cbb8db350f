"""The axes of a covariance, largest first."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
from scipy.special import gammaln

from foldwise.compiled.moments import Moments, checked, column_moments, moments_of
from foldwise.compiled.packing import NO_TARGET
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.errors import ParameterError
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.validation import MOST_DENSIFIED_CELLS, densify
from foldwise.learners.sparsity import far_columns, partly_centred

_UNLIKE_SCALES = 1e8


class Spectrum(NamedTuple):
    """`scatters` holds the sum of squares along each of the first `axes`, and `total` along all."""

    rows: int
    mean: Floats
    scatters: Floats
    axes: Floats
    total: float


def leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """A symmetric matrix's largest eigenvalues, and their vectors as rows."""
    values = vectors = np.empty(0)
    if len(matrix) > max(8 * count, 40):
        values, vectors = linalg.eigh(
            matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1), check_finite=False
        )
    # LAPACK can return too few of a subset that cuts through equal eigenvalues.
    if len(values) < max(count, 1):
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def leading_near(matrix: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """As `leading`, but within a Krylov space of a `guess` at the vectors, so never worse than that."""
    count = len(guess)
    basis = np.linalg.qr(guess.T)[0]
    for _ in range(3):
        basis = np.linalg.qr(np.hstack([basis, matrix @ basis[:, -count:]]))[0]
    values, mixes = leading(basis.T @ matrix @ basis, count)
    return values, mixes @ basis.T


def signed(axes: Floats) -> Floats:
    """Each row's largest entry is made positive."""
    sizes = np.abs(axes)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return np.ascontiguousarray(axes * np.where(axes[np.arange(len(axes)), largest] < 0, -1.0, 1.0)[:, None])


def of_moments(moments: Moments, count: int) -> Spectrum:
    squares = moments.scatter.diagonal()
    if squares.max() <= _UNLIKE_SCALES * squares.min(where=squares > 0, initial=np.inf):
        scatters, axes = leading(moments.scatter, count)
    else:
        # Jacobi's method keeps the small axes of a root whose columns differ in scale, as eigh does not.
        scales = np.sqrt(squares)
        values, vectors = leading(moments.scatter / np.outer(*[np.where(scales, scales, 1)] * 2), len(scales))
        singular, _, right, work, *_ = linalg.lapack.dgejsv(
            np.sqrt(values)[:, None] * vectors * scales, joba=0, jobu=3
        )
        scatters, axes = (singular[:count] * work[0] / work[1]) ** 2, right.T[:count]
    return Spectrum(round(moments.weight), moments.mean, scatters, signed(axes), float(squares.sum()))


def _could_be_dense(X: Matrix) -> bool:
    return bool(X.shape[0] * X.shape[1] <= MOST_DENSIFIED_CELLS)


def are_few(count: int, X: Matrix) -> bool:
    """Whether to find that many axes of sparse rows by iteration."""
    return bool(count * (8 if _could_be_dense(X) else 1) < min(X.shape))


def _of_sparse_rows(X: Matrix, rows: Rows, count: int) -> Spectrum | None:
    """Lanczos iteration to rounding, or None where the dense way would do better.

    It works on the smaller of Z^T Z and Z Z^T, for centred rows Z that are never formed.
    """
    _, mean, squares = checked(column_moments(X, None, rows), X)
    X = X if len(rows) == X.shape[0] else X[rows]
    if not (are_few(count, X) and squares.any()):
        return None
    X, origin = partly_centred(X, mean, far_columns(mean, np.sqrt(squares / len(rows))))
    transposed = X.T
    is_tall = len(rows) >= len(mean)
    size = min(X.shape)
    total = float(squares.sum())

    def scores(axis: Floats) -> Floats:
        return np.asarray(X @ axis - origin @ axis)

    def loadings(score: Floats) -> Floats:
        return np.asarray(transposed @ score - origin * score.sum())

    def product(vector: Floats) -> Floats:
        checkpoint()
        # ARPACK's test of convergence is absolute for tiny eigenvalues.
        return (loadings(scores(vector)) if is_tall else scores(loadings(vector))) / total

    start = np.random.default_rng(0).normal(size=size)
    try:
        shares, vectors = eigsh(LinearOperator((size, size), product, dtype=float), count, v0=start)
    except ArpackError:
        return None
    order = np.argsort(-shares, kind="stable")
    scatters, axes = np.maximum(shares[order], 0) * total, vectors.T[order]
    if scatters[-1] <= scatters[0] / _UNLIKE_SCALES and _could_be_dense(X):
        return None
    if not is_tall:
        axes = linalg.qr(np.transpose([loadings(score) for score in axes]), mode="economic")[0].T
    return Spectrum(len(rows), mean, scatters, signed(axes), total)


def _at_right_angles(axes: Floats) -> Floats:
    """What is left of the column that the axes cover least."""
    column = np.einsum("kd,kd->d", axes, axes).argmin()
    axis = -axes[:, column] @ axes
    axis[column] += 1
    return np.asarray(axis / np.linalg.norm(axis))


def of_rows(X: Matrix, rows: Rows, count: int) -> Spectrum:
    """Wide data goes through the products of its rows."""
    if not isinstance(X, np.ndarray):
        return _of_sparse_rows(X, rows, count) or of_rows(densify(X[rows]), np.arange(len(rows)), count)
    if len(rows) >= X.shape[1]:
        return of_moments(checked(moments_of(X, NO_TARGET, None, rows), X), count)
    _, mean, squares = checked(column_moments(X, None, rows), X)

    def centred(part: slice) -> Floats:
        return np.asarray(X[rows, part] - mean[part])

    def products(part: slice) -> Floats:
        return (block := centred(part)) @ block.T

    parts = slices(X.shape[1], max(X.shape[1] // 4 + 1, 2**16 // len(rows)))
    scatters, left = leading(sum(each(products, parts[1:]) if parts[1:] else [], products(parts[0])), count)
    spanned = max(min(count, len(rows) - 1), 1)  # Centring leaves the last axis with no scatter.
    if scatters[spanned - 1] > scatters[0] / _UNLIKE_SCALES:
        mixes = left[:spanned] / np.sqrt(scatters[:spanned, None])
        axes = np.hstack(each(lambda part: mixes @ centred(part), parts))
        if spanned < count:
            axes, scatters[-1] = np.vstack([axes, _at_right_angles(axes)]), 0.0
    else:
        _, singular, axes = np.linalg.svd(centred(slice(None)), full_matrices=False)
        scatters, axes = singular[:count] ** 2, axes[:count]
    return Spectrum(len(rows), mean, scatters, signed(axes), float(squares.sum()))


def likeliest_count(found: Spectrum) -> int:
    """The number of components with the most evidence, by Laplace's approximation (Minka, 2000)."""
    rows, width, values = found.rows, len(found.mean), found.scatters
    if rows < width:
        raise ParameterError("n_components='mle' is only supported if n_samples >= n_features.")
    best, chosen, prior, among_kept, gaps = -np.inf, 1, 0.0, 0.0, 0.0
    # Components that are only rounding are never kept, and do not make the noise vanish.
    rounding = 1e-15 * values[0]
    for count in range(1, min(width - 1, int(np.sum(values > rounding))) + 1):
        kept, newest, rest = values[:count], values[count - 1], width - count
        noise = max(values[count:].mean(), rounding)
        angles = count * width - count * (count + 1) / 2
        prior += gammaln((rest + 1) / 2) - (rest + 1) / 2 * np.log(np.pi) - np.log(2)
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps += np.log(newest - values[count:]).sum()
            among_kept += np.log(1 / newest - 1 / kept[:-1]).sum()
            curvature = gaps + among_kept + rest * np.log(1 / noise - 1 / kept).sum() + angles * np.log(rows)
        likelihood = -rows / 2 * (np.log(kept).sum() + rest * np.log(noise))
        evidence = (
            prior + likelihood + ((angles + count) * np.log(2 * np.pi) - curvature - count * np.log(rows)) / 2
        )
        if evidence > best:
            best, chosen = evidence, count
    return chosen
