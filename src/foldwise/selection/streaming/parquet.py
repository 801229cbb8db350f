"""A Parquet file or folder, read a few rows at a time."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from foldwise.compiled.layout import transpose
from foldwise.core.arrays import Array, read_only
from foldwise.core.errors import InputError
from foldwise.core.extras import extra
from foldwise.core.threads import slices

with extra("dask"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_CELLS_PER_PIECE, _CELLS_PER_BATCH, _MOST_BATCH_ROWS = 2**24, 2**20, 2**15
_CELLS_IN_CACHE = 2**17


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # With a buffer, a row group is read by pages and not whole.
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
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


def as_rows(batch: Any) -> Array:
    """A row-major matrix with NaN for nulls, in float32 if every column is, and otherwise in float64."""
    kinds = set(batch.schema.types)
    if kinds not in ({pa.float32()}, {pa.float64()}):
        batch = batch.cast(pa.schema(map(_as_float, batch.schema)), safe=False)
    rows = np.empty(batch.shape, np.float32 if kinds == {pa.float32()} else np.float64)
    for part in slices(len(rows), max(_CELLS_IN_CACHE // rows.shape[1], 256)):
        columns = batch[part].to_tensor(null_to_nan=True, row_major=False).to_numpy().T
        transpose(read_only(columns), rows[part])
    return rows


def _as_float(field: Any) -> Any:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InputError(f"Column {field.name!r} does not hold numbers. For such a table, use fit_table.")
    return field.with_type(pa.float64())


def release_pages() -> None:
    """Arrow keeps the memory of a page for each column, to use again."""
    pa.default_memory_pool().release_unused()


class Piece(NamedTuple):
    """Some row groups of one file. `constants` are the columns that its folders name, as in year=2024/."""

    path: Path
    groups: list[int]
    first_row: int
    constants: dict[str, str]
    schema: Any
    """The types that all the files' columns are read as."""

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """The number of each batch's first row in the whole table, and the batch."""
        start = self.first_row
        stored = [name for name in columns if name not in self.constants]
        wanted = pa.schema([self.schema.field(name) for name in columns])
        with _opened(self.path) as file:
            for batch in file.iter_batches(batch_rows(len(columns)), self.groups, stored, use_threads=False):
                for name in self.constants.keys() & set(columns):
                    batch = batch.append_column(name, pa.repeat(self.constants[name], len(batch)))
                batch = batch.select(columns)
                yield start, batch if batch.schema.types == wanted.types else batch.cast(wanted, safe=False)
                start += len(batch)


class _File(NamedTuple):
    path: Path
    types: dict[str, Any]
    constants: dict[str, str]
    index_columns: list[Any]
    sizes: list[int]

    @classmethod
    def at(cls, path: Path, root: Path) -> _File:
        with _opened(path) as file:
            schema = file.schema_arrow
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        types = {field.name: field.type for field in schema if not _UNNAMED_INDEX.fullmatch(field.name)}
        named = (unquote(part).split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part)
        constants = {key: value for key, value in named if key not in types}
        return cls(path, types, constants, (schema.pandas_metadata or {}).get("index_columns", []), sizes)


def _common_type(name: str, files: Sequence[_File]) -> Any:
    if name in files[0].constants:
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", file.constants.get(name, "")) for file in files)
        return pa.int64() if are_whole else pa.string()
    if len(types := {file.types.get(name, pa.string()): file.path for file in files}) == 1:
        return next(iter(types))
    schemas = [pa.schema({name: kind.value_type if pa.types.is_dictionary(kind) else kind}) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException as error:
        found = ", and ".join(f"{kind} in {path}" for kind, path in list(types.items())[:3])
        raise InputError(f"Column {name!r} is {found}. Save it as one type in every file.") from error


@dataclass(frozen=True)
class Parquet:
    name: str
    columns: list[str]
    index: list[Any]
    """Those of the columns that pandas wrote as its index."""
    rows: int
    pieces: list[Piece]

    @classmethod
    def at(cls, given: str | os.PathLike[str]) -> Parquet:
        """A folder's files are taken in the order of their names."""
        root, name = Path(given).expanduser().resolve(), os.fspath(given)
        files = [_File.at(path, root) for path in (_files_in(root) if root.is_dir() else [root])]
        if not (files := [file for file in files if sum(file.sizes)]):
            raise InputError(f"There are no rows of Parquet in {name}.")
        pieces, columns, rows = list[Piece](), [*files[0].types, *files[0].constants], 0
        for file in files:
            if odd := sorted(set(columns) ^ {*file.types, *file.constants}):
                raise InputError(
                    f"{files[0].path} and {file.path} have different columns: only one has {odd[0]!r}."
                )
        schema = pa.schema({column: _common_type(column, files) for column in columns})
        for file in files:
            for at, size in enumerate(file.sizes):
                if not at or (rows - pieces[-1].first_row) * len(columns) >= _CELLS_PER_PIECE:
                    pieces.append(Piece(file.path, [], rows, file.constants, schema))
                pieces[-1].groups.append(at)
                rows += size
        return cls(name, columns, files[0].index_columns, rows, pieces)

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
