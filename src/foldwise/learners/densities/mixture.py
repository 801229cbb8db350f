"""The Gaussian mixture as a scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import DensityMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.family import Data
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.learners.densities.em import EM_RULES, Problem, check_enough, over_rows
from foldwise.learners.densities.gaussians import Gaussians, posterior
from foldwise.learners.densities.standard import Standard, typical_spreads


class _Mixtures(EachAlone):
    takes_missing = True

    def matrix(self, X: Any, check: bool = True) -> Array:
        """Sparse input is refused, as scikit-learn's checks need of a density with `predict_proba`."""
        return np.asarray(super().matrix(check_array(X) if sparse.issparse(X) else X, check))


class GaussianMixture(DensityMixin, Unlabelled):  # type: ignore[misc]
    """A mixture of normal laws, with the parameters and attributes of scikit-learn's.

    `reg_covar` is a share of each column's typical variance. Any cell may be NaN, in `fit` and in every
    method: it is then integrated out.
    """

    family = _Mixtures()
    rules: ClassVar[dict[str, Rule]] = {
        **EM_RULES,
        **dict.fromkeys(["n_init", "verbose_interval"], rules.whole(1)),
        "init_params": rules.one_of("kmeans", "k-means++", "random", "random_from_data"),
        **dict.fromkeys(["weights_init", "means_init", "precisions_init"], rules.NONE | rules.SEQUENCE),
        "warm_start": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
    }
    weights_: Floats
    means_: Floats
    covariances_: Floats

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        check_enough(len(rows), self.n_components)
        standard = Standard.of(data.X, None, rows, self.covariance_type == "spherical")
        random = check_random_state(self.random_state)
        Z = standard.applied(data.X if len(rows) == len(data.X) else data.X[rows])
        problem = Problem(Z, np.ones(len(rows)), self, self.n_components, typical_spreads(Z))
        starts = (self._start(problem, standard, random) for _ in range(self.n_init))
        fits = map(problem.climb, [self._resumed(standard)] if self.earlier else starts)
        best = max(fits, key=lambda fit: fit.bounds[-1])
        shift = problem.known_shares @ np.log(standard.scale)
        bounds = [float(bound - shift) for bound in best.bounds]
        found = self._attributes(best.laws, standard)
        # A warm start of one iteration has only the last fit to compare with.
        settled = self.earlier and len(bounds) == 1 and abs(bounds[0] - self.earlier.lower_bound_) < self.tol
        return self.fitted(
            data,
            **found,
            converged_=bool(best.converged or settled),
            n_iter_=len(bounds),
            lower_bound_=bounds[-1],
            lower_bounds_=bounds,
        )

    def _resumed(self, standard: Standard) -> Gaussians:
        last = self.earlier
        if len(last.weights_) != self.n_components or last.covariances_.shape != self._shape(
            *last.means_.shape
        ):
            raise ParameterError("warm_start needs the n_components and covariance_type of the last fit.")
        covariances = self._standardized(last.covariances_, standard.scale)
        return Gaussians(last.weights_, standard.applied(last.means_), covariances)

    def _start(self, problem: Problem, standard: Standard, random: Any) -> Gaussians:
        laws = problem.start(standard.scale, random)
        count = self.n_components
        width = len(standard.scale)
        shapes = {
            "weights_init": (count,),
            "means_init": (count, width),
            "precisions_init": self._shape(count, width),
        }
        for name, shape in shapes.items():
            if (given := getattr(self, name)) is not None and np.shape(given) != shape:
                raise ParameterError(f"{name} must have the shape {shape}. Got {np.shape(given)}.")
        if self.weights_init is not None:
            laws = replace(laws, weights=np.asarray(self.weights_init, float))
        if self.means_init is not None:
            laws = replace(laws, means=standard.applied(np.asarray(self.means_init, float)))
        if (given := self.precisions_init) is not None:
            covariances = 1 / np.asarray(given, float) if laws.is_diagonal else np.linalg.inv(given)
            laws = replace(laws, covariances=self._standardized(covariances, standard.scale))
        return laws

    def _shape(self, count: int, width: int) -> tuple[int, ...]:
        shapes = {
            "full": (count, width, width),
            "tied": (width, width),
            "diag": (count, width),
            "spherical": (count,),
        }
        return shapes[self.covariance_type]

    def _for_each(self, published: Array, width: int) -> Floats:
        """The inverse of `_as_published`, as a view."""
        if self.covariance_type in ("diag", "spherical"):
            return np.broadcast_to(published.reshape(len(published), -1), (len(published), width))
        return (
            np.broadcast_to(published, (self.n_components, width, width))
            if published.ndim == 2
            else published
        )

    def _standardized(self, covariances: Array, scale: Floats) -> Floats:
        covariances = self._for_each(covariances, len(scale))
        return np.asarray(covariances / (scale**2 if covariances.ndim == 2 else np.outer(scale, scale)))

    def _as_published(self, matrices: Floats) -> Floats:
        return np.asarray(
            {"tied": matrices[0], "spherical": matrices[:, 0]}.get(self.covariance_type, matrices).copy()
        )

    def _attributes(self, laws: Gaussians, standard: Standard) -> dict[str, Any]:
        scale = standard.scale
        roots = laws.roots / scale
        return {
            "weights_": laws.weights,
            "means_": standard.origin + laws.means * scale,
            "covariances_": self._as_published(
                laws.covariances * (scale**2 if laws.is_diagonal else np.outer(scale, scale))
            ),
            "precisions_cholesky_": self._as_published(roots if laws.is_diagonal else roots.swapaxes(1, 2)),
            "precisions_": self._as_published(roots**2 if laws.is_diagonal else roots.swapaxes(1, 2) @ roots),
        }

    @property
    def _laws(self) -> tuple[Gaussians, Standard]:
        """In the data's own units."""
        check_is_fitted(self)
        origin, width = self.weights_ @ self.means_, self.means_.shape[1]
        laws = Gaussians(self.weights_, self.means_ - origin, self._for_each(self.covariances_, width))
        roots = self._for_each(self.precisions_cholesky_, width)
        return laws.with_roots(roots if laws.is_diagonal else roots.mT), Standard(origin, np.ones(width))

    def score_samples(self, X: Any) -> Floats:
        """The log density of each row's cells that are there."""
        rows = self._rows(X)
        return over_rows(*self._laws, rows, lambda joint, *_: posterior(joint)[0])

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def predict_proba(self, X: Any) -> Floats:
        rows = self._rows(X)
        return over_rows(*self._laws, rows, lambda joint, *_: posterior(joint)[1].T)

    def predict(self, X: Any) -> Rows:
        rows = self._rows(X)
        return over_rows(*self._laws, rows, lambda joint, *_: joint.argmax(axis=0))

    def fit_predict(self, X: Any, y: Any = None) -> Rows:
        return self.fit(X).predict(X)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Floats, Rows]:
        """New rows, and the component that each came from. By default the seed is the model's."""
        rules.whole(1).check("sample", "n_samples", n_samples)
        laws, (origin, _) = self._laws
        rows, labels = laws.sample(
            n_samples, check_random_state(self.random_state if random_state is None else random_state)
        )
        return origin + rows, labels

    def impute(self, X: Any) -> Floats:
        """X with each NaN replaced by its mean, given the rest of its row."""
        return self.denoise(X, 0.0)

    def denoise(self, X: Any, noise_std: Any) -> Floats:
        """The mean of each clean row, given X = clean + noise.

        `noise_std` is a number, or one for each column.
        """
        rows, (laws, standard) = self._rows(X), self._laws
        if np.shape(noise_std) not in ((), standard.scale.shape) or not np.all(np.asarray(noise_std) >= 0):
            raise ParameterError(f"noise_std must be a number from 0 up, or {len(standard.scale)} of those.")
        noise = np.square(noise_std) * np.ones(rows.shape[1])
        noisy = replace(laws, covariances=laws.covariances + (noise if laws.is_diagonal else np.diag(noise)))
        found = standard.origin + over_rows(noisy, standard, rows, partial(noisy.denoised, noise))
        return np.where(np.isnan(rows) | (noise > 0), found, rows)

    def conditional(
        self, given: Mapping[Any, float], columns: Sequence[Any] | None = None
    ) -> GaussianMixture:
        """The law of some columns, by default all the rest, given the values of others.

        Columns go by number or name.
        """
        (laws, standard), names = self._laws, list(getattr(self, "feature_names_in_", ()))
        places = dict(zip(names, range(len(names)), strict=True)) | {
            at: at for at in range(self.n_features_in_)
        }
        if unknown := [name for name in [*given, *(columns or ())] if name not in places]:
            raise InputError(f"The model has no column {unknown[0]!r}.")
        known = [places[name] for name in given]
        row = np.full((1, self.n_features_in_), np.nan)
        rest = (
            [at for at in range(row.size) if at not in known]
            if columns is None
            else [places[name] for name in columns]
        )
        row[0, known] = list(given.values())
        if not rest or len({*rest, *known}) < len(rest) + len(known) or not np.isfinite(row[0, known]).all():
            raise InputError("Give finite values for some columns, and ask for one or more others.")
        found = laws.conditional(standard.applied(row)[0], rest)
        model = GaussianMixture(self.n_components, random_state=self.random_state)
        return model.with_values(
            n_features_in_=len(rest),
            **model._attributes(found, Standard(standard.origin[rest], standard.scale[rest])),
        )

    def _penalized(self, X: Any, cost: Callable[[int], float]) -> float:
        logs, (count, width) = self.score_samples(X), self.means_.shape
        spreads = self.covariances_.size * (
            (width + 1) / (2 * width) if self.covariance_type in ("full", "tied") else 1
        )
        return float(cost(len(logs)) * (spreads + count * width + count - 1) - 2 * logs.sum())

    def bic(self, X: Any) -> float:
        return self._penalized(X, np.log)

    def aic(self, X: Any) -> float:
        return self._penalized(X, lambda _: 2.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def check_fitted_state(self) -> None:
        count, width = self.n_components, self.n_features_in_
        for array, shape in (
            (self.weights_, (count,)),
            (self.means_, (count, width)),
            (self.precisions_cholesky_, self._shape(count, width)),
        ):
            require_array(array, np.float64, *shape)
        require_array(self.covariances_, np.float64, *self._shape(count, width))
        laws = self._laws[0]
        factored_afresh = replace(laws).roots
        require(np.isfinite([laws.roots, factored_afresh]).all(), "a covariance is not one")
