"""A portfolio's candidates as a reader knows them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.preprocessing import PolynomialFeatures

from foldwise.learners.blend import Blend
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.logged import LogTarget
from foldwise.tables.features.shapes import Bends
from foldwise.tables.features.word_steps import Words

_TERMS = {PolynomialFeatures: "Polynomial ", NystromFeatures: "Nyström kernel ", Bends: "Piecewise "}


_KINDS = {
    "Blend": "the blend",
    "Constant": "a constant",
    "Words": "a linear model of the words",
    "MultiInstance": "a model of whole bags",
    "LabelSpreading": "labels spread to like rows",
    "Piecewise": "a linear model with bends",
    "Polynomial": "a polynomial",
    "Nyström": "a kernel model",
    "SV": "a support vector machine",
    "L1": "a sparse linear model",
    "Lasso": "a sparse linear model",
    "Ridge": "a linear model",
    "Logistic": "a linear model",
    "DecisionTree": "a decision tree",
    "Generative": "a bell curve for each class",
    "KNeighbors": "nearest neighbours",
    "RandomForest": "a random forest",
    "HistGradient": "boosted trees",
    "MLP": "a neural network",
}


class Choice(NamedTuple):
    model: str
    params: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.model} ({self.settings})" if self.params else self.model

    @property
    def in_words(self) -> str:
        """Its kind, for a reader who knows no class names."""
        return next((words for start, words in _KINDS.items() if self.model.startswith(start)), self.model)

    @property
    def settings(self) -> str:
        return ", ".join(
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.params.items()
        )


def choice_of(params: Mapping[str, Any]) -> Choice:
    learner, suffix = params["learn"], ""
    if isinstance(learner, Blend):
        return Choice("Blend", {"members": len(learner.members)})
    if isinstance(learner, LogTarget):
        learner, suffix = learner.regressor, " of the log"
    name = type(learner).__name__.replace("Recipe", "MLP")
    if name.startswith("Constant"):
        return Choice("Constant", {})
    prefix = _TERMS.get(type(params.get("terms")), "") + "L1 " * bool(getattr(learner, "l1_share", 0))
    if isinstance(words := params.get("source"), Words):
        prefix = "Words (telling) " if words.telling else "Words "
    settings = {key.rpartition("__")[2]: value for key, value in params.items() if "__" in key}
    return Choice(prefix + name + suffix, settings)
