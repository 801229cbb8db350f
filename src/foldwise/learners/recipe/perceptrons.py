"""Multilayer perceptrons: presets of the recipe, with scikit-learn's parameters."""

from typing import Any, ClassVar

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.rules import Rule
from foldwise.learners.recipe.estimators import STOPPING, Trained, TrainedClassifier, TrainedRegressor
from foldwise.learners.recipe.family import Recipes
from foldwise.learners.recipe.optimizers import AUTO, LBFGS, SGD, Adam, Optimizer
from foldwise.learners.recipe.parts import L2, Multilayer
from foldwise.learners.recipe.problem import Problem, Recipe
from foldwise.losses.likelihoods import Poisson
from foldwise.losses.responses import respond
from foldwise.stats.metrics import find_metric

_RULES = {
    **Multilayer.rules,
    **STOPPING,
    "solver": rules.one_of("adam", "sgd", "lbfgs"),
    "alpha": rules.number(),
    "batch_size": rules.whole(1) | AUTO,
    "learning_rate": rules.one_of("constant", "invscaling", "adaptive"),
    "learning_rate_init": rules.POSITIVE,
    "power_t": rules.number(),
    **dict.fromkeys(["shuffle", "nesterovs_momentum", "warm_start"], rules.BOOLEAN),
    "verbose": rules.VERBOSE,
    **dict.fromkeys(["momentum", "beta_1", "beta_2"], rules.BELOW_ONE),
    "epsilon": rules.POSITIVE,
    "max_fun": rules.whole(1),
    "average": rules.BOOLEAN,
}


class _BesideABatch(L2):
    """scikit-learn's alpha stands beside the sum of a batch's losses."""

    def strengths(self, batch_weight: float) -> tuple[float, float]:
        return 0.0, self.alpha / batch_weight


class _Perceptron(Trained):
    def parts(self) -> Recipe:
        loss: Any = Poisson() if getattr(self, "loss", None) == "poisson" else None
        model = Multilayer(self.hidden_layer_sizes, self.activation)
        return Recipe(model, loss, _BesideABatch(self.alpha), self._optimizer())

    def _optimizer(self) -> Optimizer:
        if self.solver == "lbfgs":
            return LBFGS(self.max_fun)
        common = {"batch_size": self.batch_size, "shuffle": self.shuffle, "average": self.average}
        if self.solver == "adam":
            return Adam(
                self.learning_rate_init,
                beta_1=self.beta_1,
                beta_2=self.beta_2,
                epsilon=self.epsilon,
                **common,
            )
        return SGD(
            self.learning_rate_init,
            momentum=self.momentum,
            nesterov=self.nesterovs_momentum,
            schedule=self.learning_rate,
            power=self.power_t,
            **common,
        )


class MLPRegressor(TrainedRegressor, _Perceptron):
    """A dense network, with the parameters and attributes of scikit-learn's.

    It trains on standardized columns and targets, so their units do not matter, and `coefs_` are for the
    data as it is. `average` delivers the mean of the weights over the last epoch.
    """

    family = Recipes()
    rules: ClassVar[dict[str, Rule]] = {**_RULES, "loss": rules.one_of("squared_error", "poisson")}

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 0.0001,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-08,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        average: bool = False,
    ) -> None:
        self._keep(locals())

    def merit(self, problem: Problem, scores: Floats, y: Floats, weight: Floats) -> float:
        """R2."""
        predicted = problem.recipe.loss.predict(scores)
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = find_metric("r2", "regression").terms(y.T, predicted[None], weight, 0)[0]
        return float(np.nan_to_num(1 - np.average(terms, weights=weight)))

    @property
    def out_activation_(self) -> str:
        return "exp" if self.n_outputs_ and self.loss == "poisson" else "identity"


class MLPClassifier(TrainedClassifier, _Perceptron):
    """As `MLPRegressor`, for classes."""

    family = Recipes()
    rules: ClassVar[dict[str, Rule]] = _RULES

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 0.0001,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-08,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        average: bool = False,
    ) -> None:
        self._keep(locals())

    def merit(self, problem: Problem, scores: Floats, y: Floats, weight: Floats) -> float:
        """Accuracy."""
        return float(np.average(respond(scores, problem.recipe.loss, "predict") == y[0], weights=weight))

    @property
    def out_activation_(self) -> str:
        return "logistic" if self.n_outputs_ == 1 else "softmax"
