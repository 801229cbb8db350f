"""What a sweep found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import ParameterError
from foldwise.selection.held_out import HeldOut
from foldwise.selection.plans import Plan
from foldwise.stats.intervals import Estimate

if TYPE_CHECKING:
    import polars as pl

Which = int | Mapping[str, Any]
"""A candidate's number, or enough of its parameters to single it out."""


@dataclass(frozen=True, eq=False)
class SweepResult:
    plan: Plan
    held_out: HeldOut
    best: int
    """The winner's number."""
    model: Any
    """The winner, refitted on all rows."""
    generalization: Estimate
    """The metric to expect of `model` on new data. Unlike the winner's own score, it includes the choice."""
    notes: Mapping[int, str]
    """For the candidates that failed or did not converge."""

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
        return np.asarray(self.held_out.metric.value(self.held_out.risks))

    @cached_property
    def losses(self) -> Floats:
        """Candidates x rows: each example's held-out loss, of the kind that `loss_name` says.

        A row held out several times has its mean loss, and one never held out has NaN.
        """
        held = self.held_out
        losses = held.metric.loss(held.truth.y[held.rows], held.predictions)
        losses[held.failed] = np.nan
        return held.by_row(losses.T).T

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

        A row held out several times has the mean, or the commonest label. One never held out has NaN or None.
        """
        held, number = self.held_out, self.number(candidate)
        if held.failed[number]:
            raise ParameterError(f"Candidate {number} {self.notes[number]}")
        if self.classes is None or held.metric.response != "predict":
            return held.by_row(held.predictions[number])
        votes = held.by_row(
            np.asarray(held.predictions[number][:, None] == np.arange(len(self.classes)), float)
        )
        labels, missing = self.classes[votes.argmax(axis=1)], np.isnan(votes[:, 0])
        return np.where(missing, np.array(None), labels) if missing.any() else labels

    def estimate(self, candidate: Which | None = None) -> Estimate:
        """One candidate's own score and interval, as if it had been the only one."""
        return self.held_out.estimate(self.held_out.terms[self.number(candidate)])

    def leaderboard(self) -> "pl.DataFrame":
        """One row per candidate, best first, with its own score and interval."""
        import polars as pl

        order = sorted(
            np.argsort(self.held_out.risks, kind="stable").tolist(), key=lambda number: number != self.best
        )
        blueprints = [self.plan.blueprints[number] for number in order]
        estimates = [self.estimate(number) for number in order]
        return pl.DataFrame(
            {
                "candidate": order,
                "model": [type(blueprint.learner).__name__ for blueprint in blueprints],
                "params": [_in_words(blueprint.params) for blueprint in blueprints],
                **{end: [getattr(one, end) for one in estimates] for end in ("value", "low", "high")},
                "note": [self.notes.get(number, "") for number in order],
            }
        )

    def __repr__(self) -> str:
        winner = self.plan.blueprints[self.best]
        return (
            f"Best of {len(self.candidates)}: {type(winner.learner).__name__} {_in_words(winner.params)}\n"
            f"{self.metric} on new data: {self.generalization!r}"
        )


def _in_words(params: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return (
            type(value).__name__
            if hasattr(value, "fit")
            else f"{value:.4g}"
            if isinstance(value, float)
            else str(value)
        )

    return ", ".join(f"{name}={shown(value)}" for name, value in params.items())
