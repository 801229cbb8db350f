"""What `fit_table` found for several targets: a study of each, on the same rows and folds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array
from foldwise.plotting.figures import intervals
from foldwise.report.page import Page
from foldwise.report.summary import plain
from foldwise.selection.truth import Truth
from foldwise.stats.intervals import Estimate, estimate
from foldwise.stats.labels import LABEL_METRICS
from foldwise.stats.metric import Metric
from foldwise.study.findings import Finding
from foldwise.study.pages.of_targets import page_of
from foldwise.study.results.reported import Delivery
from foldwise.study.results.study import Study
from foldwise.study.searching.portfolio import BASELINE
from foldwise.tables.models import TableModels

TOGETHER = {metric.name: metric for metric in LABEL_METRICS if metric.response == "predict"}
"""The metrics of all the labels at once."""


@dataclass(frozen=True, eq=False, repr=False)
class Studies(Delivery):
    """`studies[target]` is one target's `Study`. If every target has two classes, they are labels."""

    studies: Mapping[str, Study]
    metric: str | None
    """Of `TOGETHER`, or None unless the targets are labels."""

    def __getitem__(self, target: str) -> Study:
        return self.studies[target]

    @property
    def first(self) -> Study:
        """For what all the studies have in common."""
        return next(iter(self.studies.values()))

    def _scored(self, metric: Metric, chances: list[Array]) -> Estimate:
        held = self.first.procedure
        labels = np.stack([one.argmax(axis=1) for one in chances], axis=1)
        y = np.column_stack([study.procedure.truth.y for study in self.studies.values()])
        truth = Truth("multilabel", y, None, held.truth.weight)
        scored = replace(held, metric=metric, truth=truth, predictions=labels[None]).of_candidate(0)
        own = self.first.sweep.procedure
        return estimate(metric, scored._replace(weight=own.weight, self_chosen=own.self_chosen))

    @cached_property
    def together(self) -> dict[str, Estimate]:
        """What to expect on new data of each multi-label metric, `metric` first.

        Empty unless the targets are labels.
        """
        chances = [study.procedure.predictions[0] for study in self.studies.values()]
        names = dict.fromkeys([self.metric, *TOGETHER]) if self.metric else {}
        return {name: self._scored(TOGETHER[name], chances) for name in names}

    @cached_property
    def baselines(self) -> dict[str, Estimate]:
        """The same for predicting a constant."""
        chances = [study.smooth.held_out.predictions[BASELINE] for study in self.studies.values()]
        return {name: self._scored(TOGETHER[name], chances) for name in self.together}

    @property
    def estimate(self) -> Estimate | None:
        return self.together.get(self.metric or "")

    @cached_property
    def model(self) -> TableModels:
        return TableModels([study.model for study in self.studies.values()], self.together)

    @property
    def columns(self) -> dict[str, str]:
        return {**self.first.columns, **dict.fromkeys(self.studies, "target")}

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for study in self.studies.values() for note in study.notes))

    @property
    def findings(self) -> list[Finding]:
        """One that is not true of every target starts with its target's name."""
        studies = self.studies
        common = [
            one for one in self.first.findings if all(one in study.findings for study in studies.values())
        ]
        return common + [
            replace(one, message=f"{target}: {one.message}")
            for target, study in studies.items()
            for one in study.findings
            if one not in common
        ]

    def leaderboard(self) -> pl.DataFrame:
        """Each target's, one after another."""
        return pl.concat(
            study.leaderboard().select(pl.lit(target).alias("target"), pl.all())
            for target, study in self.studies.items()
        )

    def plot(self, ax: Any = None) -> Any:
        """The share of the constant's loss that each target's model leaves."""
        figures = [study.share_of_baseline() for study in self.studies.values()]
        names = ("Better than a constant", "Not clearly better")
        helps = [max(one) < 1 for one in figures]
        return intervals(ax, list(self.studies), figures, helps, names, "Loss, as a share of a constant's")

    def page(self) -> Page:
        return page_of(self)

    def summary(self) -> dict[str, Any]:
        each = {target: study.summary() for target, study in self.studies.items()}
        first, baseline = next(iter(each.values())), self.baselines.get(self.metric or "")
        summary = {
            "task": "multilabel" if self.metric else "several",
            "metric": self.metric,
            "estimate": self.estimate and asdict(self.estimate),
            "baseline": baseline and asdict(baseline),
            "together": {name: asdict(one) for name, one in self.together.items()},
            "best": {target: one["best"] for target, one in each.items()},
            "leaderboard": [
                {"target": target} | row for target, one in each.items() for row in one["leaderboard"]
            ],
            "columns": self.columns,
            "findings": [asdict(finding) for finding in self.findings],
            **{key: first[key] for key in ("rows", "folds", "effort", "seed", "version")},
            "targets": each,
        }
        return plain(summary)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        lines = [f"{name} on new data: {one!r}" for name, one in self.together.items()]
        return "\n".join(
            lines + [f"{name}: {one.metric} {one.estimate!r}" for name, one in self.studies.items()]
        )
