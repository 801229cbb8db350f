"""Group candidates by the work that they share: a tree of preprocessing steps, with paths at its nodes."""

import copy
import inspect
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from foldwise.core.errors import ParameterError
from foldwise.core.family import Candidate, Data, Family
from foldwise.core.fitting import takes
from foldwise.selection.planning.blueprints import Blueprint, key_of
from foldwise.selection.planning.refit import Refit
from foldwise.selection.sample import Sample, guarded

_REFIT = Refit()


@dataclass(eq=False)
class Preparation:
    """Candidates, by number, that share one `prepare`, and the lists of them that share one `solve`."""

    family: Family[Any]
    prefix: str
    """Of the learner's arguments to `fit`."""
    weighted: bool
    members: dict[int, Candidate] = field(default_factory=dict)
    paths: dict[Hashable, list[int]] = field(default_factory=dict)

    @property
    def learner(self) -> Any:
        return next(iter(self.members.values())).learner

    def load(self, sample: Sample) -> Data:
        taken = {
            "sample_weight": sample.weight if self.weighted else None,
            "unlabelled": sample.unlabelled if self.semi_supervised else None,
        }
        arguments = {name: one for name, one in taken.items() if one is not None} | sample.params_of(
            self.prefix
        )
        return self.family.load(self.learner, guarded(sample.X), sample.y, arguments)

    @property
    def semi_supervised(self) -> bool:
        return takes(self.learner.__class__, "unlabelled")

    def candidates(self, numbers: Sequence[int]) -> list[Candidate]:
        chosen = [self.members[number] for number in numbers]
        # As with `clone`, every fit starts from the same random state.
        return (
            copy.deepcopy(chosen)
            if isinstance(getattr(chosen[0].learner, "random_state", None), np.random.RandomState)
            else chosen
        )

    @property
    def shares_across_folds(self) -> bool:
        return self.family.across_folds and not is_pairwise(self)

    def numbers(self) -> Iterator[int]:
        return iter(self.members)

    def only(self, numbers: set[int]) -> "Preparation":
        paths = {key: [number for number in path if number in numbers] for key, path in self.paths.items()}
        members = {number: one for number, one in self.members.items() if number in numbers}
        return replace(self, members=members, paths={key: path for key, path in paths.items() if path})


@dataclass
class Stage:
    """A step that is fitted once in each fold, and all that comes after it. The root has no step."""

    step: Any = None
    prefix: str = ""
    is_prefix: bool = False
    """Whether the step is the one before it with fewer outputs, and so needs no fit."""
    stages: dict[Hashable, "Stage"] = field(default_factory=dict)
    preparations: dict[Hashable, Preparation] = field(default_factory=dict)

    def children(self) -> list["Stage | Preparation"]:
        return [*self.preparations.values(), *self.stages.values()]

    def numbers(self) -> Iterator[int]:
        for child in self.children():
            yield from child.numbers()

    def only(self, numbers: set[int]) -> "Stage":
        """The work of some of the candidates."""

        def pruned(children: dict[Hashable, Any]) -> dict[Hashable, Any]:
            return {
                key: one.only(numbers)
                for key, one in children.items()
                if not numbers.isdisjoint(one.numbers())
            }

        return replace(self, stages=pruned(self.stages), preparations=pruned(self.preparations))

    def walk(self, before: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Preparation]]:
        """Every preparation, with the steps that are fitted before it."""
        yield from ((before, preparation) for preparation in self.preparations.values())
        for stage in self.stages.values():
            yield from stage.walk(before if stage.is_prefix else (*before, stage.step))


def is_pairwise(work: Stage | Preparation) -> bool:
    """Whether X's columns stand for rows too, as in a precomputed kernel."""
    first = work.step if isinstance(work, Stage) else work.learner
    return isinstance(first, BaseEstimator) and bool(get_tags(first).input_tags.pairwise)


@cache
def _takes_weights(kind: Any) -> bool:
    parameters = inspect.signature(kind.fit).parameters
    return "sample_weight" in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def _family_of(learner: Any, fit_params: dict[str, Any]) -> Family[Any]:
    # A subclass may have changed `fit` or `predict`, so it shares work only if it names a family itself.
    family = vars(type(learner)).get("family")
    understood = {"sample_weight"} if _takes_weights(learner.__class__) else set()
    if not isinstance(family, Family) or not fit_params.keys() <= understood:
        return _REFIT
    try:
        getattr(learner, "check_parameters", lambda: None)()
    except ParameterError:
        return _REFIT  # Its own fit then fails with this error, and takes no other candidate with it.
    return family


def _after(stage: Stage, name: str, step: Any) -> Stage:
    """Steps that differ only in their `prefix_parameter`, as PCA's do, hang from one fit with its highest
    value.
    """
    parameter = vars(type(step)).get("prefix_parameter")
    count = getattr(step, parameter) if parameter else None
    if not isinstance(count, (int, np.integer)) or count < 1 or "_sklearn_output_config" in vars(step):
        return stage.stages.setdefault((name, id(step)), Stage(step, name))
    others = tuple(key_of(getattr(step, setting)) for setting in step.rules if setting != parameter)
    widest = stage.stages.setdefault((name, id(type(step)), others), Stage(step, name))
    widest.step = max(widest.step, step, key=lambda one: getattr(one, str(parameter)))
    return widest.stages.setdefault(int(count), Stage(step, name, is_prefix=True))


def arrange(blueprints: Sequence[Blueprint], sample: Sample) -> Stage:
    root = Stage()
    for number, blueprint in enumerate(blueprints):
        *before, learner = blueprint.steps
        prefix = blueprint.prefixes[-1]
        if strays := [name for name in sample.params if not name.startswith(blueprint.prefixes)]:
            raise ParameterError(f"No step takes the argument {strays[0]!r}. Write it as step__argument.")
        family = _family_of(learner, sample.params_of(prefix))
        first_free = max(
            (at + 1 for at, name in enumerate(blueprint.prefixes[:-1]) if sample.params_of(name)), default=0
        )
        fitted = len(before) - family.absorbs(learner, before[first_free:])
        stage = root
        for name, step in zip(blueprint.prefixes, before[:fitted], strict=False):
            stage = _after(stage, name, step)
        candidate = Candidate(learner, tuple(before[fitted:]))
        shared_key, path_key = (number, None) if family is _REFIT else _keys(family, candidate)
        preparation = stage.preparations.setdefault(
            (prefix, shared_key), Preparation(family, prefix, _takes_weights(learner.__class__))
        )
        preparation.members[number] = candidate
        preparation.paths.setdefault(path_key, []).append(number)
    return root


def _keys(family: Family[Any], candidate: Candidate) -> tuple[Hashable, Hashable]:
    learner = candidate.learner
    names = getattr(learner, "rules", None) or learner.get_params(deep=False)
    keys = {name: _keys_of_setting(getattr(learner, name)) for name in names}
    prepared = tuple(key for name, (key, _) in keys.items() if name in family.prepared_parameters)
    solved = tuple(key for name, (_, key) in keys.items() if name not in family.path_parameters)
    return (learner.__class__, family.absorbed_key(candidate.absorbed), prepared), solved


def _keys_of_setting(value: Any) -> tuple[Hashable, Hashable]:
    """A learner inside another shares what it would alone."""
    if isinstance(family := vars(type(value)).get("family"), Family):
        return _keys(family, Candidate(value))
    return key_of(value), key_of(value)
