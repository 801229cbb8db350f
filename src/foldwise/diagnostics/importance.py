"""How much worse the winner does on held-out rows when one column is shuffled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.core.threads import checkpoint
from foldwise.diagnostics.shuffling import shuffled_copies
from foldwise.plotting.figures import bars
from foldwise.plotting.images import Plotted
from foldwise.selection.columns import columns_of
from foldwise.selection.results.held_out import HeldOut
from foldwise.selection.results.result import SweepResult
from foldwise.selection.running.tasks import Trial
from foldwise.selection.sample import take
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.schemes import Split
from foldwise.stats.intervals import Difference, Scored, difference

_SHOWN = 15


@dataclass(frozen=True, eq=False)
class Importance(Plotted):
    """For each column, most important first: how much worse the metric gets, with a 95% interval.

    Columns that can stand in for each other each seem less important than they are together.
    """

    metric: str
    columns: dict[str, Difference]

    def plot(self, ax: Any = None) -> Any:
        shown = dict(list(self.columns.items())[:_SHOWN])
        values, *ends = np.transpose([(one.value, one.low, one.high) for one in shown.values()])
        return bars(ax, list(shown), values, f"Change in {self.metric}", ends)


def permutation_importance(
    result: SweepResult, *, rows: int = 5000, seed: int = 0, names: Sequence[str] = ()
) -> Importance:
    """The winner is fitted again in each fold, and scored on about `rows` held-out rows in all."""
    rules.whole(2).check("permutation_importance", "rows", rows)
    width = len(columns_of(take(result.setting.sample.X, np.arange(1))).names)
    if len(names) and not len(names) == len(set(names)) == width:
        raise ParameterError(f"names must hold a different name for each of the {width} columns.")
    setting = result.setting.with_candidates([result.plan.blueprints[result.best]])
    return importance_of(setting, result.held_out, result.plan.scheme.splits, rows, seed, names, {})


def importance_of(
    setting: Setting,
    held: HeldOut,
    splits: Sequence[Split],
    rows: int,
    seed: int,
    names: Sequence[str],
    spans: Mapping[int, slice],
) -> Importance:
    """Of a setting's one candidate. `splits` has the test rows of the first of `held`'s folds.

    `spans` has the columns of a sparse X that go with another.
    """
    metric, truth, X = setting.metric, setting.truth, setting.sample.X
    names = list(names) or columns_of(take(X, np.arange(1))).names

    def judge(trial: Trial) -> tuple[Rows, Floats]:
        random, model = np.random.default_rng([seed, trial.split]), trial.model(0)
        places = np.sort(random.permutation(len(trial.rows))[: math.ceil(rows / len(splits))])
        some, donors = trial.rows[places], random.choice(len(setting.sample), len(places))
        found = [truth.predictions_of(model, metric, take(X, some))[0]]
        for table in shuffled_copies(X, some, donors, len(names), spans):
            checkpoint()
            found.append(truth.predictions_of(model, metric, table)[0].copy())
        return held.starts[trial.split] + places, np.concatenate(found).reshape(-1, *found[0].shape)

    verdicts = [verdict for report in setting.judged(splits, judge) for verdict in report.verdicts]
    entries = np.concatenate([places for places, _ in verdicts])
    if not metric.within_folds:
        verdicts = [(entries, np.concatenate([found for _, found in verdicts], axis=1))]
    terms = np.hstack([truth.terms(metric, held.rows[places], found) for places, found in verdicts])
    defined = ~np.isnan(terms[0])
    if not defined.any():
        raise InputError(f"So few rows leave {metric.name} undefined. Raise `rows`.")
    weight, clusters = held.weight[entries[defined]], held.clusters[entries[defined]]
    related = clusters if np.bincount(clusters).max() > 1 else None
    whole, *shuffled = (
        Scored(row, weight, related, held.partition) for row in terms.compress(defined, axis=1)
    )
    pairs = [(whole, one) if metric.greater_is_better else (one, whole) for one in shuffled]
    losses = {name: difference(metric, *pair) for name, pair in zip(names, pairs, strict=True)}
    return Importance(metric.name, dict(sorted(losses.items(), key=lambda item: -item[1].value)))
