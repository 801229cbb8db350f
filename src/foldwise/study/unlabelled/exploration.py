"""What `explore_table` found, and its files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Rows
from foldwise.core.files import replacing
from foldwise.core.version import __version__
from foldwise.diagnostics.clusters import Clusters
from foldwise.plotting.figures import Series, lines, points
from foldwise.plotting.images import image
from foldwise.report.page import Page
from foldwise.report.summary import json_of, plain
from foldwise.study.pages.of_explore import page_of
from foldwise.study.results.reported import Reported
from foldwise.tables.files.write import write_table
from foldwise.tables.values.table import counted

MOST_ODD_ROWS = 20
FILES = ("exploration.json", "rows.csv", "map.png", "report.html")


class Dimensions(NamedTuple):
    """Of the standardized columns of numbers or, without any, of the categories' indicators."""

    columns: int
    for_90_percent: int
    """Principal components that hold that much of the variance."""
    above_noise: int
    """The fewest whose held-out likelihood cannot be told from the best."""
    intrinsic: float
    variance_shares: list[float]

    def plot(self, ax: Any = None) -> Any:
        shares = np.array(self.variance_shares)
        numbers = np.arange(1, len(self.variance_shares) + 1)
        names = list(map(str, numbers)) * (len(numbers) < 13)
        places = numbers - bool(names)
        series = {"Running total": Series(places, shares.cumsum()), "Each component": Series(places, shares)}
        return lines(ax, series, "Component", "Share of the variance", names)

    def __str__(self) -> str:
        curved = f" Locally the rows fill about {self.intrinsic:.1f} dimensions." * bool(
            np.isfinite(self.intrinsic)
        )
        linear = (
            f"It takes {counted(self.for_90_percent, 'principal component')} of {self.columns:,} to hold "
            "90% of the variance"
        )
        return (
            f"{linear}; above the noise there {'is' if self.above_noise == 1 else 'are'} "
            f"{self.above_noise}.{curved}"
        )


class Group(NamedTuple):
    rows: int
    columns: list[str]
    description: str


class OddRow(NamedTuple):
    row: int
    """Counted from 1, below the header."""
    times: float
    """Its distance from its neighbours, over a typical row's."""
    cells: dict[str, str]
    """The ones that make it odd."""


@dataclass(frozen=True, eq=False, repr=False)
class Exploration(Reported):
    columns: Mapping[str, str]
    dimensions: Dimensions
    clusters: Clusters
    groups: Sequence[Group]
    """A description of each cluster, largest first. Empty if there are none."""
    labels: Rows
    """Each row's place in `groups`."""
    odd_rows: Sequence[OddRow]
    distances: Floats
    places: Floats
    """Each row's, on the map."""
    notes: Sequence[str]
    seed: int
    file: str | None
    arguments: Mapping[str, Any]

    @property
    def odd_in_words(self) -> str:
        return counted(len(self.odd_rows), "odd row") + " or more" * (len(self.odd_rows) == MOST_ODD_ROWS)

    def page(self) -> Page:
        return page_of(self)

    def rows(self) -> pl.DataFrame:
        """Each row's cluster, counted from 1, its oddness and its place on the map."""
        numbers = np.arange(1, len(self.labels) + 1)
        oddness = self.distances / (
            np.median(self.distances[self.distances > 0]) if self.distances.any() else 1
        )
        odd = np.isin(numbers, [one.row for one in self.odd_rows])
        return pl.DataFrame(
            {
                "row": numbers,
                "cluster": self.labels + 1,
                "oddness": oddness.round(3),
                "odd": odd,
                "map_x": self.places[:, 0].round(3),
                "map_y": self.places[:, 1].round(3),
            }
        )

    def summary(self) -> dict[str, Any]:
        """What `exploration.json` holds."""
        summary = {
            "rows": len(self.labels),
            "columns": dict(self.columns),
            "dimensions": self.dimensions._asdict(),
            "clusters": [group._asdict() for group in self.groups],
            "cluster_trials": [trial._asdict() for trial in self.clusters.trials],
            "odd_rows": [one._asdict() for one in self.odd_rows],
            "notes": self.notes,
            "seed": self.seed,
            "version": __version__,
        }
        return plain(summary)  # type: ignore[no-any-return]

    def plot(self, ax: Any = None) -> Any:
        """The map. Near rows are alike, but sizes and long distances on it mean little."""
        names = [f"Cluster {at + 1}" for at in range(len(self.groups))] or ["Rows"]
        marked = {f"{one.row}": self.places[one.row - 1] for one in self.odd_rows[:10]}
        return points(
            ax, {name: self.places[self.labels == at] for at, name in enumerate(names)}, marked, "Odd rows"
        )

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        summary, rows, picture, report = paths = [Path(folder, name) for name in FILES]
        with replacing(summary) as draft:
            draft.write_text(json_of(self.summary()) + "\n", encoding="utf-8")
            write_table(self.rows(), rows)
        self.save_report(report)
        with replacing(picture) as drawing:
            drawing.write_bytes(image(self.plot, "png", (7, 6)))
        return paths

    def __repr__(self) -> str:
        return f"{self.dimensions}\n{self.clusters!r}\n{self.odd_in_words}."
