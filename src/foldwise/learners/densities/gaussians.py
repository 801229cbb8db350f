"""A weighted set of normal laws, and the sums that one step of EM needs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.compiled.moments import weighted_products
from foldwise.core.arrays import Floats
from foldwise.core.cached import cached_property
from foldwise.core.errors import InputError
from foldwise.learners.densities import diagonal
from foldwise.learners.densities.gaps import fill_gaps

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
    """In standardized units. `covariances` is (components, d, d), or (components, d) for diagonal ones."""

    weights: Floats
    means: Floats
    covariances: Floats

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
            return np.tril(np.linalg.inv(np.linalg.cholesky(self.full)))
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
    def _stacked(self) -> Floats:
        """One product with [x, 1] standardizes a row for every component."""
        shifts = -self.roots @ self.means[:, :, None]
        return np.concatenate([self.roots, shifts], axis=2).reshape(self.means.size, -1)

    @cached_property
    def _precisions(self) -> Floats:
        return np.asarray(self.roots.swapaxes(1, 2) @ self.roots)

    def joint(self, X: Floats) -> tuple[Floats, list[Floats]]:
        """log(weight x density) of the cells that are there, as (components, rows).

        Also the rows as each component fills them, if any cell is missing.
        """
        if not np.isnan(X).any():
            return self._constants - self._squares(X) / 2, []
        if self.is_diagonal:
            gaps = np.isnan(X)
            filled = [np.where(gaps, mean, X) for mean in self.means]
            squares = [
                (one - mean) ** 2 @ root**2
                for one, mean, root in zip(filled, self.means, self.roots, strict=True)
            ]
            of_gaps = np.log(self.roots / np.sqrt(2 * np.pi)) @ gaps.T
            return self._constants - np.array(squares) / 2 - of_gaps, filled
        logs, filled = np.empty((len(self.means), len(X))), [np.empty_like(X) for _ in self.means]
        for at, mean in enumerate(self.means):
            fill_gaps(X, mean, self._precisions[at], np.empty(0), filled[at], logs[at], np.empty((0, 0)))
            standard = (filled[at] - mean) @ self.roots[at].T
            logs[at] -= np.vecdot(standard, standard) / 2
        return logs + self._constants, filled

    def _squares(self, X: Floats) -> Floats:
        if self.is_diagonal:
            return diagonal.squares(X, self.roots, self.means)
        standard = (self._stacked @ np.vstack([X.T, np.ones(len(X))])).reshape(*self.means.shape, -1)
        return np.asarray(np.einsum("kdr,kdr->kr", standard, standard))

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


def posterior(joint: Floats) -> tuple[Floats, Floats]:
    """Each row's log density, and each component's share of it."""
    top = joint.max(axis=0)
    shares = joint - top
    np.exp(np.maximum(shares, -300, out=shares), out=shares)
    mass = shares.sum(axis=0)
    shares *= 1 / mass
    return top + np.log(mass), shares
