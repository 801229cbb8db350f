"""A recipe on rows that are too many to hold. Each iteration or epoch takes one pass for the gradient.

Minibatches come from the sample, and each step adds how the gradient of all the rows differed from the
sample's at the last pass, as in SVRG (Johnson and Zhang, 2013). So they descend the loss of all the rows,
however those are sorted or cut up.
"""

from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.family import Data
from foldwise.learners.iterated import Total
from foldwise.learners.recipe.optimizers import LBFGS, ClosedForm
from foldwise.learners.recipe.problem import ROWS_AT_ONCE, Examples, Problem, Recipe, network_for, targets_for
from foldwise.learners.recipe.scaling import Units
from foldwise.solvers.minibatch import updates

_FEWEST_STEPS = 100
"""For each pass, which costs far more than they do."""


def _sums(recipe: Recipe, units: Units, present: Rows, matrices: list[Floats], data: Data, rows: Rows) -> Any:
    """The rows' number, their loss, and its gradient."""
    examples = Examples(data.X, targets_for(data, present, recipe.loss), None, rows)
    network = network_for(recipe, examples, units, min(len(rows), ROWS_AT_ONCE), np.float64)
    network.move_to(network.packed(matrices))
    loss = network.run(rows, updates.Rule(updates.ADD_UP), 1.0)
    loss += recipe.loss.offset(examples.y[:, rows], examples.shares)
    return len(rows), loss, network.unpacked(network.parameters.velocity)


class StreamedProblem(Problem):
    def __init__(
        self, total: Total, count: float, present: Rows, recipe: Recipe, examples: Examples, random: Any
    ) -> None:
        closed = isinstance(recipe.optimizer, ClosedForm)
        super().__init__(
            recipe._replace(optimizer=LBFGS()) if closed else recipe,
            examples,
            random,
            scale=count / len(examples.rows),
        )
        self.total, self.present = total, present

    def evaluate(self, weights: Array, rows: Rows | None = None) -> tuple[float, Array]:
        if rows is not None:
            return super().evaluate(weights, rows)
        network, penalized = self.network, self.network.parameters.penalized
        count, loss, slopes = self.total(
            partial(_sums, self.recipe, self.units, self.present, network.unpacked(weights))
        )
        unit = count * self.units.loss
        gradient = network.packed([slope / unit for slope in slopes])
        return loss / unit + self.penalty(weights), gradient + self.l2 * penalized * penalized * weights

    def epoch(self, order: Rows, rule: updates.Rule) -> tuple[float, Array]:
        order = np.tile(order, -(-_FEWEST_STEPS * self.size // len(order)))
        weights = super().epoch(order, rule._replace(drifts=True))[1].copy()
        value, gradient = self.evaluate(weights)
        with self.probing():
            self.network.parameters.drift[:] = gradient - super().evaluate(weights)[1]
        return value, weights
