"""Kernel density estimates. One pass over the distances serves every bandwidth."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.compiled.elementary import exp
from foldwise.compiled.jit import kernel
from foldwise.compiled.moments import column_moments
from foldwise.compiled.vector import DOUBLES, if_less, least, load, multiply_add, padded, splat, store, total
from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.family import Data, Path, Response
from foldwise.core.learner import Learner
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import each, slices
from foldwise.core.training import training_weights
from foldwise.core.unlabelled import EachAlone, Models, Unlabelled
from foldwise.learners.densities import profiles


def _log_densities(model: Any, X: Array, bandwidths: Floats) -> Floats:
    """Of shape (bandwidths, rows). It costs rows x centres x (columns + bandwidths)."""
    centres, weight = model.rows_, model.weights_
    if model.kernel != "gaussian":
        return profiles.log_densities(model.kernel, X, centres, weight, bandwidths)
    spare = padded(len(centres), DOUBLES) - len(centres)
    found = np.empty((len(X), len(bandwidths)))
    columns = np.ascontiguousarray(np.vstack([centres, centres[[0] * spare]]).T)
    weight = np.append(weight, np.zeros(spare))
    parts = slices(len(X), 2**25 // (len(weight) * (len(columns) + 8 * len(bandwidths))) + 1)
    each(
        lambda part: _sum_kernels(
            np.array(X[part], np.float64), columns, weight, 0.5 / bandwidths**2, found[part]
        ),
        parts,
    )
    return np.asarray(found - len(columns) * np.log(np.sqrt(2 * np.pi) * bandwidths)).T


@kernel
def _sum_kernels(X: Floats, columns: Floats, weight: Floats, sharpness: Floats, found: Floats) -> None:
    """Measured from the nearest centre's, the terms cannot all underflow."""
    count, squares = len(weight), np.empty(len(weight))
    for row in range(len(X)):
        nearest = splat(np.inf)
        for at in range(0, count, DOUBLES):
            square = splat(0.0)
            for column in range(len(columns)):
                gap = load(columns, column * count + at) - X[row, column]
                square = multiply_add(gap, gap, square)
            store(squares, at, square)
            nearest = if_less(square, nearest, square, nearest)
        shift = least(nearest)
        for which in range(len(sharpness)):
            sums = splat(0.0)
            for at in range(0, count, DOUBLES):
                sums = multiply_add(
                    load(weight, at), exp((shift - load(squares, at)) * sharpness[which]), sums
                )
            found[row, which] = np.log(total(sums)) - shift * sharpness[which]


class _Bandwidths(Models):
    def predict(self, X: Matrix, response: Response) -> Array:
        bandwidths = np.array([model.bandwidth_ for model in self.models])
        return _log_densities(self.models[0], X, bandwidths)


class _Kernels(EachAlone):
    shares = "each distance for every bandwidth"
    path_parameters = frozenset({"bandwidth"})

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        weight = np.ones(len(data.y)) if (given := training_weights(data, rows)) is None else given
        rows, width = rows[weight[rows] > 0], data.X.shape[1]
        mass, _, scatter = column_moments(data.X, given, rows)
        spread, power = float(np.sqrt(scatter.mean() / mass)) or 1.0, -1 / (width + 4)
        usual = {
            "scott": spread * len(rows) ** power,
            "silverman": spread * (len(rows) * (width + 2) / 4) ** power,
        }
        found = {"rows_": np.asarray(data.X[rows], np.float64), "weights_": weight[rows] / mass}
        return _Bandwidths(
            data,
            [
                one.fitted(data, bandwidth_=float(usual.get(one.bandwidth, one.bandwidth)), **found)
                for one in learners
            ],
        )


class KernelDensity(DensityMixin, Unlabelled):  # type: ignore[misc]
    """A bump on every row, with scikit-learn's parameters. The sums are exact, whatever the tolerances.

    The bandwidths "scott" and "silverman" scale with the data's spread.
    """

    family = _Kernels()
    rules: ClassVar[dict[str, Rule]] = {
        "bandwidth": rules.POSITIVE | rules.one_of("scott", "silverman"),
        "algorithm": rules.one_of("auto", "kd_tree", "ball_tree"),
        "kernel": rules.one_of("gaussian", "exponential", *profiles.BOUNDED),
        "metric": rules.only("euclidean"),
        **dict.fromkeys(["atol", "rtol"], rules.number()),
        "breadth_first": rules.BOOLEAN,
        "leaf_size": rules.whole(1),
        "metric_params": rules.only(None),
    }

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return Learner.fit(self, X, None, sample_weight)

    def score_samples(self, X: Any) -> Floats:
        rows = self._rows(X)
        return np.asarray(_log_densities(self, rows, np.array([self.bandwidth_]))[0])

    def score(self, X: Any, y: Any = None) -> float:
        """The sum of the log densities."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        check_is_fitted(self)
        random = check_random_state(random_state)
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError("Only the gaussian and tophat kernels can be sampled.")
        centres = self.rows_[random.choice(len(self.rows_), n_samples, p=self.weights_)]
        noise = random.standard_normal(centres.shape)
        if self.kernel == "tophat":
            radii = random.uniform(size=n_samples) ** (1 / centres.shape[1])
            noise *= (radii / np.linalg.norm(noise, axis=1))[:, None]
        return np.asarray(centres + self.bandwidth_ * noise)

    def check_fitted_state(self) -> None:
        require_array(self.weights_, np.float64, max(len(self.rows_), 1))
        require_array(self.rows_, np.float64, len(self.weights_), self.n_features_in_)
