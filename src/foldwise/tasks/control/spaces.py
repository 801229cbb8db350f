"""What an environment shows and takes, as plain values, so that an agent acts without Gymnasium."""

from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.extras import extra


class Spaces(NamedTuple):
    shape: tuple[int, ...]
    """Of an observation."""
    levels: tuple[tuple[int, int], ...]
    """The first value of each cell of a discrete observation, and how many it has. Empty for a Box."""
    first_action: int
    actions: int

    def __str__(self) -> str:
        kind = f"with (first value, count) {self.levels!s:.60}" if self.levels else "of numbers"
        return (
            f"{self.actions} actions from {self.first_action} and observations {kind} in shape {self.shape}"
        )

    def row(self, observation: Any) -> Floats:
        """A checked, flat copy: some environments reuse the array that they return."""
        try:
            row = np.array(observation, float)
        except TypeError, ValueError:
            raise InputError(f"The observation {observation!r:.60} is not made of numbers.") from None
        if row.shape != self.shape:
            raise InputError(f"The observation has shape {row.shape}. Give one of shape {self.shape}.")
        row = row.ravel()
        if self.levels:
            for value, (first, count) in zip(row.tolist(), self.levels, strict=True):
                if not (value.is_integer() and first <= value < first + count):
                    raise InputError(
                        f"The observation holds {value:g}. Give an int from {first} to {first + count - 1}."
                    )
        elif not np.isfinite(row).all():
            raise InputError(f"The observation {observation!r:.60} is not finite. Replace NaN and infinity.")
        return row

    def columns(self, rows: Floats) -> Floats:
        """Observations for a regressor. Discrete ones have no order, so each level gets a column."""
        if not self.levels:
            return rows
        marks = [rows[:, [at]] == first + np.arange(count) for at, (first, count) in enumerate(self.levels)]
        return np.hstack(marks, dtype=float)


def spaces_of(env: Any) -> Spaces:
    with extra("control"):
        from gymnasium import Env, spaces
    if not isinstance(env, Env):
        raise InputError(f"env is {env!r:.60}. Give one environment, as from gymnasium.make('CartPole-v1').")
    actions, seen = env.action_space, env.observation_space
    if not isinstance(actions, spaces.Discrete):
        raise InputError(
            f"FittedQ chooses among Discrete actions, and these are {actions}. Wrap the environment in "
            "gymnasium.wrappers.DiscretizeAction or TransformAction to give it a few to choose from."
        )
    match seen:
        case spaces.Box():
            shape, levels = seen.shape, []
        case spaces.Discrete():
            shape, levels = (), [(seen.start, seen.n)]
        case spaces.MultiDiscrete():
            shape = seen.shape
            levels = list(zip(seen.start.ravel(), seen.nvec.ravel(), strict=True))
        case spaces.MultiBinary():
            shape, levels = seen.shape, [(0, 2)] * int(np.prod(seen.shape))
        case spaces.Tuple() if all(isinstance(part, spaces.Discrete) for part in seen):
            shape, levels = (len(seen),), [(part.start, part.n) for part in seen]
        case _:
            raise InputError(
                "FittedQ takes Box, Discrete, MultiDiscrete and MultiBinary observations, or a Tuple of "
                f"Discrete, and these are {seen}. Wrap the environment in "
                "gymnasium.wrappers.FlattenObservation."
            )
    plain = tuple((int(first), int(count)) for first, count in levels)
    return Spaces(tuple(map(int, shape)), plain, int(actions.start), int(actions.n))
