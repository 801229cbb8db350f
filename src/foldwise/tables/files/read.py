"""Reading a table from a file or a frame."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.files import formats, tidy
from foldwise.tables.files.delimited import read_delimited
from foldwise.tables.files.frames import from_frame, plain
from foldwise.tables.files.layout import Layout
from foldwise.tables.files.text import read_text
from foldwise.tables.schema import Schema
from foldwise.tables.values import limits
from foldwise.tables.values.cells import as_text
from foldwise.tables.values.table import Table


def read_table(source: Any, *, sheet: str | int | None = None, like: Schema | None = None) -> Table:
    """Read a path, or a pandas, polars or Arrow frame. A file's content decides its format.

    `sheet` is the name of a workbook's sheet, or its number from 1. `like` is the schema of a fitted model:
    it finds the header or stands in for it, text stays as it was written, and rows of empty cells are kept.
    """
    if isinstance(source, Table):
        return source
    notes: list[str] = []
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        try:
            table = _read_file(Path(os.path.expanduser(name)), name, sheet, like, notes)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    else:
        name = "the table"
        table = Table(from_frame(source, name, notes), name)
    frame = pl.DataFrame({cells.name: plain(cells) for cells in table.frame})
    if frame.is_empty():
        raise InputError(f"There are no rows of data in {name}.")
    limits.check_shape(name, *frame.shape)
    for cells in frame:
        if cells.dtype == pl.String and cells.estimated_size() > limits.MAX_CELL_BYTES:
            longest = int(cells.str.len_bytes().fill_null(0).to_numpy().max())
            what = f"bytes in a cell of column {cells.name!r}"
            limits.check_limit(name, longest, limits.MAX_CELL_BYTES, what, "Shorten or remove that cell.")
    given = table.frame if table.given is None else table.given
    return replace(table, frame=frame, notes=tuple(notes), given=given)


def _read_file(
    path: Path, name: str, sheet: str | int | None, like: Schema | None, notes: list[str]
) -> Table:
    if path.is_dir() and any(path.rglob("*.parquet")):
        return Table(from_frame(formats.read_folder(path, name), name, notes), name)
    if path.exists() and not path.is_file():
        raise InputError(f"{name} is a folder or a stream. Give the path of a file.")
    with path.open("rb") as file:
        start = file.read(8)
    if formats.is_workbook(path, start):
        frame, layout = formats.read_workbook(path, name, sheet, like, notes)
        return _tidied(Table(frame, name, decimal=tidy.decimal_mark(frame, "")), layout, like, notes)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if start.startswith((b"PAR1\x15", b"ARROW1\0")):
        kind = "Parquet" if start.startswith(b"PAR") else "Arrow"
        return Table(from_frame(formats.read_columnar(path, name, kind), name, notes), name)
    data, encoding = read_text(path, name, notes)
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table)\b", data):
        raise InputError(f"{name} is HTML or XML, such as a web page. Download or save the table as CSV.")
    if formats.is_json(path, data):
        return Table(from_frame(formats.read_json(data, name), name, notes), name)
    if formats.is_arff(data):
        frame, nominal = formats.read_arff(data, name, notes)
        if like is None:
            frame = tidy.with_types(frame, "")
            frame = frame.with_columns(as_text(frame[column]).cast(pl.Categorical) for column in nominal)
        return Table(frame, name)
    table, layout = read_delimited(data, name, like, notes)
    return _tidied(replace(table, encoding=encoding), layout, like, notes)


def _tidied(table: Table, layout: Layout, like: Schema | None, notes: list[str]) -> Table:
    text = tidy.without_clutter(table.frame, layout, notes)
    blank = tidy.blank_rows(text)
    if like is not None:
        return replace(table, frame=tidy.without_totals(tidy.without_padding(text, blank, notes), notes))
    text = tidy.without_footer(tidy.without_rows(text, blank), notes)
    if table.decimal == ",":
        notes.append("Numbers are read with a decimal comma: 1,250 is one and a quarter.")
    frame = tidy.with_types(text, table.decimal)
    booleans = [text[cells.name] for cells in frame if cells.dtype == pl.Boolean]
    return replace(table, frame=frame, given=frame.with_columns(booleans))
