"""What `explore` prints."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from foldwise.cli.terminal import grid_of, reading, show_sections
from foldwise.study.unlabelled.exploration import Exploration

_LISTED_ROWS, _MAP_SHAPE = 8, (18, 64)


def show_exploration(found: Exploration, file: Path, written: Sequence[Path]) -> None:
    sections = _structure(found), _map(found), reading(found.columns, found.notes, ["text"])
    show_sections(f"{file.name}: {len(found.labels):,} rows", map(grid_of, sections), written)


def _structure(found: Exploration) -> Iterable[tuple[str, str]]:
    yield "Dimensions", str(found.dimensions)
    yield "Clusters", repr(found.clusters)
    for number, group in enumerate(found.groups, 1):
        yield (
            f"  {number}" + f" ({chr(55 + number)})" * (number > 9),
            f"{group.rows:,} rows: {group.description}",
        )
    count = len(found.odd_rows)
    yield (
        "Odd rows",
        "The furthest from their neighbours, in times the usual distance:" if count else "None stands out.",
    )
    for one in found.odd_rows[:_LISTED_ROWS]:
        yield (
            f"  {one.row:,}",
            f"{one.times:.1f}x: " + ", ".join(f"{name} is {cell}" for name, cell in one.cells.items()),
        )


def _map(found: Exploration) -> Iterable[tuple[str, str]]:
    """Each place shows its commonest cluster, or with none how crowded it is."""
    low, high = found.places.min(axis=0), found.places.max(axis=0)
    across, up = (
        ((found.places - low) / np.where(high > low, high - low, 1) * (np.array(_MAP_SHAPE[::-1]) - 1))
        .round()
        .astype(int)
        .T
    )
    counts = np.zeros((*_MAP_SHAPE, found.labels.max() + 1))
    np.add.at(counts, (-1 - up, across, found.labels), 1)
    crowd = counts.sum(axis=2)
    marks = (
        np.array(list("123456789ABCDEFGHIJK"))[counts.argmax(axis=2)]
        if found.groups
        else np.array(list(".:o"))[(2.99 * crowd / crowd.max()).astype(int)]
    )
    marks[crowd == 0] = " "
    for one in found.odd_rows:
        marks[-1 - up[one.row - 1], across[one.row - 1]] = "x"
    for place, line in enumerate(marks):
        yield "" if place else "Map", "|" + "".join(line) + "|"
    yield "", "Rows that are near are alike." + " An x is an odd row." * bool(found.odd_rows)
