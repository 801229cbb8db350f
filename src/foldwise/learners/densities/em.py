"""Expectation and maximization for a Gaussian mixture, on standardized rows that may have gaps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, read_only
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint, each, slices
from foldwise.learners.clusters.lloyd import Points
from foldwise.learners.clusters.panels import nearest
from foldwise.learners.densities.gaussians import Gaussians, Sums, sums_of
from foldwise.learners.densities.standard import Standard


def row_parts(rows: int, laws: int, width: int, is_diagonal: bool) -> list[slice]:
    """Each fits in the cache."""
    return slices(rows, max(2**17 // (3 * (laws + width) if is_diagonal else laws * (width + 4)), 256))


class Fit(NamedTuple):
    laws: Gaussians
    bounds: list[float]
    """The mean log likelihood before each step."""
    converged: bool


class Problem:
    """EM on some rows, with the settings of a GaussianMixture. `reg_covar` is a share of `spreads`^2."""

    def __init__(self, Z: Floats, weight: Floats, learner: Any, count: int, spreads: Floats) -> None:
        self.spreads = spreads
        self.learner, self.count, gaps = learner, count, np.isnan(Z)
        self.is_diagonal = learner.covariance_type in ("diag", "spherical")
        groups = [np.arange(len(Z))]
        self.known_shares = np.ones(Z.shape[1])
        if gaps.any():
            self.known_shares -= gaps.mean(axis=0)
            order = np.lexsort(np.packbits(gaps, axis=1).T)
            Z, weight = Z[order], weight[order]
            groups = np.split(groups[0], [int(np.sum(~gaps.any(axis=1)))])
        self.Z, self.weight = Z, weight
        parts = [
            slice(one[part][0], one[part][-1] + 1)
            for one in groups
            if len(one)
            for part in row_parts(len(one), count, Z.shape[1], self.is_diagonal)
        ]
        self.tasks = [parts[some] for some in slices(len(parts), len(parts) // 4 + 1)]

    def start(self, scale: Floats, random: Any) -> Gaussians:
        """Clusters are sought in the data's own units, unless one column's would drown the others."""
        method = self.learner.init_params
        Z = self.Z if self.known_shares.min() == 1 else np.nan_to_num(self.Z)
        if self.count == 1 or method == "random":
            shares = random.random((self.count, len(Z)))
            return self.maximized(
                sums_of(Z, shares / shares.sum(axis=0) * self.weight, self.is_diagonal), least=1e-6
            )
        seen = read_only(
            Z * scale if np.ptp(np.log(scale * self.spreads)) < np.log(100) else Z / self.spreads
        )
        points = Points(seen, np.arange(len(Z)), self.weight, self.count)
        centres = (
            seen[random.choice(len(Z), self.count, replace=False)]
            if method == "random_from_data"
            else points.spread_out(random)
        )
        if method == "kmeans":
            centres = points.settle(centres, 300, 1e-4).centres
        laid_out = points.frame.centres(centres)
        labels = np.concatenate(
            [
                nearest(panels, laid_out)[0][: part.stop - part.start]
                for panels, part in zip(points.panels, points.parts, strict=True)
            ]
        )

        def of_part(part: slice) -> tuple[float, Sums]:
            return 0.0, sums_of(
                Z[part],
                (labels[part] == np.arange(self.count)[:, None]) * self.weight[part],
                self.is_diagonal,
            )

        return self.maximized(self._summed(of_part)[1], least=1e-6)

    def _summed(self, function: Any) -> tuple[float, Sums]:
        def added(terms: Any) -> tuple[float, Sums]:
            total, sums = next(terms)
            for value, more in terms:
                total, sums = total + value, Sums(*map(np.add, sums, more, strict=True))
            return total, sums

        return added(iter(each(lambda parts: added(map(function, parts)), self.tasks)))

    def maximized(self, sums: Sums, least: float = 0.0) -> Gaussians:
        kind, mass = self.learner.covariance_type, sums.mass + 1e-14 * self.weight.mean()
        means = sums.first / mass[:, None]
        floor = max(self.learner.reg_covar, least) * self.spreads**2
        if self.is_diagonal:
            variances = np.maximum(sums.second / mass[:, None] - means**2, 0) + floor
            variances[:] = variances.mean(axis=1, keepdims=True) if kind == "spherical" else variances
            return Gaussians(mass / mass.sum(), means, variances)
        covariances = sums.second / mass[:, None, None] - means[:, :, None] * means[:, None]
        if kind == "tied":
            covariances[:] = np.average(covariances, axis=0, weights=mass)
        return Gaussians(
            mass / mass.sum(),
            means,
            covariances + np.diag(floor + 1e-15 * (self.learner.reg_covar > 0) * np.max(means**2, axis=0)),
        )

    def expected(self, laws: Gaussians) -> tuple[float, Sums]:
        return self._summed(lambda part: laws.expected(self.Z[part], self.weight[part]))

    def climb(self, laws: Gaussians) -> Fit:
        def improved(laws: Gaussians) -> tuple[float, Gaussians]:
            total, sums = self.expected(laws)
            return total / self.weight.sum(), self.maximized(sums)

        return iterated(improved, laws, self.learner)


def iterated(improved: Callable[[Gaussians], tuple[float, Gaussians]], laws: Gaussians, learner: Any) -> Fit:
    """Repeat a step of EM, which gives the mean log likelihood of some laws and better ones."""
    bounds = list[float]()
    for _ in range(learner.max_iter):
        checkpoint()
        bound, laws = improved(laws)
        bounds.append(bound)
        if len(bounds) > 1 and abs(bounds[-1] - bounds[-2]) < learner.tol:
            return Fit(laws, bounds, True)
    return Fit(laws, bounds, False)


def check_enough(rows: int, count: int) -> None:
    if rows < max(count, 2):
        raise InputError(
            f"Expected n_samples >= max(n_components, 2), but got n_components = {count}, n_samples = {rows}."
        )


EM_RULES = {
    **dict.fromkeys(["n_components", "max_iter"], rules.whole(1)),
    "covariance_type": rules.one_of("full", "tied", "diag", "spherical"),
    **dict.fromkeys(["tol", "reg_covar"], rules.number()),
    "random_state": rules.SEED,
}


def over_rows(
    laws: Gaussians, standard: Standard, X: Array, function: Callable[[Floats, list[Floats], Floats], Array]
) -> Array:
    """Join function(joint, filled, standardized rows) over the rows, a cacheful at a time."""

    def of_part(part: slice) -> Array:
        rows = standard.applied(X[part])
        return function(*laws.joint(rows), rows)

    return np.concatenate(each(of_part, row_parts(len(X), len(laws.means), X.shape[1], laws.is_diagonal)))
