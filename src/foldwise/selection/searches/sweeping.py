"""`sweep`: cross-validate every candidate, choose one, and say how well that choice will do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.threads import working
from foldwise.selection.planning.plans import Plan, Streamed
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.held_out import HeldOut, Piece, best_of
from foldwise.selection.results.result import SweepResult
from foldwise.selection.results.totals import Recording, check_summable, totals_of
from foldwise.selection.running.engine import Engine, troubles
from foldwise.selection.running.executors import cluster_of, running_on
from foldwise.selection.running.tasks import Job, Report
from foldwise.selection.sample import is_streamed
from foldwise.selection.searches.survey import on_the_sample, surveyed
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.nesting import Nesting, nest
from foldwise.selection.truth import Predictions
from foldwise.stats.metric import Metric


def sweep(
    estimator: Any,
    grid: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    metric: str | Metric | Callable[[Any, Any], Any] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    unlabelled: Any = None,
    nested: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    sample_rows: int | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """Cross-validate each candidate in `grid`, sharing all the work that can be shared.

    Args:
        estimator: Any scikit-learn estimator or pipeline.
        grid: A scikit-learn parameter grid: a dict of lists, or a list of those.
        X: Rows in memory. A Dask array, or the path of a Parquet file or folder, is streamed.
        y: The targets. With a path for X, this and `groups` name columns.
        cv: A number of folds, a share to validate on, "loo", "time", a splitter or a list of splits.
        metric: A metric's name, or a function (y_true, y_pred) that returns each row's loss.
        groups: Rows of one group share a fold, and count as one draw in intervals.
        sample_weight: Passed to the last step's `fit`, and used in the metric.
        unlabelled: Rows with no target, for the candidates that can learn from them.
        nested: False skips the inner fits, and corrects for the choice from the stored predictions alone.
        seed: Of the shuffle, when `cv` is a number.
        n_jobs: Threads to use. The default is one for each core.
        executor: A Dask client, a scheduler's address or a `concurrent.futures.Executor`, to run the fits on.
        sample_rows: About how many streamed rows to hold in memory.
        progress: Whether to show a bar on standard error. The default is to, on a terminal.
    """
    options: dict[str, Any] = {"cv": cv, "metric": metric, "groups": groups, "seed": seed, "n_jobs": n_jobs}
    options |= {"sample_weight": sample_weight, "unlabelled": unlabelled}
    with running_on(executor) as place:
        if not is_streamed(X):
            return _swept(Setting.of(estimator, grid, X, y, **options), nested, progress)
        (rules.NONE | rules.whole(1)).check("sweep", "sample_rows", sample_rows)
        with working(n_jobs), cluster_of(place) as cluster:
            setting, numbers = surveyed(cluster, estimator, grid, X, y, sample_rows, **options)
            return replace(_swept(setting, nested and not setting.stream, progress), sampled_rows=numbers)


def _swept(setting: Setting, nested: bool, progress: bool | None) -> SweepResult:
    setting, nesting = _nested(setting, nested)
    stream = setting.stream
    with setting.engine(progress) as engine:
        on_every_row = len(engine.streamed) == len(setting.plan.blueprints)
        if on_every_row:
            check_summable(setting.metric)
        fits: list[Any] | None = [] if on_every_row else None
        held, reports = _cross_validate(engine, setting, nesting, fits)
        notes = troubles(setting.plan, reports)
        if np.isnan(held.risks).all():
            undefined = InputError(f"No candidate has a defined {setting.metric.name}.")
            raise next((report.error for report in reports if report.error), undefined)
        totals = totals_of(setting, stream, fits, held.failed) if fits else None
        best = int(best_of((totals or held).risks))
        model = engine.refit(best)
    if stream:
        notes = (partly := on_the_sample(setting)) | notes
        streamed = Streamed(
            stream.passes.source.rows, stream.passes.count, on_every_row, sorted(set(partly.values()))
        )
        setting = replace(setting, stream=None, plan=replace(setting.plan, streamed=streamed))
    return SweepResult(setting, held, best, model, chosen(held), notes, totals)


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
    return _nested(Setting.of(estimator, grid, X, y, cv=cv, groups=groups, seed=seed), nested)[0].plan


def cross_validated(setting: Setting, nested: bool) -> HeldOut:
    """A sweep's held-out results, with no winner."""
    setting, nesting = _nested(setting, nested)
    with setting.engine() as engine:
        return _cross_validate(engine, setting, nesting)[0]


def _nested(setting: Setting, wanted: bool) -> tuple[Setting, Nesting | None]:
    """Leave-one-out has no nesting, and may never need its splits."""
    scheme = setting.plan.scheme
    if scheme.listed is None:
        return setting, None
    nesting = nest(scheme, wanted)
    plan = replace(setting.plan, inner_splits=len(nesting.splits) - len(scheme))
    return replace(setting, plan=plan), nesting


def _cross_validate(
    engine: Engine, setting: Setting, nesting: Nesting | None, fits: list[Any] | None = None
) -> tuple[HeldOut, list[Report]]:
    """`fits` gathers the streamed paths."""
    scheme = setting.plan.scheme
    truth = setting.truth
    count = len(setting.plan.blueprints)
    pieces: list[Piece] = []
    if nesting is None:
        pieces += [
            Piece(path, None, truth.shaped(found))
            for path, found in engine.closed_forms(setting.metric.response)
        ]
    pairs = {
        number: folds for number, folds in enumerate(nesting.folds if nesting else []) if len(folds) == 2
    }
    judge = Predictions(setting.metric, truth, frozenset(pairs))
    job = Job(setting.sample, setting.plan.blueprints, judge if fits is None else Recording(judge, fits))
    reports = engine.run(job, lambda: nesting.splits if nesting else scheme.splits)
    inner: dict[tuple[int, int], Floats] = {}
    for report in reports:
        if report.split in pairs:
            first, second = pairs[report.split]
            for pair, risks in zip(
                [(second, first), (first, second)], report.verdicts or [np.nan] * 2, strict=False
            ):
                inner.setdefault(pair, np.full(count, np.nan))[report.candidates] = risks
        else:
            fold = nesting.folds[report.split][0] if nesting else report.split
            pieces.append(Piece(report.candidates, fold, None if report.error else report.verdicts[0]))
    outer = [report._replace(verdicts=()) for report in reports if report.split not in pairs]
    return HeldOut.of(setting.metric, truth, scheme, count, pieces, inner), outer
