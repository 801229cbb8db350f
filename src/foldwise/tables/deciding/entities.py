"""Finding a column that names an entity with several rows: a patient, a shop, a speaker."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Rows
from foldwise.tables.deciding.dependence import (
    autocorrelation,
    detrended,
    explained,
    group_means,
    sample,
    scores_of,
)
from foldwise.tables.deciding.roles import ID_NAME, guess_role
from foldwise.tables.schema import Schema
from foldwise.tables.values.cells import MISSING, as_text, without
from foldwise.tables.values.table import Table, listing

_FEWEST_ENTITIES = 10
_MOST_ROWS = 5_000
_MOST_COLUMNS = 80
_MOST_CANDIDATES = 30


@dataclass(frozen=True)
class Entity:
    column: str
    evidence: str
    merit: tuple[float, ...]


def entity_codes(cells: pl.Series) -> Rows:
    """0, 1, ... in order of value, with no regard to case or stray spaces; -1 where the cell is missing."""
    if cells.dtype.is_numeric():
        keys = cells.fill_nan(None) if cells.dtype.is_float() else cells
        ranks = keys.rank("dense")
    else:
        cells = cells.cast(pl.String)
        seen = cells.drop_nulls().unique()
        ranks = cells.replace_strict(seen, without(as_text(seen), MISSING).str.to_lowercase().rank("dense"))
    return ranks.cast(pl.Int64).fill_null(0).to_numpy().astype(np.intp) - 1


def find_entity(table: Table, schema: Schema, labels: Floats) -> Entity | None:
    """Of the columns that look like an entity's name, the one that fixes the most other columns."""
    columns = [
        table.column(name) for name, role in schema.roles.items() if role not in ("target", "constant")
    ]
    rows = np.flatnonzero(~np.isnan(labels))
    some = sample(rows, _MOST_ROWS)
    candidates = [cells for cells in columns if _may_name_entities(cells[some], schema.roles[cells.name])]
    candidates.sort(key=lambda cells: (not ID_NAME.search(cells.name), cells.dtype.is_numeric()))
    # Row numbers differ even between copies, and an entity's own columns tend to come first.
    others = pl.DataFrame([cells for cells in columns if schema.roles[cells.name] != "id"][:_MOST_COLUMNS])
    found, common, are_classes = [], None, schema.classes is not None
    for cells in candidates[:_MOST_CANDIDATES]:
        if len(rows) > _MOST_ROWS and cells[some].n_unique() > _MOST_ROWS / 10:
            prepared = _Sample(others, labels, are_classes, _some_entities(cells, rows))
        else:
            prepared = common = common or _Sample(others, labels, are_classes, some)
        if entity := _judge(cells, prepared):
            found.append(entity)
    return max(found, key=lambda entity: entity.merit, default=None)


def _may_name_entities(cells: pl.Series, role: str) -> bool:
    """A first look: labels or whole numbers, many of them, few missing, and none that dominates."""
    if role == "date" or (role == "dropped" and guess_role(cells) == "date"):
        return False
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64).to_numpy()
        values = values[np.isfinite(values)]
        if not len(values) or values.min() < 0 or (values != np.round(values)).any():
            return False
        if values.min() >= 1600 and values.max() <= 2100 and not ID_NAME.search(cells.name):
            return False  # years
    sizes = np.bincount(entity_codes(cells) + 1)
    return bool(
        len(sizes) > _FEWEST_ENTITIES
        and sizes[0] <= 0.2 * len(cells)
        and sizes[1:].max() <= 0.25 * len(cells)
    )


def _some_entities(cells: pl.Series, rows: Rows) -> Rows:
    """The rows of a random part of the entities. Sampling rows alone would leave few of them repeated."""
    codes = cells.rank("dense").fill_null(0).to_numpy()[rows]
    share = max(_MOST_ROWS / len(rows), 200 / (codes.max() + 1))
    chosen = np.random.default_rng(0).random(codes.max() + 1) < share
    return sample(rows[chosen[codes]], 2 * _MOST_ROWS)


class _Sample:
    """Some rows with their columns as codes. Copies are left out: they make any column look constant."""

    def __init__(self, others: pl.DataFrame, labels: Floats, are_classes: bool, rows: Rows) -> None:
        frame = others[rows]
        cells = pl.DataFrame(
            [*(c.alias(str(at)) for at, c in enumerate(frame)), pl.Series("y", labels[rows])]
        )
        first = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        frame = frame.filter(first)
        self.rows = rows[first.to_numpy()]
        self.names = frame.columns
        self.codes = np.column_stack([entity_codes(column) for column in frame] or [self.rows])
        self.numeric = np.array([column.dtype.is_numeric() for column in frame])
        self.scores = scores_of(labels[self.rows], are_classes)
        self.chance = (
            np.array([(np.bincount(codes + 1) ** 2.0).sum() for codes in self.codes.T]) / len(frame) ** 2
        )
        """That two rows agree in each column."""


def _judge(cells: pl.Series, rows: _Sample) -> Entity | None:
    """An entity fixes other columns or the target, and something shows that it is no ordinary category."""
    values = cells[rows.rows]
    codes = entity_codes(values)
    known = codes >= 0
    codes = codes[known]
    values = values.filter(known)
    scores = rows.scores[known]
    others = rows.codes[known]
    sizes = np.bincount(codes)
    count = len(sizes)
    repeated = sizes[sizes > 1]
    named = ID_NAME.search(cells.name) is not None
    if len(repeated) < _FEWEST_ENTITIES or repeated.sum() < (0.1 if named else 0.5) * len(codes):
        return None

    is_number = cells.dtype.is_numeric()
    if is_number:  # a quantity has a smooth effect, and an arbitrary number has not
        scores = detrended(scores, codes.astype(np.float64), 3 if count >= 20 else 1)
    arbitrary = not is_number or autocorrelation(group_means(scores, codes)) < 0.5
    share, z = explained(scores, codes)
    if share > 0.999 and count < 2 * scores.shape[1]:
        return None  # another name for the classes
    order = np.argsort(codes, kind="stable")
    fixed = _fixed_columns(cells.name, is_number, codes[order], others[order], rows)
    measured = any(rows.numeric[column] for column in fixed)
    alike = share > 0.05 and z > 3
    coded = arbitrary and _are_codes(cells, values)
    crossed = arbitrary and alike and _is_crossed(codes, others, sizes)
    in_blocks = int(np.count_nonzero(np.diff(codes))) < 1.2 * count
    even = sizes.std() < 0.5 * sizes.mean()

    signs = [
        named and (fixed or z > 2.5),
        measured and (in_blocks or len(fixed) >= 2 or (alike and even and count >= 20)),
        coded and fixed and (in_blocks or even),
        coded and alike and (in_blocks or (even and count >= 20 and share > 0.2)),
        crossed and (in_blocks or (count >= 20 and share > 0.5 and not is_number)),
    ]
    if not any(signs):
        return None
    facts = [f"the target is alike ({share:.0%} of its variance)"] if z > 2.5 else []
    if fixed:
        verb = "changes" if len(fixed) == 1 else "change"
        facts.insert(0, f"{listing([rows.names[column] for column in fixed])} never {verb}")
    merit = (len(fixed), named, in_blocks, coded, share)
    return Entity(cells.name, "within each, " + " and ".join(facts), merit)


def _are_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Labels like P017, numbers of one length, or 1, 2, 3 with few gaps. `values` are some of the cells."""
    if not cells.dtype.is_numeric():
        labels = as_text(values.unique())
        return labels.str.contains(r"^[^<>+]*\d[^\s+]*$").sum() >= 0.9 * len(labels)
    numbers = cells.cast(pl.Float64).to_numpy()
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    return bool(low <= 1 and high < 1.5 * cells.n_unique()) or len(f"{low:.0f}") == len(f"{high:.0f}") > 2


def _fixed_columns(name: str, is_number: bool, codes: Rows, others: Rows, rows: _Sample) -> list[int]:
    """The columns that are constant within each entity, but for recodings of it. Rows come sorted by code."""
    same = codes[1:] == codes[:-1]
    changes = others[1:] != others[:-1]
    pairs, entities = int(same.sum()), int(codes[-1]) + 1
    unlike = 1 - rows.chance
    constant = (changes[same].mean(axis=0) <= 0.03 * unlike) & (pairs * unlike >= 8) & (unlike > 0.1)
    fixed = []
    for column in np.flatnonzero(constant):
        own = others[np.flatnonzero(np.r_[True, ~same]), column]
        distinct = len(np.unique(own))
        # Its square, its band or its spelled-out name follow from any column, entity or not.
        follows = is_number and (np.count_nonzero(np.diff(own)) < distinct + 1 and distinct < entities)
        turns = np.count_nonzero(np.diff(np.sign(np.diff(own))))
        renames = distinct == entities and (
            turns <= 2 if is_number else entities < 20 or not rows.numeric[column]
        )
        if rows.names[column] != name and not follows and not renames:
            fixed.append(int(column))
    return fixed


def _is_crossed(codes: Rows, others: Rows, sizes: Rows) -> bool:
    """Whether each entity has one row for each value of another column: a visit, a wave, a dose."""
    for column in others.T:
        occasions = int(column.max()) + 1
        few = 2 <= occasions <= 1.5 * sizes.mean()
        if few and len(np.unique(codes * (occasions + 1) + column)) >= 0.98 * len(codes):
            return True
    return False
