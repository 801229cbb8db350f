"""One ridge problem, minimize sum w (y - b0 - z b)^2 + alpha |b|^2, in the form that suits its shape.

z is a row as the learner sees it, after any absorbed scaler. Tall data uses merged moments, wide data the
dual, and large sparse data conjugate gradients.
"""

from abc import ABC, abstractmethod
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.affine import affine
from foldwise.compiled.packing import NO_TARGET, NO_WEIGHT, pack_rows
from foldwise.compiled.sparse_rows import SparseRows, centred_gram_times
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.training import weights_of
from foldwise.core.validation import densify
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.factorizations import Solutions, by_singular_values, row_space, solve_symmetric

_WIDEST_DIRECT_SPARSE = 300
_SMALL_SPARSE_CELLS = 2**19


class Problem(ABC):
    """`x_mean` and `y_mean` are what is subtracted from the data: zero where there is no intercept."""

    x_mean: Floats
    y_mean: Floats
    iterations: int | None = None
    converged = True

    def __init__(self, training: TrainingSet, width: int, learner: Any) -> None:
        self.training, self.width, self.learner = training, width, learner
        self.design = training.design
        self.scale = training.scale[:width]

    @abstractmethod
    def solve(self, alphas: Floats) -> Floats:
        """b for each alpha, of shape (alphas, columns, targets)."""

    def _centre_by_columns(self) -> Floats:
        """Set the means, and return each column's scatter about its mean."""
        design, rows, weight = self.design, self.training.rows, self.design.data.weight
        total, mean, scatter = design.spreads(self.training.blocks, weighted=True)
        self.x_mean, self.y_mean = np.zeros(self.width), np.zeros(design.Y.shape[1])
        if not self.learner.fit_intercept:
            return (scatter + total * mean**2)[: self.width]
        self.x_mean = mean[: self.width]
        self.y_mean = np.average(design.Y[rows], axis=0, weights=None if weight is None else weight[rows])
        return scatter[: self.width]

    @property
    def centring(self) -> Centring:
        return Centring(self.x_mean, self.y_mean, self.scale)


class _Triangle(NamedTuple):
    R: Floats

    def joined(self, other: _Triangle) -> _Triangle:
        return _Triangle(np.asarray(np.linalg.qr(np.vstack([self.R, other.R]), mode="r")))


class Centring(NamedTuple):
    """What is done to a problem's rows. It holds none, so it can travel to where they are."""

    x_mean: Floats
    y_mean: Floats
    scale: Floats

    def centred(self, design: Design, rows: Rows) -> Floats:
        """sqrt(w) [z - mean, y - mean] for some rows, dense."""
        width = len(self.scale)
        X, Y, weight = design.columns(width), design.Y, design.data.weight
        packed = np.empty((len(rows), width + Y.shape[1]))
        if sparse.issparse(X):
            packed[:, :width] = densify(X[rows]) - self.x_mean
        else:
            each(
                lambda part: pack_rows(X, NO_TARGET, NO_WEIGHT, rows[part], self.x_mean, packed[part]),
                slices(len(rows), 2**19 // width),
            )
        packed[:, width:] = Y[rows] - self.y_mean
        if design.scaler is not None:
            packed[:, :width] /= self.scale
        if weight is not None:
            packed *= np.sqrt(weight[rows, None])
        return packed

    def triangle(self, training: TrainingSet) -> _Triangle:
        """R of the centred rows, from the triangles of chunks that fit in the cache."""
        rows, width = training.rows, len(self.scale)

        def of_part(part: slice) -> _Triangle:
            return _Triangle(np.asarray(np.linalg.qr(self.centred(training.design, rows[part]), mode="r")))

        return reduce(_Triangle.joined, each(of_part, slices(len(rows), max(2**16 // width, 8 * width))))

    def residual_sums(self, coefficients: Floats, training: TrainingSet) -> Floats:
        design, rows, weight = training.design, training.rows, training.design.data.weight
        slopes = coefficients.T / self.scale
        fitted = affine(design.columns(len(self.scale)), rows, self.x_mean, slopes, self.y_mean)
        squares: Floats = (design.Y[rows].T - fitted) ** 2
        return squares @ (weights_of(rows, weight))


class Tall(Problem):
    """Cost: columns^3 for each factorization, whatever the number of rows."""

    def __init__(self, training: TrainingSet, width: int, learner: Any) -> None:
        super().__init__(training, width, learner)
        self.weight, mean, scatter = self.design.moments(training.blocks, width)
        if not learner.fit_intercept:
            scatter, mean = scatter + self.weight * np.outer(mean, mean), np.zeros_like(mean)
        self.x_mean, self.y_mean = mean[:width], mean[width:]
        self.varying = np.flatnonzero(scatter.diagonal()[:width] > 0)
        if len(self.varying) < width:
            kept = np.r_[self.varying, width : len(mean)]
            scatter = scatter[np.ix_(kept, kept)]
        used, scale = len(self.varying), self.scale[self.varying, None]
        self.gram = scatter[:used, :used] / scale / scale.T
        self.cross = scatter[:used, used:] / scale
        self.y_scatter = scatter.diagonal()[used:]
        self.solutions: list[Solutions] = []

    def solve(self, alphas: Floats) -> Floats:
        coefficients = np.zeros((len(alphas), self.width, len(self.y_mean)))
        if len(self.varying) == 0:
            return coefficients

        def orthogonally(index: int) -> Solutions:
            return by_singular_values(*self.triangle, alphas, index, self._noise)

        if getattr(self.learner, "solver", None) == "svd":
            self.solutions = [orthogonally(index) for index in range(len(alphas))]
        else:
            self.solutions = solve_symmetric(self.gram, self.cross, alphas, orthogonally)
        for found in self.solutions:
            coefficients[found.which[:, None], self.varying] = found.coefficients
        return coefficients

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """R and Q^T y of the centred rows."""
        [triangle] = self.design.total(self.training, self.centring.triangle)
        return triangle[:, self.varying], triangle[:, self.width :]

    @property
    def _noise(self) -> Floats:
        offsets = (self.x_mean / self.scale)[self.varying]
        sizes: Floats = np.sqrt(self.gram.diagonal() + self.weight * offsets**2)
        return float(np.finfo(self.design.data.X.dtype).eps) * sizes

    def residual_sums(self, coefficients: Floats) -> Floats:
        """sum w (y - prediction)^2 for each target."""
        b = coefficients[self.varying]
        explained = np.einsum("pt,pt->t", b, self.gram @ b)
        sums: Floats = self.y_scatter - 2 * np.einsum("pt,pt->t", b, self.cross) + explained
        if (sums > 1e-5 * (self.y_scatter + self.gram.diagonal() @ b**2)).all():
            return sums
        return np.asarray(
            self.design.total(self.training, partial(self.centring.residual_sums, coefficients))
        )


class Wide(Problem):
    """b = Z^T (Z Z^T + alpha I)^-1 y. Cost: rows^2 x columns."""

    def __init__(self, training: TrainingSet, width: int, learner: Any) -> None:
        super().__init__(training, width, learner)
        self._centre_by_columns()
        centred = self.centring.centred(self.design, training.rows)
        self.Z, self.Y = centred[:, :width], centred[:, width:]

    @cached_property
    def kernel(self) -> Floats:
        count = len(self.Z)
        kernel = np.zeros((count, count))
        parts = slices(self.width, max(4 * count, 2**24 // count**2, self.width // 8))
        for product in each(lambda part: self.Z[:, part] @ self.Z[:, part].T, parts):
            kernel += product
        return kernel

    def solve(self, alphas: Floats) -> Floats:
        coefficients = np.zeros((len(alphas), self.width, self.Y.shape[1]))
        if not self.kernel.any():
            return coefficients
        kernel, weight = self.kernel, self.design.data.weight
        if self.learner.fit_intercept:
            # Centring leaves sqrt(w) in the null space. y has no part along it, so any eigenvalue will do.
            root = np.ones(len(kernel)) if weight is None else np.sqrt(weight[self.training.rows])
            kernel = kernel + np.outer(root, root * kernel.diagonal().mean() / (root @ root))

        def orthogonally(index: int) -> Solutions:
            basis, rotated = self._row_space
            found = by_singular_values(rotated, self.Y, alphas, index, np.zeros(rotated.shape[1]))
            coefficients[index] = basis @ found.coefficients[0]
            return found._replace(which=found.which[:0])

        for found in (
            solve_symmetric(kernel, self.Y, alphas, orthogonally)
            if kernel.diagonal().all()
            else map(orthogonally, range(len(alphas)))
        ):
            if len(found.which):
                duals = found.coefficients.transpose(0, 2, 1)
                slopes = duals.reshape(-1, len(self.Z)) @ self.Z
                coefficients[found.which] = slopes.reshape(*duals.shape[:2], -1).transpose(0, 2, 1)
        return coefficients

    @cached_property
    def _row_space(self) -> tuple[Floats, Floats]:
        return row_space(self.Z)


class Iterative(Problem):
    """Preconditioned conjugate gradients, for every alpha and target at once. A step costs one pass."""

    def __init__(self, training: TrainingSet, width: int, learner: Any) -> None:
        super().__init__(training, width, learner)
        self.sizes = self._centre_by_columns() / self.scale**2
        rows, weight = training.rows, self.design.data.weight
        X = sparse.csr_array(self.design.columns(width)[rows], dtype=np.float64)
        # Only a column with no zero can lie so far from zero that centring it afterwards would cancel.
        removed = np.where(np.bincount(X.indices, minlength=width) == len(rows), self.x_mean, 0)
        X.data = (X.data - removed[X.indices]) / self.scale[X.indices]
        self.X, self.mean = X, (self.x_mean - removed) / self.scale
        self.weight = weights_of(rows, weight)

    def solve(self, alphas: Floats) -> Floats:
        targets = len(self.y_mean)
        penalties = np.repeat(alphas, targets)
        cells = SparseRows.of(self.X)
        Y = self.weight[:, None] * (self.design.Y[self.training.rows] - self.y_mean)
        residual = np.tile(self.X.T @ Y - np.outer(self.mean, Y.sum(axis=0)), len(alphas))
        # With no penalty to speak of, steps that treat most columns alike lead to the least-norm solution.
        typical = np.median(self.sizes[self.sizes > 0]) if self.sizes.any() else 1.0
        slight = 1e-10 * self.sizes.min(where=self.sizes > 0, initial=typical)
        diagonal = np.where(
            penalties > slight,
            self.sizes[:, None] + penalties,
            np.maximum(self.sizes, 1e6 * typical)[:, None],
        )
        solution, direction = np.zeros_like(residual), residual / diagonal
        energy = np.einsum("pc,pc->c", residual, direction)
        goal = energy * min(self.learner.tol, 1e-7) ** 2
        limit = getattr(self.learner, "max_iter", None) or 10 * min(self.X.shape) + 100
        self.iterations = 0
        while (active := energy > goal).any() and self.iterations < limit:
            checkpoint()
            live: Array | slice = slice(None) if active.all() else active
            step = direction[:, live]
            image = centred_gram_times(cells, self.mean, self.weight, step) + penalties[live] * step
            length = energy[live] / np.einsum("pc,pc->c", step, image)
            solution[:, live] += length * step
            residual[:, live] -= length * image
            scaled = residual[:, live] / diagonal[:, live]
            new_energy = np.einsum("pc,pc->c", residual[:, live], scaled)
            direction[:, live] = scaled + new_energy / energy[live] * step
            energy[live] = new_energy
            self.iterations += 1
        self.converged = not active.any()
        return solution.reshape(self.width, len(alphas), targets).transpose(1, 0, 2)


def form_for(training: TrainingSet, width: int, learner: Any) -> type[Problem]:
    """The form that suits a training set."""
    if not training.design.holds_rows:
        return Tall
    solver, X = getattr(learner, "solver", "auto"), training.design.data.X
    large = width > _WIDEST_DIRECT_SPARSE and training.count * width > _SMALL_SPARSE_CELLS
    if solver == "sparse_cg" or (solver not in ("cholesky", "svd") and sparse.issparse(X) and large):
        return Iterative
    return Tall if width < training.count else Wide
