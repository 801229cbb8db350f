"""Action values of discrete states, in a lookup table.

Fitting a table is taking means, so fitted Q iteration is value iteration on the transitions' frequencies:
Q(s, a) = mean(reward + discount max Q(s', .)). A sweep costs the number of distinct transitions.
"""

import math
from collections import defaultdict

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Floats
from foldwise.core.threads import checkpoint
from foldwise.tasks.control.experience import Step, Transitions

type Table = dict[tuple[int, ...], list[float]]
_TOLERANCE = 1e-10


def key_of(state: Floats) -> tuple[int, ...]:
    return tuple(map(int, state.tolist()))


class _Frequencies:
    """Sums over the transitions of each (action, state), of the states that were met."""

    def __init__(self, seen: Transitions, actions: int, discount: float) -> None:
        rows = np.vstack([seen.states, seen.after])
        # Ranking one cell at a time is many times faster than ranking whole rows.
        numbers = np.zeros(len(rows), np.intp)
        for column in rows.T:
            cells = np.unique(column, return_inverse=True)[1]
            _, firsts, numbers = np.unique(
                numbers * len(rows) + cells, return_index=True, return_inverse=True
            )
        self.keys, (before, after) = list(map(key_of, rows[firsts])), numbers.reshape(2, -1)
        pairs = seen.actions * len(firsts) + before
        shape = (actions * len(firsts), len(firsts))
        self.tries = np.bincount(pairs, minlength=shape[0]).reshape(actions, -1)
        self.rewards = np.bincount(pairs, seen.rewards, shape[0]).reshape(actions, -1)
        self.onward = sparse.csr_array((discount * ~seen.terminated, (pairs, after)), shape)
        self.sweeps = 1 + math.ceil(math.log(_TOLERANCE) / math.log(max(discount, _TOLERANCE)))

    def solve(self, rewards: Array, tries: Array, unknown: float) -> Floats:
        """(actions, states), with NaN for no tries. A state with none at all is worth `unknown`."""
        values, tries = np.zeros(len(self.keys)), np.where(tries, tries, np.nan)
        for _ in range(self.sweeps):
            checkpoint()
            q: Floats = (rewards + (self.onward @ values).reshape(tries.shape)) / tries
            before, values = values, np.fmax.reduce(q)
            values[np.isnan(values)] = unknown
            if np.abs(values - before).max() <= _TOLERANCE * np.abs(values).max():
                break
        return q

    def table(self, cells: Array) -> Table:
        return dict(zip(self.keys, cells.T.tolist(), strict=True))


def fit_table(seen: Transitions, actions: int, discount: float) -> Table:
    """An action that was never tried in a state has the value NaN there."""
    found = _Frequencies(seen, actions, discount)
    return found.table(found.solve(found.rewards, found.tries, seen.rewards.mean() / (1 - discount)))


class Optimist:
    """Values to explore by: each action counts one imagined try with the best possible outcome.

    They draw the agent to what it has tried least, however far away. Each step updates them, or it would go
    round one loop until the next fit.
    """

    def __init__(self, seen: Transitions, actions: int, discount: float) -> None:
        best = seen.value_range(discount)[1] if seen.rewards.any() else 1.0
        found, self.discount = _Frequencies(seen, actions, discount), discount
        hoped = found.solve(found.rewards + best, found.tries + 1, best)
        self.q = defaultdict(lambda: [best] * actions, found.table(hoped))
        self.tries = defaultdict(lambda: [1.0] * actions, found.table(found.tries + 1))

    def values(self, state: Floats) -> Floats:
        return np.array(self.q[key_of(state)])

    def update(self, step: Step) -> None:
        future = 0.0 if step.terminated else self.discount * max(self.q[key_of(step.after)])
        q, tries = self.q[key := key_of(step.state)], self.tries[key]
        tries[step.action] += 1
        q[step.action] += (step.reward + future - q[step.action]) / tries[step.action]
