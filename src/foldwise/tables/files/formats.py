"""Reading the formats that are not delimited text: workbooks, ARFF, JSON, Parquet and Arrow."""

import io
import json
import re
import zipfile
from pathlib import Path

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.files import tidy
from foldwise.tables.files.delimited import Dialect
from foldwise.tables.files.layout import HEAD_ROWS, Layout, Row, find_layout
from foldwise.tables.schema import Schema
from foldwise.tables.values import limits
from foldwise.tables.values.table import distinct_names, listing, name_key

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+(?:'((?:\\.|[^'])*)'|"([^"]*)"|([^\s{]+))\s*(\S)""")


def is_workbook(path: Path, start: bytes) -> bool:
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    return start.startswith(b"\xd0\xcf\x11\xe0")


def read_workbook(
    path: Path, name: str, sheet: str | int | None, like: Schema | None, notes: list[str]
) -> tuple[pl.DataFrame, Layout]:
    """One sheet's cells as text, below its header."""
    import python_calamine as calamine

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_limit(name, size, limits.MAX_WORKBOOK_BYTES, "bytes unpacked", "Save the sheet as CSV.")
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            titles = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            if sheet is not None:
                titles = [_sheet_name(book.sheet_names, str(sheet), name)]
            rows: list[Row] = []
            for title in titles:  # a sheet of notes has one column or one row
                cells = book.get_sheet_by_name(title, load_merged_cells=False)
                is_table = cells.height > 1 and cells.width > 1
                if is_table or not rows:
                    chosen = title
                    rows = [[_cell_text(cell) for cell in row] for row in cells.to_python()]
                if is_table:
                    break
    except calamine.CalamineError as error:
        raise InputError(f"Cannot open the workbook {name}: {error}. Save it again, or as CSV.") from error
    layout = find_layout(rows[:HEAD_ROWS], name, like, notes)
    if others := [title for title in titles if title != chosen]:
        notes.insert(0, f"Read the sheet {chosen!r}. Use --sheet for {listing(others, 8)}.")
    if len(rows[0]) > len(layout.names):  # cells to the right of the header
        names = distinct_names(layout.names + [""] * (len(rows[0]) - len(layout.names)), notes)
        layout = Layout(names, layout.start, layout.unnamed.union(names[len(layout.names) :]))
    return tidy.from_rows(rows[layout.start :], layout.names), layout


def _sheet_name(titles: list[str], wanted: str, name: str) -> str:
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    if title := (numbered | {name_key(title): title for title in titles}).get(name_key(wanted)):
        return title
    raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listing(titles, 12)}.")


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps a true 1.234 from being taken for thousands beside text with decimal commas.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def is_arff(data: bytes) -> bool:
    return re.match(rb"(?i)(?:\s|%[^\n]*\n)*+@relation\b", data) is not None


def read_arff(data: bytes, name: str, notes: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """The cells as text, and the names of the columns that the file declares to be nominal."""
    header, *body = re.split(rb"(?im)^[ \t]*@data\b", data, maxsplit=1)
    attributes = _ATTRIBUTE.findall(header.decode())
    if not body or not attributes:
        raise InputError(f"{name} is an ARFF file without @attribute lines or @data. Export it again.")
    limits.check_shape(name, 0, len(attributes))
    if re.search(rb"(?m)^[ \t]*\{", body[0]):
        raise InputError(f"{name} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
    names = distinct_names(["".join(attribute[:3]) for attribute in attributes], notes)
    lines = b"\n" * header.count(b"\n") + re.sub(rb"(?m)^[ \t]*%.*", b"", body[0])
    quote = '"' if re.search(rb'(?m)(?:^|,) *"', lines) else "'"
    rows = []
    for line, row in Dialect(",", quote, "\\").rows(lines, name):
        if "".join(row).strip():
            if len(row) != len(names):
                raise InputError(f"Line {line} of {name} has {len(row)} values for {len(names)} attributes.")
            rows.append(row)
    nominal = [column for column, attribute in zip(names, attributes, strict=True) if attribute[3] == "{"]
    return tidy.from_rows(rows, names), nominal


def is_json(path: Path, data: bytes) -> bool:
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return named or re.match(rb'\s*(?:\[\s*)?\{\s*"', data) is not None


def read_json(data: bytes, name: str) -> pl.DataFrame:
    """One object a line, or a list of objects."""
    if not data.strip():
        raise InputError(f"{name} is empty.")
    read = pl.read_json if re.match(rb"\s*\[", data) else pl.read_ndjson
    if b"NaN" in data or b"Infinity" in data:  # not JSON, but Python writes them
        data = re.sub(rb'("(?:[^"\\]|\\.)*+")|-?Infinity|NaN', lambda found: found[1] or b"null", data)
    try:
        return read(io.BytesIO(data), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        fault = _first_bad_line(data) if read is pl.read_ndjson else None
        raise InputError(
            f"Cannot read {name} as JSON lines: {fault or _first_line(error)}. "
            "Write one whole object on each line."
        ) from error


def _first_bad_line(data: bytes) -> str | None:
    """polars names the character, but not the line."""
    for number, line in enumerate(data.split(b"\n"), 1):
        try:
            json.loads(line.strip() or b"{}")
        except ValueError, RecursionError:
            return f"line {number} is not JSON"
    return None


def read_columnar(path: Path, name: str, kind: str) -> pl.DataFrame:
    """`kind` is Parquet or Arrow."""
    scanner = pl.scan_parquet if kind == "Parquet" else pl.scan_ipc
    try:
        scan = scanner(path.resolve(), glob=False, hive_partitioning=False)
        shape = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        if kind == "Parquet" and not limits.fits_in_memory(*shape):
            raise limits.TooLargeError(name)
        limits.check_shape(name, *shape)
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"Cannot read {name} as {kind}: {_first_line(error)}. Export it again.") from error


def read_folder(path: Path, name: str) -> pl.DataFrame:
    """Of Parquet files."""
    from foldwise.selection.streaming.parquet import Parquet

    folder = Parquet.at(path)
    if not limits.fits_in_memory(folder.rows, len(folder.columns)):
        raise limits.TooLargeError(name)
    return pl.concat(
        [pl.DataFrame(batch) for _, batch in folder.batches(folder.columns)], how="vertical_relaxed"
    )


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200].rstrip(".")
