"""Factor analysis. After one pass for the moments, an iteration's cost does not depend on the rows."""

from typing import Any, ClassVar, Self

import numpy as np

from foldwise.compiled.moments import checked, column_moments, moments_of
from foldwise.compiled.packing import NO_TARGET
from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.core.family import Data
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import checkpoint
from foldwise.core.unlabelled import EachAlone
from foldwise.learners.components.latent import Latent
from foldwise.learners.components.spectrum import leading, leading_near, signed

_LEAST_NOISE = 1e-12
"""As a share of a column's variance."""
_SPARE, _ROWS_PER_TRACKED = 2, 30
"""In a large matrix the axes are tracked from step to step, with some spare in case one overtakes them."""


class FactorAnalysis(Latent):
    """Shared factors plus noise of each column's own, with the parameters and attributes of scikit-learn's.

    The noise starts at each column's variance, so the fit does not depend on the columns' units.
    """

    family = EachAlone()
    rules: ClassVar[dict[str, Rule]] = {
        "n_components": rules.NONE | rules.whole(0),
        "tol": rules.number(),
        "copy": rules.BOOLEAN,
        "max_iter": rules.whole(1),
        "noise_variance_init": rules.NONE | rules.SEQUENCE,
        "svd_method": rules.one_of("randomized", "lapack"),
        "iterated_power": rules.whole(0),
        "rotation": rules.one_of(None, "varimax", "quartimax"),
        "random_state": rules.SEED,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 0.01,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        """Barber's iteration: the loadings are the leading axes of the data in units of the noise."""
        width, is_wide = data.X.shape[1], data.X.shape[1] > len(rows)
        moments = column_moments(data.X, None, rows) if is_wide else moments_of(data.X, NO_TARGET, None, rows)
        scatter = checked(moments, data.X).scatter / len(rows)
        variances = scatter if is_wide else scatter.diagonal()
        units = np.where(variances > 0, variances, 1.0)
        noise = units if self.noise_variance_init is None else np.asarray(self.noise_variance_init, float)
        if noise.shape != (width,) or not (noise > 0).all():
            raise ParameterError(
                f"noise_variance_init must hold {width} numbers above zero, one for each column."
            )
        count = min(width if self.n_components is None else self.n_components, width, len(rows))
        history, tracked = list[float](), np.empty(0)
        centred = (data.X[rows] - moments.mean) / np.sqrt(len(rows)) if is_wide else np.empty(0)
        while True:
            checkpoint()
            roots = np.sqrt(noise)
            scaled = centred / roots if is_wide else scatter / np.outer(roots, roots)
            square = scaled @ scaled.T if is_wide else scaled
            if len(square) < _ROWS_PER_TRACKED * (count + _SPARE):
                values, axes = leading(square, count)
            else:
                guess = tracked if is_wide or not history else tracked / roots
                values, axes = leading_near(square, guess) if history else leading(square, count + _SPARE)
                tracked = axes if is_wide else axes * roots
            values, axes = np.maximum(values[:count], 1.0), axes[:count]
            loadings = (
                np.sqrt(values - 1)[:, None]
                * (axes @ scaled / np.sqrt(values)[:, None] if is_wide else axes)
                * roots
            )
            surprise = (
                np.log(2 * np.pi * noise).sum()
                + np.sum(variances / noise)
                + np.sum(np.log(values) + 1 - values)
            )
            history.append(-len(rows) * surprise / 2)
            # From the columns' own variances, the first steps can gain little before the factors take hold.
            converged = len(history) > 2 and history[-1] - history[-2] < self.tol
            if converged or len(history) == self.max_iter:
                break
            noise = np.maximum(variances - np.sum(loadings**2, axis=0), _LEAST_NOISE * units)
        if self.rotation and count:
            loadings = _rotated(loadings, self.rotation == "varimax")
        found = {"components_": signed(loadings), "noise_variance_": noise, "mean_": moments.mean}
        return self.fitted(data, **found, loglike_=history, n_iter_=len(history), converged_=bool(converged))

    def _loadings_and_noise(self) -> tuple[Floats, Floats]:
        return self.components_, self.noise_variance_

    def _projection(self) -> Floats:
        """To the factors' posterior mean."""
        weighted = self.components_ / self.noise_variance_
        return np.asarray(np.linalg.solve(np.eye(len(weighted)) + weighted @ self.components_.T, weighted))

    def check_fitted_state(self) -> None:
        super().check_fitted_state()
        require_array(self.noise_variance_, np.float64, self.n_features_in_)
        self._projection()  # Loadings that cannot be inverted fail here, not at a later transform.


def _rotated(loadings: Floats, is_varimax: bool) -> Floats:
    """Kaiser's orthomax: the rotation that most spreads the squared loadings."""
    unit = loadings / (np.abs(loadings).max() or 1.0)
    rotation, reached = np.eye(len(loadings)), 0.0
    for _ in range(100):
        turned = rotation @ unit
        aim = turned**3 - is_varimax * turned * np.mean(turned**2, axis=1, keepdims=True)
        left, singular, right = np.linalg.svd(aim @ unit.T)
        rotation, before, reached = left @ right, reached, singular.sum()
        if reached < before * (1 + 1e-6):
            break
    return np.asarray(rotation @ loadings)
