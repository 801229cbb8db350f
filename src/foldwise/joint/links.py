"""The links of a chain: the distribution of one column, given the columns before it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from foldwise.core.arrays import Floats, Rows
from foldwise.joint.conditionals import MOST_CLASSES, conditional
from foldwise.learners.densities.mixture import GaussianMixture

_MOST_SKEW, _MOST_KURTOSIS = 0.7, 4.5
_FARTHEST = 8
"""Normal scores are clipped here in training, so that no stray value decides the fit."""


class Category(NamedTuple):
    """`model` gives the chance of each level's class. The rarest levels share one class, by their counts."""

    model: Any
    levels: Floats
    classes: Rows
    shares: Floats
    unseen: float
    """The chance of any other level."""

    @classmethod
    def of(cls, X: Floats, values: Floats, categorical: list[int]) -> Category:
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        classes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MOST_CLASSES - 1)
        model = conditional(X, classes[codes], categorical).model
        return cls(
            model, levels, classes, counts / np.bincount(classes, counts)[classes], 0.5 / (len(values) + 1)
        )

    def logs(self, X: Floats, values: Floats) -> Floats:
        at = np.searchsorted(self.levels, values).clip(max=len(self.levels) - 1)
        chances = self._class_chances(X)[np.arange(len(X)), self.classes[at]] * self.shares[at]
        chances = np.maximum(chances, self.unseen**2) * (1 - self.unseen)
        return np.asarray(np.log(np.where(self.levels[at] == values, chances, self.unseen)))

    def draw(self, X: Floats, random: Any) -> Floats:
        running = self._class_chances(X).cumsum(axis=1)
        drawn = (running < random.random((len(X), 1)) * running[:, -1:]).sum(axis=1)
        values = np.empty(len(X))
        for label in np.unique(drawn):
            rows, own = drawn == label, self.classes == label
            values[rows] = random.choice(self.levels[own], rows.sum(), p=self.shares[own])
        return values

    def _class_chances(self, X: Floats) -> Floats:
        chances = np.zeros((len(X), self.classes.max() + 1))
        chances[:, self.model.classes_] = self.model.predict_proba(X)
        return chances


class Number(NamedTuple):
    """The line through `knots` and `heights` turns a value into a score, which is `model` plus `noise`."""

    model: Any
    knots: Floats
    heights: Floats
    noise: GaussianMixture

    @classmethod
    def of(cls, X: Floats, values: Floats, categorical: list[int]) -> Number:
        knots, heights = _towards_normal(values)
        scores = _along(values, knots, heights)[0].clip(-_FARTHEST, _FARTHEST)
        model, rows, predicted = conditional(X, scores, categorical)
        # Two more residuals keep the law from being a spike where a column follows exactly from the others.
        residuals = np.append(scores[rows] - predicted, [-1e-3, 1e-3])[:, None]
        laws = (
            GaussianMixture(count, reg_covar=1e-3, max_iter=500, random_state=0).fit(residuals)
            for count in (1, 2, 3)
            if count == 1 or len(rows) > 30 * count
        )
        return cls(model, knots, heights, min(laws, key=lambda law: law.bic(residuals)))

    def logs(self, X: Floats, values: Floats) -> Floats:
        scores, slopes = _along(values, self.knots, self.heights)
        residuals = scores - self.model.predict(X)
        return np.asarray(self.noise.score_samples(residuals[:, None]) + np.log(slopes))

    def draw(self, X: Floats, random: Any) -> Floats:
        scores = self.model.predict(X) + self.noise.sample(len(X), random)[0][:, 0]
        return _along(scores, self.heights, self.knots)[0]


def link_of(fields: dict[str, Any]) -> Category | Number:
    return Category(**fields) if "levels" in fields else Number(**fields)


def _towards_normal(values: Floats) -> tuple[Floats, Floats]:
    """The knots and heights of a broken line that takes some quantiles to those of a normal law."""
    ordered, spread = np.sort(values), values.std() or 1.0
    shares = expit(np.linspace(-3.5, 3.5, int(np.clip(len(values) // 100, 1, 7)) * 2 + 1))
    knots = np.unique(ordered[(shares * len(values)).astype(np.intp)])
    standard = (values - values.mean()) / spread
    if len(knots) < 2 or (abs(np.mean(standard**3)) < _MOST_SKEW and np.mean(standard**4) < _MOST_KURTOSIS):
        # With no long tail, bending a column would only bend its straight relations to the others.
        heights = np.array([-1.0, 1.0])
        return values.mean() + heights * spread, heights
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / 2
    return knots, ndtri(ranks / len(values))


def _along(x: Floats, knots: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """A broken line that goes on past its ends, and its slope."""
    piece = (np.searchsorted(knots, x) - 1).clip(0, len(knots) - 2)
    slopes = (np.diff(heights) / np.diff(knots))[piece]
    return heights[piece] + slopes * (x - knots[piece]), slopes
