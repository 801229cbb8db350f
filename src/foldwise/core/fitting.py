"""Fitting any estimator or pipeline with the arguments that it takes."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sklearn.pipeline import Pipeline


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Without evaluating annotations, which may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@cache
def takes(kind: Any, argument: str, *, or_any: bool = False) -> bool:
    """Whether a class's `fit` names an argument or, with `or_any`, has `**kwargs`."""
    parameters = parameters_of(kind.fit)
    return argument in parameters or (
        or_any and any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    )


def fit_with_unlabelled(model: Any, X: Any, y: Any, unlabelled: Any, **arguments: Any) -> Any:
    """The unlabelled rows go through a pipeline's steps, to a last step that takes them."""
    if unlabelled is None or not isinstance(model, Pipeline):
        if unlabelled is not None and takes(model.__class__, "unlabelled"):
            arguments["unlabelled"] = unlabelled
        return model.fit(X, y, **arguments)
    name, last = model.steps[-1]
    own = {
        key.partition("__")[2]: arguments.pop(key) for key in list(arguments) if key.startswith(f"{name}__")
    }
    if any(step not in (None, "passthrough") for _, step in model.steps[:-1]):
        before = model[:-1]
        X, unlabelled = before.fit_transform(X, y, **arguments), before.transform(unlabelled)
        model.steps[:-1] = before.steps
    fit_with_unlabelled(last, X, y, unlabelled, **own)
    return model
