"""How large a table may be. Past a limit it is refused before the costly work starts."""

from foldwise.core.errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 50_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 10_000_000
MAX_BYTES = 4 * 2**30
"""Of a text file, after unpacking."""
MAX_WORKBOOK_BYTES = 2 * 2**30
"""Of the XML inside a workbook. calamine itself refuses a sheet that spans over 100,000,000 cells."""
MAX_LEVELS = 10_000
"""Categories kept for one column. Rarer ones count as unseen."""


def check_limit(name: str, count: int, limit: int, what: str, way_out: str) -> None:
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, the most that foldwise reads. {way_out}")


def check_shape(name: str, rows: int, columns: int) -> None:
    check_limit(name, rows, MAX_ROWS, "rows", "Use a sample of them.")
    check_limit(name, columns, MAX_COLUMNS, "columns", "Leave some out, or check that rows are rows.")
