"""Any pandas, polars or Arrow frame as a polars frame of numbers, booleans, dates, text and categories."""

from contextlib import suppress
from typing import Any

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.values.cells import as_text
from foldwise.tables.values.limits import check_shape
from foldwise.tables.values.table import distinct_names


def from_frame(source: Any, name: str, notes: list[str]) -> pl.DataFrame:
    """With its columns' own types. `plain` reduces them."""
    columns, header = _columns(source, name)
    names = distinct_names(header, notes)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def named_index(source: Any) -> list[pl.Series]:
    """The levels of a pandas frame's index that have a name, and not that of a column."""
    from narwhals.dependencies import is_pandas_dataframe

    if not is_pandas_dataframe(source):
        return []
    return [
        _from_pandas(source.index.get_level_values(at).to_series()).alias(str(name))
        for at, name in enumerate(source.index.names)
        if name is not None and name not in source.columns
    ]


def _columns(source: Any, name: str) -> tuple[list[pl.Series], list[str]]:
    from narwhals.dependencies import is_pandas_dataframe

    if is_pandas_dataframe(source):
        check_shape(name, *source.shape)
        return [_from_pandas(cells) for _, cells in source.items()], [str(label) for label in source.columns]
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    elif not isinstance(source, pl.DataFrame):
        if not hasattr(source, "__arrow_c_stream__") or not hasattr(source, "schema"):
            raise InputError(
                f"Cannot read a table from {type(source).__name__}. "
                "Give a path, or a pandas, polars or Arrow frame."
            )
        source = pl.DataFrame(source)
    check_shape(name, *source.shape)
    return source.get_columns(), source.columns


def _from_pandas(cells: Any) -> pl.Series:
    """Through NumPy and lists, because polars' own conversion needs pyarrow."""
    kind = cells.dtype.kind
    if cells.dtype.name == "category":
        labels = as_text(plain(_from_pandas(cells.cat.categories.to_series())))
        codes = pl.Series(cells.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return labels.cast(pl.Categorical).gather(codes)
    if getattr(cells.dtype, "tz", None) is not None:
        moments = _from_pandas(cells.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        with suppress(pl.exceptions.PolarsError):  # A zone that is only an offset stays UTC.
            moments = moments.dt.convert_time_zone(str(cells.dtype.tz))
        return moments
    if kind == "f":
        return pl.Series(
            cells.to_numpy("float32" if cells.dtype == "float32" else "float64", na_value=float("nan"))
        )
    if kind in "mM" and (values := cells.to_numpy()).dtype.kind == kind:
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind in "iub" and not cells.hasnans:
        return pl.Series(cells.to_numpy())
    objects = [None if gap else cell for cell, gap in zip(cells.tolist(), cells.isna().tolist(), strict=True)]
    kinds = {type(cell) for cell in objects} - {type(None)}
    if kinds in ({bool}, {int}, {float}, {int, float}):
        return pl.Series(objects, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in objects], dtype=pl.String)


def plain(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if dtype == pl.Decimal:
        return cells.cast(pl.Float64)
    if dtype in (pl.Time, pl.Null):
        return cells.cast(pl.String)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells
