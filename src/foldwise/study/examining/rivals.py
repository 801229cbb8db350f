"""Other models on a sweep's rows and folds, for `diagnose` to set its winner beside."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from foldwise.diagnostics.variations import variations
from foldwise.selection.columns import Columns
from foldwise.selection.planning.blueprints import make_blueprints
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.held_out import best_of
from foldwise.selection.results.result import SweepResult, in_words
from foldwise.selection.searches.sweeping import cross_validated
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Scored
from foldwise.stats.metrics import find_metric
from foldwise.study.searching.choices import choice_of
from foldwise.study.searching.entries import Entries, constant_pipeline
from foldwise.study.searching.portfolio import portfolio


class Rival(NamedTuple):
    scored: Scored
    words: str


class Rivals:
    def __init__(self, result: SweepResult, columns: Columns | None) -> None:
        self.result, self.columns, self.held = result, columns, result.held_out
        self.classes = 0 if self.held.truth.classes is None else len(self.held.truth.classes)

    def constant(self) -> Scored:
        pipeline = constant_pipeline(self.classes, self.held.metric.name)
        return self._tried(self._on(np.zeros((len(self.held.truth.y), 1)), pipeline, {}))[0]

    @cached_property
    def of_portfolio(self) -> Rival | None:
        if self.columns is None:
            return None
        entries = Entries(
            self.columns, self.held.truth.y, self.classes, self.held.metric.name, self.held.scheme
        )
        grid = [entry.grid for entry in portfolio(entries, entries.size.allowance("quick") / 5)[0]]
        scored, params = self._tried(self._on(self.columns.matrix, entries.pipeline, grid))
        return Rival(scored, f"foldwise's {choice_of(params)}")

    def variation(self, direction: int) -> Rival | None:
        """The winner with less capacity for -1, and with more for 1."""
        estimator = self.result.plan.blueprints[self.result.best].estimator
        if grid := variations(self.result.model, direction):
            with suppress(ValueError):
                varied = self.result.setting.with_candidates(make_blueprints(clone(estimator), grid))
                scored, params = self._tried(varied)
                return Rival(scored, in_words(params))
        return None

    def _on(self, X: Any, estimator: Any, grid: Any) -> Setting:
        setting, metric = self.result.setting, self.held.metric
        if metric.response == "decision_function":
            metric = find_metric("auc", "classification")
        setting = replace(setting, sample=replace(setting.sample, X=X), metric=metric)
        return setting.with_candidates(make_blueprints(estimator, grid))

    def _tried(self, setting: Setting) -> tuple[Scored, dict[str, Any]]:
        """The held-out terms of choosing among the candidates, and the best one's parameters."""
        held = cross_validated(setting, nested=bool(self.held.inner))
        best = setting.plan.blueprints[int(best_of(held.risks))]
        return chosen(held)._replace(weight=self.result.procedure.weight), best.params
