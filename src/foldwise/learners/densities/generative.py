"""A density for each class, and Bayes' rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data, OnRows, Path, Response, widened
from foldwise.core.learner import Learner, classes_in, require, require_array, training_weights
from foldwise.core.rules import Rule
from foldwise.learners.densities.em import Problem, Standard, typical_spreads
from foldwise.learners.densities.gaussians import Gaussians, posterior
from foldwise.learners.densities.mixture import EM_RULES, over_rows
from foldwise.stats.wild import without_wild


class _GenerativePath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.learners, learner = data, learners, learners[0]
        weight = np.ones(len(data.y)) if (given := training_weights(data, rows)) is None else given
        rows, random = rows[weight[rows] > 0], check_random_state(learner.random_state)
        self.present, labels, weight = classes_in(data, rows), data.y[rows], weight[rows]
        X, fits = np.empty((len(rows), data.X.shape[1])), []
        for label in self.present:
            X[labels == label] = without_wild(data.X[rows[labels == label]])
        self.standard = Standard.of(
            read_only(X), weight, np.arange(len(X)), learner.covariance_type == "spherical"
        )
        Z = self.standard.applied(X)
        spreads = typical_spreads(Z)
        for own in (labels == label for label in self.present):
            problem = Problem(Z[own], weight[own], learner, min(learner.n_components, own.sum()), spreads)
            fit = problem.climb(problem.start(self.standard.scale, random))
            fits.append(
                fit._replace(
                    laws=replace(fit.laws, weights=fit.laws.weights * weight[own].sum() / weight.sum())
                )
            )
        self.laws = Gaussians(
            *(
                np.concatenate([getattr(fit.laws, name) for fit in fits])
                for name in ("weights", "means", "covariances")
            )
        )
        self.owners = np.repeat(np.arange(len(fits)), [len(fit.laws.weights) for fit in fits])
        self.passes, self.converged = max(len(fit.bounds) for fit in fits), all(fit.converged for fit in fits)
        self.mass = float(weight.sum())

    def predict(self, X: Matrix, response: Response) -> Array:
        shares = np.array([self.model(index).shares(X) for index in range(len(self.learners))])
        return widened(
            shares.argmax(axis=2) if response == "predict" else shares,
            self.present,
            self.data.n_classes,
            response,
        )

    def trouble(self, index: int) -> str:
        return "" if self.converged else "did not converge; raise max_iter or tol"

    def model(self, index: int) -> Any:
        laws, learner = self.laws, self.learners[index]
        pooled = np.average(laws.covariances, axis=0, weights=laws.weights)
        # One imaginary row with the pooled covariance keeps a class of very few rows from being a spike.
        own = ((1 - learner.pooling) * (1 - 1 / (self.mass * laws.weights + 1))).reshape(
            -1, *[1] * pooled.ndim
        )
        assert self.data.classes is not None
        return learner.fitted(
            self.data,
            classes_=self.data.classes[self.present],
            owners_=self.owners,
            weights_=laws.weights,
            means_=laws.means,
            covariances_=own * laws.covariances + (1 - own) * pooled,
            origin_=self.standard.origin,
            scale_=self.standard.scale,
            n_iter_=self.passes,
        )


class _Generative(OnRows):
    shares = "each class's density for every pooling"
    path_parameters = frozenset({"pooling", "smoothing"})
    takes_missing = True

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return _GenerativePath(data, rows, learners)


class GenerativeClassifier(ClassifierMixin, Learner):  # type: ignore[misc]
    """A Gaussian mixture for each class. Missing inputs are integrated out, so with none it gives the priors.

    `pooling` pulls each covariance towards their mean: with one component, 1 is linear discriminant analysis
    and 0 quadratic, and `covariance_type="diag"` is naive Bayes. `smoothing` mixes that share of the priors
    into each answer, so that no probability is zero. A stray value far outside its class counts as missing in
    training. `means_` and `covariances_` are in units of `scale_` from `origin_`, and `owners_` gives each
    component's class.
    """

    family = _Generative()
    rules: ClassVar[dict[str, Rule]] = {
        **EM_RULES,
        "pooling": rules.number(0, 1),
        "smoothing": rules.number(0, 1),
    }
    init_params = "kmeans"
    classes_: Array

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        pooling: float = 0.1,
        smoothing: float = 0.0,
        reg_covar: float = 1e-4,
        tol: float = 1e-3,
        max_iter: int = 100,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def shares(self, rows: Array) -> Floats:
        """`predict_proba` for rows that have been checked."""
        laws, of_class = (
            Gaussians(self.weights_, self.means_, self.covariances_),
            self.owners_[:, None] == np.arange(len(self.classes_)),
        )
        shares = over_rows(
            laws,
            Standard(self.origin_, self.scale_),
            rows,
            lambda joint, *_: posterior(joint)[1].T @ of_class,
        )

        return np.asarray(shares + self.smoothing * (self.weights_ @ of_class - shares))

    def predict_proba(self, X: Any) -> Floats:
        return self.shares(self._rows(X))

    def predict(self, X: Any) -> Array:
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def check_fitted_state(self) -> None:
        count, width = len(self.owners_), self.n_features_in_
        for array, *shape in (
            (self.weights_, count),
            (self.means_, count, width),
            (self.origin_, width),
            (self.scale_, width),
        ):
            require_array(array, np.float64, *shape)
        require(self.covariances_.ndim in (2, 3), "a covariance is not one")
        require_array(self.covariances_, np.float64, count, *[width] * (self.covariances_.ndim - 1))
