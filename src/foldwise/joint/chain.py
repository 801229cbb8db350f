"""A joint distribution as a chain of supervised models: p(x) = p(x1) p(x2 | x1) p(x3 | x1, x2) ..."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.categories import TakingLabels, number_for
from foldwise.core.errors import InputError
from foldwise.core.family import Data
from foldwise.core.required import require
from foldwise.core.rules import Rule
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.joint.conditionals import inputs_of
from foldwise.joint.links import Category, Number, link_of
from foldwise.learners.trees.settings import categorical_mask


class _Chains(TakingLabels[Any], EachAlone):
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
    links_: list[dict[str, Any]]
    """The fields of each column's link, which a model file can hold."""

    def __init__(self, categorical_features: Any = None) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        X = np.array(data.X[rows], np.float64)
        categorical = categorical_mask(self.categorical_features, data)
        categorical |= [len(np.unique(values[~np.isnan(values)])) == 2 for values in X.T]
        links = []
        for column, values in enumerate(X.T):
            if not (known := ~np.isnan(values)).any():
                raise InputError(f"Column {column} has no values to learn from.")
            kind = Category if categorical[column] else Number
            earlier = np.flatnonzero(categorical[:column])
            links.append(kind.of(X[known, :column], values[known], earlier.tolist())._asdict())
        return self.fitted(data, links_=links, labels_=dict(data.labels))

    def score_samples(self, X: Any) -> Floats:
        """A category that training never saw counts as half as likely as one that it saw once."""
        X = np.asarray(self._rows(X), np.float64)
        logs = np.zeros(len(X))
        for column, link in enumerate(map(link_of, self.links_)):
            if (known := ~np.isnan(X[:, column])).any():
                logs[known] += link.logs(inputs_of(X[known, :column]), X[known, column])
        return logs

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """New rows: an array, or a polars frame if it was fitted on a frame with text or categories."""
        check_is_fitted(self)
        rules.whole(1).check("sample", "n_samples", n_samples)
        X, random = np.empty((n_samples, len(self.links_))), check_random_state(random_state)
        for column, link in enumerate(map(link_of, self.links_)):
            X[:, column] = link.draw(inputs_of(X[:, :column]), random)
        if not self.labels_:
            return X
        frame = pl.DataFrame(X, list(getattr(self, "feature_names_in_", ())) or None, orient="row")
        return frame.with_columns(
            frame[:, at].replace_strict({number_for(label): label for label in labels})
            for at, labels in self.labels_.items()
        )

    def check_fitted_state(self) -> None:
        require(len(self.links_) == self.n_features_in_, "a column has no model")
        for link in map(link_of, self.links_):
            if isinstance(link, Number):
                require((np.diff([link.knots, link.heights]) > 0).all(), "a column's scores are out of order")
        self.sample(1, 0)
