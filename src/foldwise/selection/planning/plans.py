"""The order of work as a value, known before anything is fitted, and the same in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.planning.refit import Refit
from foldwise.selection.planning.stages import Stage
from foldwise.selection.splitting.schemes import Scheme


class Entry(NamedTuple):
    """The candidates of one kind of learner after one kind of preprocessing."""

    learner: str
    candidates: int
    paths: int
    """How many fits each training set takes."""
    refitted: bool
    per_fold: tuple[str, ...]
    absorbed: tuple[str, ...]
    shares: str
    """What is shared or, for a scikit-learn learner that has a twin, what the twin would share."""


class Streamed(NamedTuple):
    """What was done with rows that were too many to hold."""

    rows: int
    passes: int
    scored_all: bool
    on_the_sample: Sequence[str]

    def __str__(self) -> str:
        scored = "every row" if self.scored_all else "the sample"
        return "; ".join(
            [
                f"{self.rows:,} rows streamed in {self.passes} passes",
                f"scored on {scored}",
                *self.on_the_sample,
            ]
        )


@dataclass(frozen=True, eq=False)
class Plan:
    blueprints: Sequence[Blueprint]
    root: Stage
    scheme: Scheme
    inner_splits: int = 0
    streamed: Streamed | None = None

    @cached_property
    def entries(self) -> list[Entry]:
        merged: dict[Entry, Entry] = {}
        for before, preparation in self.root.walk():
            learner, absorbed = next(iter(preparation.members.values()))
            refitted = isinstance(preparation.family, Refit)
            shares = _twins_sharing(learner) if refitted else preparation.family.shares
            key = Entry(type(learner).__name__, 0, 0, refitted, _names(before), _names(absorbed), shares)
            so_far = merged.get(key, key)
            merged[key] = key._replace(
                candidates=so_far.candidates + len(preparation.members),
                paths=so_far.paths + len(preparation.paths),
            )
        return list(merged.values())

    def __repr__(self) -> str:
        nested = (
            f", and {self.inner_splits} more training sets to include the choice" if self.inner_splits else ""
        )
        lines = [f"{_counted(len(self.blueprints), 'candidate')} on {self.scheme!r}{nested}"]
        lines += [str(self.streamed)] if self.streamed else []
        for entry in self.entries:
            how = (
                "each refitted on every training set"
                if entry.refitted
                else f"as {_counted(entry.paths, 'path')}"
            )
            lines.append(f"{entry.learner}: {_counted(entry.candidates, 'candidate')}, {how}")
            if entry.per_fold:
                lines.append(f"  fitted once in each fold: {', '.join(entry.per_fold)}")
            if entry.absorbed:
                lines.append(f"  absorbed: {', '.join(entry.absorbed)}")
            if entry.refitted and entry.shares:
                lines.append(f"  swap in foldwise.{entry.learner} to share: {entry.shares}")
            elif entry.shares:
                lines.append(
                    f"  shared{', but only within a fold' if entry.per_fold else ''}: {entry.shares}"
                )
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _names(steps: Sequence[Any]) -> tuple[str, ...]:
    return tuple(type(step).__name__ for step in steps)


def _twins_sharing(learner: Any) -> str:
    """A twin is whatever the package exports under the same name."""
    if not type(learner).__module__.startswith("sklearn."):
        return ""
    twin = getattr(import_module("foldwise"), type(learner).__name__, None)
    return str(twin.family.shares) if hasattr(twin, "family") else ""  # type: ignore[union-attr]
