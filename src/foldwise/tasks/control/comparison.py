"""Compare an agent's settings by the returns of independent training runs.

A held-out Bellman error would be cheaper, but it favours values that are smooth over values that act well.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.progress import Progress
from foldwise.selection.results.result import in_words
from foldwise.stats.intervals import Difference, Estimate, difference, estimate
from foldwise.tasks.control.returns import RETURN, Returns, scored

if TYPE_CHECKING:
    import polars as pl

type Which = int | Mapping[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class AgentSweep:
    candidates: list[dict[str, Any]]
    returns: Floats
    """(candidates, runs, episodes). All candidates share each run's seeds."""
    best: int
    model: Any
    """The best candidate's best run."""
    generalization: Returns
    """Of `model`, on episodes that had no part in choosing it."""

    @property
    def best_params(self) -> dict[str, Any]:
        return self.candidates[self.best]

    def estimate(self, candidate: Which) -> Estimate:
        """The mean return to expect from a new run. A run is one draw, whatever its number of episodes."""
        return estimate(RETURN, scored(self._runs(candidate)))

    def compare(self, first: Which, second: Which) -> Difference:
        """The first's mean return minus the second's, paired by run."""
        return difference(RETURN, scored(self._runs(first)), scored(self._runs(second)))

    def leaderboard(self) -> pl.DataFrame:
        """One row per candidate, best first."""
        import polars as pl

        order = np.argsort(-self.returns.mean(axis=(1, 2)), kind="stable").tolist()
        return pl.DataFrame(
            {"candidate": at, "params": in_words(self.candidates[at]), **vars(self.estimate(at))}
            for at in order
        )

    def _runs(self, candidate: Which) -> Floats:
        for number, params in enumerate(self.candidates):
            if candidate in (number, params):
                return np.asarray(self.returns[number].mean(axis=1))
        raise InputError(f"{candidate!r} is not a candidate. Give one of `candidates`, or its position.")

    def __repr__(self) -> str:
        return (
            f"Best of {len(self.candidates)}: {in_words(self.best_params)}\n"
            f"Return on new episodes: {self.generalization!r}"
        )


def sweep_agent(
    agent: Any,
    grid: Any,
    env: Any,
    steps: int,
    runs: int,
    episodes: int,
    max_steps: int | None,
    bar: Progress,
) -> AgentSweep:
    if not (candidates := list(ParameterGrid(grid))):
        raise InputError("The grid has no candidates. Give a dict from parameters to lists of values.")
    if any("random_state" in params for params in candidates):
        raise InputError("Each run has a seed of its own. Take random_state out of the grid, and set `runs`.")
    blanks = [clone(agent).set_params(**clone(params, safe=False)) for params in candidates]
    for blank in blanks:
        blank.check_parameters()
    *seeds, fresh = np.random.default_rng(agent.random_state).integers(2**31, size=runs + 1).tolist()
    returns, bar.total = np.empty((len(blanks), runs, episodes)), len(blanks) * runs
    best = 0
    model = None
    record = -np.inf
    playing = {"max_steps": max_steps, "progress": False}
    for number, blank in enumerate(blanks):
        trained = []
        for run, seed in enumerate(seeds):
            trained.append(clone(blank).set_params(random_state=seed).learn(env, steps, **playing))
            returns[number, run] = trained[run].evaluate(env, episodes, seed=seed, **playing).returns
            bar.advance(1)
        if (mean := returns[number].mean()) > record:
            best, model, record = number, trained[returns[number].mean(axis=1).argmax()], mean
    assert model is not None
    return AgentSweep(candidates, returns, best, model, model.evaluate(env, episodes, seed=fresh, **playing))
