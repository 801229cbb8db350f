"""Where the table starts among the first rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from foldwise.core.errors import InputError
from foldwise.tables.schema import Schema
from foldwise.tables.values.cells import NO_VALUE
from foldwise.tables.values.limits import check_shape
from foldwise.tables.values.table import counted, default_names, distinct_names, listing, name_key

HEAD_ROWS = 200
Row = list[str]
_FIGURE = re.compile(r"[-+\u2212($€£¥ ]*[.,]?\d[\d\s.,:/'+TZeE-]*[%$€£¥)]?|[-+]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    start: int
    """How many rows lie above the first row of data."""
    unnamed: frozenset[str] = frozenset()
    """Columns that the header leaves blank."""
    shifted: bool = False
    """Whether the header lacks a field for the first column, as R writes it."""


def find_layout(head: list[Row], name: str, like: Schema | None, notes: list[str]) -> Layout:
    """Skip titles and a row of units, and tell a header from a first row of data."""
    check_shape(name, 0, max(map(len, head), default=0))
    places = [place for place, row in enumerate(head) if any(cell.strip() for cell in row)]
    rows = [[cell.strip() for cell in head[place]] for place in places]
    if not rows:
        raise InputError(f"{name} is empty.")
    remarks = next((place for place, row in enumerate(rows) if not row[0].startswith("#")), 0)
    body = rows[(len(rows) + remarks) // 2 :]
    width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1])[0]
    figures = [column for column in range(width) if _mostly_figures(body, column)]

    top = _known_header(rows, like) if like else None
    has_header = top is not None
    if top is None:
        # A line that starts with # is a remark if a header follows, and may be the header if none does.
        top = remarks if figures and _is_header(rows[remarks], body, figures) else 0
        top += _first_full_row(rows[top:], body, figures, width)
        has_header = _is_header(rows[top], rows[top + 1 :], figures)
        if like and len(rows[top]) >= len(like.columns) - 1:
            has_header &= _is_header_for(like, rows[top])
    if not has_header:  # then a sparse row above is data too
        while top and len(rows[top - 1]) == width and _is_data(rows[top - 1], figures):
            top -= 1
    if top:
        notes.append(f"Skipped {counted(top, 'row')} above the table, from {listing([_joined(rows[0])])}.")
    if not has_header:
        return Layout(_positional_names(max(width, len(rows[top])), name, like, notes), places[top])

    header, last = rows[top], top
    if len(rows) > top + 2 and _is_units(rows[top + 1], figures):
        notes.append(
            f"Skipped the row below the header, which holds units: {listing([_joined(rows[top + 1])])}."
        )
        last += 1
    if shifted := len(header) == width - 1 and _has_row_names(rows[last + 1 :], width):
        notes.append("Each row has one more field than the header, so the first is taken as the row's name.")
        header = ["", *header]
    elif not any(any(row[len(header) :]) for row in rows[last + 1 :]):
        header = header + [""] * (width - len(header))
    names = distinct_names(header, notes)
    unnamed = frozenset(given for given, own in zip(names, header, strict=True) if not own)
    if like and _has_no_names(like) and not like.roles.keys() & set(names):
        names, unnamed = _positional_names(len(names), name, like, notes), frozenset()
    return Layout(names, places[last] + 1, unnamed, shifted)


def _joined(row: Row) -> str:
    return " ".join(filter(None, row))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.lower() not in NO_VALUE and not _is_figure(cell)


def _cells(row: Row, columns: list[int]) -> Row:
    return [row[column] for column in columns if column < len(row)]


def _mostly_figures(rows: list[Row], column: int) -> bool:
    cells = [row[column] for row in rows[:20] if column < len(row) and row[column].lower() not in NO_VALUE]
    return sum(map(_is_figure, cells)) > len(cells) / 2


def _is_data(row: Row, figures: list[int]) -> bool:
    cells = _cells(row, figures)
    return sum(map(_is_figure, cells)) > sum(map(_is_word, cells))


def _known_header(rows: list[Row], like: Schema) -> int | None:
    """The first row that names the most columns of the schema."""
    known = {name_key(name) for name in like.roles}
    if known - {name_key(like.target)} <= set(map(name_key, rows[0])):
        return 0
    hits = [len(known.intersection(map(name_key, row))) for row in rows[:50]]
    best = hits.index(max(hits))
    needed = {name_key(column.name) for column in like.inputs}
    enough = hits[best] >= min(_filled(rows[best]) / 2, len(needed))
    return best if enough else None


def _first_full_row(rows: list[Row], body: list[Row], figures: list[int], width: int) -> int:
    """Titles, export details and group headings fill fewer cells than the row of names below them."""
    usual = sorted(map(_filled, body))[len(body) // 2]
    full = (
        top for top, row in enumerate(rows) if _filled(row) > usual / 2 or _filled(row) >= max(usual - 1, 2)
    )
    top = next(full, 0)
    if top and rows[top - 1][0] == "" and _filled(rows[top - 1]) == width - 1 == 1:
        top -= 1  # the header of row names and one column
    for below in range(top + 1, min(top + 20, len(rows) - 1)):
        above, row = rows[top:below], rows[below]
        distinct = len(set(filter(None, row)))
        fuller = distinct >= usual and all(len(set(filter(None, other))) < distinct for other in above)
        cells = _cells(row, figures)
        if fuller and cells and sum(map(_is_word, cells)) > len(cells) / 2:
            return below
    return top


def _is_header(row: Row, below: list[Row], figures: list[int]) -> bool:
    if not below:
        return not any(map(_is_figure, row))
    if figures:  # files that were joined repeat their header
        below = [other for other in below if other != row] or below
    recurring = sum(
        _is_word(cell) and any(other[column : column + 1] == [cell] for other in below)
        for column, cell in enumerate(row)
    )
    if not figures:
        return recurring < len(row) / 2
    cells = _cells(row, figures)
    words = sum(map(_is_word, cells))
    if words:
        return words > recurring or words == len(cells)
    if recurring:
        return False
    # Years, wavelengths and the 0, 1, 2 of pandas are names, though they look like data.
    return _counts_up(cells) and not any(_counts_up(_cells(other, figures)) for other in below[:5])


def _counts_up(cells: Row) -> bool:
    if not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    if len(steps) != 1 or min(steps) <= 0:
        return False
    return len(cells) >= 5 or (
        steps == {1} and (int(cells[0]) >= 1900 or (cells[0] == "0" and len(cells) > 2))
    )


def _is_header_for(like: Schema, row: Row) -> bool:
    """Whether a row with none of the schema's names can be a header: words, and no known category."""
    if _has_no_names(like) and all(column.role == "category" for column in like.inputs):
        return False
    levels = {name_key(level) for column in like.inputs for level in column.levels}
    return any(map(_is_word, row)) and not any(name_key(cell) in levels for cell in row)


def _has_no_names(schema: Schema) -> bool:
    return list(schema.roles) == default_names(len(schema.roles))


def _is_units(row: Row, figures: list[int]) -> bool:
    if len(row) > 2 and set("".join(row)) == {"-"}:  # no unit in any column, or a rule under the names
        return True
    cells = _cells(row, figures)
    if any(map(_is_figure, cells)) or not any(map(_is_word, cells)):
        return False
    others = [cell for column, cell in enumerate(row) if column not in figures]
    return sum(map(_is_word, cells)) >= 3 or all(not _is_word(cell) or cell[0] in "([" for cell in others)


def _has_row_names(rows: list[Row], width: int) -> bool:
    full = all(len(row) == width for row in rows) and any(row[-1] for row in rows)
    return full and len({row[0] for row in rows}) == len(rows)


def _positional_names(width: int, name: str, like: Schema | None, notes: list[str]) -> list[str]:
    if like is None:
        notes.append(f"There is no header, so the columns are called column_1 to column_{width}.")
        return default_names(width)
    names = list(like.roles)
    if width == len(names) - 1:
        names.remove(like.target)
    if width != len(names):
        raise InputError(
            f"{name} has {counted(width, 'column')} and no header that the model knows, but the model was "
            f"fitted on {len(names)}. Add a header with {listing([c.name for c in like.inputs], 8)}."
        )
    notes.append("The columns are taken in the order of the table that the model was fitted on.")
    return names
