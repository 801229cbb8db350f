"""Action values from one regressor for each action, refitted again and again to its own backed-up targets."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.threads import checkpoint
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.linear.estimators import Ridge
from foldwise.tasks.control.experience import Transitions
from foldwise.tasks.control.spaces import Spaces

_TRACE = 0.8


def smooth_regressor(columns: int) -> Pipeline:
    """Kernel ridge with a wide kernel. Two actions differ by little, which a rougher fit drowns in noise."""
    return make_pipeline(NystromFeatures(0.15 / columns, landmarks=200), Ridge(alpha=0.01))


class Regressions(NamedTuple):
    centre: Floats
    scale: Floats
    transformers: list[Any]
    """The steps of a pipeline before its last, which all actions share."""
    regressors: list[Any]
    """None for an action that was never tried."""

    def features(self, columns: Floats) -> Matrix:
        features = (columns - self.centre) / self.scale
        for transformer in self.transformers:
            features = transformer.transform(features)
        return features

    def values(self, features: Matrix) -> Floats:
        """(rows, actions), with NaN for an action that was never tried."""
        values = np.full((features.shape[0], len(self.regressors)), np.nan)
        for action, regressor in enumerate(self.regressors):
            if regressor is not None:
                values[:, action] = regressor.predict(features)
        return values

    def values_at(self, spaces: Spaces, state: Floats) -> Floats:
        return np.asarray(self.values(self.features(spaces.columns(state[None])))[0])


def fit_regressions(
    template: Any,
    spaces: Spaces,
    discount: float,
    iterations: int,
    random: np.random.Generator,
    earlier: Regressions | None,
    seen: Transitions,
) -> Regressions:
    """Go on from the `earlier` values. A pipeline's transformers are fitted once, to the first targets."""

    def targets(values: Floats) -> Floats:
        returns = traced_returns(seen.actions, seen.rewards, seen.terminated, seen.ended, values, discount)
        # A regressor that extrapolates can feed on its own errors without end.
        return returns.clip(*seen.value_range(discount))

    states, after = spaces.columns(seen.states), spaces.columns(seen.after)
    y = targets(
        np.zeros((len(after), spaces.actions)) if earlier is None else earlier.values(earlier.features(after))
    )
    *steps, last = _seeded_steps(template, random)
    model = Regressions(*_centre_and_scale(states, spaces), [], [None] * spaces.actions)
    features = model.features(states)
    for step in steps:
        model.transformers.append(step.fit(features, y))
        features = step.transform(features)
    rows = {action: np.flatnonzero(seen.actions == action) for action in np.unique(seen.actions)}
    by_action = {action: features[taken] for action, taken in rows.items()}
    features = model.features(after)
    for iteration in range(iterations):
        checkpoint()
        y = targets(model.values(features)) if iteration else y
        for action, taken in rows.items():
            model.regressors[action] = clone(last).fit(by_action[action], y[taken])
    return model


def _seeded_steps(template: Any, random: np.random.Generator) -> list[Any]:
    copy = clone(template)
    unseeded = [
        key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
    ]
    copy.set_params(**{key: int(random.integers(2**31)) for key in unseeded})
    steps = [step for _, step in copy.steps] if isinstance(copy, Pipeline) else [copy]
    return [step for step in steps if hasattr(step, "fit")]


def _centre_and_scale(states: Floats, spaces: Spaces) -> tuple[Floats, Floats]:
    if spaces.levels:
        return np.zeros(states.shape[1]), np.ones(states.shape[1])
    return states.mean(axis=0), np.where(np.ptp(states, axis=0) > 0, states.std(axis=0), 1.0)


@kernel
def traced_returns(
    actions: Rows, rewards: Floats, terminated: Array, ended: Array, values: Floats, discount: float
) -> Floats:
    """Watkins's lambda-returns, where values[t] is Q after step t.

    Each is reward + discount max Q. Where the next action taken was the best one, that step's own return
    replaces most of max Q, so one fit carries news several steps back, and the fixed point stays the same.
    """
    returns = np.empty(len(rewards))
    for t in range(len(rewards) - 1, -1, -1):
        future = -np.inf
        for value in values[t]:
            future = value if value > future else future
        if not ended[t] and t + 1 < len(rewards) and values[t, actions[t + 1]] == future:
            future += _TRACE * (returns[t + 1] - future)
        returns[t] = rewards[t] + (0.0 if terminated[t] else discount * future)
    return returns
