"""A density for each class, and Bayes' rule."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.family import Data, Path, Response, widened
from foldwise.core.few_labels import SemiSupervised, unlabelled_in
from foldwise.core.learner import Learner
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once
from foldwise.core.training import classes_in, training_weights
from foldwise.learners.densities.classes import Classes, pooled
from foldwise.learners.densities.em import EM_RULES, Problem, over_rows
from foldwise.learners.densities.gaussians import Gaussians, posterior
from foldwise.learners.densities.standard import Standard, typical_spreads
from foldwise.stats.wild import without_wild


class _GenerativePath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.learners, learner = data, learners, learners[0]
        weight = np.ones(len(data.y)) if (given := training_weights(data, rows)) is None else given
        rows, random = rows[weight[rows] > 0], check_random_state(learner.random_state)
        self.present, labels = classes_in(data, rows), data.y[rows]
        members = [np.flatnonzero(labels == label) for label in self.present]
        unlabelled = unlabelled_in(data)[: None if learner.unlabelled_weight else 0]
        weight = np.append(weight[rows], np.full(len(unlabelled), learner.unlabelled_weight))
        X = np.empty((len(weight), data.X.shape[1]))
        for own in members:
            X[own] = without_wild(data.X[rows[own]])
        X[len(rows) :] = without_wild(unlabelled)
        self.standard = Standard.of(
            read_only(X), weight, np.arange(len(X)), learner.covariance_type == "spherical"
        )
        Z = self.standard.applied(X)
        spreads = typical_spreads(Z)
        problems = [
            Problem(Z[own], weight[own], learner, min(learner.n_components, len(own)), spreads)
            for own in members
        ]
        classes = Classes(problems)
        fit, self.owners = classes.each_alone(self.standard.scale, random), classes.owners
        self.fits = {one.pooling: fit for one in learners}
        if len(unlabelled):
            rest = Problem(Z[len(rows) :], weight[len(rows) :], learner, len(self.owners), spreads)
            self.fits = classes.together(rest, fit.laws, list(self.fits))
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
        converged = self.fits[self.learners[index].pooling].converged
        return "" if converged else "did not converge; raise max_iter or tol"

    def model(self, index: int) -> Any:
        learner = self.learners[index]
        fit = self.fits[learner.pooling]
        laws = pooled(fit.laws, learner.pooling, self.mass)
        assert self.data.classes is not None
        return learner.fitted(
            self.data,
            classes_=self.data.classes[self.present],
            owners_=self.owners,
            weights_=laws.weights,
            means_=laws.means,
            covariances_=laws.covariances,
            origin_=self.standard.origin,
            scale_=self.standard.scale,
            n_iter_=len(fit.bounds),
            _laws=Once(),
        )


class _Generative(SemiSupervised):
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

    Given `unlabelled` rows, EM goes on to share them among the classes, while a labelled row stays in its
    own. That helps where each class is close to its mixture, and can harm where it is not: each counts as
    `unlabelled_weight` rows, so a sweep that includes 0 finds out which.
    """

    family = _Generative()
    rules: ClassVar[dict[str, Rule]] = {
        **EM_RULES,
        "pooling": rules.number(0, 1),
        "smoothing": rules.number(0, 1),
        "unlabelled_weight": rules.number(0, 1),
    }
    init_params = "kmeans"
    classes_: Array
    _laws: Once[Gaussians]

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        pooling: float = 0.1,
        smoothing: float = 0.0,
        unlabelled_weight: float = 1.0,
        reg_covar: float = 1e-4,
        tol: float = 1e-3,
        max_iter: int = 100,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Every value of `y` is a class, -1 included. Rows without a label go in `unlabelled`."""
        return self._fit(X, y, {"sample_weight": sample_weight, "unlabelled": unlabelled})

    def shares(self, rows: Array) -> Floats:
        """`predict_proba` for rows that have been checked."""
        laws = self._laws.get(lambda: Gaussians(self.weights_, self.means_, self.covariances_))
        of_class = self.owners_[:, None] == np.arange(len(self.classes_))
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
        self._laws = Once()
