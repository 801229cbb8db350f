"""What a race leaves: its finishers, their blend, and the estimate for that whole procedure."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.learners.blend import Blend
from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.results.blending import Blender, as_asked
from foldwise.selection.results.held_out import HeldOut, Piece, best_of
from foldwise.selection.results.result import SweepResult
from foldwise.selection.searches.racing import Group, Race
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Estimate, Scored, above_zero, estimate
from foldwise.stats.metric import Metric
from foldwise.stats.metrics import find_metric
from foldwise.study import findings
from foldwise.study.findings import Finding
from foldwise.study.searching.choices import Choice, choice_of


def share_right(smooth: HeldOut, number: int, weight: Floats) -> Estimate:
    """The accuracy of one candidate's held-out probabilities."""
    accuracy = find_metric("accuracy", "classification")
    labels = smooth.predictions[[number]].argmax(axis=2)
    scored = replace(smooth, metric=accuracy, predictions=labels, failed=np.zeros(1, bool)).of_candidate(0)
    return estimate(accuracy, scored._replace(weight=weight))


class Outcome(NamedTuple):
    """The candidates that finished, and after them the procedure of blending them."""

    setting: Setting
    held: HeldOut
    smooth: HeldOut
    """The same with values or probabilities, whatever the metric."""
    procedure: Scored
    weights: Floats
    groups: list[list[int]]
    troubles: dict[int, str]
    dropped: list[tuple[Choice, str]]
    left_out: list[str]
    """The models that the effort did not stretch to."""
    supervised: Outcome | None = None
    """The same without the candidates that learn from unlabelled rows, if there were any."""

    def on_unlabelled(self) -> list[Finding]:
        if (alone := self.supervised) is None:
            return []
        gains = alone.procedure.minus(self.procedure)
        count = len(self.setting.sample.unlabelled)
        helped = gains.risk > 0 and above_zero(gains) < 0.05
        return [findings.unlabelled(count, helped, self.held.metric.name, self.estimate, alone.estimate)]

    @property
    def estimate(self) -> Estimate:
        return estimate(self.held.metric, self.procedure)

    @property
    def best_single(self) -> int:
        return int(best_of(self.held.risks[:-1]) if self.weights.max() < 1 else self.weights.argmax())

    @property
    def members(self) -> list[int]:
        """Heaviest first."""
        return sorted(np.flatnonzero(self.weights).tolist(), key=lambda number: -self.weights[number])

    def smoothed(self, delivered: SweepResult) -> SweepResult:
        count = len(delivered.candidates)
        setting = replace(delivered.setting, metric=self.smooth.metric)
        held = replace(
            self.smooth, predictions=self.smooth.predictions[:count], failed=self.smooth.failed[:count]
        )
        return replace(delivered, setting=setting, held_out=held)

    def delivered(self) -> SweepResult:
        """With the blend, or its only member, fitted on all rows."""
        setting = self.setting
        held = self.held
        blueprints = list(self.setting.plan.blueprints)
        members = self.members
        if len(members) == 1:
            inner = {pair: risks[:-1] for pair, risks in held.inner.items()}
            held = replace(held, predictions=held.predictions[:-1], failed=held.failed[:-1], inner=inner)
        else:
            blend = Blend(
                [blueprints[number].estimator for number in members], self.weights[members].tolist()
            )
            blueprints.append(Blueprint({"learn": blend}, blend, ("",), (blend,)))
        best = members[0] if len(members) == 1 else len(blueprints) - 1
        with setting.engine() as engine:
            fitted = engine.refit_each(members)
        model = fitted[0] if len(members) == 1 else blend.holding(fitted)
        setting = replace(setting, stream=None, plan=replace(setting.plan, blueprints=blueprints))
        return SweepResult(setting, held, best, model, self.procedure, self.troubles)


def outcome_of(
    race: Race, raced: list[Group], asked: Metric, left_out: list[str], deadline: float
) -> Outcome:
    """Blend a race's finishers, and score them and the blend by the metric that was `asked` for."""
    scheme = race.setting.plan.scheme
    blueprints = race.setting.plan.blueprints
    places = {number: at for at, number in enumerate(race.finished)}
    groups = sorted(
        filter(None, ([places[one] for one in group.numbers if one in places] for group in raced))
    )
    smooth, inner = _gathered(race)
    metric = smooth.metric if smooth.metric.name == asked.name else asked
    blended, truth = Blender(smooth, metric, groups, inner).blended(), smooth.truth
    risks = {}
    for other, fold in smooth.inner:
        entries = slice(*smooth.starts[fold : fold + 2])
        own = truth.risks(metric, smooth.rows[entries], as_asked(metric, truth, inner[other][:, entries]))
        risks[other, fold] = np.append(own, blended.inner[other, fold])
    stacked = np.concatenate([smooth.predictions, blended.predictions[None]])
    predictions = as_asked(metric, truth, stacked)
    held = replace(
        smooth,
        metric=metric,
        predictions=predictions,
        failed=np.zeros(len(predictions), bool),
        inner=risks,
    )
    procedure = held.of_candidate(-1)._replace(handicap=blended.handicap, self_chosen=held.partition == 1)
    if scheme.kind == "time" and len(scheme) > 1:
        procedure = procedure._replace(weight=held.weight * (held.folds > 0), self_chosen=False)
    elif not inner and not race.setting.stream:
        procedure = procedure._replace(
            step=_gain_from_all_rows(race, smooth, metric, blended.weights, deadline)
        )
    setting = replace(race.setting, metric=metric).with_candidates(
        [blueprints[number] for number in race.finished]
    )
    plan = replace(setting.plan, inner_splits=len(race.nesting.splits) - len(scheme))
    # A network stops at each of its epochs on purpose.
    troubles = {
        places[one]: why
        for one, why in race.troubles.items()
        if one in places and "learn__max_iter" not in blueprints[one].params
    }
    dropped = [(choice_of(blueprints[number].params), why) for number, why in sorted(race.dropped.items())]
    return Outcome(
        replace(setting, plan=plan),
        held,
        replace(held, metric=smooth.metric, predictions=stacked, inner={}),
        procedure,
        blended.weights,
        groups,
        troubles,
        dropped,
        left_out,
    )


def _gain_from_all_rows(race: Race, held: HeldOut, metric: Metric, weights: Floats, deadline: float) -> float:
    """What the delivered model gains from all the rows: a little less than it loses by having fewer."""
    members, losses = np.flatnonzero(weights), []
    for fold, fewer in race.on_fewer_rows([race.finished[at] for at in members], deadline).items():
        entries = slice(*held.starts[fold : fold + 2])
        blends = np.tensordot(
            weights[members], np.stack([fewer, held.predictions[members, entries]], axis=1), 1
        )
        worse, usual = held.truth.risks(metric, held.rows[entries], as_asked(metric, held.truth, blends))
        losses.append(np.nan_to_num(worse - usual))
    return 0.9 * max(float(np.mean(losses or 0.0)), 0.0)


def _gathered(race: Race) -> tuple[HeldOut, dict[int, Array]]:
    """The finishers' outer predictions, and for each fold those from models that did not see it."""
    setting, count = race.setting, len(race.finished)

    def stacked(split: int, part: int) -> Array:
        return np.array([race.predictions[number, split][part] for number in race.finished])

    pairs = {
        pair: (split, part)
        for split, folds in enumerate(race.nesting.folds)
        if len(folds) == 2
        for part, pair in enumerate([folds[::-1], folds])
    }
    pieces = [Piece(list(range(count)), fold, stacked(fold, 0)) for fold in range(len(setting.plan.scheme))]
    unknown: Any = dict.fromkeys(pairs, np.empty(0))
    held = HeldOut.of(setting.metric, setting.truth, setting.plan.scheme, count, pieces, unknown)
    inner = {fold: held.predictions.copy() for fold in range(len(pieces) * bool(pairs))}
    for (other, fold), source in pairs.items():
        inner[other][:, slice(*held.starts[fold : fold + 2])] = stacked(*source)
    return held, inner
