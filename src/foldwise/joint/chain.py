"""A joint distribution as a chain of supervised models: p(x) = p(x1) p(x2 | x1) p(x3 | x1, x2) ..."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy.special import ndtri
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.categories import TakingLabels, number_for
from foldwise.core.errors import InputError
from foldwise.core.family import Data
from foldwise.core.learner import require
from foldwise.core.rules import Rule
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.joint.conditionals import MOST_CLASSES, conditional, inputs_of
from foldwise.learners.densities.mixture import GaussianMixture
from foldwise.learners.trees.settings import categorical_mask

Link = dict[str, Any]
"""One column's model, in the plain types that a model file holds."""


class _Chains(TakingLabels, EachAlone):
    takes_missing = True


class ChainDensity(DensityMixin, Unlabelled):  # type: ignore[misc]
    """Each column is modelled given the ones before it, by a blend of a linear model and boosting.

    A category has a classifier's probabilities. A number, made about normal if it has a long tail, has a
    regressor's mean plus a Gaussian mixture of the held-out residuals. A frame's text and category columns
    are categories, as are columns of two values and those in `categorical_features`. A missing cell adds
    nothing to a row's log density.
    """

    family = _Chains()
    rules: ClassVar[dict[str, Rule]] = {"categorical_features": rules.NONE | rules.SEQUENCE}
    links_: list[Link]

    def __init__(self, categorical_features: Any = None) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        X, categorical = np.array(data.X[rows], np.float64), categorical_mask(self.categorical_features, data)
        categorical |= [len(np.unique(values[~np.isnan(values)])) == 2 for values in X.T]
        links = []
        for column, values in enumerate(X.T):
            if not (known := ~np.isnan(values)).any():
                raise InputError(f"Column {column} has no values to learn from.")
            link = _of_category if categorical[column] else _of_number
            links.append(
                link(X[known, :column], values[known], np.flatnonzero(categorical[:column]).tolist())
            )
        return self.fitted(data, links_=links, labels_=dict(data.labels))

    def score_samples(self, X: Any) -> Floats:
        """A category that training never saw counts as half as likely as one that it saw once."""
        X = np.asarray(self._rows(X), np.float64)
        logs = np.zeros(len(X))
        for column, link in enumerate(self.links_):
            if (known := ~np.isnan(X[:, column])).any():
                score = _log_chances if "levels" in link else _log_densities
                logs[known] += score(link, inputs_of(X[known, :column]), X[known, column])
        return logs

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """New rows: a polars frame if it was fitted on a frame with text or categories, and otherwise an
        array.
        """
        check_is_fitted(self)
        rules.whole(1).check("sample", "n_samples", n_samples)
        X, random = np.empty((n_samples, len(self.links_))), check_random_state(random_state)
        for column, link in enumerate(self.links_):
            X[:, column] = (_draw_category if "levels" in link else _draw_number)(
                link, inputs_of(X[:, :column]), random
            )
        if not self.labels_:
            return X
        frame = pl.DataFrame(X, list(getattr(self, "feature_names_in_", ())) or None, orient="row")
        return frame.with_columns(
            frame[:, at].replace_strict({number_for(label): label for label in labels})
            for at, labels in self.labels_.items()
        )

    def check_fitted_state(self) -> None:
        require(len(self.links_) == self.n_features_in_, "a column has no model")
        self.sample(1, 0)


def _of_category(X: Floats, values: Floats, categorical: list[int]) -> Link:
    """The rarest levels share one class, and share that by their counts."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    classes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MOST_CLASSES - 1)
    model, shares = (
        conditional(X, classes[codes], categorical).model,
        counts / np.bincount(classes, counts)[classes],
    )
    return {
        "model": model,
        "levels": levels,
        "classes": classes,
        "shares": shares,
        "unseen": 0.5 / (len(values) + 1),
    }


def _class_chances(link: Link, X: Floats) -> Floats:
    chances = np.zeros((len(X), link["classes"].max() + 1))
    chances[:, link["model"].classes_] = link["model"].predict_proba(X)
    return chances


def _log_chances(link: Link, X: Floats, values: Floats) -> Floats:
    at, unseen = np.searchsorted(link["levels"], values).clip(max=len(link["levels"]) - 1), link["unseen"]
    chances = _class_chances(link, X)[np.arange(len(X)), link["classes"][at]] * link["shares"][at]
    chances = np.where(link["levels"][at] == values, np.maximum(chances, unseen**2) * (1 - unseen), unseen)
    return np.asarray(np.log(chances))


def _draw_category(link: Link, X: Floats, random: Any) -> Floats:
    running = _class_chances(link, X).cumsum(axis=1)
    drawn, values = (running < random.random((len(X), 1)) * running[:, -1:]).sum(axis=1), np.empty(len(X))
    for label in np.unique(drawn):
        own = link["classes"] == label
        values[drawn == label] = random.choice(
            link["levels"][own], np.sum(drawn == label), p=link["shares"][own]
        )
    return values


def _of_number(X: Floats, values: Floats, categorical: list[int]) -> Link:
    ordered = np.sort(values)
    shares = 1 / (1 + np.exp(-np.linspace(-3.5, 3.5, int(np.clip(len(values) // 100, 1, 7)) * 2 + 1)))
    knots = np.unique(ordered[(shares * len(values)).astype(np.intp)])
    heights = ndtri(
        (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / (2 * len(values))
    )
    standard = (values - values.mean()) / (values.std() or 1.0)
    if len(knots) < 2 or (abs(np.mean(standard**3)) < 0.7 and np.mean(standard**4) < 4.5):
        # With no long tail, bending a column would only bend its straight relations to the others.
        knots, heights = values.mean() + np.array([-1.0, 1.0]) * (values.std() or 1.0), np.array([-1.0, 1.0])
    scores = _along(values, knots, heights)[0].clip(-8, 8)  # So that no stray value decides the fit.
    model, rows, predicted = conditional(X, scores, categorical)
    # Two more residuals keep the law from being a spike where a column follows exactly from the others.
    residuals = np.append(scores[rows] - predicted, [-1e-3, 1e-3])[:, None]
    laws = (
        GaussianMixture(count, reg_covar=1e-3, max_iter=500, random_state=0).fit(residuals)
        for count in (1, 2, 3)
        if count == 1 or len(rows) > 30 * count
    )
    return {
        "model": model,
        "knots": knots,
        "heights": heights,
        "noise": min(laws, key=lambda law: law.bic(residuals)),
    }


def _along(x: Floats, knots: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """A broken line that goes on past its ends, and its slope."""
    piece = (np.searchsorted(knots, x) - 1).clip(0, len(knots) - 2)
    slopes = (np.diff(heights) / np.diff(knots))[piece]
    return heights[piece] + slopes * (x - knots[piece]), slopes


def _log_densities(link: Link, X: Floats, values: Floats) -> Floats:
    scores, slopes = _along(values, link["knots"], link["heights"])
    return np.asarray(
        link["noise"].score_samples((scores - link["model"].predict(X))[:, None]) + np.log(slopes)
    )


def _draw_number(link: Link, X: Floats, random: Any) -> Array:
    scores = link["model"].predict(X) + link["noise"].sample(len(X), random)[0][:, 0]
    return _along(scores, link["heights"], link["knots"])[0]
