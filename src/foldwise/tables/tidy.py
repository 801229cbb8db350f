"""Turning the rows of a text file or a sheet into columns: dropping what is not data, and typing the rest."""

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.cells import MISSING, as_text
from foldwise.tables.layout import Layout, Row
from foldwise.tables.numbers import EITHER_MARK, read_numbers
from foldwise.tables.table import counted, listing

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


def without_clutter(frame: pl.DataFrame, layout: Layout, notes: list[str]) -> pl.DataFrame:
    """Drop empty columns with no name, repeats of the header and a row of totals."""
    empty = {name for name in layout.unnamed if len(blank_rows(frame[name].to_frame())) == frame.height}
    frame = pl.DataFrame([cells for cells in frame if cells.name not in empty]) if empty else frame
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
            f"{name} looks damaged: its last column has no name and holds digits, as when decimal commas split "
            f"numbers in two (in row {row + 1}, {whole.name!r} is {whole[row]} and then comes {decimals[row]}). "
            "Export it again with semicolons or decimal points, or name that column if it is real."
        )


def decimal_mark(frame: pl.DataFrame, usual: str) -> str:
    """The mark that the table's numbers show. Where none does, a comma in them means `usual`."""
    head = [cells[:_SAMPLE] for cells in frame if cells.dtype == pl.String]
    text = pl.concat([pl.Series(dtype=pl.String), *(cells.alias("") for cells in head[:100])])
    commas = text.str.contains(r"\d,\d|\d\.\d{3}\.\d{3}")
    if not commas.any():
        return "."
    return read_numbers(text.filter(commas | text.str.contains(r"\d\.\d"))).shown_mark() or usual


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
        values[place] = text.cast(pl.Float64, strict=False)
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
    numbers = column.cast(pl.Float64, strict=False)
    words = column.filter(numbers.is_null()).drop_nulls().unique().to_list() if numbers.has_nulls() else []
    # Leading zeros mark a code, and a float cannot hold sixteen digits.
    not_plain = r"^0[0-9]+$|^[0-9]{16,}$" + (f"|{EITHER_MARK}" if decimal == "," else "")
    plain = numbers.count() and all(word.lower() in MISSING for word in words)
    return words if plain and not column.str.contains(not_plain).any() else None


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
