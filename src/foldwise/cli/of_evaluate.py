"""What `evaluate` prints."""

from pathlib import Path

from foldwise.cli.terminal import (
    console_of,
    estimate_in_words,
    grid_of,
    print_trimmed,
)
from foldwise.core.text import printable
from foldwise.tables.evaluation import Evaluation
from foldwise.tables.models import Evaluations


def show_evaluations(found: Evaluation | Evaluations, file: Path) -> None:
    if isinstance(found, Evaluation):
        _show_evaluation(found, file.name)
        return
    for title, one in [*(("all labels", one) for one in found.together), *found.targets.items()]:
        _show_evaluation(one, f"{file.name}: {title}")


def _show_evaluation(found: Evaluation, title: str) -> None:
    verdicts = {
        "as promised": "The two agree, within their uncertainty.",
        "worse": (
            "Worse than promised. These rows may differ from the training rows, or a column may have leaked."
        ),
        "better": "Better than promised. Check that none of these rows was among the training rows.",
        "too few rows": "Too few rows to say whether the promise holds.",
    }
    rows = [(f"On {found.rows:,} rows", f"{found.metric} {estimate_in_words(found.estimate)}")]
    rows += [
        ("Fit promised", f"{found.metric} {estimate_in_words(found.promised)}"),
        ("Verdict", verdicts[found.verdict]),
    ]
    if found.covered is not None:
        rows.append(("90% intervals", f"hold {found.covered:.0%} of these rows"))
    console_of().print(printable(title), style="bold")
    print_trimmed(console_of(), grid_of([*rows, *(("Note", note) for note in found.notes)]))
