"""The family of least squares and ridge: alpha and polynomial degree are its path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.core.family import Blocks, Candidate, Data, Response
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.lasso import solvers_for, used_by
from foldwise.learners.linear.path import LinearPath
from foldwise.learners.linear.problems import Problem, Tall, Wide, form_for
from foldwise.learners.linear.streamed import StreamingLinearFamily
from foldwise.learners.linear.uncertainty import leverages, standard_errors


def _alphas(candidates: Sequence[Candidate], targets: int) -> Floats:
    """The penalty of each candidate for each target."""
    alphas = np.empty((len(candidates), targets))
    for row, candidate in zip(alphas, candidates, strict=True):
        alpha = getattr(candidate.learner, "alpha", 0.0)
        if not isinstance(alpha, float) and np.size(alpha) not in (1, targets):
            raise ParameterError(
                f"Number of targets and number of penalties do not correspond: {np.size(alpha)} != {targets}"
            )
        row[:] = alpha
    return alphas


def _nonnegative(problem: Problem, alphas: Floats) -> Floats:
    """`problem.solve` with no coefficient under zero, which is an elastic net with no L1 penalty."""
    used = used_by(problem)
    found = np.zeros((len(alphas), problem.width, len(problem.y_mean)))
    sweeps = int(getattr(problem.learner, "max_iter", None) or 10_000)
    for target, solve in enumerate(solvers_for(problem)):
        b, none = np.zeros((2, len(used)))
        for at in reversed(range(len(alphas))):
            problem.converged &= solve(b, none, none + alphas[at], 1e-8, sweeps).converged
            found[at, used, target] = b
    return found


class RidgePath(LinearPath):
    def __init__(self, training: TrainingSet, candidates: Sequence[Candidate]) -> None:
        targets = training.design.Y.shape[1]
        super().__init__(training, candidates, targets)
        self.alphas = _alphas(candidates, targets)
        self.distinct = np.unique(self.alphas)
        self.positions = np.searchsorted(self.distinct, self.alphas)
        self.widths = np.array([training.design.width(candidate) for candidate in candidates])
        self.problems: dict[int, Problem] = {}
        for width, members in self.by_width():
            learner = candidates[0].learner
            problem = self.problems[width] = form_for(training, width, learner)(training, width, learner)
            found = _nonnegative(problem, self.distinct) if learner.positive else problem.solve(self.distinct)
            solved = found[self.positions[members], :, np.arange(targets)]
            self.slopes[members, :, :width] = solved / problem.scale
            self.levels[members] = problem.y_mean
            self.origin[:width] = problem.x_mean

    def trouble(self, index: int) -> str:
        return (
            "" if self.problems[self.widths[index]].converged else "did not converge; raise max_iter or alpha"
        )

    def model(self, index: int) -> Any:
        learner, problem = self.candidates[index].learner, self.problems[self.widths[index]]
        slopes, intercepts = self.coefficients(index)
        errors = np.full((len(slopes), problem.width + 1), np.nan)
        if isinstance(problem, Tall) and not learner.positive:
            for position in set(self.positions[index].tolist()):
                targets = self.positions[index] == position
                errors[targets] = standard_errors(problem, self.distinct[position], position, slopes.T)[
                    targets
                ]
        # scikit-learn's Ridge, unlike its LinearRegression, treats one column of targets as a vector.
        is_ridge = hasattr(learner, "alpha")
        shaped = 0 if self.data.y.ndim == 1 or (is_ridge and len(slopes) == 1) else slice(None)
        level = 0 if self.data.y.ndim == 1 else slice(None)
        return learner.fitted(
            self.data,
            n_features_in_=problem.width,
            coef_=np.ascontiguousarray(slopes[shaped]),
            intercept_=intercepts[level] if learner.fit_intercept else 0.0,
            coef_stderr_=errors[shaped, :-1],
            intercept_stderr_=errors[level, -1],
            **(_solver_attributes(problem) if is_ridge else _rank_attributes(problem)),
        )


def _solver_attributes(problem: Problem) -> dict[str, Any]:
    if problem.learner.positive:
        return {"solver_": "cd", "n_iter_": None}
    if problem.iterations is not None:
        return {"solver_": "sparse_cg", "n_iter_": np.full(len(problem.y_mean), problem.iterations)}
    return {"solver_": "svd" if problem.learner.solver == "svd" else "cholesky", "n_iter_": None}


def _rank_attributes(problem: Problem) -> dict[str, Any]:
    if (
        problem.learner.positive
        or sparse.issparse(problem.design.data.X)
        or not isinstance(problem, (Tall, Wide))
    ):
        return {}
    squares = np.linalg.eigvalsh(problem.gram if isinstance(problem, Tall) else problem.kernel)[::-1]
    singular = np.zeros(min(problem.width, problem.training.count))
    singular[: len(squares)] = np.sqrt(np.maximum(squares, 0))
    if isinstance(problem, Tall):
        rank = sum(found.basis.shape[1] for found in problem.solutions)
    else:
        rank = int((singular > 1e-7 * singular[0]).sum())
    return {"singular_": singular, "rank_": rank}


class LeastSquares(StreamingLinearFamily):
    shares = "one pass for the moments of all folds and degrees; one factorization for all alphas"
    path_parameters = frozenset({"alpha"})
    takes_several_targets = True

    def needs_moments(self, training: TrainingSet, width: int, candidates: Sequence[Candidate]) -> bool:
        return form_for(training, width, candidates[0].learner) is Tall

    def solve(self, shared: Design, training: Sequence[int], candidates: Sequence[Candidate]) -> RidgePath:
        return RidgePath(TrainingSet(shared, training), candidates)

    def leave_one_out(self, data: Data, candidates: Sequence[Candidate], response: Response) -> Array | None:
        """A row's held-out residual is its training residual over one minus its leverage."""
        if candidates[0].learner.positive:
            return None
        design = self.prepare_whole(data, candidates)
        if design.scaler is not None and _alphas(candidates, design.Y.shape[1]).any():
            return None  # The scale, and with it the penalty, depends on which row is left out.
        path, everything = self.solve(design, [0], candidates), np.arange(len(data.y))
        slack = np.empty((len(candidates), *design.Y.shape))
        for width, problem in path.problems.items():
            if not isinstance(problem, Tall):
                return None
            members = path.widths == width
            slack[members] = 1 - leverages(problem, len(path.distinct))[path.positions[members]].transpose(
                0, 2, 1
            )
        alone = slack < 1e-6
        residuals = (design.Y - path.scores(design.data.X, None)) / np.where(alone, 1, slack)
        predictions = path.respond(design.Y - residuals, response)
        # A row that alone sets a coefficient, such as the one row of a category, has no closed form.
        for row in np.flatnonzero(alone.any(axis=(0, 2))):
            blocks = Blocks([np.delete(everything, row)])
            without = self.solve(self.prepare(data, blocks, candidates), [0], candidates)
            predictions[:, row] = without.predict_rows(everything[row : row + 1], response)[:, 0]
        return predictions
