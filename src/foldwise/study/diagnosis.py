"""`diagnose`: whether to regularize, add capacity or get more data. Each verdict rests on an experiment."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.diagnostics.columns import Columns, columns_of
from foldwise.diagnostics.learning import SHARES, LearningCurve, learning_curve_of
from foldwise.diagnostics.residuals import residual_pattern
from foldwise.diagnostics.slices import Slice, weak_slices
from foldwise.diagnostics.variations import variations
from foldwise.selection.planning.blueprints import make_blueprints
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.held_out import best_of
from foldwise.selection.results.result import SweepResult, in_words
from foldwise.selection.sample import take
from foldwise.selection.searches.sweeping import cross_validated
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Scored, above_zero, risk_difference
from foldwise.stats.metrics import find_metric
from foldwise.study import findings
from foldwise.study.choices import choice_of
from foldwise.study.findings import Finding, shown
from foldwise.study.portfolio import Portfolio, constant_pipeline

_FEWEST_DRAWS = 30
_WORTHWHILE = 0.03
"""The share of the risk that a change must gain to be advised."""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    findings: list[Finding]
    training: float
    """The metric of the delivered model on its own training rows."""
    learning_curve: LearningCurve | None
    slices: list[Slice]

    def __repr__(self) -> str:
        return (
            "\n".join(f"{one.kind}: {one.message}" for one in self.findings) or "Nothing to change was found."
        )


def diagnose(result: SweepResult) -> Diagnosis:
    """What limits a sweep's winner. It is set beside its own variations and foldwise's portfolio."""
    columns = None
    with suppress(InputError):
        columns = columns_of(result.setting.sample.X)
    return Examination(result, columns, np.arange(result.plan.scheme.rows), tries_others=True).diagnosis()


class _Alternative(NamedTuple):
    scored: Scored
    words: str


@dataclass
class Examination:
    """`row_numbers` are those by which the user knows the rows."""

    result: SweepResult
    columns: Columns | None
    row_numbers: Rows
    tries_others: bool
    curve_of: tuple[Setting, Sequence[float]] | None = None
    """The candidates and sizes for the learning curve, if not all of the winner's kind."""

    def __post_init__(self) -> None:
        self.setting, self.held, self.own = self.result.setting, self.result.held_out, self.result.procedure
        self.metric, self.truth = self.held.metric, self.held.truth
        if self.truth.task not in ("regression", "classification"):
            raise ParameterError("A diagnosis needs a target: a number or one class for each row.")

    def diagnosis(self) -> Diagnosis:
        with warnings.catch_warnings():
            # The experiments push candidates to where some fail or do not converge.
            warnings.simplefilter("ignore")
            found, curve, slices = list(self._doubts()), None, []
            if self._draws >= 10 and np.isfinite(self.own.risk):
                if not_learnt := self._no_signal():
                    found += [not_learnt] * (self._draws >= _FEWEST_DRAWS)
                elif self.own.risk > 1e-8 * self._baseline.risk or self.metric.limits[0] < 0:
                    curve, slices = (
                        self._curve,
                        weak_slices(self.result, X=self.columns) if self.columns else [],
                    )
                    found += filter(None, [self._capacity(), self._more_data])
                    found += [findings.weak_slice(one, self.metric.loss_name) for one in slices[:2]]
            return Diagnosis(found, float(self.metric.value(self._training)), curve, slices)

    @cached_property
    def _draws(self) -> int:
        scheme = self.held.scheme
        return scheme.rows if scheme.units is None else len(np.unique(scheme.units))

    def _doubts(self) -> Iterator[Finding]:
        if self._draws < _FEWEST_DRAWS:
            unit = {"grouped": "groups", "time": "distinct times"}.get(self.held.scheme.kind, "distinct rows")
            yield findings.few_rows(self._draws, unit)
        losses = np.nan_to_num(self.held.by_row(self.held.losses(self.result.best) * self.held.weight))
        worst = np.argsort(-losses)[: int(np.clip(len(losses) // 100, 1, 5))]
        share = losses[worst].sum() / (losses.sum() or np.inf)
        if self.metric.limits == (0, np.inf) and share > max(0.35, 15 / len(losses)):
            yield findings.dominated(
                len(worst), share, self.row_numbers[worst].tolist(), self.metric.loss_name
            )

    @property
    def _classes(self) -> int:
        return 0 if self.truth.classes is None else len(self.truth.classes)

    def _on_columns(self, estimator: Any, grid: Any) -> Setting:
        """Other learners, on the same rows and folds."""
        sample = replace(
            self.setting.sample,
            X=self.columns.matrix if grid and self.columns else np.zeros((len(self.truth.y), 1)),
        )
        metric = (
            find_metric("auc", "classification")
            if self.metric.response == "decision_function"
            else self.metric
        )
        return replace(self.setting, sample=sample, metric=metric).with_candidates(
            make_blueprints(estimator, grid)
        )

    def _tried(self, setting: Setting) -> tuple[Scored, dict[str, Any]]:
        held = cross_validated(setting, nested=bool(self.held.inner))
        return chosen(held)._replace(weight=self.own.weight), setting.plan.blueprints[
            int(best_of(held.risks))
        ].params

    @cached_property
    def _rival(self) -> _Alternative | None:
        if not self.tries_others or self.columns is None:
            return None
        portfolio = Portfolio(self.columns, self.truth.y, self._classes, self.metric.name, self.held.scheme)
        grid = [entry.grid for entry in portfolio.chosen(portfolio.size.allowance("quick") / 5)[0]]
        scored, params = self._tried(self._on_columns(portfolio.pipeline, grid))
        return _Alternative(scored, f"foldwise's {choice_of(params)}")

    def _variation(self, direction: int) -> _Alternative | None:
        estimator = self.result.plan.blueprints[self.result.best].estimator
        if not self.tries_others or not (grid := variations(self.result.model, direction)):
            return None
        with suppress(ValueError):
            scored, params = self._tried(
                self.setting.with_candidates(make_blueprints(clone(estimator), grid))
            )
            return _Alternative(scored, in_words(params))
        return None

    def _beats(self, first: Scored, second: Scored, level: float, share: float = 0.0) -> bool:
        gains = second.minus(first)
        return gains.risk > share * abs(second.risk) and above_zero(gains) < level

    @cached_property
    def _baseline(self) -> Scored:
        return self._tried(self._on_columns(constant_pipeline(self._classes, self.metric.name), {}))[0]

    def _no_signal(self) -> Finding | None:
        baseline = self._baseline
        if self._beats(self.own, baseline, 0.04) or (
            self._rival and self._beats(self._rival.scored, baseline, 0.02)
        ):
            return None
        best = min([self.own, *([self._rival.scored] if self._rival else [])], key=lambda one: one.risk)
        most = min(risk_difference(baseline, best).high, baseline.risk - self.metric.limits[0])
        hope = ", or collect more rows" if most > 0.1 * baseline.risk else ""
        return findings.no_signal(
            self.metric.name, float(self.metric.gain(baseline.risk, baseline.risk - most)), hope
        )

    @cached_property
    def _training(self) -> float:
        rows = np.sort(np.random.default_rng(0).permutation(len(self.truth.y))[:5000])
        predicted = self.truth.predictions_of(
            self.result.model, self.metric, take(self.setting.sample.X, rows)
        )
        return float(self.truth.risks(self.metric, rows, predicted)[0])

    def _capacity(self) -> Finding | None:
        name, training, held_out = (
            self.metric.name,
            self.metric.value(self._training),
            self.metric.value(self.own.risk),
        )
        options = [(self._variation(-1), False), (self._variation(1), True)]
        # A training error above another model's held-out error is bias. One below it is variance.
        options.append((self._rival, bool(self._rival and self._training > self._rival.scored.risk)))
        better = [
            (one, simple)
            for one, simple in options
            if one and self._beats(one.scored, self.own, 0.02, _WORTHWHILE)
        ]
        if better:
            too_simple = min(better, key=lambda pair: pair[0].scored.risk)[1]
            advice = [
                f"{shown(self.metric.value(one.scored.risk))} with {one.words}"
                for one, simple in better
                if simple == too_simple
            ]
            remedy = (
                f"{'Add capacity' if too_simple else 'Regularize'}: held-out {name} is "
                f"{', and '.join(advice)}."
            )
            return (
                findings.underfit(name, training, remedy)
                if too_simple
                else findings.overfit(name, training, held_out, remedy)
            )
        if self.columns and (pattern := residual_pattern(self.result, self.columns)).is_real:
            return findings.missed_pattern(pattern.share, pattern.columns)
        # A model that passes through every training row has no training error to learn from.
        if self._more_data and 0.02 * self.own.risk < self._training < 0.6 * self.own.risk:
            return findings.overfit(
                name, training, held_out, "A simpler model does no better, so add rows or drop weak columns."
            )
        return None

    @cached_property
    def _curve(self) -> LearningCurve | None:
        """Of the candidates of the winner's kind."""

        def kind(steps: Sequence[Any]) -> list[type]:
            return [type(step) for step in steps]

        winner = self.result.plan.blueprints[self.result.best]
        alike = [one for one in self.result.plan.blueprints if kind(one.steps) == kind(winner.steps)]
        with suppress(ValueError):
            return learning_curve_of(*self.curve_of or (self.setting.with_candidates(alike), SHARES))
        return None

    @cached_property
    def _more_data(self) -> Finding | None:
        if (curve := self._curve) is None:
            return None
        if curve.peak and 3 * curve.peak > curve.sizes[-1]:
            return findings.near_peak(curve.peak)
        gains = 1 - curve.laws.at(2 * curve.laws.rows) / np.maximum(np.abs(curve.laws.level), 1e-300)
        helps = np.quantile(gains, 0.05) > 0 and np.median(gains) > _WORTHWHILE
        return findings.more_data(self.metric.name, curve.gain) if helps else None
