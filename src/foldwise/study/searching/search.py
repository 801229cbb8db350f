"""The portfolio's search: race its candidates, and blend the best."""

import time
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from foldwise.core.arrays import Array, Floats
from foldwise.core.fitting import takes
from foldwise.core.threads import thread_count
from foldwise.selection.columns import Columns
from foldwise.selection.running.executors import running_on
from foldwise.selection.searches.racing import Group, Race
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.nesting import Nesting, nest
from foldwise.selection.splitting.schemes import Scheme
from foldwise.stats.metric import Metric
from foldwise.stats.metrics import allowing_unseen, find_metric
from foldwise.study.searching.choices import choice_of
from foldwise.study.searching.effort import Size
from foldwise.study.searching.entries import BOOSTING, Entries, Entry
from foldwise.study.searching.outcome import Outcome, outcome_of
from foldwise.study.searching.portfolio import portfolio

_MOST_DRAWS_TO_NEST = 800


@dataclass(frozen=True)
class Search:
    """On the same rows and folds, whichever columns it is given."""

    y: Array
    classes: int
    scheme: Scheme
    metric: Metric
    effort: str
    progress: bool | None
    executor: Any = None

    def run(
        self, columns: Columns, unlabelled: Floats | None = None, deadline: float = np.inf, stream: Any = None
    ) -> Outcome:
        """`deadline` is by `time.monotonic`. The constant and one more entry run whatever it is."""
        entries = Entries(columns, self.y, self.classes, self.metric.name, self.scheme, unlabelled)
        few_draws = self.scheme.draws <= max(_MOST_DRAWS_TO_NEST, 5 * entries.size.width)
        nesting = nest(self.scheme, len(self.scheme) > 2 and few_draws)
        allowance = self._allowance(entries.size, nesting, deadline)
        taken, left_out = portfolio(entries, allowance)
        setting, groups = self._setting(entries, columns, taken, allowance)
        race = Race(replace(setting, stream=stream), nesting, self.progress)
        with running_on(self.executor):
            if deadline == np.inf:
                race.run(groups)
            else:
                race.run(groups[:2])
                soon = deadline - (deadline - time.monotonic()) / 6
                for group in groups[2:]:
                    race.run([group], soon)
        tried = {choice_of(blueprint.params).model for blueprint in setting.plan.blueprints}
        names = dict.fromkeys(choice_of(ParameterGrid(entry.grid)[0]).model for entry in left_out)
        outcome = outcome_of(
            race, groups, self.metric, [name for name in names if name not in tried], deadline
        )
        supervised = [
            one for one in race.finished if not _uses_unlabelled(setting.plan.blueprints[one].learner)
        ]
        if supervised == race.finished:
            return outcome
        alone = replace(race, finished=supervised)
        return outcome._replace(supervised=outcome_of(alone, groups, self.metric, [], 0.0))

    def _allowance(self, size: Size, nesting: Nesting, deadline: float) -> float:
        """The work for one fit of every entry."""
        work = min(size.allowance(self.effort), 0.8 * (deadline - time.monotonic()) * thread_count())
        fits = 1 + sum(len(split.training(size.rows)) for split in nesting.splits) / size.rows
        # Few rows are cheap to fit, so nesting does not cost them candidates.
        return max(work / (fits if size.rows > _MOST_DRAWS_TO_NEST or deadline < np.inf else 5), 0.02)

    def _setting(
        self, entries: Entries, columns: Columns, taken: list[Entry], allowance: float
    ) -> tuple[Setting, list[Group]]:
        """Candidates are numbered simplest first, and the groups are most promising first."""
        order = sorted(range(len(taken)), key=lambda at: taken[at].kind)
        counts = [len(ParameterGrid(entry.grid)) for entry in taken]
        ends = dict(zip(order, accumulate(counts[at] for at in order), strict=True))
        groups = []
        for at, entry in enumerate(taken):
            # However small the table, most of a booster's work may be rounds past its best.
            is_costly = entry.cost > allowance / 30 or entry.kind == BOOSTING
            groups.append(Group(list(range(ends[at] - counts[at], ends[at])), at > 1 and is_costly))
        smooth = self.metric
        if self.metric.influence or (self.classes and self.metric.response == "predict"):
            smooth = find_metric(None, self.metric.task)
        grid = [taken[at].grid for at in order]
        smooth = allowing_unseen(smooth, 1 / len(self.y))
        setting = Setting.of(entries.pipeline, grid, columns.X, self.y, cv=self.scheme, metric=smooth)
        return replace(setting, sample=replace(setting.sample, unlabelled=entries.unlabelled)), groups


def _uses_unlabelled(learner: Any) -> bool:
    return takes(learner.__class__, "unlabelled") and bool(getattr(learner, "unlabelled_weight", 1))
