"""Bayesian ridge: the precisions of the noise and of the prior that maximize the evidence (MacKay, 1992).

In the eigenvectors of Z^T Z, each update costs one look at each column.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.family import Candidate
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.path import LinearPath
from foldwise.learners.linear.problems import Tall, Wide
from foldwise.learners.linear.streamed import StreamingLinearFamily


class _Spectrum(NamedTuple):
    """Z = U diag(values) basis^T and along = U^T y. `rest` is what of |y|^2 lies outside U."""

    values: Floats
    basis: Floats
    along: Floats
    rest: float
    mass: float


class _Belief(NamedTuple):
    noise: float
    prior: float
    scores: list[float]
    evidence: float
    converged: bool


def _spectrum(problem: Tall | Wide) -> _Spectrum:
    mass = problem.training.mass
    if isinstance(problem, Tall):
        squares, vectors = np.linalg.eigh(problem.gram)
        basis = np.zeros((problem.width, len(squares)))
        if len(squares) and squares[0] > 1e-7 * squares[-1]:
            along = vectors.T @ problem.cross[:, 0] / np.sqrt(squares)
            basis[problem.varying] = vectors
            if (rest := float(problem.y_scatter[0] - along @ along)) > 1e-6 * problem.y_scatter[0]:
                return _Spectrum(np.sqrt(squares), basis, along, rest, mass)
        # The moments have lost the small columns or the small residual, and the rows' triangle has not.
        (Z, Y), used = problem.triangle, problem.varying
    else:
        Z, Y, used = problem.Z, problem.Y, np.arange(problem.width)
    left, values, right = np.linalg.svd(Z, full_matrices=False)
    along, basis = left.T @ Y[:, 0], np.zeros((problem.width, len(values)))
    basis[used] = right.T
    return _Spectrum(values, basis, along, float(np.square(Y[:, 0] - left @ along).sum()), mass)


def _mean(spectrum: _Spectrum, noise: float, prior: float) -> Floats:
    """The posterior mean, in the basis."""
    return spectrum.values * spectrum.along / (spectrum.values**2 + prior / noise)


def _maximize(spectrum: _Spectrum, variance: float, learner: Any) -> _Belief:
    """The noise starts at the target's `variance`."""
    values, _, along, rest, mass = spectrum
    noise, prior = learner.alpha_init or 1 / variance, learner.lambda_init or 1.0
    scores: list[float] = []
    last, converged = np.full(len(values), np.inf), False
    while True:
        b = _mean(spectrum, noise, prior)
        residual = rest + np.square(along - values * b).sum()
        evidence = (
            mass * np.log(noise / (2 * np.pi))
            - noise * residual
            - prior * b @ b
            - np.log1p(noise * values**2 / prior).sum()
        ) / 2
        scores.append(
            evidence
            + learner.lambda_1 * np.log(prior)
            - learner.lambda_2 * prior
            + learner.alpha_1 * np.log(noise)
            - learner.alpha_2 * noise
        )
        if converged or len(scores) > learner.max_iter:
            return _Belief(float(noise), float(prior), scores, float(evidence), converged)
        determined = (values**2 / (values**2 + prior / noise)).sum()
        prior = (determined + 2 * learner.lambda_1 + 1e-300) / (b @ b + 2 * learner.lambda_2 + 1e-300)
        noise = (mass - determined + 2 * learner.alpha_1) / (residual + 2 * learner.alpha_2 + 1e-300)
        converged = len(scores) > 1 and np.abs(spectrum.basis @ (b - last)).sum() < learner.tol
        last = b


class EvidencePath(LinearPath):
    def __init__(self, training: TrainingSet, candidates: Sequence[Candidate]) -> None:
        super().__init__(training, candidates, 1)
        self.beliefs: dict[int, tuple[_Spectrum, _Belief]] = {}
        variance = float(training.design.target_scatter(training)[0] / training.mass + np.finfo(float).eps)
        for width, members in self.by_width():
            problem = (Tall if width < training.count else Wide)(training, width, candidates[0].learner)
            spectrum = _spectrum(problem)
            self.origin[:width] = problem.x_mean
            self.levels[members] = problem.y_mean
            for index in members:
                belief = _maximize(spectrum, variance, candidates[index].learner)
                self.beliefs[index] = spectrum, belief
                self.slopes[index, 0, :width] = spectrum.basis @ _mean(spectrum, *belief[:2]) / problem.scale

    def trouble(self, index: int) -> str:
        return "" if self.beliefs[index][1].converged else "did not converge; raise max_iter"

    def model(self, index: int) -> Any:
        spectrum, belief = self.beliefs[index]
        [slopes], [intercept] = self.coefficients(index)
        learner, basis, width = self.candidates[index].learner, spectrum.basis, len(slopes)
        covariance = basis / (belief.noise * spectrum.values**2 + belief.prior) @ basis.T
        if basis.shape[1] < width:
            covariance += (np.eye(width) - basis @ basis.T) / belief.prior
        return learner.fitted(
            self.data,
            n_features_in_=width,
            coef_=slopes.copy(),
            intercept_=intercept if learner.fit_intercept else 0.0,
            alpha_=belief.noise,
            lambda_=belief.prior,
            sigma_=covariance,
            log_evidence_=belief.evidence,
            scores_=np.array(belief.scores) if learner.compute_score else [],
            n_iter_=len(belief.scores) - 1,
            X_offset_=((self.origin - self.training.shift) / self.training.scale)[:width],
            X_scale_=np.ones(width),
        )


class Evidence(StreamingLinearFamily):
    shares = "one pass for the moments of all folds; one eigendecomposition for every prior"
    path_parameters = frozenset({"alpha_1", "alpha_2", "lambda_1", "lambda_2", "alpha_init", "lambda_init"})
    takes_sparse = False

    def solve(self, shared: Design, training: Sequence[int], candidates: Sequence[Candidate]) -> EvidencePath:
        return EvidencePath(TrainingSet(shared, training), candidates)
