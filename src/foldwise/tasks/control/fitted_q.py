"""An agent that learns which action is worth most by fitted Q iteration."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError
from foldwise.core.part import Configured
from foldwise.core.progress import Progress
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import working
from foldwise.tasks.control.comparison import AgentSweep, sweep_agent
from foldwise.tasks.control.experience import Transitions, closed, greedy, play, step_limit
from foldwise.tasks.control.regression import Regressions, fit_regressions, smooth_regressor
from foldwise.tasks.control.returns import Returns, mean_return
from foldwise.tasks.control.spaces import Spaces, spaces_of
from foldwise.tasks.control.table import Table, key_of
from foldwise.tasks.control.training import Training

_ARGUMENTS = {
    **dict.fromkeys(["steps", "episodes"], rules.whole(1)),
    "runs": rules.whole(2),
    "max_steps": rules.NONE | rules.whole(1),
    "seed": rules.NONE | rules.whole(0),
}


class FittedQ(Configured):
    """Learns to act in a Gymnasium environment with discrete actions.

    It plays and refits in turn. Each fit regresses Q(state, action) on reward + discount max Q(next state, .)
    over the transitions so far. `regressor` is any regressor or pipeline, or "table". By default it is a
    table for discrete observations, and kernel ridge for a Box. A table is solved to convergence on all
    transitions. A regressor is refitted `iterations` times a round on the latest `memory`, and the last steps
    of `learn` choose among its fits. A share `exploration` of the other steps take a random action.
    """

    rules: ClassVar[dict[str, Rule]] = {
        "regressor": rules.one_of(None, "table")
        | Rule(lambda value: isinstance(value, BaseEstimator) and is_regressor(value), "a regressor"),
        "discount": rules.BELOW_ONE,
        "exploration": rules.number(0, 1),
        "iterations": rules.whole(1),
        "memory": rules.whole(1),
        "random_state": _ARGUMENTS["seed"],
    }

    steps_: int
    spaces_: dict[str, Any]
    transitions_: dict[str, Array]
    table_: Table | None
    regressions_: dict[str, Any] | None

    def __init__(
        self,
        regressor: Any = None,
        *,
        discount: float = 0.99,
        exploration: float = 0.35,
        iterations: int = 10,
        memory: int = 100_000,
        random_state: int | None = None,
    ) -> None:
        self._keep(locals())

    def learn(
        self, env: Any, steps: int = 30_000, *, max_steps: int | None = None, progress: bool | None = None
    ) -> Self:
        """Take `steps` more steps, from a new episode, and learn from them and the earlier ones.

        An episode is cut short at `max_steps`: by default the environment's limit, or 1,000 if it has none.
        """
        self.check_parameters()
        _check_arguments("learn", steps=steps, max_steps=max_steps)
        spaces, done = self._spaces_of(env), vars(self).get("steps_", 0)
        seen = closed(Transitions(**self.transitions_)) if done else None
        random = np.random.default_rng(None if self.random_state is None else [self.random_state, done])
        with working(), Progress(progress, "Learning") as bar:
            bar.total = steps
            training = Training(env, spaces, step_limit(env, max_steps), self.exploration, random, bar, seen)
            # Each round is kept as it ends, so Ctrl-C leaves an agent that can act and go on.
            for values in self._rounds(training, steps):
                assert training.seen is not None
                self.table_, self.regressions_ = values
                self.steps_, self.spaces_ = done + bar.done, spaces._asdict()
                self.transitions_ = training.seen._asdict()
        return self

    def fit(self, env: Any, steps: int = 30_000, **options: Any) -> Self:
        """`learn`, from nothing."""
        self._forget()
        return self.learn(env, steps, **options)

    def act(self, observation: Any) -> int:
        """The action with the highest value. A tie, or a state that a table has not met, gives the first."""
        spaces = self._spaces()
        return spaces.first_action + greedy(self._values(spaces, spaces.row(observation)))

    def q_values(self, observation: Any) -> Floats:
        """Each action's expected discounted return, if the best ones follow. NaN for one never tried."""
        spaces = self._spaces()
        return self._values(spaces, spaces.row(observation))

    def evaluate(
        self,
        env: Any,
        episodes: int = 100,
        *,
        seed: int | None = 0,
        max_steps: int | None = None,
        progress: bool | None = None,
    ) -> Returns:
        """Play new episodes by `act`, without learning. One `seed` gives every agent the same starts."""
        _check_arguments("evaluate", episodes=episodes, seed=seed, max_steps=max_steps)
        self._spaces()
        spaces, limit = self._spaces_of(env), step_limit(env, max_steps)
        seeds = np.random.default_rng(seed).integers(2**31, size=episodes).tolist()
        returns, unfinished = np.zeros(episodes), 0
        with working(), Progress(progress, "Evaluating") as bar:
            bar.total = episodes
            for step in play(env, spaces, lambda state: greedy(self._values(spaces, state)), seeds, limit):
                returns[bar.done] += step.reward
                unfinished += step.cut
                bar.advance(step.ended)
        if unfinished and max_steps is None:
            message = (
                f"{unfinished} of {episodes} episodes were stopped after {limit:,} steps. Set max_steps."
            )
            warnings.warn(message, stacklevel=2)
        return mean_return(returns, unfinished)

    def sweep(
        self,
        grid: Any,
        env: Any,
        steps: int = 30_000,
        *,
        runs: int = 5,
        episodes: int = 20,
        max_steps: int | None = None,
        progress: bool | None = None,
    ) -> AgentSweep:
        """Train `runs` new agents with each of a grid's settings, and compare their returns."""
        self.check_parameters()
        _check_arguments("sweep", steps=steps, runs=runs, episodes=episodes, max_steps=max_steps)
        with Progress(progress, "Comparing") as bar:
            return sweep_agent(self, grid, env, steps, runs, episodes, max_steps, bar)

    def _spaces(self) -> Spaces:
        if "spaces_" not in vars(self):
            raise NotFittedError("This FittedQ has learned nothing yet. Call learn(env, steps) first.")
        return Spaces(**self.spaces_)

    def _spaces_of(self, env: Any) -> Spaces:
        spaces = spaces_of(env)
        if "spaces_" in vars(self) and spaces != self._spaces():
            raise InputError(
                f"The agent learned with {self._spaces()}, and this environment has {spaces}. "
                "Use a new agent."
            )
        return spaces

    def _rounds(self, training: Training, steps: int) -> Iterator[tuple[Table | None, dict[str, Any] | None]]:
        spaces, discount = training.spaces, float(self.discount)
        if spaces.levels and self.regressor in (None, "table"):
            return ((table, None) for table in training.tables(steps, discount))
        if self.regressor == "table":
            raise InputError(
                "A table needs discrete observations, and these are a Box. Leave `regressor` at its default, "
                "or wrap the environment in gymnasium.wrappers.DiscretizeObservation."
            )
        template = smooth_regressor(math.prod(spaces.shape)) if self.regressor is None else self.regressor
        refit = partial(fit_regressions, template, spaces, discount, self.iterations, training.random)
        earlier = Regressions(**stored) if (stored := vars(self).get("regressions_")) else None
        return ((None, model._asdict()) for model in training.regressions(steps, refit, earlier, self.memory))

    def _values(self, spaces: Spaces, state: Floats) -> Floats:
        if self.regressions_ is None:
            return np.array((self.table_ or {}).get(key_of(state), [np.nan] * spaces.actions))
        return Regressions(**self.regressions_).values_at(spaces, state)

    def check_fitted_state(self) -> None:
        require(
            set(self.spaces_) == set(Spaces._fields) and set(self.transitions_) == set(Transitions._fields),
            "the agent's state is not one",
        )
        spaces, seen = self._spaces(), Transitions(**self.transitions_)
        count, width = len(seen.rewards), math.prod(spaces.shape)
        for states in (seen.states, seen.after):
            require_array(states, np.float64, count, width)
        for flags in (seen.terminated, seen.ended):
            require_array(flags, np.bool_, count)
        require_array(seen.actions, np.intp, count)
        require_array(seen.rewards, np.float64, count)
        require(
            0 < count <= self.steps_ and seen.actions.min() >= 0 and seen.actions.max() < spaces.actions,
            "the transitions are out of range",
        )
        rows = (
            [Regressions(**self.regressions_).regressors]
            if self.regressions_
            else (self.table_ or {}).values()
        )
        require({len(row) for row in rows} == {spaces.actions}, "the values are for other actions")


def _check_arguments(method: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        _ARGUMENTS[name].check(f"FittedQ.{method}", name, value)
