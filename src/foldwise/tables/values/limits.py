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
MOST_CELLS_IN_MEMORY, _BYTES_PER_CELL = 2**28, 48
"""Of Parquet, past which its rows are streamed. So they are if `fit` would need more memory than there is."""
SAMPLE_ROWS, SAMPLE_CELLS = 500_000, 2**24
"""The most to hold of streamed rows."""


class TooLargeError(InputError):
    """Parquet that only `fit` and `predict` take, by streaming it."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is too large for memory. Only fit and predict stream it; here, use a sample."
        )


def fits_in_memory(rows: int, columns: int) -> bool:
    import psutil

    return rows <= MAX_ROWS and rows * columns <= min(
        MOST_CELLS_IN_MEMORY, psutil.virtual_memory().total // _BYTES_PER_CELL
    )


def check_limit(name: str, count: int, limit: int, what: str, way_out: str) -> None:
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, the most that foldwise reads. {way_out}")


def check_shape(name: str, rows: int, columns: int) -> None:
    check_limit(name, rows, MAX_ROWS, "rows", "Use a sample of them.")
    check_limit(name, columns, MAX_COLUMNS, "columns", "Leave some out, or check that rows are rows.")
