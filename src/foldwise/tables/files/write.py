"""Writing a table as Parquet, or as CSV that the user's spreadsheet opens rightly and safely."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from foldwise.core.files import replacing
from foldwise.tables.files.frames import plain
from foldwise.tables.values.table import Table

_FORMULA = r"^(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_HARMLESS = r"^ *(?:[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?|[+-]+) *$"


def write_table(
    frames: pl.DataFrame | Iterator[pl.DataFrame], path: str | os.PathLike[str], like: Table | None = None
) -> None:
    """Write a frame, or a stream of its parts, atomically as UTF-8 CSV in the manner of `like`'s file.

    Text that a spreadsheet would run gets a leading apostrophe. A path that ends in .parquet gets that
    format, with every cell as it is, and one that ends in .tsv gets tabs.
    """
    like, suffix = like or Table(pl.DataFrame(), ""), Path(path).suffix.lower()
    with replacing(Path(path)) as draft:
        if suffix != ".parquet":
            # Semicolons are how spreadsheets save where the decimal mark is a comma.
            has_semicolons = like.separator == ";" or like.decimal == ","
            separator = "\t" if suffix == ".tsv" else ";" if has_semicolons else ","
            dialect = {"separator": separator, "decimal_comma": has_semicolons and like.decimal != "."}
            with draft.open("wb") as file:
                for at, frame in enumerate([frames] if isinstance(frames, pl.DataFrame) else frames):
                    cells = pl.DataFrame([_as_written(column, like) for column in frame])
                    if not at:
                        _write_header(cells, file, like, separator)
                    cells.write_csv(file, include_header=False, **dialect)  # type: ignore[call-overload]
        elif isinstance(frames, pl.DataFrame):
            frames.write_parquet(draft)
        else:
            from foldwise.selection.streaming.parquet import write_batches

            write_batches((frame.to_arrow() for frame in frames), draft)


def _write_header(cells: pl.DataFrame, file: BinaryIO, like: Table, separator: str) -> None:
    names = _inert(pl.Series(cells.columns))
    text = [names, *(column for column in cells if column.dtype == pl.String)]
    # Without a byte-order mark, Excel takes UTF-8 for the system's own encoding.
    if like.encoding != "utf-8" and any(column.str.contains(r"[^\x00-\x7f]").any() for column in text):
        file.write(codecs.BOM_UTF8)
    # It is written as a row, because two names may become the same.
    row = pl.DataFrame({str(place): [name] for place, name in enumerate(names)})
    row.write_csv(file, include_header=False, separator=separator)


def _as_written(cells: pl.Series, like: Table) -> pl.Series:
    if cells.dtype not in (pl.Datetime, pl.Decimal):
        cells = plain(cells).alias(cells.name)
    if cells.dtype == pl.Boolean and like.given is not None and cells.name in like.given:
        spelt = like.given[cells.name].cast(pl.String).unique(maintain_order=True).drop_nulls()
        return cells.cast(pl.String).replace({word.lower(): word for word in spelt.reverse()})
    return _inert(cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else cells


def _inert(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)
