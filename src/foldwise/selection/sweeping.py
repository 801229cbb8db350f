"""`sweep`: cross-validate every candidate, choose one, and say how well that choice will do."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError, ParameterError
from foldwise.selection.blueprints import Blueprint, make_blueprints
from foldwise.selection.engine import Engine, running, troubles
from foldwise.selection.held_out import HeldOut, best_of
from foldwise.selection.nesting import Nesting, generalization, nest
from foldwise.selection.plans import Plan
from foldwise.selection.result import SweepResult
from foldwise.selection.sample import Sample
from foldwise.selection.schemes import make_scheme
from foldwise.selection.stages import arrange
from foldwise.selection.tasks import Job, Report, Trial
from foldwise.selection.truth import Truth
from foldwise.stats.metrics import AUC_OF_DECISIONS, Metric, find_metric


def sweep(
    estimator: Any,
    grid: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    metric: str | Callable[[Any, Any], Any] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    nested: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """Cross-validate each candidate in `grid`, sharing all the work that can be shared.

    Args:
        estimator: Any scikit-learn estimator or pipeline.
        grid: A scikit-learn parameter grid: a dict of lists, or a list of those.
        cv: A number of folds, a share to validate on, "loo", "time", a splitter or a list of splits.
        metric: A metric's name, or a function (y_true, y_pred) that returns each row's loss.
        groups: Rows of one group share a fold, and count as one draw in intervals.
        sample_weight: Passed to the last step's `fit`, and used in the metric.
        nested: False skips the inner fits, and corrects for the choice from the stored predictions alone.
        seed: Of the shuffle, when `cv` is a number.
        n_jobs: Threads to use. The default is one for each core.
        executor: A `concurrent.futures.Executor` to run the fits on, in place of our threads.
        progress: Whether to show a bar on standard error. The default is to, on a terminal.
    """
    sample = Sample.of(X, y, sample_weight)
    order, truth, nesting = _planned(estimator, grid, sample, cv, groups, nested, seed)
    measure = _metric(metric, truth, order.blueprints)
    unweighted = {type(work.learner).__name__ for _, work in order.root.walk() if not work.weighted}
    if sample.weight is not None and unweighted:
        warnings.warn(
            f"{', '.join(sorted(unweighted))} takes no sample weights, so only its metric is weighted.",
            stacklevel=2,
        )
    with running(order, sample, n_jobs, executor, progress) as engine:
        held, inner, reports = _cross_validate(engine, measure, truth, nesting)
        notes = troubles(order, reports)
        if np.isnan(held.risks).all():
            raise next(
                (report.error for report in reports if report.error),
                InputError(f"No candidate has a defined {measure.name}."),
            )
        best = int(best_of(held.risks))
        return SweepResult(order, held, best, engine.refit(best), generalization(held, inner, seed), notes)


def plan(
    estimator: Any,
    grid: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    nested: bool = True,
    seed: int = 0,
) -> Plan:
    """What `sweep` would share and what it would refit, without fitting anything. Print it."""
    return _planned(estimator, grid, Sample.of(X, y), cv, groups, nested, seed)[0]


def _planned(
    estimator: Any, grid: Any, sample: Sample, cv: Any, groups: Any, nested: bool, seed: int
) -> tuple[Plan, Truth, Callable[[], Nesting]]:
    blueprints = make_blueprints(estimator, grid)
    truth = Truth.of(sample, blueprints)
    scheme = make_scheme(cv, sample, groups, truth.labels, seed)
    nesting = cache(lambda: nest(scheme, nested and len(blueprints) > 1 and scheme.listed is not None))
    inner_splits = len(nesting().splits) - len(scheme) if scheme.listed else 0
    return Plan(blueprints, arrange(blueprints, sample), scheme, inner_splits), truth, nesting


def _metric(given: Any, truth: Truth, blueprints: Sequence[Blueprint]) -> Metric:
    def lacking(metric: Metric) -> list[Any]:
        return [one.learner for one in blueprints if not hasattr(one.learner, metric.response)]

    metric = find_metric(given, truth.task, truth.classes)
    if lacking(metric) and truth.task == "classification":
        metric = (
            find_metric("accuracy", truth.task)
            if given is None
            else AUC_OF_DECISIONS
            if given == "auc"
            else metric
        )
    if without := lacking(metric):
        way_out = "Pass y." if truth.task == "density" else "Choose another metric."
        raise ParameterError(
            f"{metric.name} needs {metric.response}, which {type(without[0]).__name__} lacks. {way_out}"
        )
    return metric


@dataclass(frozen=True)
class _Keep:
    """Keeps an outer split's predictions, and of an inner split only each candidate's risk."""

    metric: Metric
    truth: Truth
    inner: frozenset[int]

    def __call__(self, trial: Trial) -> Array:
        predicted = self.truth.shaped(trial.predictions(self.metric.response, self.truth.classes))
        return (
            self.truth.risks(self.metric, trial.rows, predicted) if trial.split in self.inner else predicted
        )


def _cross_validate(
    engine: Engine, metric: Metric, truth: Truth, nesting: Callable[[], Nesting]
) -> tuple[HeldOut, dict[tuple[int, int], Floats], list[Report]]:
    order, count = engine.plan, len(engine.plan.blueprints)
    pieces: list[tuple[list[int], slice, Array]] = []
    if order.scheme.listed is None:
        rows, starts = np.arange(order.scheme.rows), np.arange(order.scheme.rows + 1)
        pieces += [
            (path, slice(None), truth.shaped(found)) for path, found in engine.closed_forms(metric.response)
        ]
    else:
        tests = [split.tests[0] for split in order.scheme.listed]
        rows, starts = np.concatenate(tests), np.cumsum([0, *map(len, tests)])
    pairs = (
        frozenset(number for number, folds in enumerate(nesting().folds) if len(folds) == 2)
        if order.inner_splits
        else frozenset()
    )
    reports = engine.run(
        Job(engine.sample, order.blueprints, _Keep(metric, truth, pairs)), lambda: nesting().splits
    )
    failed = np.zeros(count, bool)
    inner: dict[tuple[int, int], Floats] = {}
    for report in reports:
        folds = nesting().folds[report.split]
        if len(folds) == 2:
            for pair, risks in zip((folds[::-1], folds), report.verdicts or [np.nan] * 2, strict=True):
                inner.setdefault(pair, np.full(count, np.nan))[report.candidates] = risks
        elif report.error:
            failed[report.candidates] = True
        else:
            pieces.append(
                (report.candidates, slice(starts[folds[0]], starts[folds[0] + 1]), report.verdicts[0])
            )
    outer = [report._replace(verdicts=()) for report in reports if report.split not in pairs]
    is_label = truth.classes is not None and metric.response == "predict"
    predictions = np.zeros(
        (count, len(rows), *(pieces[0][2].shape[2:] if pieces else ())), np.intp if is_label else float
    )
    for candidates, entries, predicted in pieces:
        predictions[candidates, entries] = predicted
    return HeldOut(metric, truth, order.scheme, rows, starts, predictions, failed), inner, outer
