"""`diagnose`: whether to regularize, add capacity or get more data. Each verdict rests on an experiment."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.diagnostics.learning import SHARES, LearningCurve, learning_curve_of
from foldwise.diagnostics.residuals import Pattern, residual_pattern
from foldwise.diagnostics.slices import Slice, weak_slices
from foldwise.selection.columns import Columns, columns_of
from foldwise.selection.results.result import SweepResult
from foldwise.selection.sample import take
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Scored, above_zero, risk_difference
from foldwise.study import findings
from foldwise.study.examining.rivals import Rivals
from foldwise.study.findings import Finding, shown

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


def _beats(first: Scored, second: Scored, level: float, share: float = 0.0) -> bool:
    gains = second.minus(first)
    return gains.risk > share * abs(second.risk) and above_zero(gains) < level


def diagnose(result: SweepResult) -> Diagnosis:
    """What limits a sweep's winner. It is set beside its own variations and foldwise's portfolio."""
    if result.held_out.truth.task not in ("regression", "classification"):
        raise ParameterError("A diagnosis needs a target: a number or one class for each row.")
    columns = None
    with suppress(InputError):
        columns = columns_of(result.setting.sample.X)
    rivals, blueprints = Rivals(result, columns), result.plan.blueprints
    kind = list(map(type, blueprints[result.best].steps))
    alike = result.setting.with_candidates([one for one in blueprints if list(map(type, one.steps)) == kind])
    rows = np.arange(result.plan.scheme.rows)
    return Examination(result, columns, rows, rivals.constant, alike, SHARES, rivals).diagnosis()


@dataclass
class Examination:
    result: SweepResult
    columns: Columns | None
    row_numbers: Rows
    """By which the user knows the rows."""
    constant: Callable[[], Scored]
    alike: Setting
    """The candidates of the winner's kind, for the learning curve at these `shares` of the rows."""
    shares: Sequence[float]
    rivals: Rivals | None = None
    """None if the sweep has tried them all."""

    def __post_init__(self) -> None:
        self.setting, self.held, self.own = self.result.setting, self.result.held_out, self.result.procedure
        self.metric, self.truth, self.draws = self.held.metric, self.held.truth, self.held.scheme.draws

    def diagnosis(self) -> Diagnosis:
        with warnings.catch_warnings():
            # The experiments push candidates to where some fail or do not converge.
            warnings.simplefilter("ignore")
            found, curve, slices = list(self._doubts()), None, []
            if self.draws >= 10 and np.isfinite(self.own.risk):
                baseline = self.constant()
                if not_learnt := self._no_signal(baseline):
                    found += [not_learnt] * (self.draws >= _FEWEST_DRAWS)
                elif self.own.risk > 1e-8 * baseline.risk or self.metric.limits[0] < 0:
                    curve = self._curve
                    slices = weak_slices(self.result, X=self.columns) if self.columns else []
                    found += filter(None, [self._beaten() or self._capacity(), self._more_data])
                    found += [findings.weak_slice(one, self.metric.loss_name) for one in slices[:2]]
            return Diagnosis(found, float(self.metric.value(self._training)), curve, slices)

    @cached_property
    def pattern(self) -> Pattern:
        return residual_pattern(self.result, self.columns) if self.columns else Pattern(0.0, 1.0, ())

    def _doubts(self) -> Iterator[Finding]:
        if self.draws < _FEWEST_DRAWS:
            unit = {"grouped": "groups", "time": "distinct times"}.get(self.held.scheme.kind, "distinct rows")
            yield findings.few_rows(self.draws, unit)
        losses = np.nan_to_num(self.held.by_row(self.held.losses(self.result.best) * self.held.weight))
        worst = np.argsort(-losses)[: int(np.clip(len(losses) // 100, 1, 5))]
        share = losses[worst].sum() / (losses.sum() or np.inf)
        if self.metric.limits == (0, np.inf) and share > max(0.35, 15 / len(losses)):
            yield findings.dominated(
                len(worst), share, self.row_numbers[worst].tolist(), self.metric.loss_name
            )

    def _no_signal(self, baseline: Scored) -> Finding | None:
        if _beats(self.own, baseline, 0.04):
            return None
        rival = self.rivals.of_portfolio if self.rivals else None
        if rival and _beats(rival.scored, baseline, 0.02):
            return None
        best = rival.scored if rival and rival.scored.risk < self.own.risk else self.own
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

    def _beaten(self) -> Finding | None:
        """By a rival that is clearly better, which says whether the winner is too simple."""
        if self.rivals is None:
            return None
        other, metric = self.rivals.of_portfolio, self.metric
        # A training error above another model's held-out error is bias. One below it is variance.
        is_biased = bool(other and self._training > other.scored.risk)
        tried = [(self.rivals.variation(-1), False), (self.rivals.variation(1), True), (other, is_biased)]
        better = [
            (one, simple) for one, simple in tried if one and _beats(one.scored, self.own, 0.02, _WORTHWHILE)
        ]
        if not better:
            return None
        too_simple = min(better, key=lambda pair: pair[0].scored.risk)[1]
        scores = ", and ".join(
            f"{shown(metric.value(one.scored.risk))} with {one.words}"
            for one, simple in better
            if simple == too_simple
        )
        training = metric.value(self._training)
        evidence = f"held-out {metric.name} is {scores}."
        if too_simple:
            return findings.underfit(metric.name, training, f"Add capacity: {evidence}")
        return findings.overfit(metric.name, training, metric.value(self.own.risk), f"Regularize: {evidence}")

    def _capacity(self) -> Finding | None:
        if self.pattern.is_real:
            return findings.missed_pattern(self.pattern.share, self.pattern.columns)
        # A model that passes through every training row has no training error to learn from.
        if self._more_data and 0.02 * self.own.risk < self._training < 0.6 * self.own.risk:
            training = self.metric.value(self._training)
            held_out = self.metric.value(self.own.risk)
            remedy = "A simpler model does no better, so add rows or drop weak columns."
            return findings.overfit(self.metric.name, training, held_out, remedy)
        return None

    @cached_property
    def _curve(self) -> LearningCurve | None:
        with suppress(ValueError):
            return learning_curve_of(self.alike, self.shares)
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
