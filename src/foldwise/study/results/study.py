"""What `fit_table` found, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Rows
from foldwise.core.version import __version__
from foldwise.report.page import Page
from foldwise.report.summary import plain
from foldwise.selection.columns import Columns
from foldwise.selection.results.held_out import HeldOut
from foldwise.selection.results.result import SweepResult, plot_scores
from foldwise.stats.intervals import Estimate, estimate
from foldwise.study.examining.diagnosis import Diagnosis
from foldwise.study.examining.winner import Checks, baseline_of
from foldwise.study.findings import Finding, WithoutLeaks
from foldwise.study.pages.of_fit import page_of
from foldwise.study.results.reported import Delivery
from foldwise.study.searching.choices import Choice, choice_of
from foldwise.tables.model import TableModel


@dataclass(frozen=True, eq=False, repr=False)
class Study(Delivery):
    model: TableModel
    sweep: SweepResult
    """Every candidate's held-out results, over the rows that have a target."""
    rows: int
    columns: Mapping[str, str]
    """How each column was read."""
    findings: Sequence[Finding]
    without_leaks: WithoutLeaks | None
    diagnosis: Diagnosis
    checks: Checks
    notes: Sequence[str]
    """What was assumed or left out on the way."""
    seed: int
    effort: str
    single: int
    """The best single model's number in `sweep`."""
    weights: Mapping[int, float]
    """Of the delivered model's members, by number, heaviest first."""
    dropped: Sequence[tuple[Choice, str]]
    """The candidates that did not go through all folds, and why."""
    smooth: SweepResult
    """`sweep` with held-out values or probabilities, whatever the metric."""
    procedure: HeldOut
    """The same of choosing and fitting as one candidate: no row had a say in the model that predicts it."""
    features: Columns
    texts: Sequence[pl.Series]
    """The columns of free text, on the rows of `sweep`."""
    row_numbers: Rows
    """Of the rows of `sweep` in the table, from 1."""
    file: str | None
    arguments: Mapping[str, Any]
    """Those of `fit_table` that were stated."""

    @property
    def task(self) -> str:
        return self.model.schema.task

    @property
    def metric(self) -> str:
        return self.model.metric

    @property
    def estimate(self) -> Estimate:
        """The metric to expect of `model` on new data."""
        return self.model.estimate

    @property
    def baseline(self) -> Estimate:
        """The same for predicting a constant."""
        return estimate(self.sweep.held_out.metric, baseline_of(self.sweep))

    @property
    def unit(self) -> str:
        """What one example is."""
        return "row" if self.model.schema.bag is None else "bag"

    def share_of_baseline(self) -> tuple[float, ...]:
        """The estimate and its interval's ends, by how far they fall short of perfect, over the baseline."""
        perfect = self.sweep.held_out.metric.value(0.0)
        return tuple(
            (end - perfect) / (self.baseline.value - perfect or np.nan) for end in astuple(self.estimate)
        )

    @property
    def best(self) -> Choice:
        """The delivered model: a blend, or one candidate where a blend gains nothing."""
        return choice_of(self.sweep.best_params)

    @property
    def members(self) -> list[tuple[Choice, float]]:
        """What the delivered model is made of, with their weights."""
        return [(choice_of(self.sweep.candidates[number]), weight) for number, weight in self.weights.items()]

    @property
    def best_single(self) -> Choice:
        return choice_of(self.sweep.candidates[self.single])

    @property
    def simplest(self) -> Choice:
        """The simplest candidate that cannot be told apart from the best."""
        return choice_of(self.sweep.candidates[self.sweep.tied[0]])

    @cached_property
    def _ranking(self) -> list[tuple[Choice, dict[str, Any]]]:
        board = self.sweep.leaderboard().drop("model", "params").to_dicts()
        return [(choice_of(self.sweep.candidates[row["candidate"]]), row) for row in board]

    def leaderboard(self) -> pl.DataFrame:
        """One row per candidate, best first."""
        return pl.DataFrame(
            [{"model": choice.model, "params": choice.settings, **row} for choice, row in self._ranking]
        )

    def best_of_each_kind(self) -> list[tuple[Choice, dict[str, Any]]]:
        """Rows of the leaderboard, best first. A kind is `tied` if any of its candidates is."""
        tied = {choice.in_words for choice, row in self._ranking if row["tied"]}
        firsts = dict[str, Any]()
        for choice, row in self._ranking:
            firsts.setdefault(choice.in_words, (choice, row | {"tied": choice.in_words in tied}))
        return list(firsts.values())

    def plot(self, ax: Any = None) -> Any:
        """The best model of each kind, with its interval."""
        choices, rows = zip(*self.best_of_each_kind(), strict=True)
        names = [choice.in_words.removeprefix("a ").capitalize() for choice in choices]
        better = "higher" if self.sweep.held_out.metric.greater_is_better else "lower"
        return plot_scores(ax, names, list(rows), f"{self.metric.replace('_', ' ')}: {better} is better")

    def page(self) -> Page:
        return page_of(self)

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds. A number that is not finite is None."""
        scheme = self.sweep.plan.scheme
        summary = {
            "task": self.task,
            "target": self.model.schema.target,
            "metric": self.metric,
            "rows": self.rows,
            "estimate": asdict(self.estimate),
            "baseline": asdict(self.baseline),
            "without_leaks": self.without_leaks and asdict(self.without_leaks),
            "best": self.best._asdict(),
            "members": [choice._asdict() | {"weight": weight} for choice, weight in self.members],
            "best_single": self.best_single._asdict(),
            "dropped": [choice._asdict() | {"reason": why} for choice, why in self.dropped],
            "simplest": self.simplest._asdict(),
            "leaderboard": [choice._asdict() | row for choice, row in self._ranking],
            "folds": {"kind": scheme.kind, "column": self.model.fold_column, "count": len(scheme)},
            "columns": dict(self.columns),
            "findings": [asdict(finding) for finding in self.findings],
            **self._evidence(),
            "notes": self.notes,
            "plan": repr(self.sweep.plan).splitlines(),
            "effort": self.effort,
            "seed": self.seed,
            "version": __version__,
        }
        return plain(summary)  # type: ignore[no-any-return]

    def _evidence(self) -> dict[str, Any]:
        curve = self.diagnosis.learning_curve
        checks = self.checks
        listed = ("sizes", "training", "held_out", "low", "high")
        return {
            "training": self.diagnosis.training,
            "learning_curve": curve
            and {name: getattr(curve, name) for name in listed} | {"gain": asdict(curve.gain)},
            "slices": [asdict(one) for one in self.diagnosis.slices],
            "importance": checks.importance and asdict(checks.importance)["columns"],
            "calibration": checks.calibration and asdict(checks.calibration),
            "residual_checks": [asdict(check) for check in checks.residuals],
        }

    def __repr__(self) -> str:
        return f"{self.best}\n{self.metric} on new data: {self.estimate!r}\nbaseline: {self.baseline!r}"
