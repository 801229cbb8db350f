"""The terminal. A user's text never acts as markup or as a control sequence."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldwise.core.progress import COMPILING, Progress
from foldwise.core.text import printable

_NAMED_COLUMNS = 12


def console_of(stderr: bool = False) -> Any:
    from rich.console import Console

    console = Console(
        stderr=stderr,
        markup=False,
        highlight=False,
        emoji=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
    )
    if hasattr(console.file, "reconfigure"):
        console.file.reconfigure(errors="backslashreplace")
    console.width = min(console.width, 110) if console.is_terminal else 110
    return console


def busy(label: str) -> Any:
    """A context that shows, on a terminal, that work goes on."""
    return Progress(None, label)


@contextmanager
def explaining_compilation() -> Iterator[None]:
    """One line, when the first kernel turns out not to be cached."""
    logger = logging.getLogger(COMPILING)

    def explain(record: logging.LogRecord) -> bool:
        logger.setLevel(logging.NOTSET)
        console_of(stderr=True).print(record.getMessage(), soft_wrap=True)
        return False

    logger.addFilter(explain)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeFilter(explain)
        logger.setLevel(logging.NOTSET)


def say(text: str) -> None:
    console_of().print(printable(text), soft_wrap=True)


def remark(notes: Iterable[str]) -> None:
    for note in notes:
        console_of(stderr=True).print(f"Note: {printable(note)}", soft_wrap=True)


def complain(message: str) -> None:
    console_of(stderr=True).print(f"Error: {printable(message)}", soft_wrap=True)


def estimate_in_words(estimate: Any) -> str:
    from foldwise.stats.intervals import figures

    return "{}  (95% interval {} to {})".format(*figures(estimate))


def grid_of(rows: Iterable[Sequence[str]]) -> Any:
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid


def print_trimmed(console: Any, table: Any) -> None:
    """Without the spaces that pad a table's lines."""
    from rich.text import Text

    for parts in console.render_lines(table, pad=False):
        line = Text.assemble(*((part.text, part.style or "") for part in parts))
        line.rstrip()
        console.print(line)


def show_sections(title: str, sections: Iterable[Any], written: Sequence[Path]) -> None:
    console = console_of()
    console.print(printable(title), style="bold")
    for section in sections:
        console.print()
        print_trimmed(console, section)
    console.print()
    say(f"Wrote {', '.join(map(str, written))}")


def reading(
    columns: Mapping[str, str], notes: Iterable[str], unused_roles: Sequence[str] = ()
) -> Iterable[tuple[str, str]]:
    by_role: dict[str, list[str]] = {}
    for name, role in columns.items():
        by_role.setdefault(role, []).append(name)
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMED_COLUMNS:,} more" if len(names) > _NAMED_COLUMNS else ""
        if role != "target":
            unused = " (not used)" if role in ("id", "constant", *unused_roles) else ""
            yield role.capitalize() + unused, ", ".join(names[:_NAMED_COLUMNS]) + more
    for note in notes:
        yield "Note", note
