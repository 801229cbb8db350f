"""EM for a mixture in each class: from its own rows alone, or together with rows that have no label."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.densities.em import Fit, Problem, iterated
from foldwise.learners.densities.gaussians import Gaussians, Sums


def pooled(laws: Gaussians, pooling: float, mass: float) -> Gaussians:
    """With each covariance pulled towards their mean. The laws were fitted to `mass` rows."""
    common = np.average(laws.covariances, axis=0, weights=laws.weights)
    # One imaginary row with the pooled covariance keeps a class of very few rows from being a spike.
    own = ((1 - pooling) * (1 - 1 / (mass * laws.weights + 1))).reshape(-1, *[1] * common.ndim)
    return replace(laws, covariances=own * laws.covariances + (1 - own) * common)


def _joined(mixtures: Sequence[Gaussians], masses: Sequence[float]) -> Gaussians:
    return Gaussians(
        np.concatenate(
            [one.weights * mass / sum(masses) for one, mass in zip(mixtures, masses, strict=True)]
        ),
        np.concatenate([one.means for one in mixtures]),
        np.concatenate([one.covariances for one in mixtures]),
    )


class Classes:
    """A problem for each class's labelled rows. `owners` gives the class of each component."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems, self.masses = problems, [float(one.weight.sum()) for one in problems]
        self.owners = np.repeat(np.arange(len(problems)), [one.count for one in problems])

    def each_alone(self, scale: Floats, random: Any) -> Fit:
        """The bounds are those of the class that took longest."""
        fits = [one.climb(one.start(scale, random)) for one in self.problems]
        return Fit(
            _joined([fit.laws for fit in fits], self.masses),
            max((fit.bounds for fit in fits), key=len),
            all(fit.converged for fit in fits),
        )

    def together(self, unlabelled: Problem, laws: Gaussians, poolings: Sequence[float]) -> dict[float, Fit]:
        """For each pooling, climb the sum of log p(x, y) over labelled rows and of log p(x) over the others.

        A few labels cannot fix a covariance, and EM keeps the mistakes of its first guess. So that guess is
        one covariance for all, pulled towards a sphere, and they stay tied until EM has settled once.
        """
        width, mass = laws.means.shape[1], sum(self.masses)
        tied = pooled(laws, 1, mass)
        sphere = np.ones(width) if laws.is_diagonal else np.eye(width)
        doubt = width / (width + mass)
        start = replace(tied, covariances=(1 - doubt) * tied.covariances + doubt * sphere)
        start = iterated(partial(self._improved, unlabelled, 1), start, unlabelled.learner).laws
        return {
            pooling: iterated(partial(self._improved, unlabelled, pooling), start, unlabelled.learner)
            for pooling in poolings
        }

    def _improved(self, unlabelled: Problem, pooling: float, laws: Gaussians) -> tuple[float, Gaussians]:
        mass = sum(self.masses) + float(unlabelled.weight.sum())
        laws = pooled(laws, pooling, mass)
        (total, shared), mixtures, masses = unlabelled.expected(laws), [], []
        for label, problem in enumerate(self.problems):
            own = self.owners == label
            more, sums = problem.expected(
                Gaussians(laws.weights[own], laws.means[own], laws.covariances[own])
            )
            sums = Sums(*(one + other[own] for one, other in zip(sums, shared, strict=True)))
            total += more
            mixtures.append(problem.maximized(sums))
            masses.append(float(sums.mass.sum()))
        return total / mass, _joined(mixtures, masses)
