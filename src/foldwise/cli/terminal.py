"""What the commands print. A user's text never acts as markup or as a control sequence."""

import logging
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise.core.progress import COMPILING, Progress
from foldwise.core.text import printable

if TYPE_CHECKING:
    from foldwise.stats.intervals import Estimate
    from foldwise.study.exploration import Exploration
    from foldwise.study.result import Study
    from foldwise.study.targets import Studies
    from foldwise.tables.evaluation import Evaluation
    from foldwise.tables.models import Evaluations

_NAMED_COLUMNS, _LISTED_ROWS, _LISTED_KINDS = 12, 8, 6
_MAP_SHAPE = 18, 64
_COMPILING = "Slower this once: compiling the inner loops for this machine, for up to a minute."


def _console(stderr: bool = False) -> Any:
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
        _console(stderr=True).print(_COMPILING, soft_wrap=True)
        return False

    logger.addFilter(explain)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeFilter(explain)
        logger.setLevel(logging.NOTSET)


def say(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def remark(notes: Iterable[str]) -> None:
    for note in notes:
        _console(stderr=True).print(f"Note: {printable(note)}", soft_wrap=True)


def complain(message: str) -> None:
    _console(stderr=True).print(f"Error: {printable(message)}", soft_wrap=True)


def _in_words(estimate: "Estimate") -> str:
    from foldwise.stats.intervals import figures

    return "{}  (95% interval {} to {})".format(*figures(estimate))


def _grid(rows: Iterable[Sequence[str]]) -> Any:
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid


def _print_trimmed(console: Any, table: Any) -> None:
    """Without the spaces that pad a table's lines."""
    from rich.text import Text

    for parts in console.render_lines(table, pad=False):
        line = Text.assemble(*((part.text, part.style or "") for part in parts))
        line.rstrip()
        console.print(line)


def show_evaluations(found: "Evaluation | Evaluations", file: Path) -> None:
    from foldwise.tables.evaluation import Evaluation

    if isinstance(found, Evaluation):
        _show_evaluation(found, file.name)
        return
    for title, one in [*(("all labels", one) for one in found.together), *found.targets.items()]:
        _show_evaluation(one, f"{file.name}: {title}")


def _show_evaluation(found: "Evaluation", title: str) -> None:
    verdicts = {
        "as promised": "The two agree, within their uncertainty.",
        "worse": (
            "Worse than promised. These rows may differ from the training rows, or a column may have leaked."
        ),
        "better": "Better than promised. Check that none of these rows was among the training rows.",
        "too few rows": "Too few rows to say whether the promise holds.",
    }
    rows = [(f"On {found.rows:,} rows", f"{found.metric} {_in_words(found.estimate)}")]
    rows += [
        ("Fit promised", f"{found.metric} {_in_words(found.promised)}"),
        ("Verdict", verdicts[found.verdict]),
    ]
    if found.covered is not None:
        rows.append(("90% intervals", f"hold {found.covered:.0%} of these rows"))
    _console().print(printable(title), style="bold")
    _print_trimmed(_console(), _grid([*rows, *(("Note", note) for note in found.notes)]))


def _show(title: str, sections: Iterable[Any], written: Sequence[Path]) -> None:
    console = _console()
    console.print(printable(title), style="bold")
    for section in sections:
        console.print()
        _print_trimmed(console, section)
    console.print()
    say(f"Wrote {', '.join(map(str, written))}")


def _task(study: "Study") -> str:
    schema = study.model.schema
    return f"{schema.target} ({'regression' if schema.classes is None else f'{len(schema.classes)} classes'})"


def show_study(study: "Study", file: Path, written: Sequence[Path]) -> None:
    sections = [_grid(_headline(study)), _leaderboard(study), _grid(_details(study))]
    _show(f"{file.name}: {_task(study)}, from {study.rows:,} {study.unit}s", sections, written)


def show_studies(found: "Studies", file: Path, written: Sequence[Path]) -> None:
    first = found.first
    together = [
        (name, f"{_in_words(one)}; a constant gives {found.baselines[name].value:.3g}")
        for name, one in found.together.items()
    ]
    each = [[("Target", _task(study)), *_headline(study)] for study in found.studies.values()]
    details = [("Folds", repr(first.sweep.plan.scheme)), *_reading(found.columns, found.notes)]
    title = f"{file.name}: {len(each)} targets, from {first.rows:,} {first.unit}s"
    _show(title, map(_grid, filter(None, [together, *each, details])), written)


def _headline(study: "Study") -> Iterable[tuple[str, str]]:
    from foldwise.study.search import share_right

    direction = "higher" if study.sweep.held_out.metric.greater_is_better else "lower"
    members = study.members
    yield (
        "Best model",
        str(study.best) if len(members) == 1 else f"A blend of {len(members)} models",
    )
    yield "On new data", f"{study.metric} {_in_words(study.estimate)}; {direction} is better"
    if study.task == "classification" and study.metric not in ("accuracy", "error_rate"):
        yield "", f"accuracy {_in_words(share_right(study.procedure, 0, study.sweep.procedure.weight))}"
    if safer := study.without_leaks:
        flags = " ".join(f"--drop {shlex.quote(column)}" for column in safer.columns)
        yield "Without leaks", f"{study.metric} {_in_words(safer.estimate)}, with {flags}"
    yield "Baseline", f"{study.metric} {_in_words(study.baseline)}, predicting a constant"
    for finding in study.findings:
        yield finding.kind.replace("_", " ").capitalize(), finding.message


def _leaderboard(study: "Study") -> Any:
    from rich.table import Table

    from foldwise.stats.intervals import Estimate, figures

    board = study.leaderboard()
    table = Table(
        f"Best kinds ({board.height + len(study.dropped)} tried)", "Settings", box=None, pad_edge=False
    )
    for heading in (study.metric, "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in (
        board.unique("model", keep="first", maintain_order=True).head(_LISTED_KINDS).iter_rows(named=True)
    ):
        value, low, high = figures(Estimate(row["value"], row["low"], row["high"]))
        table.add_row(
            row["model"],
            printable("; ".join(filter(None, [row["params"], row["note"]]))),
            value,
            f"{low} to {high}",
        )
    return table


def _details(study: "Study") -> Iterable[tuple[str, str]]:
    for place, (choice, weight) in enumerate(study.members if len(study.members) > 1 else ()):
        yield "" if place else "Blend", f"{weight:.0%} {choice}"
    yield "Best single", str(study.best_single)
    tied = len(study.sweep.tied)
    simplest = "The blend" if study.simplest.model == "Blend" else study.simplest
    yield (
        "Simplest",
        (
            f"{simplest} is the simplest of {tied} that cannot be told from the best"
            if tied > 1
            else f"{simplest} is clearly ahead of all others"
        ),
    )
    reasons: dict[str, Counter[str]] = {}
    for choice, why in study.dropped:
        reasons.setdefault(why, Counter())[choice.model] += 1
    for why, counts in reasons.items():
        yield "Dropped", f"{', '.join(f'{count} of {model}' for model, count in counts.items())}: {why}"
    importance = study.checks.importance.columns if study.checks.importance else {}
    if leading := [name for name, loss in importance.items() if loss.low > 0][:6]:
        yield "Matters most", ", ".join(leading)
    if (found := study.checks.calibration) and found.p_value < 0.01 and found.error > 0.02:
        yield "Calibration", f"Probabilities are off by {found.error:.0%} on average"
    if failed := [
        check.message for check in study.checks.residuals if not check.passed and check.name != "pattern"
    ]:
        yield "Residuals", " ".join(failed)
    yield "Folds", repr(study.sweep.plan.scheme)
    yield from _reading(study.columns, study.notes, ["text"] * bool(study.model.schema.bag))


def _reading(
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


def show_exploration(found: "Exploration", file: Path, written: Sequence[Path]) -> None:
    sections = _structure(found), _map(found), _reading(found.columns, found.notes, ["text"])
    _show(f"{file.name}: {len(found.labels):,} rows", map(_grid, sections), written)


def _structure(found: "Exploration") -> Iterable[tuple[str, str]]:
    yield "Dimensions", str(found.dimensions)
    yield "Clusters", repr(found.clusters)
    for number, group in enumerate(found.groups, 1):
        yield (
            f"  {number}" + f" ({chr(55 + number)})" * (number > 9),
            f"{group.rows:,} rows: {group.description}",
        )
    count = len(found.odd_rows)
    yield (
        "Odd rows",
        "The furthest from their neighbours, in times the usual distance:" if count else "None stands out.",
    )
    for one in found.odd_rows[:_LISTED_ROWS]:
        yield (
            f"  {one.row:,}",
            f"{one.times:.1f}x: " + ", ".join(f"{name} is {cell}" for name, cell in one.cells.items()),
        )


def _map(found: "Exploration") -> Iterable[tuple[str, str]]:
    """Each place shows its commonest cluster, or with none how crowded it is."""
    import numpy as np

    low, high = found.places.min(axis=0), found.places.max(axis=0)
    across, up = (
        ((found.places - low) / np.where(high > low, high - low, 1) * (np.array(_MAP_SHAPE[::-1]) - 1))
        .round()
        .astype(int)
        .T
    )
    counts = np.zeros((*_MAP_SHAPE, found.labels.max() + 1))
    np.add.at(counts, (-1 - up, across, found.labels), 1)
    crowd = counts.sum(axis=2)
    marks = (
        np.array(list("123456789ABCDEFGHIJK"))[counts.argmax(axis=2)]
        if found.groups
        else np.array(list(".:o"))[(2.99 * crowd / crowd.max()).astype(int)]
    )
    marks[crowd == 0] = " "
    for one in found.odd_rows:
        marks[-1 - up[one.row - 1], across[one.row - 1]] = "x"
    for place, line in enumerate(marks):
        yield "" if place else "Map", "|" + "".join(line) + "|"
    yield "", "Rows that are near are alike." + " An x is an odd row." * bool(found.odd_rows)
