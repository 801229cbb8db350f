"""Principal components.

Fewer of them are a prefix of more, and a training set's moments are a sum of blocks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from foldwise.compiled.moments import Moments, checked, merge, moments_of
from foldwise.compiled.packing import NO_TARGET
from foldwise.core import rules
from foldwise.core.arrays import Floats, Matrix
from foldwise.core.errors import ParameterError
from foldwise.core.family import Blocks, Candidate, Data, Family, Path
from foldwise.core.rules import Rule
from foldwise.core.streams import Stream
from foldwise.core.threads import each
from foldwise.core.unlabelled import Models, without_target
from foldwise.learners.components import spectrum
from foldwise.learners.components.latent import Latent
from foldwise.learners.sparsity import dense, in_faster_form


class _Shared(NamedTuple):
    data: Data
    blocks: Blocks
    moments: list[Moments]
    """Of each block, unless they would outgrow the data."""


class _Components(Family[_Shared]):
    shares = "one pass for the moments of all folds; one decomposition for every number of components"
    path_parameters = frozenset({"n_components", "whiten"})
    takes_sparse = True

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        return without_target(self, X, {})

    def training_matrix(self, X: Any) -> Matrix:
        return in_faster_form(self.matrix(X, check=False))

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> _Shared:
        if not (
            isinstance(data.X, np.ndarray) or spectrum.are_few(_count(candidates, min(data.X.shape)), data.X)
        ):
            data = replace(data, X=dense(data.X))
        if not isinstance(data.X, np.ndarray) or len(blocks.rows) * data.X.shape[1] > len(data.X):
            return _Shared(data, blocks, [])
        return _Shared(data, blocks, self.summarize(data, blocks, candidates))

    def streams(self, learner: Any) -> bool:
        return True

    def summarize(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> list[Moments]:
        return each(lambda rows: checked(moments_of(data.X, NO_TARGET, None, rows), data.X), blocks.rows)

    def prepare_streamed(self, stream: Stream, candidates: Sequence[Candidate]) -> _Shared:
        return _Shared(stream.data, stream.blocks, list(stream.summaries))

    def solve(self, shared: _Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        data, rows = shared.data, shared.blocks.join(training)
        count = _count(candidates, min(len(rows), data.X.shape[1]))
        if shared.moments:
            found = spectrum.of_moments(merge([shared.moments[block] for block in training]), count)
        else:
            found = spectrum.of_rows(data.X, rows, count)
        return Models(
            data,
            [one.learner.fitted(data, **_attributes(found, one.learner.n_components)) for one in candidates],
        )


def _count(candidates: Sequence[Candidate], most: int) -> int:
    """How many components serve them all."""
    wanted = [one.learner.n_components for one in candidates]
    return int(min(most, max(1, *(one if isinstance(one, (int, np.integer)) else most for one in wanted))))


def _attributes(found: spectrum.Spectrum, count: Any) -> dict[str, Any]:
    freedom = max(found.rows - 1, 1)
    rank = min(found.rows, len(found.mean))
    shares = found.scatters / (found.total or 1.0)
    if count == "mle":
        count = spectrum.likeliest_count(found)
    if not isinstance(count, (int, np.integer)):
        count = (
            rank if count is None else min(np.searchsorted(shares.cumsum(), count, side="right") + 1, rank)
        )
    if count > len(shares):
        raise ParameterError(f"n_components={count} must be between 0 and min(n_samples, n_features)={rank}.")
    rest = (
        found.scatters[count:].sum()
        if len(shares) == rank
        else max(found.total - found.scatters[:count].sum(), 0)
    )
    return {
        "mean_": found.mean,
        "components_": found.axes[:count],
        "explained_variance_": found.scatters[:count] / freedom,
        "explained_variance_ratio_": shares[:count],
        "singular_values_": np.sqrt(found.scatters[:count]),
        "n_components_": int(count),
        "n_samples_": found.rows,
        "noise_variance_": float(rest / freedom / max(rank - count, 1)),
    }


class PCA(Latent):
    """Principal components, with the parameters and attributes of scikit-learn's.

    Every solver is the exact one. `score_samples` is the log density under probabilistic PCA, so a sweep with
    no target chooses `n_components`.
    """

    family = _Components()
    prefix_parameter = "n_components"
    """In a pipeline, one fit with its highest value serves all."""
    rules: ClassVar[dict[str, Rule]] = {
        "n_components": rules.one_of(None, "mle") | rules.whole(0) | rules.SHARE,
        **dict.fromkeys(["copy", "whiten"], rules.BOOLEAN),
        "svd_solver": rules.one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": rules.number(),
        "iterated_power": rules.one_of("auto") | rules.whole(0),
        "n_oversamples": rules.whole(1),
        "power_iteration_normalizer": rules.one_of("auto", "QR", "LU", "none"),
        "random_state": rules.SEED,
    }

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def prefix(self, count: int) -> Self:
        """As if it had been fitted with fewer components."""
        freedom = max(self.n_samples_ - 1, 1)
        rank = min(self.n_samples_, self.n_features_in_)
        scatters = self.singular_values_**2
        total = scatters.sum() + self.noise_variance_ * freedom * (rank - len(scatters))
        found = spectrum.Spectrum(self.n_samples_, self.mean_, scatters, self.components_, total)
        return self.with_values(**vars(self) | _attributes(found, count) | {"n_components": count})

    def _in_own_units(self, scores: Floats) -> Floats:
        """Whitening does not blow a component that is only rounding up to the size of the others."""
        if not self.whiten:
            return scores
        variances, axes = self.explained_variance_, self.components_
        spreads = np.where(variances > 0, np.sqrt(variances), np.inf)
        if (slight := spreads**2 <= 1e-14 * variances.sum()).any():
            typical = np.abs(axes[slight]) @ np.sqrt(np.einsum("k,kd,kd->d", variances, axes, axes))
            spreads[slight] = np.where(spreads[slight] > 1e-7 * typical, spreads[slight], np.inf)
        return np.multiply(scores, 1 / spreads, out=scores)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that these components stand for."""
        scales = np.sqrt(self.explained_variance_)[:, None] if self.whiten else 1.0
        return np.asarray(check_array(X, ensure_min_features=0) @ (scales * self.components_) + self.mean_)

    def _loadings_and_noise(self) -> tuple[Floats, Floats]:
        variances, (count, width) = self.explained_variance_, self.components_.shape
        # With more columns than rows, the rest of the variance is spread over all the other directions.
        noise = self.noise_variance_ * (min(self.n_samples_, width) - count) / max(width - count, 1)
        floor = 1e-12 * (np.median(variances) if count else 0) or 1e-200
        noise = max(variances[-1] / 2 if count == width else noise, floor)
        return self.components_ * np.sqrt(np.maximum(variances - noise, 0))[:, None], np.full(width, noise)
