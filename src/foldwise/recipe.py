"""The parts of `RecipeRegressor` and `RecipeClassifier`: models, losses, penalties and optimizers."""

from foldwise.learners.recipe.optimizers import LBFGS, SGD, Adam, ClosedForm, GradientDescent
from foldwise.learners.recipe.parts import L1, L2, ElasticNet, Linear, Multilayer
from foldwise.losses.checking import check_gradient
from foldwise.losses.distances import Absolute, Hinge, Huber, Quantile, Squared
from foldwise.losses.likelihoods import Gamma, Gaussian, Logistic, Poisson, Softmax
from foldwise.losses.loss import Loss

__all__ = [
    "L1",
    "L2",
    "LBFGS",
    "SGD",
    "Absolute",
    "Adam",
    "ClosedForm",
    "ElasticNet",
    "Gamma",
    "Gaussian",
    "GradientDescent",
    "Hinge",
    "Huber",
    "Linear",
    "Logistic",
    "Loss",
    "Multilayer",
    "Poisson",
    "Quantile",
    "Softmax",
    "Squared",
    "check_gradient",
]
