"""Drop-in replacements for scikit-learn's `GridSearchCV` and `cross_val_score`, on the engine."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NoReturn, Self

from sklearn import get_config, model_selection

from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.errors import ParameterError
from foldwise.selection.planning.blueprints import make_blueprints
from foldwise.selection.planning.plans import Plan
from foldwise.selection.planning.stages import arrange
from foldwise.selection.running.engine import Engine, running, troubles
from foldwise.selection.running.tasks import Job
from foldwise.selection.sample import Sample
from foldwise.selection.searches.score_table import ScoreTable
from foldwise.selection.searches.scorers import SOLE, Scorers, as_score, our_metric
from foldwise.selection.splitting.cv import make_scheme
from foldwise.selection.truth import Truth

_RULES = {
    "n_jobs": rules.JOBS,
    "refit": rules.BOOLEAN | rules.instance(str, "a scorer's name") | rules.FUNCTION,
    "verbose": rules.whole(0),
    "pre_dispatch": rules.whole(1) | rules.instance(str, "an expression"),
    "error_score": rules.one_of("raise") | rules.instance(Real, "a number"),
    "return_train_score": rules.BOOLEAN,
}


class GridSearchCV(model_selection.GridSearchCV):  # type: ignore[misc]
    """scikit-learn's grid search, sharing work across folds and candidates.

    An integer `cv` shuffles with a fixed seed, respects `groups` and keeps copies of a row together.
    `n_jobs` counts threads, and None is one for each core. `plan_` says what was shared.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`params` go to the estimator's `fit`, but for `groups`. `sample_weight` weights the scores too."""
        if isinstance(self.scoring, (list, tuple, set, Mapping)):
            self._check_refit_names(list(self.scoring))
        with self._scored(X, y, params) as (engine, table, scorers):
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            self.plan_, self.n_splits_ = engine.plan, len(engine.plan.scheme)
            self.cv_results_ = results = table.as_cv_results([one.params for one in engine.plan.blueprints])
            self.multimetric_ = table.names != [SOLE] or isinstance(self.scoring, Mapping)
            self.scorer_ = (
                scorers.scorers[SOLE]
                if callable(self.scoring) or not self.multimetric_
                else dict(scorers.scorers)
            )
            if self.multimetric_:
                self._check_refit_names(table.names)
            if self.refit or not self.multimetric_:
                self._choose(results)
            if self.refit:
                started = time.perf_counter()
                self.best_estimator_ = engine.refit(self.best_index_)
                self.refit_time_ = time.perf_counter() - started
                if hasattr(self.best_estimator_, "feature_names_in_"):
                    self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        raise ParameterError(
            "foldwise's GridSearchCV takes no callbacks. verbose=1 shows its plan and progress."
        )

    def _check_refit_names(self, names: list[str]) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in names:
            raise ParameterError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key, a callable or "
                f"False. {self.refit!r} was passed, and the keys are {names}."
            )

    def _choose(self, results: dict[str, Any]) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(self.best_index_) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            name = self.refit if self.multimetric_ else SOLE
            self.best_index_ = int(results[f"rank_test_{name}"].argmin())
            self.best_score_ = results[f"mean_test_{name}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    @contextmanager
    def _scored(
        self, X: Any, y: Any, params: dict[str, Any], *, weighs_scores: bool = True
    ) -> Iterator[tuple[Engine, ScoreTable, Scorers]]:
        for name, rule in _RULES.items():
            rule.check("GridSearchCV", name, getattr(self, name))
        if params.keys() - {"groups"} and get_config()["enable_metadata_routing"]:
            raise ParameterError(
                "foldwise does not route metadata. Turn enable_metadata_routing off for this search."
            )
        groups, weight = params.pop("groups", None), params.pop("sample_weight", None)
        sample = Sample.of(X, y, weight, params)
        blueprints = make_blueprints(self.estimator, self.param_grid)
        scored, truth = sample if weighs_scores else replace(sample, weight=None), None
        # Other kinds of target are for the estimator and scorer to judge.
        with suppress(ValueError, TypeError):
            truth = Truth.of(scored, blueprints)
        plan = Plan(
            blueprints,
            arrange(blueprints, sample),
            make_scheme(self.cv, sample, groups, truth.labels if truth else None),
        )
        if weight is not None and (unweighted := [work for _, work in plan.root.walk() if not work.weighted]):
            raise ParameterError(f"{type(unweighted[0].learner).__name__}.fit takes no sample_weight.")
        scorers = Scorers.of(self.scoring, blueprints[0].estimator, scored, truth, self.error_score)
        table = ScoreTable(len(blueprints), len(plan.scheme), self.error_score)
        if self.verbose:
            print(plan)
        with running(plan, sample, None, self.n_jobs, bool(self.verbose)) as engine:
            if plan.scheme.listed is None and truth and weight is None and not self.return_train_score:
                _score_closed_forms(engine, scorers, truth, table)
            job = Job(sample, blueprints, scorers, self.return_train_score, self.error_score == "raise")
            reports = engine.run(job, lambda: plan.scheme.splits)
            troubles(plan, reports)
            for report in reports:
                table.add(report)
            for name in [] if callable(self.scoring) and table.names else scorers.scorers:
                table.of("test", name)
            if any((scores != scores).any() for scores in table.scores.values()):
                warnings.warn("One or more of the test scores are non-finite.", stacklevel=4)
            yield engine, table, scorers


def _score_closed_forms(engine: Engine, scorers: Scorers, truth: Truth, table: ScoreTable) -> None:
    """With one row in each fold, a metric that is a mean of losses scores every fold at once."""
    learners = {type(one.learner): one.learner for one in engine.plan.blueprints}.values()
    found = [
        (name, our_metric(one, learner, truth))
        for name, one in scorers.scorings.items()
        for learner in learners
    ]
    metrics = {name: metric for name, metric in found if metric}
    responses = {metric.response for metric in metrics.values()}
    if len(responses) == 1 and all(metric and metric.influence is None for _, metric in found):
        for path, predicted in engine.closed_forms(responses.pop()):
            for name, metric in metrics.items():
                table.of("test", name)[path] = as_score(metric, metric.loss(truth.y, truth.shaped(predicted)))


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: str = "2*n_jobs",
    error_score: Any = float("nan"),
) -> Floats:
    """One estimator's score on each fold, as in scikit-learn. See `GridSearchCV` for `cv`."""
    (rules.NONE | rules.instance(str, "a name") | rules.FUNCTION).check("cross_val_score", "scoring", scoring)
    options = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch, "error_score": error_score}
    search = GridSearchCV(estimator, {}, scoring=scoring, cv=cv, **options)
    with search._scored(X, y, {**(params or {}), "groups": groups}, weighs_scores=False) as (_, table, _):
        if table.names != [SOLE]:
            raise ParameterError("scoring must return a number. GridSearchCV takes several scores.")
        return table.of("test", SOLE)[0]  # type: ignore[no-any-return]
