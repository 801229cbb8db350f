"""Writing a table as CSV that is safe to open in a spreadsheet."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from foldwise.core.files import replacing
from foldwise.tables.files.frames import plain

_FORMULA = r"^(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_HARMLESS = r"^ *(?:[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?|[+-]+) *$"


def write_table(frames: pl.DataFrame | Iterator[pl.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write a frame, or a stream of its parts, atomically as UTF-8 CSV.

    Text that a spreadsheet would run gets a leading apostrophe. A path that ends in .parquet gets that
    format, with every cell as it is.
    """
    with replacing(Path(path)) as draft:
        if Path(path).suffix.lower() != ".parquet":
            with draft.open("wb") as file:
                for at, frame in enumerate([frames] if isinstance(frames, pl.DataFrame) else frames):
                    _write_csv(frame, file, with_header=not at)
        elif isinstance(frames, pl.DataFrame):
            frames.write_parquet(draft)
        else:
            from foldwise.selection.streaming.parquet import write_batches

            write_batches((frame.to_arrow() for frame in frames), draft)


def _write_csv(frame: pl.DataFrame, file: BinaryIO, with_header: bool) -> None:
    typed = [
        cells if cells.dtype in (pl.Datetime, pl.Decimal) else plain(cells).alias(cells.name)
        for cells in frame
    ]
    columns = [
        (_inert(cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else cells)
        for cells in typed
    ]
    if with_header:
        # It is written as a row, because two names may become the same.
        names = _inert(pl.Series(frame.columns))
        pl.DataFrame({str(place): [name] for place, name in enumerate(names)}).write_csv(
            file, include_header=False
        )
    pl.DataFrame(columns).write_csv(file, include_header=False)


def _inert(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)
