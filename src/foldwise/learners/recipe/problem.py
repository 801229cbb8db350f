"""One recipe on one training set, as a function to minimize."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.packing import NO_WEIGHT
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data
from foldwise.core.training import weights_of
from foldwise.learners.recipe.parts import Linear, Model, Penalty
from foldwise.learners.recipe.scaling import Summary, Units, inverse
from foldwise.losses.likelihoods import Softmax
from foldwise.losses.loss import Loss
from foldwise.solvers.minibatch import updates
from foldwise.solvers.minibatch.batches import Cost
from foldwise.solvers.minibatch.network import Network, inputs_of

_BULK = 25
"""No training value of a network's column is more than five units from its mean."""
_FEWEST_TO_SCALE = 20
ROWS_AT_ONCE = 256


class Recipe(NamedTuple):
    model: Model
    loss: Loss
    penalty: Penalty
    optimizer: Any


class Examples(NamedTuple):
    """`y` is (targets, rows of X), and only `rows`, which all have some weight, are learned from."""

    X: Matrix
    y: Floats
    weight: Floats | None
    rows: Rows

    @property
    def shares(self) -> Floats:
        return weights_of(self.rows, self.weight)


class Memory(NamedTuple):
    """What `partial_fit` goes on from. `moments` holds the optimizer's two sets of matrices, if any."""

    summary: Summary
    units: Units
    moments: list[list[Array]]
    steps: int
    rate: float
    seed: int


def targets_for(data: Data, present: Rows, loss: Loss) -> Floats:
    if data.classes is None:
        return np.array(data.y.reshape(len(data.y), -1).T, order="C")
    if isinstance(loss, Softmax):
        return np.searchsorted(present, data.y)[None].astype(np.float64)
    return np.asarray(data.y == present[-loss.outputs :, None], np.float64)


def network_for(recipe: Recipe, examples: Examples, units: Units, size: int, dtype: type) -> Network:
    (model, loss, *_), (X, y, weight, _) = recipe, examples
    shares = NO_WEIGHT if weight is None else read_only(weight)
    return Network(
        [X.shape[1], *model.hidden, loss.outputs],
        model.activation,
        inputs_of(X, units.origin, units.factor),
        loss,
        Cost(loss.formula, loss.setting, y, shares, *units[2:4], bool(model.fit_intercept)),
        size,
        dtype,
    )


class Problem:
    """The objective is (mean loss + penalty) / units.loss, over the flat weights of `network`.

    One batch of all rows is summed in float64. Minibatches are float32, whose rounding their noise hides.
    """

    def __init__(
        self, recipe: Recipe, examples: Examples, random: Any, earlier: Any = None, scale: float = 1.0
    ) -> None:
        """`earlier` is the estimator, if this is a `partial_fit`.

        The examples stand for `scale` times as many.
        """
        self.recipe, self.examples, self.random = recipe, examples, random
        (model, loss, penalty, optimizer), (X, y, weight, rows) = recipe, examples
        memory = recalled(earlier)
        self.mass = float(examples.shares.sum())
        self.offset = loss.offset(y[:, rows], examples.shares)
        self.size = min(optimizer.rows_per_step(model, X, rows) or len(rows), len(rows))
        self.batch_weight = self.mass * self.size / len(rows)
        self.l1, self.l2 = penalty.strengths(self.batch_weight * (scale if self.size == len(rows) else 1))
        self.summary = Summary.of(X, weight, rows)
        self.summary = memory.summary.joined(self.summary) if memory else self.summary
        # A target that was constant left no unit to go on in.
        keeps_units = memory and memory.units.units.any()
        self.units = self._units(
            memory.units[2:] if memory and keeps_units else self._of_scores(earlier is not None)
        )
        self.network = network = network_for(
            recipe,
            examples,
            self.units,
            self.size if optimizer.is_stochastic else min(len(rows), ROWS_AT_ONCE),
            np.float64 if self.size == len(rows) else np.float32,
        )
        widths = list(network.widths)
        self._penalize(widths)
        self.steps, self.rate = (memory.steps, memory.rate) if memory else (0, np.inf)
        start = (
            memory.units.inward(earlier.coefs_, earlier.intercepts_)
            if memory
            else model.start(widths, random)
        )
        network.move_to(network.packed(start))
        for moment, matrices in zip(self._moments, memory.moments if memory else (), strict=False):
            moment[:] = network.packed(matrices)

    @property
    def _moments(self) -> list[Array]:
        return [self.network.parameters.velocity, self.network.parameters.squares]

    def _of_scores(self, is_a_piece: bool) -> tuple[Floats, Floats, float]:
        """Levels, units and the loss's unit. A first small piece of a stream says too little of them."""
        loss = self.recipe.loss
        y = self.examples.y[:, self.examples.rows]
        shares = self.examples.shares
        levels, plain = np.zeros(loss.outputs), (np.ones(loss.outputs), 1.0)
        if is_a_piece and (loss.for_classes or len(shares) < _FEWEST_TO_SCALE or not np.ptp(y)):
            return levels, *plain
        if self.recipe.model.fit_intercept:
            levels = loss.best_constant(y, shares)
        return levels, *(plain if loss.for_classes else loss.scales(y, shares, levels))

    def _units(self, of_scores: tuple[Any, ...]) -> Units:
        model, (_, units, of_loss) = self.recipe.model, of_scores
        origin = self.summary.origin(sparse.issparse(self.examples.X)) * bool(model.fit_intercept)
        if isinstance(model, Linear):
            # This makes the diagonal of the Hessian about one.
            squares = self.summary.squares(origin, 4 * max(self.batch_weight, self.size))
            squares += self.l2 * units.max() ** 2 / of_loss
        else:
            squares = self.summary.squares(origin, _BULK)
        return Units(origin, inverse(np.sqrt(squares)), *of_scores)

    def _penalize(self, widths: list[int]) -> None:
        matrices = [np.vstack([np.ones((a, b)), np.zeros(b)]) for a, b in pairwise(widths)]
        if isinstance(self.recipe.model, Linear):
            root = np.sqrt(self.units.loss)
            matrices[0][:-1] = np.minimum(np.outer(self.units.factor, self.units.units / root), 1e30)
            self.l1 /= root
        self.network.parameters.penalized[:] = self.network.packed(matrices)

    def penalty(self, weights: Array) -> float:
        if not (self.l1 or self.l2):
            return 0.0
        sizes = weights * self.network.parameters.penalized
        of_l1 = self.l1 and self.l1 * float(np.abs(sizes).sum())
        return of_l1 + (self.l2 and self.l2 * float(sizes @ sizes) / 2)

    def value(self, total: float, weights: Array) -> float:
        """The objective, from the sum of the rows' losses."""
        return (total + self.offset) / self.mass / self.units.loss + self.penalty(weights)

    def evaluate(self, weights: Array, rows: Rows | None = None) -> tuple[float, Array]:
        """The objective, and the gradient of all of it but the L1 penalty, on all rows or a few."""
        rows = self.examples.rows if rows is None else rows
        parameters = self.network.parameters
        self.network.move_to(weights)
        parameters.velocity[:] = 0
        factor = len(self.examples.rows) / len(rows) / self.mass / self.units.loss
        total = self.network.run(rows, updates.Rule(updates.ADD_UP), factor)
        pull = self.l2 * parameters.penalized * parameters.penalized * weights
        return self.value(total, weights), parameters.velocity + pull

    @contextmanager
    def probing(self) -> Iterator[Array]:
        """Gives the weights, and lets `evaluate` run without disturbing the training."""
        parameters = self.network.parameters
        weights, velocity = parameters.weights.copy(), parameters.velocity.copy()
        yield weights
        self.network.move_to(weights)
        parameters.velocity[:] = velocity

    def glance(self) -> float:
        """About what the objective now is, from a few rows."""
        rows = self.examples.rows[:: len(self.examples.rows) // ROWS_AT_ONCE + 1].copy()
        with self.probing() as weights:
            return abs(self.evaluate(weights, rows)[0]) * len(self.examples.rows) / len(rows)

    def epoch(self, order: Rows, rule: updates.Rule) -> tuple[float, Array]:
        """One step for each batch: the objective on the way, and the weights after it or their average."""
        parameters, steps = self.network.parameters, -(-len(order) // self.size)
        rule = rule._replace(l1=float(self.l1), l2=float(self.l2))
        total = self.network.run(order, rule, 1 / self.batch_weight / self.units.loss, self.steps)
        weights = parameters.weights
        counted = steps if self.steps else steps * (steps + 1) / 2
        self.steps += steps
        if rule.averages:
            # What the L1 penalty has set to zero stays so.
            weights = parameters.sums * (weights != 0) / counted
            parameters.sums[:] = 0
        return self.value(total, weights), weights

    def layers(self, weights: Array) -> tuple[list[Floats], list[Floats]]:
        return self.units.outward(self.network.unpacked(weights))

    def memory(self) -> Memory:
        used = self._moments[: self.recipe.optimizer.moments]
        moments = [[one.astype(np.float32) for one in self.network.unpacked(flat)] for flat in used]
        return Memory(
            self.summary, self.units, moments, self.steps, self.rate, int(self.random.randint(2**31 - 1))
        )


def stored(memory: Memory) -> dict[str, Any]:
    """In the plain types that a model file holds."""
    return memory._asdict() | {"summary": tuple(memory.summary), "units": tuple(memory.units)}


def recalled(estimator: Any) -> Memory | None:
    if (state := getattr(estimator, "training_state_", None)) is None:
        return None
    return Memory(**state | {"summary": Summary(*state["summary"]), "units": Units(*state["units"])})
