"""Turn an estimator and a grid into each candidate's flat list of unfitted steps.

It does what `clone(estimator).set_params(**params)` does, but a step that candidates set alike is made
once. That is both what shows which work they share and what keeps a small search quick.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from foldwise.core.errors import ParameterError
from foldwise.core.family import own_family
from foldwise.core.learner import Learner
from foldwise.core.part import Part

_SCALARS = (float, int, str, type(None), np.generic)


def key_of(value: Any) -> Hashable:
    """Equal for values that are surely the same setting. 1 and 1.0 are not: one is a count, one a share."""
    if isinstance(value, _SCALARS):
        return id(type(value)), value
    if isinstance(value, Part):
        return id(type(value)), *((name, key_of(setting)) for name, setting in vars(value).items())
    return tuple(map(key_of, value)) if type(value) in (tuple, list) else id(value)


def _is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def _opens(estimator: Any) -> bool:
    """Whether a pipeline is the plain kind, whose steps we can fit one by one."""
    if type(estimator) is not Pipeline or not estimator.steps:
        return False
    # Every pipeline names X_val by default.
    transforms_arguments = set(estimator.transform_input or ()) - {"X_val"}
    return not transforms_arguments and not _is_skipped(estimator.steps[-1][1])


def _flattened(estimator: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not _opens(estimator):
        yield prefix, estimator
        return
    for name, step in estimator.steps:
        if not _is_skipped(step):
            yield from _flattened(step, f"{prefix}{name}__")


def _with_steps(pipeline: Any, steps: list[tuple[str, Any]]) -> Any:
    """A shallow copy. `copy.copy` would go through scikit-learn's slow pickling hooks."""
    shell = object.__new__(Pipeline)
    vars(shell).update(vars(pipeline), steps=steps)
    return shell


def _assembled(estimator: Any, parts: Iterator[Any]) -> Any:
    if not _opens(estimator):
        return next(parts)
    return _with_steps(
        estimator,
        [(name, step if _is_skipped(step) else _assembled(step, parts)) for name, step in estimator.steps],
    )


@dataclass(frozen=True)
class Blueprint:
    """One candidate. Its steps are shared with others, so they are never fitted themselves."""

    params: dict[str, Any]
    estimator: Any
    prefixes: tuple[str, ...]
    steps: tuple[Any, ...]

    @property
    def learner(self) -> Any:
        return self.steps[-1]

    def assemble(self, fitted: Iterable[Any]) -> Any:
        """The candidate's own shape of pipeline, holding these steps."""
        return _assembled(self.estimator, iter(fitted))


class _Maker:
    """Sets parameters, and gives the same object for the same settings."""

    def __init__(self) -> None:
        self.made: dict[Hashable, Any] = {}

    def configured(self, estimator: Any, params: Mapping[str, Any]) -> Any:
        if not params:
            return estimator
        key = id(estimator), *((name, key_of(value)) for name, value in params.items())
        if key not in self.made:
            self.made[key] = self._make(estimator, params)
        return self.made[key]

    def _make(self, estimator: Any, params: Mapping[str, Any]) -> Any:
        if (
            isinstance(estimator, Learner)
            and own_family(estimator)
            and params.keys() <= estimator.rules.keys()
        ):
            return estimator.with_values(**params)
        if type(estimator) is Pipeline:
            own: dict[str, dict[str, Any]] = {name: {} for name, _ in estimator.steps}
            for name, value in params.items():
                step, _, rest = name.partition("__")
                own.setdefault(step, {})[rest] = value
            if len(own) == len(estimator.steps):
                steps = [(name, own[name].pop("", step)) for name, step in estimator.steps]
                return _with_steps(
                    estimator, [(name, self.configured(step, own[name])) for name, step in steps]
                )
        if _is_skipped(estimator):
            raise ParameterError(f"Cannot set {', '.join(params)} on a step that is {estimator!r}.")
        return clone(estimator).set_params(**clone(dict(params), safe=False))


def make_blueprints(estimator: Any, grid: Any) -> list[Blueprint]:
    maker, blueprints = _Maker(), []
    for params in ParameterGrid({} if grid is None else grid):
        candidate = maker.configured(estimator, params)
        prefixes, steps = zip(*_flattened(candidate, ""), strict=True)
        if not hasattr(steps[-1], "fit"):
            raise ParameterError(f"The estimator must be an object with a fit method. Got {steps[-1]!r}.")
        blueprints.append(Blueprint(params, candidate, prefixes, steps))
    if not blueprints:
        raise ParameterError("The grid has no candidates.")
    return blueprints
