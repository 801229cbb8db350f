"""The family of recipes: passes over the rows are its path, so one run scores every stopping point."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from foldwise.compiled.moments import Moments
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Data, Path, Response, widened
from foldwise.core.training import (
    classes_to_learn,
    set_aside,
    training_weights,
    with_weight,
)
from foldwise.core.validation import densify
from foldwise.learners.iterated import Iterated, Total
from foldwise.learners.recipe.history import History
from foldwise.learners.recipe.problem import Examples, Problem, recalled, stored, targets_for
from foldwise.learners.recipe.scores import scores_of
from foldwise.learners.recipe.streamed import StreamedProblem
from foldwise.losses.responses import respond


def _restarted(earlier: Any, data: Data) -> Any:
    """For `warm_start`: the same weights, and an optimizer that starts afresh."""
    if earlier is None:
        return None
    hidden = [len(one) for one in earlier.intercepts_[:-1]]
    if hidden != list(earlier.parts().model.hidden) or not (
        data.n_classes or data.y[0].size == earlier.n_outputs_
    ):
        raise InputError("warm_start needs the layers and targets of the last fit. Clone the model first.")
    state = earlier.training_state_ | {"moments": [], "steps": 0}
    return earlier.with_values(**vars(earlier) | {"training_state_": state})


class RecipePath(Path):
    to_predict = ("present", "recipe", "_layers", "_passes")

    def __init__(
        self,
        data: Data,
        rows: Rows,
        learners: Sequence[Any],
        piece_of: Any = None,
        streamed: tuple[Total, float] | None = None,
    ) -> None:
        """As a `piece_of` an estimator's stream, it is one more epoch on top of that.

        `streamed` gives the passes over the rows that these are a sample of, and their number.
        """
        self.data, self.learners, learner = data, learners, learners[0]
        self.earlier = earlier = piece_of or _restarted(learner.earlier, data)
        memory = recalled(earlier)
        weight = training_weights(data, rows, getattr(learner, "class_weight", None))
        rows = with_weight(rows, weight)
        self.present = np.arange(data.n_classes)
        if data.n_classes and earlier is None:
            self.present = classes_to_learn(data, rows)
        recipe = learner.recipe(len(self.present) or data.y[0].size)
        random = check_random_state(memory.seed if memory else learner.random_state)
        y, validate = targets_for(data, self.present, recipe.loss), None
        recipe.loss.check_targets(y[:, rows])
        if learner.early_stopping:
            chooser = check_random_state(learner.random_state) if memory else random
            rows, held = set_aside(data, rows, learner.validation_fraction, chooser)
            validate = partial(self._merit, Examples(data.X[held], y[:, held], weight, held))
        examples, self.recipe = Examples(data.X, y, weight, rows), recipe
        self.problem = (
            StreamedProblem(*streamed, self.present, recipe, examples, random)
            if streamed
            else Problem(recipe, examples, random, earlier)
        )
        wanted = {one.max_iter for one in learners} if piece_of is None else {1}
        self.history = History(wanted, learner.tol, learner.n_iter_no_change, validate)
        if getattr(learner, "verbose", False):
            self.history.report = self._report
        if earlier is not None:
            self.history.start = max(self.problem.glance(), 1.0)
        with np.errstate(over="ignore", invalid="ignore"):
            self.problem.recipe.optimizer.minimize(self.problem, self.history)
        stops = [self.history.stop(one.max_iter) for one in learners]
        self._passes = [stop.passes for stop in stops]
        self._weights = {stop.passes: stop.weights for stop in stops}

    def _report(self, passes: int, value: float) -> None:
        print(f"Iteration {passes}, loss = {value * self.problem.units.loss:.8f}")

    @cached_property
    def _layers(self) -> dict[int, tuple[list[Floats], list[Floats]]]:
        return {passes: self.problem.layers(weights) for passes, weights in self._weights.items()}

    def _merit(self, held: Examples, weights: Array) -> float:
        scores = scores_of(held.X, *self.problem.layers(weights), self.recipe.model.activation)
        return float(self.learners[0].merit(self.problem, scores, held.y, held.shares))

    def predict(self, X: Matrix, response: Response) -> Array:
        model, loss = self.recipe[:2]
        found = {
            passes: respond(scores_of(X, *layers, model.activation), loss, response)
            for passes, layers in self._layers.items()
        }
        predicted = np.array([found[passes] for passes in self._passes])
        return widened(predicted, self.present, self.data.n_classes, response)

    def trouble(self, index: int) -> str:
        most, history = self.learners[index].max_iter, self.history
        if history.stop(most).value > 2 * max(history.values[0], 1) and not history.validate:
            return f"ended with a higher loss than it began with. {history.cause[:-1]}"
        if history.converged and len(history.values) <= most:
            return ""
        return f"had not converged after {min(most, len(history.values))} passes; raise max_iter"

    def model(self, index: int) -> Any:
        learner, problem, history = self.learners[index], self.problem, self.history
        stop, memory = history.stop(learner.max_iter), problem.memory()
        coefs, intercepts = problem.layers(stop.weights)
        curve = getattr(self.earlier, "loss_curve_", []) + [
            value * problem.units.loss for value in history.values[: stop.passes]
        ]
        scores = history.scores[: stop.passes] or None
        if stop.passes < len(history.values):
            memory = memory._replace(moments=[], steps=0)
        return learner.fitted(
            self.data,
            **({} if self.data.classes is None else {"classes_": self.data.classes[self.present]}),
            coefs_=coefs,
            intercepts_=intercepts,
            n_layers_=len(coefs) + 1,
            n_outputs_=len(intercepts[-1]),
            n_iter_=stop.passes,
            t_=getattr(self.earlier, "t_", 0) + stop.passes * len(problem.examples.rows),
            loss_=curve[-1],
            loss_curve_=curve,
            best_loss_=None if scores else min(curve),
            validation_scores_=scores,
            best_validation_score_=scores and max(scores),
            training_state_=stored(memory),
        )


class Recipes(Iterated):
    shares = "one run per fold for every number of epochs"
    path_parameters = frozenset({"max_iter"})
    takes_sparse = True
    takes_several_targets = True

    def training_matrix(self, X: Any) -> Matrix:
        X = self.matrix(X)
        return densify(X) if sparse.issparse(X) and X.shape[0] * X.shape[1] <= 2**17 else X

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return RecipePath(data, rows, learners)

    def streams(self, learner: Any) -> bool:
        return not learner.early_stopping and getattr(learner, "class_weight", None) is None

    def streamed_path(
        self, data: Data, rows: Rows, learners: Sequence[Any], total: Total, spreads: Moments
    ) -> Path:
        return RecipePath(data, rows, learners, streamed=(total, spreads.weight))
