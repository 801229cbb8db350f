"""An interval for a metric on new data, from held-out terms. `docs/estimate.md` has the method."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtr, stdtrit

from foldwise.core.arrays import Floats, Rows
from foldwise.stats.metric import Metric


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.value:.4g} (95% interval {self.low:.4g} to {self.high:.4g})"


def figures(estimate: Estimate) -> list[str]:
    """The value and the interval's ends, to as many places as the interval's width warrants."""
    width = estimate.high - estimate.low
    size = width if 0 < width < math.inf else abs(estimate.value) / 10
    places = 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
    numbers = estimate.value, estimate.low, estimate.high
    return [
        f"{round(number, places) + 0.0:,.{max(places, 0)}f}" if -9 < places < 9 else f"{number:.3g}"
        for number in numbers
    ]


@dataclass(frozen=True, repr=False)
class Difference(Estimate):
    """The first's metric minus the second's, and the chance of so large a gap if there were none."""

    p_value: float

    def __repr__(self) -> str:
        return f"{super().__repr__()}, p = {self.p_value:.2g}"


class Scored(NamedTuple):
    """Held-out terms, whose weighted mean is the risk. Terms of one cluster count as one draw."""

    terms: Floats
    weight: Floats
    cluster: Rows | None = None
    folds: int = 1
    """Of the partition, if the rows that one model is scored on train the others."""
    moves: Floats = np.empty(0)
    """How a fold's risk changed when one other fold was left out of training too, for some such pairs."""
    handicap: float = 0.0
    """How much of the risk may be owed to choosing on fewer rows than the delivered choice had."""
    self_chosen: bool = False
    """Whether the rows, though they trained no model, chose each other's."""
    step: float = 0.0
    """Without moves: how much lower the risk would be for a model trained on all the rows."""

    @property
    def risk(self) -> float:
        return float(self.terms @ self.weight / self.weight.sum())

    def minus(self, other: Scored) -> Scored:
        return self._replace(terms=self.terms - other.terms, moves=self.moves - other.moves)

    def pulls(self) -> Floats:
        """Each draw's part in the risk's error."""
        pulls = self.weight * (self.terms - self.risk) / self.weight.sum()
        if self.cluster is None:
            return np.asarray(pulls[self.weight > 0])
        return np.asarray(np.bincount(self.cluster, pulls)[np.bincount(self.cluster, self.weight) > 0])


def stretches_of(times: Rows) -> Rows:
    """Clusters for rows in time order: stretches long enough to be nearly independent."""
    order = np.unique(times, return_inverse=True)[1]
    count = min(int(np.clip(np.sqrt(len(order)) / 2, 5, 20)), int(order.max()) + 1)
    return np.asarray(order * count // (order.max() + 1))


class Spread(NamedTuple):
    variance: float
    draws: int
    largest: float = 0.0
    """The most that one draw adds to the risk."""
    skew: float = 0.0
    """How fast the variance grows with the risk, where a few large losses carry both."""
    step: float = 0.0
    """How much lower the risk would be for a model trained on all the folds."""
    beyond: float = 0.0
    """What the moves show of the folds' dependence past its usual bound."""

    @property
    def freedom(self) -> int:
        return max(self.draws - 1, 1)

    @property
    def quantile(self) -> float:
        """Student's, for 95% on both sides."""
        return float(stdtrit(self.freedom, 0.975))

    @property
    def reach(self) -> float:
        """Half the width of the t interval."""
        return self.quantile * math.sqrt(self.variance)


def spread_of(scored: Scored) -> Spread:
    """The variance of the risk about the true one: that of the rows, and that of the folds' dependence.

    Two folds' errors covary by at most the variance of a move, and in all by at most the rows' own variance.
    Without moves, the dependence is taken near that bound. A move's mean is a step down the learning curve.
    Both are scaled from k - 2 training folds to one more, as if the error fell as 1 / rows.
    """
    pulls, k = scored.pulls(), scored.folds
    moves = scored.moves[np.isfinite(scored.moves)].clip(-1e150, 1e150)
    if len(pulls) < 2 or not np.abs(pulls).max() < 1e150:
        return Spread(np.inf, len(pulls))
    own = float(pulls @ pulls) * len(pulls) / (len(pulls) - 1)
    shared, step = 0.7 * own * (k > 1), scored.step
    if len(moves):
        scale = (k - 2) / k if k > 1 else 1.0
        shared = scale * float(moves.var()) * (k > 1)
        step = max(scale * float(moves.mean()), 0.0)
    shared = 0.6 * own if scored.self_chosen else shared
    unit = float(np.abs(pulls).max()) or 1.0
    scaled = pulls / unit
    skew = max(unit * float(scaled**2 @ scaled) / (own / unit / unit or 1.0), 0.0)
    return Spread(
        own + min(shared, own), len(pulls), float(pulls.max()), skew, step, min(max(shared - own, 0), own)
    )


def estimate(metric: Metric, scored: Scored) -> Estimate:
    """The interval leans to the good side, since the folds' models had fewer rows than the delivered one."""
    floor, top = metric.limits
    risk = float(np.clip(scored.risk, floor, top))
    if not np.isfinite(risk):
        ends = risk, risk
    elif not np.isfinite((spread := spread_of(scored)).variance):
        ends = floor, top
    elif np.isfinite(top):
        ends = _ends_of_rate(risk, spread, scored.handicap, top)
    elif floor == 0:
        ends = _ends_of_positive(risk, spread, scored.handicap)
    else:
        ends = _ends_of_signed(risk, spread, scored.handicap)
    return Estimate(float(metric.value(risk)), *sorted(float(metric.value(end)) for end in ends))


def _ends_of_rate(risk: float, spread: Spread, handicap: float, top: float) -> tuple[float, float]:
    """For a risk from 0 to `top`: Clopper and Pearson's, for as many trials as give a rate this variance.

    That has room to spare already, so the allowances are smaller than for other risks.
    """

    def counts(risk: float) -> tuple[float, float]:
        rate, variance = risk / top, spread.variance
        trials = rate * (1 - rate) * top**2 / variance if variance > 1e-20 and 0 < rate < 1 else spread.draws
        return rate * trials, (1 - rate) * trials

    errors, rest = counts(max(risk - (spread.step + 0.75 * handicap), 0))
    low = betaincinv(errors, rest + 1, 0.025) if errors > 0 else 0.0
    errors, rest = counts(risk)
    return top * low, top * (betaincinv(errors + 1, rest, 0.975) if rest > 0 else 1.0)


def _ends_of_signed(risk: float, spread: Spread, handicap: float) -> tuple[float, float]:
    """For a risk with no limits: Student's."""
    hope, wider = _good_side(spread, handicap)
    return risk - hope - wider.reach, _drawn_in(risk + spread.reach, risk, spread)


def _ends_of_positive(risk: float, spread: Spread, handicap: float) -> tuple[float, float]:
    """For a mean of positive losses, which is skewed: the higher the true risk, the more it varies."""
    hope, wider = _good_side(spread, handicap)
    low = _skewed_ends(max(risk - hope, 0), wider)[0]
    if risk > 0:
        # Far down, the allowances multiply: no spread is evidence of no error at all.
        fall = (hope + 2 * np.sqrt(wider.variance)) / risk
        low = max(low, risk * np.exp(-1.5 * max(fall, 0.6)))
    return low, _drawn_in(_skewed_ends(risk, spread)[1], risk, spread)


def _good_side(spread: Spread, handicap: float) -> tuple[float, Spread]:
    """For an unbounded risk: how much lower the delivered model's may be, and the spread about that."""
    return spread.step + 1.5 * handicap, spread._replace(variance=spread.variance + spread.beyond)


def _drawn_in(high: float, risk: float, spread: Spread) -> float:
    """The bad end, less part of what all the rows would gain."""
    return high - min(spread.step / 2, (high - risk) / 4)


def _skewed_ends(risk: float, spread: Spread) -> tuple[float, float]:
    t, reach = spread.quantile, spread.reach
    if risk <= 0 or reach <= 1e-9 * risk:
        return max(0, risk - reach), risk + reach
    lean, ratio = t * t * spread.skew / 2, np.exp(min(reach / risk, 20))
    low = min(risk / ratio, max(risk + lean - np.hypot(reach, lean), 0.0))
    # A sample tends to lack the worst losses, so the top allows for one more, as Fay and Feuer's (1997) does.
    unseen = 1.5 * spread.largest
    scale = (spread.variance + unseen**2) / (risk + unseen)
    return low, max(risk * ratio, scale * gammaincinv((risk + unseen) / scale, 0.975))


def above_zero(scored: Scored) -> float:
    """The p-value of a one-sided t test that the risk is above zero."""
    spread = spread_of(scored)
    if not spread.variance:
        return float(scored.risk <= 0)
    return float(stdtr(spread.freedom, -scored.risk / np.sqrt(spread.variance)))


def is_worse(first: Scored, second: Scored) -> float:
    """The p-value of a one-sided test that the first's risk is the higher.

    A few huge losses would hide a worse model behind their own variance, so they are cut down to the
    largest gain. That can only lower the mean difference, and the test stays valid.
    """
    paired = first.minus(second)
    terms = np.minimum(paired.terms, max(-paired.terms.min(), 3 * np.abs(paired.terms).mean()))
    if np.abs(terms).max() <= 1e-9 * abs(first.risk):
        return 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        shrinkage = np.nan_to_num(terms.std() / paired.terms.std())
    return above_zero(paired._replace(terms=terms, moves=paired.moves * shrinkage))


def risk_difference(first: Scored, second: Scored) -> Difference:
    """A paired t test, with the folds' dependence in its variance."""
    paired = first.minus(second)
    gap, spread = paired.risk, spread_of(paired)
    # Candidates that differ only by rounding are the same.
    error = float(np.sqrt(spread.variance)) + 1e-9 * abs(first.risk)
    reach = spread.quantile * error
    p_value = 2 * float(stdtr(spread.freedom, -abs(gap) / error)) if error else float(gap == 0)
    return Difference(gap, gap - reach, gap + reach, p_value)


def difference(metric: Metric, first: Scored, second: Scored) -> Difference:
    """The same in the metric's own units and direction."""
    found = risk_difference(first, second)
    slope = -1.0 if metric.greater_is_better else 1.0
    if metric.form == "root":
        slope = 1 / (float(np.sqrt(first.risk) + np.sqrt(second.risk)) or 1.0)
    low, high = sorted([slope * found.low, slope * found.high])
    return Difference(slope * found.value, low, high, found.p_value)
