"""From a file of any size to a file of predictions."""

import os
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from foldwise.tables.files.write import write_table
from foldwise.tables.model import TableModel
from foldwise.tables.models import TableModels
from foldwise.tables.values.limits import TooLargeError
from foldwise.tables.values.table import Table


def predict_file(
    model: TableModel | TableModels,
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    keep: Sequence[str],
    sheet: str | None,
) -> tuple[int, list[str]]:
    """The number of rows, and notes. Of streamed rows, those are on the first batch that has any."""
    count, notes = 0, list[str]()

    def predicted(tables: Iterable[tuple[int, Table]]) -> Iterator[pl.DataFrame]:
        nonlocal count, notes
        for start, table in tables:
            yield model.predict_table(table, keep)
            count = start + table.frame.height
            where = f"Counting from row {start + 1:,}: " * bool(start)
            notes = notes or [where + note for note in (*table.notes, *model.surprises(table))]

    try:
        table = model.read(file, sheet)
    except TooLargeError:
        if (model.models[0] if isinstance(model, TableModels) else model).schema.bag:
            raise
        from foldwise.tables.large import tables_in

        write_table(predicted(tables_in(file)), out)
    else:
        [whole] = predicted([(0, table)])
        write_table(whole, out, table)
    return count, notes
