"""Rounds of playing and refitting."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.progress import Progress
from foldwise.tasks.control.experience import Step, Transitions, closed, extended, greedy, play
from foldwise.tasks.control.regression import Regressions
from foldwise.tasks.control.spaces import Spaces
from foldwise.tasks.control.table import Optimist, Table, fit_table

_SHORTEST_ROUND = 500
_GROWTH = 0.1
"""A round adds this share to the transitions, so all the fits together cost a fixed multiple of the last."""
_FINALISTS = 32
_TRIAL_SHARE, _FIRST_TRIALS = 0.25, 0.65
"""Of the steps, those that choose among the fits; and of those, the most that go to first episodes."""


@dataclass
class Training:
    env: Any
    spaces: Spaces
    limit: int
    exploration: float
    random: np.random.Generator
    bar: Progress
    seen: Transitions | None
    guide: Callable[[Floats], Floats] | None = None
    """The values to explore by."""

    def tables(self, steps: int, discount: float) -> Iterator[Table]:
        """The table after each round."""
        stream = self._play(self._explore)
        for size in self._round_sizes(steps):
            taken: list[Step] = []
            optimist = self.seen and Optimist(self.seen, self.spaces.actions, discount)
            self.guide = optimist.values if optimist else None
            for step in islice(stream, size):
                taken.append(step)
                if optimist:
                    optimist.update(step)
            self.seen = extended(self.seen, taken)
            yield fit_table(self.seen, self.spaces.actions, discount)

    def regressions(
        self,
        steps: int,
        refit: Callable[[Regressions | None, Transitions], Regressions],
        model: Regressions | None,
        memory: int,
    ) -> Iterator[Regressions]:
        """The fit after each round, and then the best of them: many later fits in a row can act worse."""
        stream = self._play(self._explore)
        finalists = deque([model] if model else [], _FINALISTS)
        trials = int(_TRIAL_SHARE * steps) if _TRIAL_SHARE * steps >= 2 * self.limit else 0
        for size in self._round_sizes(steps - trials):
            self.guide = partial(model.values_at, self.spaces) if model else None
            self.seen = extended(self.seen, list(islice(stream, size))).latest(memory)
            finalists.appendleft(model := refit(model, self.seen))
            yield model
        if trials and self.seen:
            winner, taken = self._race(list(finalists), trials)
            self.seen = extended(closed(self.seen), taken).latest(memory)
            yield winner

    def _race(self, finalists: list[Regressions], steps: int) -> tuple[Regressions, list[Step]]:
        """Newest first, each plays an episode with no random actions. Then the best mean plays the next."""
        totals, episodes = np.zeros(len(finalists)), np.zeros(len(finalists))
        player, earned, taken = 0, 0.0, []
        stream = self._play(lambda state: greedy(finalists[player].values_at(self.spaces, state)))
        leader = player
        for step in islice(stream, steps):
            taken.append(step)
            earned += step.reward
            if step.ended:
                totals[player] += earned
                episodes[player] += 1
                leader, earned = greedy(totals / np.where(episodes, episodes, np.nan)), 0.0
                has_tried_enough = episodes.all() or len(taken) > _FIRST_TRIALS * steps
                player = leader if has_tried_enough else int(episodes.argmin())
        return finalists[leader], taken

    def _round_sizes(self, steps: int) -> Iterator[int]:
        while steps:
            size = min(steps, max(_SHORTEST_ROUND, int(_GROWTH * len(self.seen.rewards)) if self.seen else 0))
            steps -= size
            yield size

    def _play(self, choose: Callable[[Floats], int]) -> Iterator[Step]:
        # `evaluate` takes its seeds from under 2^31, so its episodes are new.
        seeds = chain([int(self.random.integers(2**31, 2**32))], repeat(None))
        for step in play(self.env, self.spaces, choose, seeds, self.limit):
            self.bar.advance(1)
            yield step

    def _explore(self, state: Floats) -> int:
        if self.guide is None or self.random.random() < self.exploration:
            return int(self.random.integers(self.spaces.actions))
        values = self.guide(state)
        best = np.flatnonzero(values == values[greedy(values)])
        return int(best[0] if len(best) == 1 else self.random.choice(best))
