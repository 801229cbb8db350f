"""What models of the form x = mean + loadings^T z + noise share, for a standard normal z."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from foldwise.compiled.affine import affine
from foldwise.core.arrays import Floats
from foldwise.core.required import require_array
from foldwise.core.threads import each, slices
from foldwise.core.unlabelled import Unlabelled
from foldwise.core.validation import check_finite
from foldwise.learners.sparsity import dense


class Projecting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Unlabelled):  # type: ignore[misc]
    components_: Floats
    mean_: Floats

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _projection(self) -> Floats:
        return self.components_

    def _in_own_units(self, scores: Floats) -> Floats:
        return scores

    def transform(self, X: Any) -> Floats:
        rows = self._rows_as_they_lie(X)
        found = affine(rows, None, self.mean_, self._projection(), np.zeros(len(self.components_))).T
        if not np.isfinite(found).all():
            check_finite(rows)
        return self._in_own_units(found)

    def check_fitted_state(self) -> None:
        require_array(self.components_, np.float64, len(self.components_), self.n_features_in_)
        require_array(self.mean_, np.float64, self.n_features_in_)


class Latent(Projecting):
    def _loadings_and_noise(self) -> tuple[Floats, Floats]:
        """The noise has a variance for each column."""
        raise NotImplementedError

    def get_covariance(self) -> Floats:
        loadings, noise = self._loadings_and_noise()
        return np.asarray(loadings.T @ loadings + np.diag(noise))

    def get_precision(self) -> Floats:
        return np.asarray(np.linalg.pinv(self.get_covariance(), hermitian=True))

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density. In units of the noise, the covariance is I + V^T diag(s^2) V."""
        rows, (loadings, noise) = self._rows(X), self._loadings_and_noise()
        _, singular, axes = np.linalg.svd(loadings / np.sqrt(noise), full_matrices=False)
        constant = np.log(2 * np.pi * noise).sum() + np.log1p(singular**2).sum()

        def of_part(part: slice) -> Floats:
            scaled = (dense(rows[part]) - self.mean_) / np.sqrt(noise)
            along = scaled @ axes.T
            scaled -= along @ axes
            return np.asarray(np.vecdot(scaled, scaled) + along**2 @ (1 / (1 + singular**2)))

        return np.asarray(
            -(np.concatenate(each(of_part, slices(rows.shape[0], 2**16 // len(noise) + 64))) + constant) / 2
        )

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())
