"""Split squared error into variance, and squared bias with noise.

Two models f and g are fitted on disjoint halves of a fold's training rows. On its test rows, (f - g)^2 / 2 is
unbiased for the variance and (y - f)(y - g) for the rest, whatever the learner. Bootstrap samples, which
overlap and repeat rows, are not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Unpack

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError, ParameterError
from foldwise.plotting.figures import Series, bars, lines
from foldwise.plotting.images import Plotted
from foldwise.selection.results.result import value_in_words
from foldwise.selection.running.engine import troubles
from foldwise.selection.running.executors import running_on
from foldwise.selection.setting import Options, Setting
from foldwise.selection.splitting.schemes import Split


@dataclass(frozen=True, eq=False)
class BiasVariance(Plotted):
    """For each candidate trained on `rows` rows: error = variance + bias_and_noise, as `metric`.

    `bias` (squared) and `noise` are known only if the true function is.
    """

    candidates: list[dict[str, Any]]
    metric: str
    rows: int
    error: Floats
    variance: Floats
    bias_and_noise: Floats
    bias: Floats | None
    noise: float | None

    def plot(self, ax: Any = None) -> Any:
        parts = {"Error": self.error, "Variance": self.variance}
        parts |= (
            {"Squared bias and noise": self.bias_and_noise}
            if self.bias is None
            else {"Squared bias": self.bias}
        )
        if len(self.candidates) == 1:
            return bars(ax, list(parts), [part[0] for part in parts.values()], self.metric)
        names = ["\n".join(map(value_in_words, params.values())) for params in self.candidates]
        values = [value for params in self.candidates for value in params.values()]
        if len(values) == len(names) and all(isinstance(value, Real) for value in values):
            order = np.argsort(values)
            series = {label: Series(np.array(values)[order], part[order]) for label, part in parts.items()}
            return lines(ax, series, ", ".join(self.candidates[0]), self.metric)
        series = {label: Series(np.arange(len(names)), part) for label, part in parts.items()}
        return lines(ax, series, ", ".join(self.candidates[0]), self.metric, names)


def bias_variance(
    estimator: Any,
    grid: Any,
    X: Any,
    y: Any,
    *,
    true_function: Callable[[Any], Any] | None = None,
    repeats: int = 4,
    executor: Any = None,
    **options: Unpack[Options],
) -> BiasVariance:
    """Of the mean squared error or, for classes, the Brier score. The options are those of `sweep`.

    `true_function(X)` gives the target's true mean, or each class's true probability. Each fold is halved
    `repeats` times.
    """
    rules.whole(1).check("bias_variance", "repeats", repeats)
    setting = Setting.of(estimator, grid, X, y, **options)
    truth = setting.truth
    response = "predict" if truth.classes is None else "predict_proba"
    if (
        options.get("metric") not in (None, "mse", "brier")
        or truth.task in ("density", "sequence")
        or setting.metric.response != response
    ):
        raise ParameterError(
            "Only squared error splits this way: mse, or brier for a classifier with probabilities."
        )
    with running_on(executor):
        return bias_variance_of(setting, true_function, repeats, options.get("seed", 0))


def bias_variance_of(
    setting: Setting, true_function: Callable[[Any], Any] | None, repeats: int, seed: int
) -> BiasVariance:
    """The setting's metric must take values or probabilities."""
    truth = setting.truth
    scheme = setting.plan.scheme
    count = len(setting.plan.blueprints)
    response = setting.metric.response
    targets = (
        truth.y.reshape(len(truth.y), -1) if truth.classes is None else np.eye(len(truth.classes))[truth.y]
    )
    # As in the metrics: a mean over targets, and a sum over more than two classes.
    scale = 1.0 if truth.classes is not None and len(truth.classes) > 2 else 1 / targets.shape[1]
    means = targets if true_function is None else _true_means(true_function(setting.sample.X), targets)
    sums, mass, sizes = np.zeros((3, count)), 0.0, []
    random = np.random.default_rng(seed)
    for _ in range(repeats):
        splits = [half for split in scheme.splits for half in _halves(split, setting, random)]
        fitted = [np.full((count, len(split.tests[0]), targets.shape[1]), np.nan) for split in splits]
        reports = setting.judged(splits, lambda trial: trial.predictions(response, truth.classes))
        troubles(setting.plan, [report._replace(unconverged=()) for report in reports])
        for report in reports:
            for found in report.verdicts:
                fitted[report.split][report.candidates] = found.reshape(*found.shape[:2], -1)
        for split, f, g in zip(splits[::2], fitted[::2], fitted[1::2], strict=True):
            rows = split.tests[0]
            terms = [(f - g) ** 2 / 2, *((one[rows] - f) * (one[rows] - g) for one in (targets, means))]
            sums += scale * np.array([term.sum(axis=2) @ truth.weight[rows] for term in terms])
            mass += truth.weight[rows].sum()
        sizes += [len(split.training(scheme.rows)) for split in splits]
    (variance, rest, bias), known = sums / mass, true_function is not None
    noise = scale * float(np.average(np.square(targets - means).sum(axis=1), weights=truth.weight))
    return BiasVariance(
        [blueprint.params for blueprint in setting.plan.blueprints],
        "mse" if truth.classes is None else "brier",
        round(np.mean(sizes)),
        variance + rest,
        variance,
        rest,
        np.maximum(bias, 0) if known else None,
        noise if known else None,
    )


def _true_means(given: Any, targets: Array) -> Floats:
    means = np.asarray(given, float).reshape(len(targets), -1)
    if means.shape[1] == 1 and targets.shape[1] == 2:
        means = np.hstack([1 - means, means])
    if means.shape != targets.shape:
        raise InputError(f"true_function gave the shape {np.shape(given)}, where {targets.shape} is needed.")
    return means


def _halves(split: Split, setting: Setting, random: np.random.Generator) -> list[Split]:
    scheme = setting.plan.scheme
    train = split.training(scheme.rows)
    units = np.unique(train if scheme.units is None else scheme.units[train], return_inverse=True)[1]
    if units.max() == 0:
        raise InputError("A training set has only one row or group, so it cannot be halved.")
    sides = (random.permutation(units.max() + 1) % 2)[units]
    return [Split(split.tests, train[sides == side]) for side in range(2)]
