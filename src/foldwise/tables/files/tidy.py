"""Turning the rows of a text file or a sheet into columns: dropping what is not data, and typing the rest."""

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.files.layout import Layout, Row
from foldwise.tables.values.cells import MISSING, are_digit_codes, as_text
from foldwise.tables.values.numbers import EITHER_MARK, read_numbers, with_comma
from foldwise.tables.values.table import counted, listing

_SAMPLE = 1_000
_TOTAL = r"(?i)^(?:(?:grand )?totals?|sum|summe|gesamt|totaal|totale|итого|合计|合計):?$"


def from_rows(rows: list[Row], names: list[str]) -> pl.DataFrame:
    """A frame of strings. Short rows are filled with missing values."""
    width = len(names)
    columns = zip(*(row[:width] + [""] * (width - len(row)) for row in rows), strict=True)
    frame = pl.DataFrame(dict(zip(names, columns, strict=False)) or None, dict.fromkeys(names, pl.String))
    return frame.select(pl.all().replace("", None))


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """The numbers of the rows that hold nothing."""
    rows = pl.int_range(frame.height, eager=True)
    for cells in frame:
        if rows.is_empty():
            break
        cells = cells[rows]
        rows = rows.filter(
            cells.is_null() | (cells.str.strip_chars() == "" if cells.dtype == pl.String else False)
        )
    return rows


def without_rows(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return frame.filter(~pl.int_range(pl.len()).is_in(rows.implode())) if len(rows) else frame


def without_padding(frame: pl.DataFrame, blank: pl.Series, notes: list[str]) -> pl.DataFrame:
    """Keep empty rows, so that predictions line up with the input, but not a spreadsheet's run at the end."""
    trailing = int((blank == pl.int_range(frame.height - len(blank), frame.height, eager=True)).sum())
    if (trailing == 1 and frame.width > 1) or trailing == frame.height:
        trailing = 0
    if trailing:
        notes.append(f"Skipped {counted(trailing, 'empty row')} at the end.")
    if len(blank) > trailing:
        notes.append(f"Kept {counted(len(blank) - trailing, 'row')} with no values, from row {blank[0] + 1}.")
    return frame[: frame.height - trailing]


def without_clutter(frame: pl.DataFrame, layout: Layout, notes: list[str]) -> pl.DataFrame:
    """Drop empty columns with no name, and repeats of the header."""
    empty = {name for name in layout.unnamed if len(blank_rows(frame[name].to_frame())) == frame.height}
    frame = pl.DataFrame([cells for cells in frame if cells.name not in empty]) if empty else frame
    if nameless := [name for name in frame.columns[1:] if name in layout.unnamed]:
        notes.append(f"Columns with values but no name are called by their position: {listing(nameless)}.")
    named = [cells for cells in frame if cells.name not in layout.unnamed][:8]
    if len(named) > 1 and all(cells.dtype == pl.String for cells in named):
        repeats = pl.int_range(frame.height, eager=True)
        for cells in named:
            repeats = repeats.filter(cells[repeats].str.strip_chars() == cells.name)
        if len(repeats):
            notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
            frame = without_rows(frame, repeats)
    return frame


def without_footer(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Drop remarks below the table, and then a row of totals."""
    while frame.height > 2 and frame.width > 2 and len(filled := _last_cells(frame)) == 1:
        first = frame.to_series(0)
        if filled[0] != first[-1] or " " not in filled[0] or (first == filled[0]).sum() > 1:
            break
        notes.append(f"Skipped a remark below the table: {listing(filled)}.")
        frame = frame[:-1]
    return without_totals(frame, notes)


def without_totals(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if frame.height < 3:
        return frame
    for cells in frame[:, :3]:
        labelled = cells.dtype == pl.String and as_text(cells[-1:]).str.contains(_TOTAL).any()
        if labelled and (cells == cells[-1]).sum() == 1:
            notes.append(f"Skipped the last row, which holds totals ({cells[-1].strip()!r}).")
            return frame[:-1]
    return frame


def _last_cells(frame: pl.DataFrame) -> list[str]:
    return [str(cell) for cell in frame.row(-1) if cell is not None and str(cell).strip()]


def refuse_split_numbers(frame: pl.DataFrame, layout: Layout, name: str) -> None:
    """In a comma-separated file, digits under no name at the end are what a decimal comma cut off."""
    last = frame.columns[-1]
    if last not in layout.unnamed or frame.width < 2:
        return
    whole, decimals = (as_text(cells[:_SAMPLE]) for cells in frame[:, -2:])
    split = whole.str.contains(r"^-?\d+$") & decimals.str.contains(r"^\d+$")
    if split.any() and split.sum() == decimals.replace("", None).count():
        row = split.arg_true()[0]
        raise InputError(
            f"{name} looks damaged: its last column has no name and holds digits, as when decimal commas "
            f"split numbers in two (in row {row + 1}, {whole.name!r} is {whole[row]} and then comes "
            f"{decimals[row]}). Export it again with semicolons or decimal points, or name that column."
        )


def decimal_mark(frame: pl.DataFrame, usual: str) -> str:
    """The mark that the first rows show; `usual` if they only hint at a comma; else ''."""
    head = [cells[:_SAMPLE].alias("") for cells in frame[:, :100] if cells.dtype == pl.String]
    text = pl.concat([pl.Series(dtype=pl.String), *head])
    if shown := read_numbers(text.filter(text.str.contains(r"\d[.,]\d"))).shown_mark():
        return shown
    if not usual:
        return ""
    # 950 beside 1.234 is a hint too: a fixed number of decimals would have made it 950.000.
    either = [cells for cells in head if cells.str.contains(EITHER_MARK).any()]
    return usual if any(cells.str.contains(r",|^\d{3}$").any() for cells in either) else ""


def typed(cells: pl.LazyFrame, decimal: str) -> pl.DataFrame:
    """Columns of plain numbers as floats, in one pass that never holds all their text at once."""
    head = cells.head(_SAMPLE).collect()
    gaps = {
        place: words for place, column in enumerate(head) if (words := _gaps(column, decimal)) is not None
    }
    names, width = head.columns, head.width
    values, lost = [pl.nth(place) for place in range(width)], []
    for place, words in gaps.items():
        text = values[place]
        values[place] = with_comma(text) if decimal == "," else text.cast(pl.Float64, strict=False)
        lost.append(values[place].is_null() & (~text.is_in(words) if words else text.is_not_null()))
    outputs = (output.alias(str(place)) for place, output in enumerate(values + lost))
    columns = cells.select(outputs).collect(engine="streaming").get_columns()
    if dirty := [place for place, flags in zip(gaps, columns[width:], strict=True) if flags.any()]:
        for place, text_column in zip(dirty, cells.select(pl.nth(dirty)).collect(), strict=True):
            columns[place] = text_column
    return pl.DataFrame(dict(zip(names, columns, strict=False)))


def _gaps(column: pl.Series, decimal: str) -> list[str] | None:
    """The words for a missing value in a column of plain numbers; None for any other column."""
    if column.dtype != pl.String:
        return None
    numbers = with_comma(column) if decimal == "," else column.cast(pl.Float64, strict=False)
    words: list[str] = []
    if numbers.has_nulls():
        words = column.filter(numbers.is_null()).drop_nulls().unique().to_list()
        column = column.filter(numbers.is_not_null())
    if not numbers.count() or not all(word.lower() in MISSING for word in words):
        return None
    # Codes are mostly whole, and on a wide table that is far quicker to see than their pattern.
    is_whole = np.count_nonzero(np.floor(values := numbers.to_numpy()) == values) > numbers.count() / 2
    return None if is_whole and are_digit_codes(column) else words


def with_types(frame: pl.DataFrame, decimal: str) -> pl.DataFrame:
    """The frame with plain numbers as floats and true and false as booleans."""
    text = [cells for cells in frame if cells.dtype == pl.String]
    if not text:
        return frame
    stripped = pl.DataFrame(text).select(pl.all().str.strip_chars())
    return frame.with_columns(_as_booleans(cells) for cells in typed(stripped.lazy(), decimal))


def _as_booleans(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not cells[:_SAMPLE].str.contains("(?i)^(?:true|false)$").any():
        return cells
    lower = cells.str.to_lowercase()
    if not lower.is_in(["true", "false", *MISSING]).all():
        return cells
    return lower.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)
