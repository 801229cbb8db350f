"""Group candidates by the work that they share: a tree of preprocessing steps, with paths at its nodes."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from foldwise.core.errors import ParameterError
from foldwise.core.family import Candidate, Data, Family, own_family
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
    members: dict[int, Candidate] = field(default_factory=dict)
    paths: dict[Hashable, list[int]] = field(default_factory=dict)

    @property
    def learner(self) -> Any:
        return next(iter(self.members.values())).learner

    @property
    def weighted(self) -> bool:
        return _takes_weights(self.learner)

    @property
    def semi_supervised(self) -> bool:
        return takes(self.learner.__class__, "unlabelled")

    @property
    def shares_across_folds(self) -> bool:
        return self.family.across_folds and not is_pairwise(self)

    def load(self, sample: Sample) -> Data:
        arguments: dict[str, Any] = {}
        if sample.weight is not None and self.weighted:
            arguments["sample_weight"] = sample.weight
        if sample.unlabelled is not None and self.semi_supervised:
            arguments["unlabelled"] = sample.unlabelled
        return self.family.load(
            self.learner, guarded(sample.X), sample.y, arguments | sample.params_of(self.prefix)
        )

    def candidates(self, numbers: Iterable[int]) -> list[Candidate]:
        """As with `clone`, every fit starts from the same random state."""
        chosen = [self.members[number] for number in numbers]
        has_state = isinstance(getattr(chosen[0].learner, "random_state", None), np.random.RandomState)
        return copy.deepcopy(chosen) if has_state else chosen

    def numbers(self) -> Iterator[int]:
        return iter(self.members)

    def only(self, numbers: set[int]) -> Preparation:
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
    stages: dict[Hashable, Stage] = field(default_factory=dict)
    preparations: dict[Hashable, Preparation] = field(default_factory=dict)

    def children(self) -> list[Stage | Preparation]:
        return [*self.preparations.values(), *self.stages.values()]

    def numbers(self) -> Iterator[int]:
        for child in self.children():
            yield from child.numbers()

    def only(self, numbers: set[int]) -> Stage:
        """The work of some of the candidates."""

        def pruned(children: dict[Hashable, Any]) -> dict[Hashable, Any]:
            return {
                key: one.only(numbers)
                for key, one in children.items()
                if not numbers.isdisjoint(one.numbers())
            }

        return replace(self, stages=pruned(self.stages), preparations=pruned(self.preparations))

    def branches(self) -> list[Stage | Preparation]:
        """The work as one chain of steps for each preparation, so that those can run apart."""
        return [work for chain in self._chains() for work in chain.children()]

    def _chains(self) -> Iterator[Stage]:
        for key, preparation in self.preparations.items():
            yield replace(self, stages={}, preparations={key: preparation})
        for key, stage in self.stages.items():
            yield from (replace(self, stages={key: chain}, preparations={}) for chain in stage._chains())

    def walk(self, before: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Preparation]]:
        """Every preparation, with the steps that are fitted before it."""
        yield from ((before, preparation) for preparation in self.preparations.values())
        for stage in self.stages.values():
            yield from stage.walk(before if stage.is_prefix else (*before, stage.step))


def is_pairwise(work: Stage | Preparation) -> bool:
    """Whether X's columns stand for rows too, as in a precomputed kernel."""
    first = work.step if isinstance(work, Stage) else work.learner
    return isinstance(first, BaseEstimator) and bool(get_tags(first).input_tags.pairwise)


def _takes_weights(learner: Any) -> bool:
    return takes(learner.__class__, "sample_weight", or_any=True)


def _family_of(learner: Any, fit_params: dict[str, Any]) -> Family[Any]:
    family = own_family(learner)
    if family is None or not all(name == "sample_weight" and _takes_weights(learner) for name in fit_params):
        return _REFIT
    try:
        getattr(learner, "check_parameters", lambda: None)()
    except ParameterError:
        return _REFIT  # Its own fit then fails with this error, and takes no other candidate with it.
    return family


def _after(stage: Stage, name: str, step: Any) -> Stage:
    """The stage of a step that follows `stage`.

    Steps that differ only in their `prefix_parameter`, as PCA's do, hang from one fit with its highest value.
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
        family = _family_of(learner, sample.params_of(prefix))
        fitted = len(before) - family.absorbs(learner, before[_steps_with_arguments(blueprint, sample) :])
        stage = root
        for name, step in zip(blueprint.prefixes, before[:fitted], strict=False):
            stage = _after(stage, name, step)
        candidate = Candidate(learner, tuple(before[fitted:]))
        shared_key, path_key = (number, None) if family is _REFIT else _keys(family, candidate)
        if (preparation := stage.preparations.get((prefix, shared_key))) is None:
            preparation = stage.preparations[prefix, shared_key] = Preparation(family, prefix)
        preparation.members[number] = candidate
        preparation.paths.setdefault(path_key, []).append(number)
    return root


def _steps_with_arguments(blueprint: Blueprint, sample: Sample) -> int:
    """How many steps cannot be absorbed: those up to the last that has arguments to `fit` of its own."""
    if not sample.params:
        return 0
    if strays := [name for name in sample.params if not name.startswith(blueprint.prefixes)]:
        raise ParameterError(f"No step takes the argument {strays[0]!r}. Write it as step__argument.")
    return max(
        (at + 1 for at, name in enumerate(blueprint.prefixes[:-1]) if sample.params_of(name)), default=0
    )


def _keys(family: Family[Any], candidate: Candidate) -> tuple[Hashable, Hashable]:
    """Candidates share a `prepare` if the first is equal, and a `solve` if the second is too."""
    learner, prepared, solved = candidate.learner, [], []
    for name in getattr(learner, "rules", None) or learner.get_params(deep=False):
        value = getattr(learner, name)
        # A learner inside another shares what it would alone.
        inner = own_family(value) if hasattr(value, "family") else None
        if name in family.prepared_parameters:
            prepared.append(_keys(inner, Candidate(value))[0] if inner else key_of(value))
        if name not in family.path_parameters:
            solved.append(_keys(inner, Candidate(value))[1] if inner else key_of(value))
    return (learner.__class__, family.absorbed_key(candidate.absorbed), tuple(prepared)), tuple(solved)
