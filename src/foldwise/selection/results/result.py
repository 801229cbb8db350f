"""What a sweep found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import ParameterError
from foldwise.plotting.figures import intervals
from foldwise.plotting.images import Plotted
from foldwise.selection.planning.plans import Plan
from foldwise.selection.results.choosing import chosen
from foldwise.selection.results.held_out import HeldOut, best_of
from foldwise.selection.results.simplicity import simplest_first
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Difference, Estimate, Scored, difference, estimate, is_worse

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 15
Which = int | Mapping[str, Any]
"""A candidate's number, or enough of its parameters to single it out."""


@dataclass(frozen=True, eq=False)
class SweepResult(Plotted):
    setting: Setting
    held_out: HeldOut
    best: int
    """The winner's number."""
    model: Any
    """The winner, refitted on all rows."""
    procedure: Scored
    """The held-out terms of choosing and fitting, on which `generalization` rests."""
    notes: Mapping[int, str]
    """For the candidates that failed or did not converge, or that were fitted on a sample."""
    totals: HeldOut | None = None
    """Of streamed rows: sums over all of them, on which the scores rest. `held_out` is then the sample's."""
    sampled_rows: Rows | None = None
    """Of streamed rows: the numbers of those that `losses` and `predictions` are for."""

    @property
    def _judged(self) -> HeldOut:
        return self.totals or self.held_out

    @cached_property
    def generalization(self) -> Estimate:
        """The metric to expect of `model` on new data.

        Unlike the winner's own score, it includes the choice.
        """
        return estimate(self.held_out.metric, chosen(self.totals) if self.totals else self.procedure)

    @property
    def plan(self) -> Plan:
        return self.setting.plan

    @property
    def metric(self) -> str:
        return self.held_out.metric.name

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """Each candidate's parameters, in the order of scikit-learn's `ParameterGrid`."""
        return [blueprint.params for blueprint in self.plan.blueprints]

    @property
    def best_params(self) -> dict[str, Any]:
        return self.candidates[self.best]

    @property
    def classes(self) -> Array | None:
        return self.held_out.truth.classes

    @property
    def scores(self) -> Floats:
        """Each candidate's metric over all held-out rows."""
        return np.asarray(self.held_out.metric.value(self._judged.risks))

    @cached_property
    def losses(self) -> Floats:
        """Candidates x rows: each example's held-out loss, of the kind that `loss_name` says.

        A row held out several times has its mean loss, and one never held out has NaN.
        """
        held = self.held_out
        return np.array([held.by_row(held.losses(number)) for number in range(len(held.failed))])

    @property
    def loss_name(self) -> str:
        return self.held_out.metric.loss_name

    def number(self, candidate: Which | None = None) -> int:
        """A candidate's place in `candidates`. None is the winner."""
        if candidate is None:
            return self.best
        if isinstance(candidate, Mapping):
            found = [
                number
                for number, params in enumerate(self.candidates)
                if all(
                    name in params and np.array_equal(params[name], value)
                    for name, value in candidate.items()
                )
            ]
            if len(found) != 1:
                raise ParameterError(f"{len(found)} candidates match {dict(candidate)}. Exactly one must.")
            return found[0]
        return range(len(self.plan.blueprints))[candidate]

    def predictions(self, candidate: Which | None = None) -> Array:
        """Each row's held-out prediction, as the metric used it: values, labels, or a column for each class.

        A row held out several times has the mean, the commonest label or the last sequence. One never held
        out has NaN or None.
        """
        held, number = self.held_out, self.number(candidate)
        if held.failed[number]:
            raise ParameterError(f"Candidate {number} {self.notes[number]}")
        if held.truth.task == "sequence":
            sequences = np.full(held.scheme.rows, None)
            sequences[held.rows] = held.predictions[number]
            return sequences
        if self.classes is None or held.metric.response != "predict":
            return held.by_row(held.predictions[number])
        votes = held.by_row(
            np.asarray(held.predictions[number][:, None] == np.arange(len(self.classes)), float)
        )
        labels, missing = self.classes[votes.argmax(axis=1)], np.isnan(votes[:, 0])
        return np.where(missing, np.array(None), labels) if missing.any() else labels

    def estimate(self, candidate: Which | None = None) -> Estimate:
        """One candidate's own score and interval, as if it had been the only one."""
        return estimate(self.held_out.metric, self._judged.of_candidate(self.number(candidate)))

    def compare(self, first: Which | None, second: Which | None) -> Difference:
        """The first candidate's metric minus the second's, with an interval and a paired test's p-value."""
        held = self._judged
        return difference(held.metric, *(held.of_candidate(self.number(one)) for one in (first, second)))

    @cached_property
    def tied(self) -> list[int]:
        """The candidates that cannot be told apart from the best, simplest first.

        The truly best one is among them at least 95% of the time, however many were tried.
        """
        held, level = self._judged, 0.05 / max(len(self.candidates) - 1, 1)
        leader = held.of_candidate(int(best_of(held.risks)))
        return [
            number
            for number in simplest_first(self.plan.blueprints).tolist()
            if np.isfinite(held.risks[number]) and is_worse(held.of_candidate(number), leader) >= level
        ]

    def select(self, rule: str) -> SweepResult:
        """The same sweep with another winner, refitted, and an estimate that includes this way of choosing.

        "best" takes the lowest risk, and "one_se" the simplest candidate within a standard error of that.
        """
        rules.one_of("best", "one_se").check("select", "rule", rule)
        if self.plan.streamed:
            raise ParameterError(
                "Streamed rows are not kept to refit on. Choose from `tied`, and sweep that one."
            )
        held, order = self.held_out, simplest_first(self.plan.blueprints)
        error = float(np.linalg.norm(held.of_candidate(int(best_of(held.risks))).pulls()))

        def one_se(risks: Floats) -> Rows:
            return np.asarray(order[(risks[order] <= np.fmin.reduce(risks) + error).argmax(axis=0)])

        choose = one_se if rule == "one_se" else best_of
        best = int(choose(held.risks))
        with self.setting.engine() as engine:
            model = self.model if best == self.best else engine.refit(best)
        return replace(self, best=best, model=model, procedure=chosen(held, choose))

    def leaderboard(self) -> pl.DataFrame:
        """One row per candidate, best first, with its own score and interval, and whether it is `tied`."""
        import polars as pl

        order = sorted(
            np.argsort(self._judged.risks, kind="stable").tolist(), key=lambda number: number != self.best
        )
        blueprints = [self.plan.blueprints[number] for number in order]
        estimates = [self.estimate(number) for number in order]
        return pl.DataFrame(
            {
                "candidate": order,
                "model": [type(blueprint.learner).__name__ for blueprint in blueprints],
                "params": [in_words(blueprint.params) for blueprint in blueprints],
                **{end: [getattr(one, end) for one in estimates] for end in ("value", "low", "high")},
                "tied": np.isin(order, self.tied),
                "note": [self.notes.get(number, "") for number in order],
            }
        )

    is_readable = True

    def plot(self, ax: Any = None) -> Any:
        """The best few candidates, with their own intervals."""
        rows = self.leaderboard().drop_nans("value").head(_SHOWN).to_dicts()
        return plot_scores(ax, [row["params"] or row["model"] for row in rows], rows, self.metric)

    def __repr__(self) -> str:
        winner = self.plan.blueprints[self.best]
        return (
            f"Best of {len(self.candidates)}: {type(winner.learner).__name__} {in_words(winner.params)}\n"
            f"{self.metric} on new data: {self.generalization!r}"
            + (f"\n{self.plan.streamed}" if self.plan.streamed else "")
        )


def plot_scores(ax: Any, names: list[str], rows: list[dict[str, Any]], metric: str) -> Any:
    """Of rows of a leaderboard."""
    figures = [(row["value"], row["low"], row["high"]) for row in rows]
    tied = [row["tied"] for row in rows]
    return intervals(ax, names, figures, tied, ("As good as the best", "Worse"), metric)


def value_in_words(value: Any) -> str:
    if hasattr(value, "fit"):
        return type(value).__name__
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def in_words(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value_in_words(value)}" for name, value in params.items())
