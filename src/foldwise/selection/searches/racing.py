"""Cross-validate groups of candidates, dropping the hopeless ones after one fold."""

import math
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.threads import checkpoint, until
from foldwise.selection.results.blending import greedy_weights
from foldwise.selection.results.held_out import best_of
from foldwise.selection.running.tasks import Job
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.nesting import Nesting, thinned
from foldwise.selection.truth import Predictions
from foldwise.stats.intervals import Scored, is_worse

_ROWS_FOR_A_STEP = 1500
"""Held-out rows that show well enough what fewer training rows cost."""
_FEWEST_DRAWS = 100
"""In a trial fold that may drop candidates."""
_FAR_BEHIND, _LEVEL = 1.1, 0.01
"""A hopeless risk is so many times the leader's, and worse by a test at this level."""
_PAST_THE_BEST = 2.5
"""Times the best number of rounds."""


class Group(NamedTuple):
    """Candidates of one kind, by number. Cheap ones are not worth dropping."""

    numbers: list[int]
    may_drop: bool


@dataclass
class Race:
    """`predictions[candidate, split]` has an array for each of the split's test sets."""

    setting: Setting
    nesting: Nesting
    progress: bool | None
    predictions: dict[tuple[int, int], Sequence[Array]] = field(default_factory=dict)
    finished: list[int] = field(default_factory=list)
    dropped: dict[int, str] = field(default_factory=dict)
    """Why each did not finish."""
    troubles: dict[int, str] = field(default_factory=dict)
    _piloted: list[Group] = field(default_factory=list)

    def run(self, groups: Sequence[Group], deadline: float = np.inf) -> None:
        numbers = [number for group in groups for number in group.numbers]
        pilots = self._pilots
        try:
            with until(deadline):
                if pilots:
                    self._fit(numbers, pilots, "A first trial")
                    self._drop(groups, pilots)
                self._fit(
                    numbers, [split for split in range(len(self.nesting.splits)) if split not in pilots]
                )
        except CancelledError:
            self.dropped = dict.fromkeys(numbers, "out of time") | self.dropped
        self.finished = sorted(self.finished + [number for number in numbers if number not in self.dropped])

    def on_fewer_rows(self, numbers: list[int], deadline: float) -> dict[int, Array]:
        """For a few folds, some candidates' predictions when their training rows are thinned."""
        scheme = self.setting.plan.scheme
        enough = scheme.splits[: math.ceil(_ROWS_FOR_A_STEP / len(scheme.splits[0].tests[0]))]
        splits = {fold: fewer for fold, split in enumerate(enough) if (fewer := thinned(split, scheme))}
        race = Race(self.setting, Nesting(list(splits.values()), []), progress=False)
        with suppress(CancelledError), until(deadline):
            race._fit(numbers, list(range(len(splits))))
            return {
                fold: np.array([race.predictions[number, at][0] for number in numbers])
                for at, fold in enumerate(splits if not race.dropped else ())
            }
        return {}

    @property
    def _pilots(self) -> list[int]:
        """The last fold, which in time order has the most rows to train on; the last two if it is small."""
        scheme = self.setting.plan.scheme
        for count in [1] * (len(scheme) > 1) + [2] * (len(scheme) > 4):
            rows = np.concatenate([split.tests[0] for split in scheme.splits[-count:]])
            if len(rows if scheme.units is None else np.unique(scheme.units[rows])) >= _FEWEST_DRAWS:
                return list(range(len(scheme) - count, len(scheme)))
        return []

    def _fit(self, numbers: list[int], splits: list[int], label: str = "Cross-validating") -> None:
        checkpoint()
        if not (numbers := [number for number in numbers if number not in self.dropped]):
            return
        setting = self.setting.with_candidates([self.setting.plan.blueprints[number] for number in numbers])
        job = Job(setting.sample, setting.plan.blueprints, Predictions(setting.metric, setting.truth))
        with setting.engine(progress=self.progress) as engine:
            engine.bar.label = label
            reports = engine.run(job, lambda: [self.nesting.splits[split] for split in splits])
        for report in reports:
            self.troubles |= {numbers[place]: why for place, why in report.unconverged}
            for at, place in enumerate(report.candidates):
                found = [verdict[at] for verdict in report.verdicts]
                self.predictions[numbers[place], splits[report.split]] = found
                if report.error or not all(np.isfinite(part).all() for part in found):
                    self.dropped[numbers[place]] = f"failed: {report.error or 'a prediction was not finite'}"

    def _drop(self, groups: Sequence[Group], pilots: list[int]) -> None:
        """Drop those clearly and far behind the leader and of no use in a blend, or trained far too long."""
        self._piloted += groups
        setting = self.setting
        rows = np.concatenate([self.nesting.splits[pilot].tests[0] for pilot in pilots])
        alive = [[one for one in group.numbers if one not in self.dropped] for group in self._piloted]
        numbers = [number for some in alive for number in some]
        units = setting.plan.scheme.units
        predicted = np.array(
            [np.concatenate([self.predictions[number, pilot][0] for pilot in pilots]) for number in numbers]
        )
        terms = dict(zip(numbers, setting.truth.terms(setting.metric, rows, predicted), strict=True))
        scored = {
            number: Scored(one, np.ones(len(rows)), None if units is None else units[rows])
            for number, one in terms.items()
        }
        risks: dict[int, float] = {number: one.risk for number, one in scored.items()}
        bests = {at: min(some, key=risks.__getitem__) for at, some in enumerate(alive) if some}
        shortlist = list(bests.values())
        weights: Floats = greedy_weights(
            setting.metric, setting.truth, rows, predicted[[numbers.index(one) for one in shortlist]]
        )
        leader = shortlist[int(best_of(np.array([risks[one] for one in shortlist])))]
        useful = {one for one, weight in zip(shortlist, weights, strict=True) if weight}
        for at in range(len(alive) - len(groups), len(alive)):
            for number in alive[at] if self._piloted[at].may_drop else ():
                bar = bests[at] if bests[at] in useful else leader
                if self._passes(number) > _PAST_THE_BEST * self._passes(bests[at]):
                    self.dropped[number] = "well past its best number of rounds on a trial fold"
                elif (
                    risks[number] > _FAR_BEHIND * risks[bar]
                    and is_worse(scored[number], scored[bar]) < _LEVEL
                ):
                    self.dropped[number] = "far behind on a trial fold"

    def _passes(self, number: int) -> int:
        params = self.setting.plan.blueprints[number].params
        return int(next((value for name, value in params.items() if name.endswith("max_iter")), 1))
