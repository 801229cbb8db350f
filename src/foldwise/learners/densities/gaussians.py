"""A weighted set of normal laws, and the sums that one step of EM needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.moments import weighted_products
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import slices
from foldwise.learners.densities import diagonal
from foldwise.learners.densities.gaps import fill_gaps
from foldwise.solvers.inverses import inverse_of_triangle

_NARROWEST_BY_TILES, _WIDEST_BY_TILES = 7, 64


class Sums(NamedTuple):
    """For each component, the weighted sums of 1, of x, and of x x^T or its diagonal."""

    mass: Floats
    first: Floats
    second: Floats


def sums_of(X: Floats, shares: Floats, is_diagonal: bool) -> Sums:
    """`shares` is (components, rows)."""
    if is_diagonal:
        return Sums(shares.sum(axis=1), *diagonal.sums(X, shares))
    if X.shape[1] < _NARROWEST_BY_TILES:
        columns = np.ascontiguousarray(X.T)
        second = (shares @ (columns[:, None] * columns).reshape(-1, len(X)).T).reshape(
            len(shares), len(columns), -1
        )
    elif X.shape[1] <= _WIDEST_BY_TILES:
        second = weighted_products(X, shares)
    else:
        second = np.array([(scaled := X * np.sqrt(one)[:, None]).T @ scaled for one in shares])
    return Sums(shares.sum(axis=1), shares @ X, second)


@dataclass(frozen=True)
class Gaussians:
    """About an origin among the rows.

    `covariances` is (components, d, d), or (components, d) for diagonal ones.
    """

    weights: Floats
    means: Floats
    covariances: Floats

    def with_roots(self, roots: Floats) -> Gaussians:
        """For laws whose `roots` are known."""
        vars(self)["roots"] = roots
        return self

    def conditional(self, row: Floats, asked: list[int]) -> Gaussians:
        """The laws of some columns, given the cells of one row that are not NaN."""
        joint, filled = self.joint(row[None])
        known, full = np.flatnonzero(~np.isnan(row)), self.full
        across = full[:, asked][:, :, known]
        explained = across @ np.linalg.solve(full[:, known][:, :, known], across.mT)
        means = np.vstack(filled)[:, asked]
        covariances = full[:, asked][:, :, asked] - explained
        return Gaussians(posterior(joint)[1][:, 0], means, covariances)

    def sample(self, count: int, random: Any) -> tuple[Floats, Rows]:
        """New rows, and the law that each came from."""
        labels = random.choice(len(self.weights), count, p=self.weights)
        rows = random.standard_normal((count, self.means.shape[1]))
        for at, (mean, covariance) in enumerate(zip(self.means, self.covariances, strict=True)):
            own = rows[labels == at]
            own = own * np.sqrt(covariance) if self.is_diagonal else own @ np.linalg.cholesky(covariance).T
            rows[labels == at] = mean + own
        return rows, labels

    def denoised(self, noise: Floats, joint: Floats, filled: list[Floats], X: Floats) -> Floats:
        """For laws that include noise of those variances: x - noise x precision (x - mean), gaps filled."""
        clean = np.zeros(X.shape)
        for at, shares in enumerate(posterior(joint)[1]):
            own, root = filled[at] if filled else X, self.roots[at]
            offsets = own - self.means[at]
            clean += shares[:, None] * (
                own - noise * (offsets * root**2 if self.is_diagonal else offsets @ root.T @ root)
            )
        return clean

    @property
    def is_diagonal(self) -> bool:
        return self.covariances.ndim == 2

    @property
    def full(self) -> Floats:
        return (
            self.covariances[:, None] * np.eye(self.means.shape[1]) if self.is_diagonal else self.covariances
        )

    @cached_property
    def roots(self) -> Floats:
        """Lower triangles R, or diagonals, such that R (x - mean) is standard normal."""
        try:
            if self.is_diagonal and self.covariances.min() > 0:
                return np.asarray(1 / np.sqrt(self.covariances))
            return inverse_of_triangle(np.asarray(np.linalg.cholesky(self.full), float))
        except np.linalg.LinAlgError as error:
            raise InputError(
                "A component's covariance is singular. Use fewer components, or raise reg_covar."
            ) from error

    @cached_property
    def _constants(self) -> Floats:
        diagonals = self.roots if self.is_diagonal else self.roots.diagonal(0, 1, 2)
        logs = np.log(np.maximum(self.weights, 1e-300)) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)
        return np.asarray(logs[:, None])

    @cached_property
    def _bands(self) -> list[tuple[Floats, Floats]]:
        """The roots in bands of rows, without the zeros to their right, and their products with the means."""
        bands = [self.roots[:, part, : part.stop] for part in slices(self.means.shape[1], 128)]
        return [(band, band @ self.means[:, : band.shape[2], None]) for band in bands]

    @cached_property
    def _precisions(self) -> Floats:
        return np.asarray(self.roots.swapaxes(1, 2) @ self.roots)

    def joint(self, X: Floats) -> tuple[Floats, list[Floats]]:
        """log(weight x density) of the cells that are there, as (components, rows).

        Also the rows as each component fills them, if any cell is missing.
        """
        # A gap spoils its row's squares, which are quicker to search than the cells.
        if not (np.isnan(whole := self._squares(X)).any() and np.isnan(X).any()):
            return self._constants - whole / 2, []
        if self.is_diagonal:
            gaps = np.isnan(X)
            filled = [np.where(gaps, mean, X) for mean in self.means]
            squares = [
                (one - mean) ** 2 @ root**2
                for one, mean, root in zip(filled, self.means, self.roots, strict=True)
            ]
            of_gaps = np.log(self.roots / np.sqrt(2 * np.pi)) @ gaps.T
            return self._constants - np.array(squares) / 2 - of_gaps, filled
        logs = np.empty((len(self.means), len(X)))
        filled = [np.empty_like(X) for _ in self.means]
        for at, mean in enumerate(self.means):
            fill_gaps(X, mean, self._precisions[at], np.empty(0), filled[at], logs[at], np.empty((0, 0)))
            standard = (filled[at] - mean) @ self.roots[at].T
            logs[at] -= np.vecdot(standard, standard) / 2
        return logs + self._constants, filled

    def _squares(self, X: Floats) -> Floats:
        if self.is_diagonal:
            return diagonal.squares(X, self.roots, self.means)
        squares, columns = np.zeros((len(self.means), len(X))), np.ascontiguousarray(X.T)
        for band, shifts in self._bands:
            _add_squares(band @ columns[: band.shape[2]], shifts, squares)
        return squares

    def expected(self, X: Floats, weight: Floats) -> tuple[float, Sums]:
        """The weighted log likelihood of some rows, and their expected sums."""
        joint, filled = self.joint(X)
        logs, shares = posterior(joint)
        shares *= weight
        if not filled:
            return float(logs @ weight), sums_of(X, shares, self.is_diagonal)
        parts = [sums_of(one, own[None], self.is_diagonal) for one, own in zip(filled, shares, strict=True)]
        sums = Sums(*(np.concatenate(some) for some in zip(*parts, strict=True)))
        if self.is_diagonal:
            sums.second[:] += shares @ np.isnan(X) * self.covariances
        for at in range(0 if self.is_diagonal else len(filled)):
            fill_gaps(
                X, self.means[at], self._precisions[at], shares[at], filled[at], joint[at], sums.second[at]
            )
        return float(logs @ weight), sums


@kernel
def _add_squares(products: Floats, shifts: Floats, squares: Floats) -> None:
    for law in range(len(products)):
        own = squares[law]
        for column in range(products.shape[1]):
            values, shift = products[law, column], shifts[law, column, 0]
            for row in range(len(own)):
                own[row] += (values[row] - shift) ** 2


def posterior(joint: Floats) -> tuple[Floats, Floats]:
    """Each row's log density, and each component's share of it."""
    top = joint.max(axis=0)
    shares = joint - top
    np.exp(np.maximum(shares, -300, out=shares), out=shares)
    mass = shares.sum(axis=0)
    shares *= 1 / mass
    return top + np.log(mass), shares
