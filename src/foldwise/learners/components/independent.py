"""Independent components, by Hyvärinen's fixed-point iteration."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array, check_random_state

from foldwise.compiled.activations import activate_rows
from foldwise.compiled.affine import affine
from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.family import Data
from foldwise.core.rules import Rule
from foldwise.core.threads import checkpoint, each, slices
from foldwise.core.unlabelled import EachAlone
from foldwise.learners.components import spectrum
from foldwise.learners.components.latent import Projecting


class FastICA(Projecting):
    """The least normal directions, with the parameters and attributes of scikit-learn's.

    A direction in which the data does not vary gives no component.
    """

    family = EachAlone()
    rules: ClassVar[dict[str, Rule]] = {
        "n_components": rules.NONE | rules.whole(1),
        "algorithm": rules.one_of("parallel", "deflation"),
        "whiten": rules.one_of("unit-variance", "arbitrary-variance", False),
        "fun": rules.one_of("logcosh", "exp", "cube") | rules.FUNCTION,
        "fun_args": rules.NONE | rules.instance(dict, "a dict"),
        "max_iter": rules.whole(1),
        "tol": rules.number(),
        "w_init": rules.NONE | rules.SEQUENCE,
        "whiten_solver": rules.one_of("svd", "eigh"),
        "random_state": rules.SEED,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: Any = "logcosh",
        fun_args: Any = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        width = data.X.shape[1]
        mean, whitening = np.zeros(width), np.eye(width)
        if self.whiten:
            found = spectrum.of_rows(data.X, rows, min(self.n_components or width, width, len(rows)))
            typical = np.abs(found.axes) @ np.sqrt(found.scatters @ found.axes**2)
            if not (kept := np.sqrt(found.scatters) > 1e-7 * typical).any():
                raise InputError(f"X does not vary over its n_samples = {len(rows)} rows.")
            # With scikit-learn's signs, a seed gives its components.
            spreads = np.copysign(np.sqrt(found.scatters / len(rows)), found.axes[:, 0])
            mean, whitening = found.mean, found.axes[kept] / spreads[kept, None]
        elif self.n_components not in (None, width):
            warnings.warn("Ignoring n_components with whiten=False.", stacklevel=2)
        count = len(whitening)
        parts = [
            affine(data.X, rows[part], mean, whitening, np.zeros(count))
            for part in slices(len(rows), 2**15 // count + 256)
        ]
        start = (
            check_random_state(self.random_state).normal(size=(count, count))
            if self.w_init is None
            else self.w_init
        )
        if np.shape(start) != (count, count):
            raise ParameterError(f"w_init has invalid shape -- should be {(count, count)}.")
        unmixing, passes = np.empty((0, count)), list[int]()
        for block in np.split(np.asarray(start, float), 1 if self.algorithm == "parallel" else count):
            rows_found, used = self._fixed_point(block, unmixing, parts)
            unmixing, passes = np.vstack([unmixing, rows_found]), [*passes, used]
        # scikit-learn's whitened columns have a sum of squares of one.
        shrink = np.sqrt(len(rows)) if self.whiten else 1.0
        components = unmixing @ whitening / (shrink if self.whiten == "arbitrary-variance" else 1.0)
        sizes = np.where(components.any(axis=0), np.abs(components).max(axis=0), 1.0)
        mixing = (
            np.linalg.pinv(components / sizes) / sizes[:, None]
            if count == width
            else np.linalg.pinv(components)
        )
        return self.fitted(
            data,
            components_=components,
            mixing_=mixing,
            mean_=mean,
            whitening_=whitening / shrink,
            n_iter_=min(max(passes), self.max_iter),
            converged_=max(passes) <= self.max_iter,
        )

    def _fixed_point(self, rows: Floats, earlier: Floats, parts: list[Floats]) -> tuple[Floats, int]:
        """w <- E[x g(w x)] - E[g'(w x)] w, kept orthonormal and clear of the `earlier` rows."""

        def orthonormal(rows: Floats) -> Floats:
            left, _, right = np.linalg.svd(rows - rows @ earlier.T @ earlier, full_matrices=False)
            return np.asarray(left @ right)

        def step(part: Floats) -> Floats:
            values, slopes = self._contrast(rows @ part)
            return np.asarray(values @ part.T - (slopes * part.shape[1])[:, None] * rows)

        rows = orthonormal(rows)
        for number in range(1, self.max_iter + 1):
            checkpoint()
            before, rows = rows, orthonormal(np.sum(each(step, parts), axis=0))
            if np.abs(np.abs(np.vecdot(before, rows)) - 1).max() < self.tol:
                return rows, number
        return rows, self.max_iter + 1

    def _contrast(self, x: Floats) -> tuple[Floats, Floats]:
        """g(x), and each row's mean of g'(x)."""
        if callable(self.fun):
            return self.fun(x, **self.fun_args or {})  # type: ignore[no-any-return]
        if self.fun == "cube":
            return x * x * x, 3 * np.vecdot(x, x) / x.shape[1]
        if self.fun == "exp":
            bell = np.exp(-x * x / 2)
            return x * bell, np.mean((1 - x * x) * bell, axis=1)
        alpha = (self.fun_args or {}).get("alpha", 1.0)
        rules.number(1, 2).check("FastICA", "fun_args['alpha']", alpha)
        values = np.multiply(x, alpha, order="C")
        activate_rows("tanh", values, np.zeros(x.shape[1]))
        return values, alpha * (1 - np.vecdot(values, values) / x.shape[1])

    def inverse_transform(self, X: Any) -> Floats:
        return np.asarray(check_array(X) @ self.mixing_.T + self.mean_)
