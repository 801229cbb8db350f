"""What `fit` prints."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.table import Table

from foldwise.cli.terminal import estimate_in_words, grid_of, reading, show_sections
from foldwise.core.text import printable
from foldwise.stats.intervals import Estimate, figures
from foldwise.study.results.studies import Studies
from foldwise.study.results.study import Study
from foldwise.study.searching.outcome import share_right

_LISTED_KINDS = 6


def _task(study: Study) -> str:
    schema = study.model.schema
    return f"{schema.target} ({'regression' if schema.classes is None else f'{len(schema.classes)} classes'})"


def show_study(study: Study, file: Path, written: Sequence[Path]) -> None:
    sections = [grid_of(_headline(study)), _leaderboard(study), grid_of(_details(study))]
    show_sections(f"{file.name}: {_task(study)}, from {study.rows:,} {study.unit}s", sections, written)


def show_studies(found: Studies, file: Path, written: Sequence[Path]) -> None:
    first = found.first
    together = [
        (name, f"{estimate_in_words(one)}; a constant gives {found.baselines[name].value:.3g}")
        for name, one in found.together.items()
    ]
    each = [[("Target", _task(study)), *_headline(study)] for study in found.studies.values()]
    details = [("Folds", repr(first.sweep.plan.scheme)), *reading(found.columns, found.notes)]
    title = f"{file.name}: {len(each)} targets, from {first.rows:,} {first.unit}s"
    show_sections(title, map(grid_of, filter(None, [together, *each, details])), written)


def _headline(study: Study) -> Iterable[tuple[str, str]]:
    direction = "higher" if study.sweep.held_out.metric.greater_is_better else "lower"
    members = study.members
    yield (
        "Best model",
        str(study.best) if len(members) == 1 else f"A blend of {len(members)} models",
    )
    yield "On new data", f"{study.metric} {estimate_in_words(study.estimate)}; {direction} is better"
    if study.task == "classification" and study.metric not in ("accuracy", "error_rate"):
        yield (
            "",
            f"accuracy {estimate_in_words(share_right(study.procedure, 0, study.sweep.procedure.weight))}",
        )
    if safer := study.without_leaks:
        flags = " ".join(f"--drop {shlex.quote(column)}" for column in safer.columns)
        yield "Without leaks", f"{study.metric} {estimate_in_words(safer.estimate)}, with {flags}"
    yield "Baseline", f"{study.metric} {estimate_in_words(study.baseline)}, predicting a constant"
    for finding in study.findings:
        yield finding.kind.replace("_", " ").capitalize(), finding.message


def _leaderboard(study: Study) -> Any:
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


def _details(study: Study) -> Iterable[tuple[str, str]]:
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
    yield from reading(study.columns, study.notes, ["text"] * bool(study.model.schema.bag))
