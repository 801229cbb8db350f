"""A text file's content as UTF-8, whatever its packing, encoding and line ends."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from foldwise.core.errors import InputError
from foldwise.tables.values import limits

_BLOCK = 2**16
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)
"""What spreadsheets and databases export. With rarer ones allowed, a few accents are often misread."""


def read_text(path: Path, name: str, notes: list[str]) -> tuple[bytes, str]:
    """The text, and the encoding that it was in."""
    data, encoding = _unpacked(path, name), "utf-8"
    if not data.isascii() or b"\0" in data[:_BLOCK]:
        data, encoding = _decoded(data, name, notes)
    if re.search(rb"\r[^\n]", data[:_BLOCK]):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    # A table copied from a web page or a README keeps its fence.
    if data.startswith(b"```"):
        data = b"\n" + data.partition(b"\n")[2].rstrip().removesuffix(b"```")
    return data, encoding


def _unpacked(path: Path, name: str) -> bytes:
    def check(size: int) -> None:
        limits.check_limit(
            name, size, limits.MAX_BYTES, "bytes of text", "Save it as Parquet, or use a sample."
        )

    check(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(10)
    openers: dict[bytes, Callable[[Path], BufferedIOBase | IO[bytes]]] = {
        rb"\x1f\x8b": gzip.GzipFile,
        rb"BZh\d1AY&SY": bz2.BZ2File,
        rb"\xfd7zXZ": lzma.LZMAFile,
        rb"PK\x03\x04": _only_member,
    }
    opener = next((opener for magic, opener in openers.items() if re.match(magic, start)), None)
    if opener is None:
        return path.read_bytes()
    try:
        # Measure first, so that a file past the limit is refused without being held in memory.
        with opener(path) as stream:
            size = 0
            while block := stream.read(2**22):
                check(size := size + len(block))
        with opener(path) as stream:
            return stream.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"Cannot unpack {name}: {error}. Copy or export it again.") from error


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX")]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it and name the one with the table.")
        return archive.open(members[0])


def _decoded(data: bytes, name: str, notes: list[str]) -> tuple[bytes, str]:
    import chardet

    # The evidence is in the first cells that are not ASCII, wherever they are. Numbers would drown it.
    block = next((at for at in range(0, len(data), _BLOCK) if not data[at : at + _BLOCK].isascii()), 0)
    evidence = data[:_BLOCK]
    if b"\0" not in evidence:
        cells = re.split(rb'[,;\t\r\n"]', data[data.rfind(b"\n", 0, block) + 1 : block + 2 * _BLOCK])
        evidence = b" ".join(cell for cell in dict.fromkeys(cells) if not cell.isascii()) + b"\n"
    encoding = chardet.detect(evidence, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a table that foldwise reads. Save it as CSV, Excel or Parquet.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {name} is not {encoding} like the rest. Save it as UTF-8."
        ) from error
    if not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"The text is taken to be in {encoding}. If accents look wrong, save the file as UTF-8.")
    return data if encoding == "utf-8" else text.encode(), encoding
