"""The exhibits on which model, and on what limits it."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core.threads import checkpoint
from foldwise.diagnostics.bias_variance import bias_variance_of
from foldwise.diagnostics.capacity import capacity_curve_of
from foldwise.report.page import Exhibit
from foldwise.selection.planning.blueprints import make_blueprints
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import figures
from foldwise.study.findings import listed, shown
from foldwise.study.pages.answers import METRICS
from foldwise.study.searching.choices import choice_of

if TYPE_CHECKING:
    from foldwise.study.results.study import Study

_MOST_ROWS, _ENOUGH_TESTED = 20_000, 600
_SETTINGS = {
    "max_iter": "number of rounds",
    "alpha": "strength of the penalty",
    "C": "looseness of the penalty",
    "max_depth": "depth of the tree",
    "n_neighbors": "number of neighbours",
    "pooling": "pooling of the classes' shapes",
}


class ChoiceExhibits:
    def __init__(self, study: Study) -> None:
        self.study, self.metric = study, METRICS[study.metric]

    def leaderboard(self) -> Exhibit:
        study = self.study
        kinds = study.best_of_each_kind()
        tried = len(study.sweep.candidates) + len(study.dropped)
        tied = sum(row["tied"] for _, row in kinds)
        verdict = (
            f"The {tied} with filled dots cannot be told apart from the best."
            if tied > 1
            else "The best is clearly ahead."
        )
        sentence = (
            f"The best of each kind among {tried:,} models, each scored on rows that it was not trained "
            f"on. {verdict}"
        )
        alternative = (
            f"The {self.metric} of {len(kinds)} kinds of model with 95% intervals, best first: "
            f"{listed([choice.in_words for choice, _ in kinds], 5)}."
        )
        return Exhibit(sentence, study.plot, alternative, height=1.3 + 0.24 * len(kinds))

    def members(self) -> Exhibit:
        study = self.study
        rows = [
            (f"{weight:.0%}", choice.in_words.capitalize(), str(choice)) for choice, weight in study.members
        ]
        dropped = f" {len(study.dropped):,} others were dropped before the last fold." * bool(study.dropped)
        what = (
            "The prediction is this weighted average of the models' own."
            if len(rows) > 1
            else "One model does it all."
        )
        return Exhibit(what + dropped, table=[("Weight", "Kind", "In full"), *rows])

    @cached_property
    def _path(self) -> tuple[Setting, str] | None:
        """The best candidate on a path of three or more, with its neighbours there, on few rows."""
        result = self.study.smooth
        blueprints, scheme = result.plan.blueprints, result.plan.scheme
        for own in (blueprints[number].params for number in np.argsort(result.held_out.risks)):
            for name in (name for name in own if name.rpartition("__")[2] in _SETTINGS):
                path = [one for one in blueprints if _but(one.params, name) == _but(own, name)]
                if name.endswith("max_iter"):
                    # The race dropped the rounds far from the best, which are the ones to show here.
                    most = max(one.params[name] for one in path)
                    rounds = np.unique(np.geomspace(max(own[name] // 50, 1), most, 8).round())
                    grid = {key: [value] for key, value in own.items()} | {name: rounds.astype(int).tolist()}
                    path = make_blueprints(path[0].estimator, grid)
                if len(path) >= 3:
                    enough = scheme.splits[-int(np.ceil(_ENOUGH_TESTED / len(scheme.splits[0].tests[0]))) :]
                    few = [split.capped(scheme.rows, _MOST_ROWS) for split in enough]
                    setting = replace(
                        result.setting, plan=replace(result.plan, scheme=replace(scheme, listed=few))
                    )
                    return setting.with_candidates(path), name
        return None

    def _about(self, setting: Setting, name: str) -> tuple[str, str]:
        return choice_of(setting.plan.blueprints[0].params).in_words, _SETTINGS[name.rpartition("__")[2]]

    def capacity(self) -> Exhibit | None:
        if self._path is None:
            return None
        checkpoint()
        (model, setting), curve = self._about(*self._path), capacity_curve_of(*self._path)
        curve = replace(curve, parameter=setting.capitalize(), metric=METRICS[curve.metric])
        at = curve.values.index(curve.best)
        splits = self._path[0].plan.scheme.splits
        rows = len(splits[0].training(self.study.rows))
        tested = sum(len(one.tests[0]) for one in splits)
        sentence = (
            f"For {model} trained on {rows:,} rows, the best {setting} is about {shown(curve.best)}. "
            f"There the {curve.metric} is {shown(curve.held_out[at])} on {tested:,} held-out rows and "
            f"{shown(curve.training[at])} on the training rows. The gap is what it has memorized and not "
            "learned."
        )
        if len(splits) < len(self.study.sweep.plan.scheme):
            sentence += " This uses only part of the test, so it can differ from the headline score."
        return Exhibit(sentence, curve.plot, f"Training and held-out {curve.metric} against the {setting}.")

    def learning(self) -> Exhibit | None:
        if (curve := self.study.diagnosis.learning_curve) is None:
            return None
        forecast = "Twice the rows should improve it by about {} ({} to {}).".format(*figures(curve.gain))
        sentence = (
            f"For {self.study.best_single.in_words}, the held-out {self.metric} goes from "
            f"{shown(curve.held_out[0])} with {curve.sizes[0]:,} rows to "
            f"{shown(curve.held_out[-1])} with {curve.sizes[-1]:,}. "
            f"{forecast if curve.gain.high > 0 else 'More rows are unlikely to help.'}"
        )
        curve = replace(curve, measure=replace(curve.measure, name=self.metric))
        return Exhibit(
            sentence,
            curve.plot,
            f"Training and held-out {self.metric} against the number of rows, with a forecast.",
        )

    def variance(self) -> Exhibit | None:
        if self._path is None:
            return None
        checkpoint()
        (model, setting), (path, name) = self._about(*self._path), self._path
        found = bias_variance_of(path, None, repeats=1 if self.study.rows > 500 else 2, seed=0)
        at = int(np.nanargmin(found.error))
        found = replace(
            found,
            candidates=[{setting.capitalize(): one[name]} for one in found.candidates],
            metric=METRICS[found.metric],
        )
        sentence = (
            f"Trained on {found.rows:,} rows, at the best setting for {model}, "
            f"{np.clip(found.variance[at] / (found.error[at] or 1), 0, 1):.0%} of the squared error is "
            "variance, the luck of which rows those were. The rest is noise, or a pattern that this "
            "kind of model cannot follow."
        )
        return Exhibit(sentence, found.plot, f"The error, its variance and the rest, against the {setting}.")


def _but(params: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: None if key == name else value for key, value in params.items()}
