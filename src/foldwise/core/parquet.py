"""A Parquet file or folder, read a few rows at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from foldwise.core.errors import InputError
from foldwise.core.extras import extra

with extra("dask"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_CELLS_PER_PIECE, _CELLS_PER_BATCH, _MOST_BATCH_ROWS = 2**24, 2**20, 2**15


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # With a buffer, a row group is read by pages and not whole.
        with pq.ParquetFile(path, buffer_size=2**18, pre_buffer=False) as file:
            yield file
    except FileNotFoundError as error:
        raise InputError(
            f"Cannot find {path}. On a cluster, every worker must see it at that path."
        ) from error
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {path} as Parquet: {str(error).partition(chr(10))[0][:200]}"
        ) from error


def batch_rows(width: int) -> int:
    return max(min(_CELLS_PER_BATCH // width, _MOST_BATCH_ROWS), 256)


class Piece(NamedTuple):
    """Some row groups of one file. `constants` are the columns that its folders name, as in year=2024/."""

    path: Path
    groups: list[int]
    first_row: int
    constants: dict[str, str]

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """The number of each batch's first row in the whole table, and the batch."""
        start, stored = self.first_row, [name for name in columns if name not in self.constants]
        with _opened(self.path) as file:
            for batch in file.iter_batches(batch_rows(len(columns)), self.groups, stored, use_threads=False):
                for name in self.constants.keys() & set(columns):
                    batch = batch.append_column(name, pa.repeat(self.constants[name], len(batch)))
                yield start, batch.select(columns)
                start += len(batch)


@dataclass(frozen=True)
class Parquet:
    name: str
    columns: list[str]
    rows: int
    pieces: list[Piece]

    @classmethod
    def at(cls, given: str | os.PathLike[str]) -> "Parquet":
        """A folder's files are taken in the order of their names."""
        root, name = Path(given).expanduser().resolve(), os.fspath(given)
        paths = _files_in(root) if root.is_dir() else [root]
        if not paths:
            raise InputError(f"{name} is a folder with no .parquet files. Give the path of a file.")
        pieces, columns, rows = list[Piece](), list[str](), 0
        for path in paths:
            with _opened(path) as file:
                own = [one for one in file.schema_arrow.names if not one.startswith("__index_level_")]
                sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            folders = path.relative_to(root).parts[:-1]
            named = dict(unquote(part).split("=", 1) for part in folders if "=" in part)
            constants = {key: value for key, value in named.items() if key not in own}
            columns = columns or [*own, *constants]
            if odd := sorted(set(columns) ^ {*own, *constants}):
                raise InputError(f"{paths[0]} and {path} have different columns: only one has {odd[0]!r}.")
            for at, size in enumerate(sizes):
                if not at or (rows - pieces[-1].first_row) * len(columns) >= _CELLS_PER_PIECE:
                    pieces.append(Piece(path, [], rows, constants))
                pieces[-1].groups.append(at)
                rows += size
        if not rows:
            raise InputError(f"There are no rows of data in {name}.")
        return cls(name, columns, rows, pieces)

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        for piece in self.pieces:
            yield from piece.batches(columns)


def _files_in(folder: Path) -> list[Path]:
    """Names that start with a dot or an underscore are a writer's drafts and notes."""
    return sorted(
        path
        for path in folder.rglob("*.parquet")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    )


def write_batches(batches: Iterator[Any], path: Path) -> None:
    """Arrow tables, as one file."""
    first = next(batches)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch.cast(first.schema))
