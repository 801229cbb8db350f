"""Episodes' returns, and intervals for their mean."""

import math
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.stats.intervals import Estimate, Scored, estimate
from foldwise.stats.metric import Metric

RETURN = Metric(
    "return", "regression", "predict", np.subtract, "minus return", "minus", (-math.inf, math.inf)
)


def scored(returns: Floats) -> Scored:
    return Scored(-returns, np.ones(len(returns)))


@dataclass(frozen=True, repr=False)
class Returns(Estimate):
    """The mean of undiscounted returns, with its 95% interval over episodes."""

    returns: Floats = field(compare=False)
    """Of each episode."""
    unfinished: int
    """How many episodes were stopped at `max_steps`. They count with what they had earned."""

    def __repr__(self) -> str:
        count, words = len(self.returns), super().__repr__()
        if count > 1 and np.ptp(self.returns) == 0:
            # No spread is no proof that there is none, and nothing says how far off another episode would be.
            share = 100 * (1 - 0.05 ** (1 / count))
            words = f"{self.value:.4g} in all {count} episodes (95% interval: 0 to {share:.2g}% would differ)"
        return words + f", with {self.unfinished} of {count} unfinished" * bool(self.unfinished)


def mean_return(returns: Floats, unfinished: int) -> Returns:
    if len(returns) > 1 and np.ptp(returns) == 0:
        value = float(returns[0])
        return Returns(value, value, value, returns, unfinished)
    found = estimate(RETURN, scored(returns))
    return Returns(found.value, found.low, found.high, returns, unfinished)
