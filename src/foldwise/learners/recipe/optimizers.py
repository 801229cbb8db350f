"""A recipe's optimizers."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from foldwise.core import rules
from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.core.part import Part
from foldwise.core.rules import Rule
from foldwise.learners.linear.estimators import Ridge
from foldwise.learners.recipe.history import History
from foldwise.learners.recipe.parts import Linear, Model
from foldwise.learners.recipe.problem import Problem, Recipe
from foldwise.losses.distances import Squared
from foldwise.solvers.minibatch import updates

AUTO = rules.one_of("auto")
_SLOWEST = 1e-6


class Optimizer(Part):
    is_stochastic: ClassVar[bool] = False
    moments: ClassVar[int] = 0
    """How many running means it keeps for each weight."""

    def objection(self, recipe: Recipe) -> str:
        """Why it cannot minimize this recipe, if it cannot."""
        if recipe.loss.smooth:
            return ""
        return f"it stalls at the corner of the {type(recipe.loss).__name__} loss. Use SGD or Adam"

    def rows_per_step(self, model: Model, X: Matrix, rows: Rows) -> int | None:
        return None

    def minimize(self, problem: Problem, history: History) -> None:
        """Note each pass in `history`, and set its `converged`."""
        raise NotImplementedError


class ClosedForm(Optimizer):
    """The exact solution of a linear model with the squared loss and an L2 penalty or none."""

    def objection(self, recipe: Recipe) -> str:
        if (
            isinstance(recipe.model, Linear)
            and type(recipe.loss) is Squared
            and not recipe.penalty.strengths(1)[0]
        ):
            return ""
        return "only a Linear model with the Squared loss and no L1 penalty has one. Leave optimizer=None"

    def minimize(self, problem: Problem, history: History) -> None:
        X, y, _, rows = problem.examples
        ridge = Ridge(problem.l2 * problem.mass, fit_intercept=problem.recipe.model.fit_intercept, tol=1e-10)
        ridge.fit(X[rows], y[:, rows].T, problem.examples.shares)
        coefs = ridge.coef_.reshape(len(y), -1).T
        intercepts = np.broadcast_to(ridge.intercept_, len(y))
        weights = problem.network.packed(problem.units.inward([coefs], [intercepts]))
        history.note(problem.evaluate(weights)[0], weights)
        history.converged = True


class GradientDescent(Optimizer):
    """Steps down the gradient of all rows, each followed by the L1 penalty's shrinkage.

    With `learning_rate="auto"`, each step has Barzilai and Borwein's length, halved until the loss falls.
    """

    rules: ClassVar[dict[str, Rule]] = {"learning_rate": rules.POSITIVE | AUTO}

    def __init__(self, learning_rate: float | str = "auto") -> None:
        self._keep(locals())

    def objection(self, recipe: Recipe) -> str:
        return super().objection(recipe) if self.learning_rate == "auto" else ""

    def minimize(self, problem: Problem, history: History) -> None:
        searches = self.learning_rate == "auto"
        weights = problem.network.parameters.weights.copy()
        rate = 1.0 if searches else self.learning_rate
        pull = problem.l1 * problem.network.parameters.penalized
        history.cause = _too_fast(self.learning_rate)
        value, gradient = problem.evaluate(weights)
        while not (history.spent or history.converged):
            for _ in range(60):
                aim = weights - rate * gradient
                move = aim - np.clip(aim, -rate * pull, rate * pull) - weights
                reached, slope = problem.evaluate(weights + move)
                # Barzilai and Borwein's steps gain most when allowed to rise for a while.
                if (
                    not searches
                    or reached <= max([value, *history.values[-8:]]) - 1e-4 * (move @ move) / rate
                ):
                    break
                rate /= 2
            history.note(reached, weights := weights + move)
            history.converged = np.abs(move).max() <= history.tol * rate or bool(
                history.validate and history.stalled
            )
            if searches and (bend := move @ (slope - gradient)) > 0:
                rate = min(move @ move / bend, 1e6)
            value, gradient = reached, slope


class LBFGS(Optimizer):
    """SciPy's limited-memory quasi-Newton method, on all rows, with at most `max_fun` evaluations."""

    rules: ClassVar[dict[str, Rule]] = {"max_fun": rules.whole(1)}

    def __init__(self, max_fun: int = 15000) -> None:
        self._keep(locals())

    def objection(self, recipe: Recipe) -> str:
        if recipe.penalty.strengths(1)[0]:
            return "it stalls at the corner of an L1 penalty. Use GradientDescent, SGD or Adam"
        return super().objection(recipe)

    def minimize(self, problem: Problem, history: History) -> None:
        history.cause = "The loss may have no minimum, or its gradient may be wrong: try check_gradient."

        def evaluate(weights: Array) -> tuple[float, Array]:
            value, gradient = problem.evaluate(weights)
            return (value, gradient) if value < 1e10 else (1e10, np.zeros(len(weights)))

        def watch(intermediate_result: Any) -> None:
            history.note(intermediate_result.fun, intermediate_result.x)
            if history.validate and history.stalled:
                raise StopIteration

        options = {"maxiter": history.most, "maxfun": self.max_fun, "gtol": history.tol, "ftol": 1e-14}
        start = problem.network.parameters.weights.copy()
        found = minimize(evaluate, start, method="L-BFGS-B", jac=True, callback=watch, options=options)
        if not history.values:
            history.note(problem.evaluate(found.x)[0], found.x)
        history.converged = found.status != 1 and (found.status != 2 or np.abs(found.jac).max() < 1e-2)


def _too_fast(rate: float | str) -> str:
    if isinstance(rate, str):
        return (
            "The loss may have no minimum, or be far steeper than where it starts. Set a small learning rate."
        )
    return f"The likely cause is the learning rate, {rate:g}. Try {rate / 10:g} or less."


class _Minibatch(Optimizer):
    is_stochastic = True
    rules: ClassVar[dict[str, Rule]] = {
        "learning_rate": rules.POSITIVE,
        "batch_size": rules.whole(1) | AUTO,
        "schedule": rules.one_of("constant", "inverse", "invscaling", "adaptive"),
        "power": rules.number(),
        "average": rules.BOOLEAN,
        "shuffle": rules.BOOLEAN,
    }

    def objection(self, recipe: Recipe) -> str:
        return ""

    def rows_per_step(self, model: Model, X: Matrix, rows: Rows) -> int:
        if self.batch_size != "auto":
            return int(self.batch_size)
        if not isinstance(model, Linear):
            return 200
        # A step updates every weight, so a sparse batch has cells enough to pay for that.
        filled = X.shape[1] / (2 * np.diff(X.indptr)[rows].mean() + 1) if sparse.issparse(X) else 0
        return max(32, min(len(rows) // 400, 256), int(filled))

    def rule(self, problem: Problem) -> updates.Rule:
        raise NotImplementedError

    def minimize(self, problem: Problem, history: History) -> None:
        history.cause = _too_fast(self.learning_rate)
        rows = problem.examples.rows
        slowdown = 1.0
        rule = self.rule(problem)._replace(averages=bool(self.average))
        random = np.random.default_rng(problem.random.randint(2**31 - 1))
        while not (history.spent or history.converged):
            if self.schedule in ("inverse", "invscaling"):
                seen = problem.steps * problem.size / (len(rows) if self.schedule == "inverse" else 1)
                slowdown = (1 + seen) ** self.power
            order = random.permutation(rows) if self.shuffle else rows
            history.note(*problem.epoch(order, rule._replace(rate=float(rule.rate / slowdown))))
            if history.stalled:
                history.converged = self.schedule != "adaptive" or rule.rate / slowdown <= _SLOWEST
                history.idle, slowdown = 0, 5 * slowdown


class SGD(_Minibatch):
    """Minibatch descent with momentum. A step's cost does not depend on the number of rows.

    Args:
        learning_rate: For standardized columns and targets. "auto" sets it from the curvature at the start.
        schedule: "constant"; "inverse" divides the rate by (1 + epochs)^power, and "invscaling" by
            (1 + rows seen)^power; "adaptive" divides it by 5 whenever the loss stalls.
        average: Deliver the mean of the weights over the last epoch, which removes most of their noise.
    """

    moments = 1
    rules: ClassVar[dict[str, Rule]] = {
        **_Minibatch.rules,
        "learning_rate": rules.POSITIVE | AUTO,
        "momentum": rules.BELOW_ONE,
        "nesterov": rules.BOOLEAN,
    }

    def __init__(
        self,
        learning_rate: float | str = "auto",
        *,
        batch_size: int | str = "auto",
        momentum: float = 0.9,
        nesterov: bool = True,
        schedule: str = "inverse",
        power: float = 0.75,
        average: bool = True,
        shuffle: bool = True,
    ) -> None:
        self._keep(locals())

    def rule(self, problem: Problem) -> updates.Rule:
        rate = self.learning_rate
        if rate == "auto":
            # An epoch of many steps gets there anyway, and smaller ones leave less noise.
            boldness = min(5 * np.sqrt(problem.size / len(problem.examples.rows)), 2) * (1 - self.momentum)
            rate = problem.rate = min(problem.rate, float(min(boldness, 0.7) / _steepest_bend(problem)))
        return updates.Rule(
            updates.NESTEROV if self.nesterov else updates.MOMENTUM, rate, float(self.momentum)
        )


def _steepest_bend(problem: Problem) -> float:
    """A batch's largest curvature, by the power method on differences of its gradient."""
    rows, bend = problem.examples.rows, 0.25
    batch = rows[:: len(rows) // problem.size][: problem.size].copy()
    with problem.probing() as start:
        direction = gradient = problem.evaluate(start, batch)[1]
        for _ in range(6):
            if not (length := float(np.linalg.norm(direction))) > 0:
                break
            direction = (problem.evaluate(start - direction * (0.5 / length), batch)[1] - gradient) / -0.5
            bend = max(bend, float(np.linalg.norm(direction)))
    return bend


class Adam(_Minibatch):
    """Kingma and Ba's method: each weight's step is scaled by the recent size of its gradient.

    The settings that it shares with `SGD` mean the same.
    """

    moments = 2
    rules: ClassVar[dict[str, Rule]] = {
        **_Minibatch.rules,
        "beta_1": rules.BELOW_ONE,
        "beta_2": rules.BELOW_ONE,
        "epsilon": rules.POSITIVE,
    }

    def __init__(
        self,
        learning_rate: float = 0.003,
        *,
        batch_size: int | str = "auto",
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        schedule: str = "constant",
        power: float = 0.5,
        average: bool = True,
        shuffle: bool = True,
    ) -> None:
        self._keep(locals())

    def rule(self, problem: Problem) -> updates.Rule:
        settings = map(float, (self.learning_rate, self.beta_1, self.beta_2, self.epsilon))
        return updates.Rule(updates.ADAM, *settings)  # type: ignore[arg-type]


def suited_to(recipe: Recipe) -> Optimizer:
    """The most exact optimizer that can minimize a recipe."""
    if not isinstance(recipe.model, Linear):
        return Adam()
    options = (ClosedForm(), LBFGS(), GradientDescent(), SGD(schedule="adaptive"))
    return next(one for one in options if not one.objection(recipe))
