"""Writing a table as CSV that is safe to open in a spreadsheet."""

import os
from pathlib import Path

import polars as pl

from foldwise.core.files import replacing
from foldwise.tables.frames import plain

_FORMULA = r"^(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_HARMLESS = r"^ *(?:[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?|[+-]+) *$"


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write UTF-8 CSV atomically. Text that a spreadsheet would run gets a leading apostrophe.

    A path that ends in .parquet gets that format, with every cell as it is.
    """
    if Path(path).suffix.lower() == ".parquet":
        with replacing(Path(path)) as draft:
            frame.write_parquet(draft)
        return
    frame = pl.DataFrame(
        [
            cells if cells.dtype in (pl.Datetime, pl.Decimal) else plain(cells).alias(cells.name)
            for cells in frame
        ]
    )
    columns = [
        (_inert(cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else cells)
        for cells in frame
    ]
    # The header is written as a row, because two names may become the same.
    header = pl.DataFrame({str(place): [name] for place, name in enumerate(_inert(pl.Series(frame.columns)))})
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        header.write_csv(file, include_header=False)
        pl.DataFrame(columns).write_csv(file, include_header=False)


def _inert(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)
