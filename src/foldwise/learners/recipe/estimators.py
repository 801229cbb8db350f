"""Recipes as scikit-learn estimators."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import DivergenceError, InputError, ParameterError
from foldwise.core.family import Data, Response
from foldwise.core.learner import Learner, LogProbabilities
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import working
from foldwise.learners.recipe.family import RecipePath, Recipes
from foldwise.learners.recipe.history import RUNAWAY
from foldwise.learners.recipe.optimizers import ClosedForm, Optimizer, suited_to
from foldwise.learners.recipe.parts import L2, Linear, Model, Penalty
from foldwise.learners.recipe.problem import Problem, Recipe, recalled
from foldwise.learners.recipe.scores import scores_of
from foldwise.losses.distances import Squared
from foldwise.losses.likelihoods import Gaussian, LogLoss, Softmax, log_loss_of
from foldwise.losses.loss import Loss
from foldwise.losses.responses import respond

_RISES = 20
STOPPING = {
    "max_iter": rules.whole(1),
    "tol": rules.number(),
    "early_stopping": rules.BOOLEAN,
    "validation_fraction": rules.BELOW_ONE,
    "n_iter_no_change": rules.whole(1) | rules.one_of(np.inf),
    "random_state": rules.SEED,
}


def _takes_pieces(learner: Trained) -> bool:
    optimizer = learner.parts().optimizer
    if not getattr(optimizer, "is_stochastic", False):
        raise AttributeError("partial_fit needs a minibatch optimizer: SGD or Adam.")
    return True


class Trained(Learner):
    """What recipes and their presets share."""

    coefs_: list[Floats]
    intercepts_: list[Floats]

    def parts(self) -> Recipe:
        """With None for a loss or an optimizer that is left to us."""
        raise NotImplementedError

    def recipe(self, count: int) -> Recipe:
        """Complete and checked, for that many classes or targets."""
        recipe = self.parts()
        name = type(self).__name__
        classifies = isinstance(self, ClassifierMixin)
        loss = recipe.loss or (log_loss_of(count) if classifies else Squared())
        if loss.for_classes not in (None, classifies):
            kind = "classes" if loss.for_classes else "numbers"
            raise ParameterError(f"{name} cannot use the {type(loss).__name__} loss, which is for {kind}.")
        loss = loss.sized(1 if classifies and count == 2 and not isinstance(loss, Softmax) else count)
        loss.__dict__["for_classes"] = classifies
        recipe = recipe._replace(loss=loss)
        optimizer = recipe.optimizer or suited_to(recipe)
        objection = optimizer.objection(recipe)
        if self.early_stopping and isinstance(optimizer, ClosedForm):
            objection = "it has no passes to stop early. Choose GradientDescent, SGD or Adam"
        if objection:
            raise ParameterError(f"{type(optimizer).__name__} cannot fit this recipe: {objection}.")
        return recipe._replace(optimizer=optimizer)

    def merit(self, problem: Problem, scores: Floats, y: Floats, weight: Floats) -> float:
        """On the rows set aside for early stopping. Higher is better, and `tol` is a small change."""
        loss = problem.recipe.loss
        total = loss.at(scores.T, y, weight)[0] + loss.offset(y, weight)
        return -total / float(weight.sum()) / problem.units.loss

    def _scores(self, X: Any) -> Floats:
        rows = self._rows(X)
        return scores_of(rows, self.coefs_, self.intercepts_, self.parts().model.activation)

    def _respond(self, X: Any, response: Response) -> Array:
        scores = self._scores(X)
        return respond(scores, self.recipe(len(getattr(self, "classes_", [0]))).loss, response)

    def _learn_more(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        self.check_parameters()
        if self.early_stopping:
            raise ParameterError("partial_fit does not support early_stopping=True.")
        is_fitted = hasattr(self, "coefs_")
        with working():
            data = self.family.load(
                self, self._rows(X) if is_fitted else X, y, {"sample_weight": sample_weight}
            )
            if data.classes is not None:
                data = _among(data, classes, getattr(self, "classes_", None))
            elif is_fitted and self.recipe(data.y[0].size).loss.outputs != self.n_outputs_:
                raise InputError("y has another number of targets than the earlier calls had.")
            fitted = RecipePath(data, np.arange(len(data.y)), [self], piece_of=self).model(0)
        # A stream's targets may shift, which raises the loss once. Only a runaway raises it again and again.
        curve = np.array(fitted.loss_curve_[-_RISES - 1 :])
        if (
            len(curve) > _RISES
            and (curve[1:] > curve[:-1]).all()
            and curve[-1] > RUNAWAY * abs(min(fitted.loss_curve_))
        ):
            raise DivergenceError(
                f"Training diverged: the loss has risen in each of the last {_RISES} calls, to "
                f"{curve[-1]:.2g}. "
                "Lower the learning rate."
            )
        self.__dict__.update(vars(fitted))
        return self

    def check_fitted_state(self) -> None:
        count = len(self.classes_) if isinstance(self, ClassifierMixin) else self.n_outputs_
        recipe = self.recipe(1 if isinstance(self.parts().loss, Gaussian) else count)
        widths = list(pairwise([self.n_features_in_, *recipe.model.hidden, recipe.loss.outputs]))
        for coefs, intercepts, shape in zip(self.coefs_, self.intercepts_, widths, strict=True):
            require_array(coefs, np.float64, *shape)
            require_array(intercepts, np.float64, shape[1])
        memory = recalled(self)
        require(memory is not None, "the training state is missing")
        assert memory is not None
        for array in (*memory.summary[1:], *memory.units[:2]):
            require_array(array, np.float64, self.n_features_in_)
        for array in memory.units[2:4]:
            require_array(array, np.float64, recipe.loss.outputs)


def _among(data: Data, given: Any, known: Array | None) -> Data:
    """A piece of a stream, with its labels as positions among all the stream's classes."""
    if given is None and known is None:
        raise InputError("classes must be passed on the first call to partial_fit.")
    classes = np.unique(given) if known is None else known
    if given is not None and not np.array_equal(np.unique(given), classes):
        raise InputError(f"classes={given!r} is not the same as on the last call to partial_fit: {known!r}.")
    assert data.classes is not None
    if len(classes) < 2 or not set(data.classes.tolist()) <= set(classes.tolist()):
        raise InputError(
            f"classes must list two or more, and all of y's. It is {classes}, and y has {data.classes}."
        )
    return replace(data, y=np.searchsorted(classes, data.classes)[data.y], classes=classes)


class TrainedRegressor(RegressorMixin, Trained):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._respond(X, "predict")

    @available_if(_takes_pieces)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows, from where the last call or `fit` ended."""
        return self._learn_more(X, y, sample_weight)


def _gives_probabilities(learner: Trained) -> bool:
    loss = learner.parts().loss
    if isinstance(loss, Loss) and not isinstance(loss, LogLoss) and type(loss).predict is Loss.predict:
        raise AttributeError(f"The {type(loss).__name__} loss gives no probabilities.")
    return True


class TrainedClassifier(LogProbabilities, ClassifierMixin, Trained):  # type: ignore[misc]
    classes_: Array

    def predict(self, X: Any) -> Array:
        positions = self._respond(X, "predict")
        return self.classes_[positions]

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._respond(X, "predict_proba")

    @available_if(_takes_pieces)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows, from where the last call or `fit` ended. A first call lists `classes`."""
        return self._learn_more(X, y, sample_weight, classes)


def _part(kind: type, example: str) -> Rule:
    return rules.NONE | rules.instance(kind, f"a part from foldwise.recipe, such as {example}")


class _Assembled(Trained):
    rules: ClassVar[dict[str, Rule]] = {
        "model": _part(Model, "Linear()"),
        "loss": _part(Loss, "Huber()"),
        "penalty": _part(Penalty, "L2(0.01)"),
        "optimizer": _part(Optimizer, "Adam()"),
        **STOPPING,
    }

    def __init__(
        self,
        model: Model | None = None,
        loss: Loss | None = None,
        penalty: Penalty | None = None,
        optimizer: Optimizer | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def parts(self) -> Recipe:
        return Recipe(self.model or Linear(), self.loss, self.penalty or L2(0.0), self.optimizer)

    @property
    def coef_(self) -> Floats:
        """Of a linear model, shaped as scikit-learn's are."""
        if len(self.coefs_) > 1:
            raise AttributeError("Only a Linear model has coef_. See coefs_.")
        lone = self.n_outputs_ == 1 and not isinstance(self, ClassifierMixin)
        return self.coefs_[0][:, 0] if lone else self.coefs_[0].T

    @property
    def intercept_(self) -> Any:
        return self.intercepts_[0][0] if self.coef_.ndim == 1 else self.intercepts_[0]


class RecipeRegressor(TrainedRegressor, _Assembled):
    """Minimizes a model's mean loss plus a penalty. The parts come from `foldwise.recipe`.

    Args:
        model: By default `Linear()`.
        loss: By default `Squared()`.
        penalty: By default none.
        optimizer: By default the most exact one that suits the other parts.
        max_iter: The most epochs or iterations. A sweep scores all its values from one run.
        tol: A method on all rows stops when no standardized gradient is larger. A minibatch method stops
            when more than `n_iter_no_change` epochs in a row gain less, as a share of a constant's loss.
        early_stopping: Watch the loss on `validation_fraction` of the rows, and deliver the best pass.
    """

    family = Recipes()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With the Gaussian loss, `return_std` adds each row's standard deviation."""
        if not return_std:
            return super().predict(X)
        if not isinstance(self.loss, Gaussian):
            raise ParameterError("return_std needs loss=Gaussian(), which learns the spread.")
        scores = self._scores(X)
        return scores[:, 0], np.exp(np.minimum(scores[:, 1], 700))


class RecipeClassifier(TrainedClassifier, _Assembled):
    """As `RecipeRegressor`, with `Logistic` by default for two classes and `Softmax` for more."""

    family = Recipes()

    def decision_function(self, X: Any) -> Floats:
        return self._respond(X, "decision_function")
