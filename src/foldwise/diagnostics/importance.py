"""How much worse the winner does on held-out rows when one column is shuffled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from foldwise.core import rules
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import checkpoint
from foldwise.diagnostics.columns import columns_of
from foldwise.plotting.figures import bars
from foldwise.plotting.images import Plotted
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
    names = names or columns_of(take(X, np.arange(1))).names

    def judge(trial: Trial) -> tuple[Rows, Floats]:
        random, model = np.random.default_rng([seed, trial.split]), trial.model(0)
        places = np.sort(random.permutation(len(trial.rows))[: -(-rows // len(splits))])
        some = trial.rows[places]
        given, donors = take(X, some), take(X, random.choice(len(setting.sample), len(some)))
        tables = (
            given if column is None else _swapped(given, donors, column, spans.get(column, slice(0)))
            for column in [None, *range(len(names))]
        )
        if isinstance(X, np.ndarray):
            # A call costs a model as much as hundreds of rows do.
            together = max(2**20 // given.size, 1)
            tables = (np.vstack([first, *islice(rest, together - 1)]) for rest in [tables] for first in rest)
        terms = []
        for table in tables:
            checkpoint()
            terms.append(truth.predictions_of(model, metric, table)[0])
        return held.starts[trial.split] + places, np.concatenate(terms).reshape(
            -1, len(some), *terms[0].shape[1:]
        )

    verdicts = [verdict for report in setting.judged(splits, judge) for verdict in report.verdicts]
    entries = np.concatenate([places for places, _ in verdicts])
    parts = (
        verdicts
        if metric.within_folds
        else [(entries, np.concatenate([found for _, found in verdicts], axis=1))]
    )
    terms = np.hstack([truth.terms(metric, held.rows[places], found) for places, found in parts])
    defined = ~np.isnan(terms[0])
    if not defined.any():
        raise InputError(f"So few rows leave {metric.name} undefined. Raise `rows`.")
    whole, *shuffled = (
        Scored(row[defined], held.weight[entries][defined], held.clusters[entries][defined], held.partition)
        for row in terms
    )
    found = [
        difference(metric, *((whole, one) if metric.greater_is_better else (one, whole))) for one in shuffled
    ]
    return Importance(
        metric.name, dict(sorted(zip(names, found, strict=True), key=lambda pair: -pair[1].value))
    )


def _swapped(X: Any, donors: Any, column: int, span: slice) -> Any:
    """X with one column of `donors`."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        frame, theirs = (
            nw.maybe_reset_index(frame),
            nw.maybe_reset_index(nw.from_native(donors, eager_only=True)),
        )
        return frame.with_columns(theirs[:, column]).to_native()
    if sparse.issparse(X):
        theirs_too = np.zeros(X.shape[1], bool)
        theirs_too[column] = theirs_too[span] = True
        X, donors = X.tocsr(copy=True), donors.tocsr(copy=True)
        X.data[theirs_too[X.indices]], donors.data[~theirs_too[donors.indices]] = 0, 0
        return X + donors
    swapped = np.array(X)
    swapped[:, column] = np.asarray(donors)[:, column]
    return swapped
