"""Reading CSV and its relatives: any separator, quoting and preamble."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.files import tidy
from foldwise.tables.files.layout import HEAD_ROWS, Layout, Row, find_layout
from foldwise.tables.schema import Schema
from foldwise.tables.values import limits
from foldwise.tables.values.table import Table, counted, name_key

_NO_SEPARATOR = "\x1f"
_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*+"(?![^,;|\s])')
_HEAD_BYTES = 2**20
_STREAM_BYTES = 2**23
"""From this size on, numbers are converted as they are read."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any run of spaces and tabs."""
    quote: str | None = '"'
    escape: str | None = None

    def rows(self, data: bytes, name: str, *, strict: bool = True) -> Iterator[tuple[int, Row]]:
        """Each row with the number of its last line. Slower than polars, but it can say where a fault is."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_BYTES))
        lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace")
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        elif self.quote:
            padded = re.compile(f"{self.quote} +(?={re.escape(self.separator)}|$)")
            lines = (padded.sub(self.quote, line) if f"{self.quote} " in line else line for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        line = 0
        try:
            for row in reader:
                yield (line := reader.line_num), row
        except csv.Error as error:
            fault = "a quote mark that is not closed, or not doubled inside quotes"
            if "field limit" in str(error):
                fault = f"a cell of more than {limits.MAX_CELL_BYTES:,} characters, or an unclosed quote"
            raise InputError(f"Line {line + 1} of {name} has {fault}. Correct that line.") from error


def read_delimited(data: bytes, name: str, like: Schema | None, notes: list[str]) -> tuple[Table, Layout]:
    """The rows below the header, as yet untidied."""
    head = _head(data, name)
    dialect = _sniff(head, like)
    numbered = list(islice(dialect.rows(head, name, strict=False), HEAD_ROWS))
    if head.lower().startswith((b"sep=", b'"sep=')):
        numbered[0] = (1, [])
    layout = find_layout([row for _, row in numbered], name, like, notes)
    skipped = numbered[layout.start - 1][0] if layout.start else 0
    if layout.shifted and dialect.separator == "," and b'"' not in head and re.search(rb"\d,\d+\b[^.]", head):
        # R quotes its names, so this is more likely a number split in two than a row's name.
        layout = Layout(layout.names[1:], layout.start)

    first_rows = tidy.from_rows([row for _, row in numbered[layout.start :]], layout.names)
    decimal = tidy.decimal_mark(first_rows, "," if dialect.separator == ";" else "")
    frame = _read_regular(data, head, dialect, layout, skipped, decimal if like is None else None)
    if frame is None:
        frame = _read_irregular(data, dialect, layout, skipped, name, notes)
    if dialect.separator == ",":
        tidy.refuse_split_numbers(frame, layout, name)
    return Table(frame, name, decimal=decimal, separator=dialect.separator), layout


def _head(data: bytes, name: str) -> bytes:
    """Whole lines from the start: a megabyte of them, or the first few if they are longer."""
    end = 0
    for _ in range(HEAD_ROWS):
        start, end = end, data.find(b"\n", end) + 1 or len(data)
        limits.check_limit(
            name, end - start, limits.MAX_CELL_BYTES, "bytes in a line", "Check that it is a table."
        )
        if end > _HEAD_BYTES and data.count(b"\n", 0, end) > 5:
            break
    return data[:end]


def _sniff(head: bytes, like: Schema | None) -> Dialect:
    text = head.decode(errors="replace").replace("\r\n", "\n").replace("\0", "")
    if stated := re.match(r'(?i)"?sep=([,;|\t])', text):
        return Dialect(stated[1])
    if like and name_key(text.lstrip().partition("\n")[0].strip('"')) in map(name_key, like.roles):
        return Dialect(_NO_SEPARATOR)
    # The detector is shown the rows without titles or quoted text, and the separators that most rows have.
    lines = [line for line in _QUOTED.sub('"q"', text).split("\n") if line.strip()]
    lines = list(dropwhile(lambda line: line.startswith("#"), lines)) or lines or [""]
    body = lines[len(lines) // 2 :]
    marks = [mark for mark in ",;\t|" if sum(mark in line for line in body) >= len(body) / 2]
    marks = [mark for mark in marks if sum(mark in line for line in lines) >= min(len(lines), 2)]
    sample = [line for line in lines if any(mark in line for mark in marks)] or body
    sample = sample[: max(3, min(60, 20_000 // max(1, *map(len, sample))))]
    found = None
    if len(marks) != 1 or any("'" in line for line in sample):  # Otherwise there is nothing to choose.
        from clevercsv import Detector

        found = Detector().detect(re.sub(" +", " ", "\n".join(sample)), delimiters=marks or [" "])
    separator = (found and found.delimiter) or next(iter(marks), _NO_SEPARATOR)
    if separator in ("\t", _NO_SEPARATOR) and _is_aligned(lines, separator):
        separator = " "
    edge = re.escape(separator)
    quote = "'" if found and found.quotechar == "'" and re.search(f"'{edge} ?'|'\n", text) else '"'
    escaped = re.search(rf"\\{quote}[^{quote}{edge}\n]", text) and not re.search(rf"\w{quote * 2}", text)
    return Dialect(separator, quote, "\\" if escaped else None)


def _is_aligned(lines: list[str], separator: str) -> bool:
    """Whether runs of spaces and tabs give every line the same fields, where the separator does not."""
    by_separator = {line.count(separator) for line in lines}
    by_space = {len(re.findall(r'"[^"]*"|\S+', line)) for line in lines}
    return len(by_space) == 1 and by_space != {1} and (len(by_separator) > 1 or by_separator == {0})


def _read_regular(
    data: bytes, head: bytes, dialect: Dialect, layout: Layout, skipped: int, decimal: str | None
) -> pl.DataFrame | None:
    """Read with polars; None if the file strays from RFC 4180, which polars requires.

    With a `decimal` mark, a large file's numbers are converted as they are read. With None, all stays text.
    """
    separator, width = dialect.separator, len(layout.names)
    if separator == " " or dialect.escape or f" {dialect.quote}".encode() in head.replace(b' ""', b""):
        return None
    scan = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        quote_char=dialect.quote,
        skip_lines=skipped,
        schema=dict.fromkeys(layout.names, pl.String),
    )
    try:
        if decimal is not None and len(data) > _STREAM_BYTES:
            frame = tidy.typed(scan, decimal)
        else:
            frame = scan.collect()
    except pl.exceptions.PolarsError, OSError:  # it takes text that starts with x^ for zlib
        return None
    text = [cells for cells in frame if cells.dtype == pl.String]
    if separator == "\t" and any(cells.str.contains("\t", literal=True).any() for cells in text):
        return None
    if width > 1 and frame[:, -1].has_nulls():
        # polars fills short and blank lines with nulls, so only a count of separators tells them apart.
        start = sum(len(line) + 1 for line in head.split(b"\n")[:skipped])
        inside = sum(cells.str.count_matches(separator, literal=True).sum() for cells in text)
        found, blank = data.count(separator.encode(), start) - inside, tidy.blank_rows(frame)
        if found == (frame.height - len(blank)) * (width - 1):
            return tidy.without_rows(frame, blank)
        if found != frame.height * (width - 1):
            return None
    return frame


def _read_irregular(
    data: bytes, dialect: Dialect, layout: Layout, skipped: int, name: str, notes: list[str]
) -> pl.DataFrame:
    """Read padded, ragged or loosely quoted text, and name the line that cannot be read."""
    width = len(layout.names)
    if dialect.separator == "\t" and dialect.quote and _has_literal_quotes(data, skipped, width):
        dialect = replace(dialect, quote=None)
    parts, rows, short = [], [], []
    for line, row in dialect.rows(data, name):
        if line <= skipped or (width > 1 and len(row) < 2 and not "".join(row).strip()):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {line} of {name} has {len(row)} fields for {counted(width, 'column')}. "
                f"Put quotes around any value that holds {dialect.separator!r}, such as a number with a "
                "decimal comma, or export the file again."
            )
        if len(row) < width and any(row[1:]):
            short.append(line)
        rows.append(row)
        if len(rows) * width > 2**20:  # Python's strings take ten times the room of polars'
            parts.append(tidy.from_rows(rows, layout.names))
            rows = []
    if short:
        notes.append(
            f"Line {short[0]} has fewer fields than the table has columns ({len(short):,} such in all). "
            "The last columns are read as missing there; check that nothing was cut off."
        )
    return pl.concat([*parts, tidy.from_rows(rows, layout.names)])


def _has_literal_quotes(data: bytes, skipped: int, width: int) -> bool:
    """Tab-separated text often has no quoting: each line is a row, and a quote mark is just a character."""
    lines = [line for line in data.splitlines()[skipped:] if line.strip()]
    loose = re.compile(rb'(?:^|\t)"(?!(?:[^"\t]|"")*" *(?:\t|$))')
    return all(line.count(b"\t") == width - 1 for line in lines) and any(map(loose.search, lines))
