"""What the commands print. A user's text never acts as markup or as a control sequence."""

import math
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise.stats.intervals import Estimate
    from foldwise.study.result import Study

_NAMED_COLUMNS = 12


def _inert(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _console(stderr: bool = False) -> Any:
    from rich.console import Console

    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if hasattr(console.file, "reconfigure"):
        console.file.reconfigure(errors="backslashreplace")
    console.width = min(console.width, 110) if console.is_terminal else 110
    return console


def say(text: str) -> None:
    _console().print(_inert(text), soft_wrap=True)


def remark(notes: Iterable[str]) -> None:
    for note in notes:
        _console(stderr=True).print(f"Note: {_inert(note)}", soft_wrap=True)


def complain(message: str) -> None:
    _console(stderr=True).print(f"Error: {_inert(message)}", soft_wrap=True)


def _figures(estimate: "Estimate") -> list[str]:
    """The value and the interval's ends, to as many places as the interval's width warrants."""
    width = estimate.high - estimate.low
    size = width if 0 < width < math.inf else abs(estimate.value) / 10
    places = 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
    numbers = estimate.value, estimate.low, estimate.high
    return [
        f"{round(number, places):,.{max(places, 0)}f}" if -9 < places < 9 else f"{number:.3g}"
        for number in numbers
    ]


def _in_words(estimate: "Estimate") -> str:
    return "{}  (95% interval {} to {})".format(*_figures(estimate))


def _grid(rows: Iterable[Sequence[str]]) -> Any:
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(_inert, row))
    return grid


def show_study(study: "Study", file: Path, written: Sequence[Path]) -> None:
    console, schema = _console(), study.model.schema
    task = "regression" if schema.classes is None else f"{len(schema.classes)} classes"
    console.print(_inert(f"{file.name}: {schema.target} ({task}), from {study.rows:,} rows"), style="bold")
    sections = [_grid(_headline(study)), _leaderboard(study), _grid(_details(study))]
    for section in sections:
        console.print()
        console.print(section)
    console.print()
    say(f"Wrote {' and '.join(map(str, written))}")


def _headline(study: "Study") -> Iterable[tuple[str, str]]:
    direction = "higher" if study.sweep.held_out.metric.greater_is_better else "lower"
    yield "Best model", str(study.best)
    yield "On new data", f"{study.metric} {_in_words(study.estimate)}; {direction} is better"
    if safer := study.without_leaks:
        flags = " ".join(f"--drop {shlex.quote(column)}" for column in safer.columns)
        yield "Without leaks", f"{study.metric} {_in_words(safer.estimate)}, with {flags}"
    yield "Baseline", f"{study.metric} {_in_words(study.baseline)}, predicting a constant"
    for finding in study.findings:
        yield finding.kind.replace("_", " ").capitalize(), finding.message


def _leaderboard(study: "Study") -> Any:
    from rich.table import Table

    from foldwise.stats.intervals import Estimate

    board = study.leaderboard()
    table = Table(f"Best of each kind ({board.height} tried)", "Settings", box=None, pad_edge=False)
    for heading in (study.metric, "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in board.unique("model", keep="first", maintain_order=True).iter_rows(named=True):
        value, low, high = _figures(Estimate(row["value"], row["low"], row["high"]))
        table.add_row(
            row["model"],
            _inert("; ".join(filter(None, [row["params"], row["note"]]))),
            value,
            f"{low} to {high}",
        )
    return table


def _details(study: "Study") -> Iterable[tuple[str, str]]:
    yield "Folds", repr(study.sweep.plan.scheme)
    by_role: dict[str, list[str]] = {}
    for name, role in study.columns.items():
        by_role.setdefault(role, []).append(name)
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMED_COLUMNS:,} more" if len(names) > _NAMED_COLUMNS else ""
        if role != "target":
            unused = " (not used)" if role in ("id", "text", "constant") else ""
            yield role.capitalize() + unused, ", ".join(names[:_NAMED_COLUMNS]) + more
    for note in study.notes:
        yield "Note", note
