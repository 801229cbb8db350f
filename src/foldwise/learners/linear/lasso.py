"""The family of lasso and elastic net: each penalty starts from the solution of the one before."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Candidate
from foldwise.learners.linear.design import Design, TrainingSet
from foldwise.learners.linear.path import LinearPath
from foldwise.learners.linear.problems import Iterative, Problem, Tall, Wide, form_for
from foldwise.learners.linear.streamed import StreamingLinearFamily
from foldwise.solvers.lasso.descent import Descent, Outcome
from foldwise.solvers.lasso.working_sets import Columns, WorkingSets

Solver = Callable[[Floats, Floats, Floats, float, int], Outcome]


def _form(training: TrainingSet, width: int, candidates: Sequence[Candidate]) -> type[Problem]:
    """All the columns' moments pay only if there are few columns, or many candidates to share them."""
    form = form_for(training, width, candidates[0].learner)
    is_wide = width > min(800 + 200 * len(candidates), 4000) and training.design.holds_rows
    return Wide if form is Tall and is_wide else form


def used_by(problem: Problem) -> Rows:
    return problem.varying if isinstance(problem, Tall) else np.arange(problem.width)


def solvers_for(problem: Problem) -> Iterator[Solver]:
    """One for each target, on the columns that `used_by` lists."""
    positive = bool(problem.learner.positive)
    if isinstance(problem, Tall):
        gram = np.ascontiguousarray(problem.gram)
        for cross, total in zip(problem.cross.T, problem.y_scatter, strict=True):
            yield partial(Descent(gram, positive).solve, cross.copy(), float(total))
        return
    if isinstance(problem, Iterative):
        transposed, centre = problem.X.T.tocsr(), problem.learner.fit_intercept
        columns = Columns.weighted(transposed, problem.weight, centre)[0]
        Y = (problem.design.Y[problem.training.rows] - problem.y_mean) * columns.root[:, None]
    else:
        assert isinstance(problem, Wide)
        transposed = np.ascontiguousarray(problem.Z.T)
        columns = Columns(transposed, np.zeros(problem.width), np.ones(len(problem.Z)))
        Y = problem.Y
    for y in Y.T:
        yield WorkingSets(columns, y.copy(), positive).solve


class LassoPath(LinearPath):
    """Minimizes sum w (y - b0 - z b)^2 / (2 sum w) + alpha (r |b|_1 + (1 - r) |b|^2 / 2)."""

    def __init__(self, training: TrainingSet, candidates: Sequence[Candidate]) -> None:
        super().__init__(training, candidates, training.design.Y.shape[1])
        self.outcomes: list[list[Outcome]] = [[] for _ in candidates]
        for width, members in self.by_width():
            problem = _form(training, width, candidates)(training, width, candidates[0].learner)
            self.origin[:width], self.levels[members] = problem.x_mean, problem.y_mean
            members.sort(key=lambda at: (-candidates[at].learner.l1_ratio, -candidates[at].learner.alpha))
            for target, solve in enumerate(solvers_for(problem)):
                self._follow(problem, solve, members, target)

    def _follow(self, problem: Problem, solve: Solver, members: list[int], target: int) -> None:
        used = used_by(problem)
        b = np.zeros(len(used))
        masses = np.full(len(used), self.training.mass)
        found = []
        ratio = -1.0
        for index in members:
            learner = self.candidates[index].learner
            if learner.l1_ratio != ratio:
                b[:], ratio = self._start(learner, target)[used], learner.l1_ratio
            l1, l2 = masses * (learner.alpha * ratio), masses * (learner.alpha * (1 - ratio))
            self.outcomes[index].append(solve(b, l1, l2, float(learner.tol), int(learner.max_iter)))
            found.append(b.copy())
        self.slopes[np.array(members)[:, None], target, used] = found / problem.scale[used]

    def _start(self, learner: Any, target: int) -> Floats:
        if learner.earlier is None:
            return np.zeros(len(self.origin))
        slopes = np.atleast_2d(learner.earlier.coef_)
        if len(slopes) != self.levels.shape[1]:
            raise InputError("warm_start needs as many targets as the last fit had. Clone the model first.")
        return np.asarray(np.maximum(slopes[target], 0 if learner.positive else -np.inf))

    def trouble(self, index: int) -> str:
        gaps = [outcome.gap / self.training.mass for outcome in self.outcomes[index] if not outcome.converged]
        return f"did not converge (duality gap {max(gaps):.2g}); raise max_iter or alpha" if gaps else ""

    def model(self, index: int) -> Any:
        learner = self.candidates[index].learner
        slopes, intercepts = self.coefficients(index)
        gaps, sweeps, _ = zip(*self.outcomes[index], strict=True)
        shaped = 0 if len(slopes) == 1 else slice(None)
        return learner.fitted(
            self.data,
            n_features_in_=slopes.shape[1],
            coef_=np.ascontiguousarray(slopes[shaped]),
            intercept_=intercepts[0 if self.data.y.ndim == 1 else slice(None)]
            if learner.fit_intercept
            else 0.0,
            dual_gap_=(np.array(gaps) / self.training.mass)[shaped],
            n_iter_=list(sweeps)[shaped],
        )


class Lassos(StreamingLinearFamily):
    shares = "one pass for the moments of all folds; each alpha starts from the last one's solution"
    path_parameters = frozenset({"alpha", "l1_ratio"})
    takes_several_targets = True

    def needs_moments(self, training: TrainingSet, width: int, candidates: Sequence[Candidate]) -> bool:
        return _form(training, width, candidates) is Tall

    def solve(self, shared: Design, training: Sequence[int], candidates: Sequence[Candidate]) -> LassoPath:
        return LassoPath(TrainingSet(shared, training), candidates)
