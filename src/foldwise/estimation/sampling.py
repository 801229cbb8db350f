"""A statistic's bias, variance and mean squared error, by simulation or by resampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.fitting import parameters_of
from foldwise.core.threads import slices
from foldwise.plotting.figures import Series, lines

Statistic = Callable[..., Any]
_ROWS_IN_A_BATCH = 2**15


@dataclass(frozen=True, eq=False, repr=False)
class Sampling:
    """A statistic's `values` on many samples, beside the `truth` that it estimates. It may be an array."""

    values: Floats
    truth: Any

    @property
    def bias(self) -> Any:
        return self.values.mean(axis=0) - self.truth

    @property
    def variance(self) -> Any:
        return self.values.var(axis=0)

    @property
    def standard_error(self) -> Any:
        return np.sqrt(self.variance)

    @property
    def mse(self) -> Any:
        """The squared bias plus the variance."""
        return np.square(self.values - self.truth).mean(axis=0)

    @property
    def bias_error(self) -> Any:
        """The standard error of `bias` itself, which more repetitions shrink."""
        return self.standard_error / np.sqrt(len(self.values) - 1)

    def __repr__(self) -> str:
        parts = {"bias": self.bias, "standard error": self.standard_error, "mse": self.mse}
        return ", ".join(
            f"{name} {np.array2string(np.asarray(value), precision=4)}" for name, value in parts.items()
        )


def simulate(
    statistic: Statistic,
    distribution: Any,
    size: int,
    truth: Any,
    *,
    repetitions: int = 10_000,
    seed: int = 0,
) -> Sampling:
    """The statistic on samples of `size` from a frozen SciPy distribution, or a function (random, size)."""
    rules.whole(1).check("simulate", "size", size)
    rules.whole(2).check("simulate", "repetitions", repetitions)
    random = np.random.default_rng(seed)
    if not hasattr(distribution, "rvs"):
        return Sampling(
            np.array([statistic(distribution(random, size)) for _ in range(repetitions)], float), truth
        )

    def draw(count: int) -> Array:
        # Asked for one row, a multivariate distribution drops the axis of rows.
        rows = np.asarray(distribution.rvs(size=max(count * size, 2), random_state=random))
        return rows[: count * size].reshape(count, size, *rows.shape[1:])

    return Sampling(_in_batches(statistic, draw, size, repetitions), truth)


def resample(statistic: Statistic, data: Any, *, repetitions: int = 10_000, seed: int = 0) -> Sampling:
    """The bootstrap: the rows of `data` stand in for the distribution, and its statistic for the truth."""
    rules.whole(2).check("resample", "repetitions", repetitions)
    data, random = np.asarray(data), np.random.default_rng(seed)
    if data.ndim == 0 or len(data) < 2:
        raise InputError("Resampling needs at least two rows.")

    def draw(count: int) -> Array:
        return np.asarray(data.take(random.integers(len(data), size=(count, len(data))), axis=0))

    return Sampling(_in_batches(statistic, draw, len(data), repetitions), statistic(data))


def _in_batches(statistic: Statistic, draw: Callable[[int], Array], size: int, repetitions: int) -> Floats:
    """A statistic of one variable that takes `axis`, as NumPy's do, gets a whole batch of samples at once."""
    values, takes_axis = [], _takes_axis(statistic)
    for batch in slices(repetitions, _ROWS_IN_A_BATCH // size):
        samples = draw(batch.stop - batch.start)
        found = statistic(samples, axis=1) if takes_axis and samples.ndim == 2 else None
        takes_axis = isinstance(found, np.ndarray) and found.shape == (len(samples),)
        values.append(np.asarray(found if takes_axis else [statistic(one) for one in samples], float))
    return np.concatenate(values)


def _takes_axis(statistic: Statistic) -> bool:
    try:
        return "axis" in parameters_of(statistic)
    except ValueError:  # Some built-in functions have no signature.
        return False


@dataclass(frozen=True, eq=False)
class Consistency:
    """Summed over the statistic's parts, at each of the `sizes`."""

    sizes: Rows
    squared_bias: Floats
    variance: Floats
    mse: Floats
    rate: float
    """Between the two largest sizes the mse falls as size^-rate. Most good estimators have 1."""

    @property
    def consistent(self) -> bool:
        """Whether the error is still falling at the largest size, and the bias with it."""
        bias_is_stuck = self.squared_bias[-1] > max(0.05 * self.mse[-1], 0.7 * self.squared_bias[-2])
        return bool(self.rate > 0.25 and not bias_is_stuck)

    def plot(self, ax: Any = None) -> Any:
        parts = {"Mean squared error": self.mse, "Variance": self.variance, "Squared bias": self.squared_bias}
        ax = lines(
            ax, {name: Series(self.sizes, part) for name, part in parts.items()}, "Sample size", "Error"
        )
        ax.set_yscale("log")
        return ax


def consistency(
    statistic: Statistic,
    distribution: Any,
    truth: Any,
    *,
    sizes: Sequence[int] = (10, 100, 1000, 10_000),
    repetitions: int = 1000,
    seed: int = 0,
) -> Consistency:
    """`simulate` as the sample grows."""
    if len(ordered := np.unique(sizes)) < 2:
        raise ParameterError("sizes must hold at least two sample sizes.")
    runs = [
        simulate(statistic, distribution, size, truth, repetitions=repetitions, seed=seed) for size in ordered
    ]
    bias, variance, mse = np.transpose(
        [(np.sum(run.bias**2), np.sum(run.variance), np.sum(run.mse)) for run in runs]
    )
    rate = np.log(mse[-2] / mse[-1]) / np.log(ordered[-1] / ordered[-2]) if mse[-1] > 0 else np.inf
    return Consistency(ordered, bias, variance, mse, float(rate))
