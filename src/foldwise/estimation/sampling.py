"""A statistic's bias, variance and mean squared error, by simulation or by resampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.plotting.figures import Series, lines

Statistic = Callable[[Any], Any]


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
    values: list[Any] = []
    batch = max(2**16 // size, 1) if hasattr(distribution, "rvs") else 1
    for done in range(0, repetitions, batch):
        count = min(batch, repetitions - done)
        if hasattr(distribution, "rvs"):
            drawn = np.asarray(distribution.rvs(size=max(count * size, 2), random_state=random))[
                : count * size
            ]
            values += map(statistic, drawn.reshape(count, size, *drawn.shape[1:]))
        else:
            values.append(statistic(distribution(random, size)))
    return Sampling(np.array(values, float), truth)


def resample(statistic: Statistic, data: Any, *, repetitions: int = 10_000, seed: int = 0) -> Sampling:
    """The bootstrap: the rows of `data` stand in for the distribution, and its statistic for the truth."""
    data = np.asarray(data)
    if data.ndim == 0 or len(data) < 2:
        raise InputError("Resampling needs at least two rows.")

    def draw(random: np.random.Generator, size: int) -> Any:
        return data[random.integers(size, size=size)]

    return simulate(statistic, draw, len(data), statistic(data), repetitions=repetitions, seed=seed)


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
