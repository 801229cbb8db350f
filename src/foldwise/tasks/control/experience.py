"""Play episodes in an environment, and keep what happened."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.tasks.control.spaces import Spaces

_LONGEST = 1000


class Step(NamedTuple):
    state: Floats
    action: int
    """Counted from zero."""
    reward: float
    after: Floats
    terminated: bool
    """Nothing more can be earned. An episode that was only cut short has a future that counts."""
    ended: bool
    """For any reason."""
    cut: bool
    """By our limit, though the environment would have gone on."""


class Transitions(NamedTuple):
    """Steps in the order taken."""

    states: Floats
    actions: Rows
    rewards: Floats
    after: Floats
    terminated: Array
    ended: Array

    def latest(self, count: int) -> Transitions:
        return Transitions(**{name: column[-count:] for name, column in self._asdict().items()})

    def value_range(self, discount: float) -> tuple[float, float]:
        """What a discounted sum of these rewards can come to."""
        return min(self.rewards.min(), 0) / (1 - discount), max(self.rewards.max(), 0) / (1 - discount)


def extended(earlier: Transitions | None, steps: list[Step]) -> Transitions:
    new = Transitions(*map(np.array, list(zip(*steps, strict=True))[: len(Transitions._fields)]))
    return new if earlier is None else Transitions(*map(np.concatenate, zip(earlier, new, strict=True)))


def closed(seen: Transitions) -> Transitions:
    """For when the next step will start a new episode."""
    return seen._replace(ended=np.append(seen.ended[:-1], True))


def greedy(values: Floats) -> int:
    """The first of the best actions. NaN, for one never tried, is the worst."""
    return int(np.fmax(values, -np.inf).argmax())


def step_limit(env: Any, max_steps: int | None) -> int:
    """The most steps in an episode: as asked, or the environment's own limit, or else ours."""
    return int(max_steps or getattr(env.spec, "max_episode_steps", None) or _LONGEST)


def play(
    env: Any, spaces: Spaces, choose: Callable[[Floats], int], seeds: Iterable[int | None], limit: int
) -> Iterator[Step]:
    """An episode for each seed."""
    for seed in seeds:
        state = spaces.row(env.reset(seed=seed)[0])
        for number in range(1, limit + 1):
            action = choose(state)
            observation, reward, terminated, truncated, _ = env.step(spaces.first_action + action)
            if not math.isfinite(reward):
                raise InputError(f"The environment gave a reward of {reward}. Make every reward finite.")
            after, over = spaces.row(observation), bool(terminated or truncated)
            cut = number == limit and not over
            yield Step(state, action, float(reward), after, bool(terminated), over or cut, cut)
            if over:
                break
            state = after
