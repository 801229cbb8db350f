"""Deciding whether the target is a quantity or a set of classes."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.tables.schema import TASKS, Label
from foldwise.tables.values.cells import count_levels
from foldwise.tables.values.limits import MAX_CLASSES
from foldwise.tables.values.table import Table, listing

_MOST_CODES = 10


def decide_classes(
    table: Table, name: str, numbers: Floats | None, task: str | None, notes: list[str]
) -> tuple[Label, ...] | None:
    """The classes in order, or None for regression. `numbers` are the target's values if it holds numbers."""
    if task not in (None, *TASKS):
        raise InputError(f"{task!r} is not a task. Choose regression or classification.")
    cells, where = table.frame[name], f"The target {name!r} of {table.name}"
    if numbers is not None:
        values = np.unique(finite := numbers[~np.isnan(numbers)])
        _check_varies(values[:2].tolist(), where)
        if task == "regression" or (task is None and not _are_codes(values, len(finite))):
            return None
        if task is None and len(values) > 2:
            notes.append(
                f"The target {name!r} takes only {len(values)} whole values, so they are treated as classes. "
                "To predict it as a quantity, use --task regression."
            )
        if cells.dtype.is_numeric():
            cells = cells.filter(~np.isnan(numbers))

    counts = count_levels(cells)
    levels = counts["level"]
    _check_varies(levels[:2].to_list(), where)
    if task == "regression":
        words = levels.filter(levels.cast(pl.Float64, strict=False).is_null()).to_list() or levels.to_list()
        raise InputError(f"{where} holds {listing(words)}, but regression needs numbers.")
    if len(levels) > MAX_CLASSES or (len(levels) > 20 and len(levels) > counts["rows"].sum() / 2):
        way_out = "Choose another target, or merge classes" if numbers is None else "Use --task regression"
        raise InputError(
            f"{where} has {len(levels):,} different values, such as {listing(levels[:3].to_list())}: too "
            f"many for classes (at most {MAX_CLASSES:,}, with two rows each on average). {way_out}."
        )
    if merged := counts.filter(pl.col("spellings") > 1)["level"].to_list():
        notes.append(f"Spellings of {listing(merged)} that differ only trivially count as one class.")
    return _typed(levels, cells.dtype)


def _check_varies(values: list[object], where: str) -> None:
    if len(values) < 2:
        fault = f"is {listing(values)} in every row that has it" if values else "has no values"
        raise InputError(
            f"{where} {fault}, so there is nothing to learn. Choose another target, or add rows."
        )


def _are_codes(values: Floats, rows: int) -> bool:
    if len(values) == 2:
        return True
    few = len(values) <= min(_MOST_CODES, rows / 3)
    return few and bool((values == np.round(values)).all()) and values[-1] - values[0] < 2 * _MOST_CODES


def _typed(levels: pl.Series, dtype: pl.DataType) -> tuple[Label, ...]:
    """The labels in the type that the user gave them."""
    if dtype == pl.String:
        return tuple(levels)
    if set(levels) == {"false", "true"}:
        return (False, True)
    whole = levels.cast(pl.Int64, strict=False)
    if whole.cast(pl.String).equals(levels):
        return tuple(whole)
    return tuple(levels.cast(pl.Float64) if dtype.is_float() else levels)
