"""Nyström features: columns on which a linear model approximates one with an RBF kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from foldwise.core.arrays import Array, Floats, read_only
from foldwise.core.required import require, require_array
from foldwise.core.threads import each, slices
from foldwise.learners.kernels.forms import rbf_kernel
from foldwise.learners.kernels.values import kernel_values


class NystromFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """K(x, landmarks) K(landmarks, landmarks)^(-1/2), in float32, for training rows drawn as landmarks."""

    def __init__(self, gamma: float = 1.0, landmarks: int = 300) -> None:
        self.gamma, self.landmarks = gamma, landmarks

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        self.landmarks_ = X[
            np.random.default_rng(0).choice(len(X), min(self.landmarks, len(X)), replace=False)
        ]
        values, vectors = np.linalg.eigh(self._values(self.landmarks_).astype(np.float64))
        kept = values > 1e-6 * values[-1]
        self.whitening_ = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32, order="C")
        return self

    def _values(self, X: Floats) -> Array:
        landmarks = read_only(self.landmarks_)
        form = rbf_kernel(float(self.gamma), landmarks, np.arange(len(landmarks)), precise=False)
        return kernel_values(form, read_only(np.ascontiguousarray(X)), landmarks)

    def transform(self, X: Floats) -> Array:
        features = np.empty((len(X), self.whitening_.shape[1]), np.float32)
        # The terms cancel, so sums in float32 would differ in the fifth digit from one processor to another.
        whitening = self.whitening_.astype(np.float64)
        each(lambda part: np.copyto(features[part], self._values(X[part]) @ whitening), slices(len(X), 2048))
        return features

    def check_fitted_state(self) -> None:
        require_array(self.landmarks_, np.float64, len(self.whitening_), self.n_features_in_)
        require_array(self.whitening_, np.float32, *self.whitening_.shape[:2])
        require(
            self.whitening_.ndim == 2 and self.whitening_.size and self.gamma > 0, "the kernel is not one"
        )
