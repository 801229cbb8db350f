"""What a sweep or a diagnosis is asked about, checked once: rows, candidates, folds and metric."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from sklearn.base import OutlierMixin

from foldwise.core.errors import ParameterError
from foldwise.core.fitting import takes
from foldwise.selection.planning.blueprints import Blueprint, make_blueprints
from foldwise.selection.planning.plans import Plan
from foldwise.selection.planning.stages import arrange
from foldwise.selection.running.engine import Engine, running, troubles
from foldwise.selection.running.tasks import Job, Report, Trial
from foldwise.selection.sample import Sample
from foldwise.selection.splitting.cv import make_scheme
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.truth import Truth
from foldwise.stats.metric import Metric
from foldwise.stats.metrics import AUC_OF_DECISIONS, find_metric


class Options(TypedDict, total=False):
    """As for `sweep`."""

    cv: Any
    metric: Any
    groups: Any
    sample_weight: Any
    unlabelled: Any
    seed: int
    n_jobs: int | None


@dataclass(frozen=True, eq=False)
class Setting:
    sample: Sample
    plan: Plan
    truth: Truth
    metric: Metric
    n_jobs: int | None = None
    stream: Any = None
    """The `StreamedRows` that `sample` is drawn from, while they can be read."""

    @classmethod
    def of(
        cls,
        estimator: Any,
        grid: Any,
        X: Any,
        y: Any,
        *,
        cv: Any = 5,
        metric: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        unlabelled: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> Setting:
        sample, blueprints = Sample.of(X, y, sample_weight), make_blueprints(estimator, grid)
        if unlabelled is not None:
            if not any(takes(one.learner.__class__, "unlabelled") for one in blueprints):
                raise ParameterError("No candidate learns from unlabelled rows. LabelSpreading does.")
            sample = replace(sample, unlabelled=unlabelled)
        truth = Truth.of(sample, blueprints)
        plan = Plan(
            blueprints, arrange(blueprints, sample), make_scheme(cv, sample, groups, truth.labels, seed)
        )
        unweighted = {type(work.learner).__name__ for _, work in plan.root.walk() if not work.weighted}
        if sample.weight is not None and unweighted:
            names = ", ".join(sorted(unweighted))
            warnings.warn(f"{names} takes no sample weights, so only its metric is weighted.", stacklevel=3)
        return cls(sample, plan, truth, _metric(metric, truth, blueprints), n_jobs)

    def with_candidates(self, blueprints: Sequence[Blueprint]) -> Setting:
        return replace(self, plan=Plan(blueprints, arrange(blueprints, self.sample), self.plan.scheme))

    @contextmanager
    def engine(self, progress: bool | None = False) -> Iterator[Engine]:
        with running(self.plan, self.sample, self.stream, self.n_jobs, progress) as engine:
            yield engine

    def judged(
        self, splits: Sequence[Split], judge: Callable[[Trial], Any], training: bool = False
    ) -> list[Report]:
        """Fit every candidate on each split, and judge it on the test rows and perhaps the training rows."""
        with self.engine() as engine:
            reports = engine.run(Job(self.sample, self.plan.blueprints, judge, training), lambda: splits)
        if all(report.error for report in reports):
            troubles(self.plan, reports)
        return reports


def _metric(given: Any, truth: Truth, blueprints: Sequence[Blueprint]) -> Metric:
    def lacking(metric: Metric) -> list[Any]:
        return [one.learner for one in blueprints if not hasattr(one.learner, metric.response)]

    if truth.task == "sequence" and given is None:
        given = blueprints[0].learner.sequence_metric
    metric = find_metric(given, truth.task, truth.classes)
    if lacking(metric) and truth.task == "classification" and given in (None, "auc"):
        metric = AUC_OF_DECISIONS if given else find_metric("accuracy", truth.task)
    if (
        truth.task == "density"
        and given is None
        and not lacking(silhouette := find_metric("silhouette", "density"))
    ):
        metric = silhouette
    if metric.response == "score_samples":
        _check_densities(blueprints)
    if without := lacking(metric):
        way_out = "Pass y." if truth.task == "density" else "Choose another metric."
        raise ParameterError(
            f"{metric.name} needs {metric.response}, which {type(without[0]).__name__} lacks. {way_out}"
        )
    return metric


def _check_densities(blueprints: Sequence[Blueprint]) -> None:
    if any(isinstance(one.learner, OutlierMixin) for one in blueprints):
        raise ParameterError(
            "An outlier detector's scores are not densities, so with no y they cannot be compared."
        )
    if len({tuple(map(id, one.steps[:-1])) for one in blueprints}) > 1:
        raise ParameterError(
            "Densities after different preprocessing are of different things, and cannot be compared. "
            "With no y, vary only the last step."
        )
