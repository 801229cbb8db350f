"""The report of `fit`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from foldwise.report.page import Exhibit, Page, Section
from foldwise.study.pages import method
from foldwise.study.pages.answers import answers
from foldwise.study.pages.choice import ChoiceExhibits
from foldwise.study.pages.errors import ErrorExhibits
from foldwise.study.pages.learned import LearnedExhibits

if TYPE_CHECKING:
    from foldwise.study.results.study import Study


def page_of(study: Study) -> Page:
    choice = ChoiceExhibits(study)
    errors = ErrorExhibits(study)
    learned = LearnedExhibits(study)
    for_numbers = [("Predicted against actual", errors.agreement), ("The errors", errors.residuals)]
    for_classes = [
        ("Which classes it confuses", errors.confusion),
        ("Can its probabilities be trusted?", errors.calibration),
        ("Finds against false alarms (ROC)", errors.roc),
        ("How many of its flags are right", errors.precision),
    ]
    sections = [
        Section(
            "Which model",
            [("The models compared", choice.leaderboard), ("What is delivered", choice.members)],
        ),
        Section(
            "Where it is right and wrong",
            [
                *(for_classes if errors.classes else for_numbers),
                ("Weak spots", errors.slices),
                ("The worst rows", errors.worst),
            ],
        ),
        Section(
            "What it learned",
            [
                ("Which columns matter", learned.importance),
                ("Which way they point", learned.coefficients),
                ("Telling words", learned.words),
                ("A small tree", learned.tree),
                ("Data drawn from the model", errors.simulation),
            ],
        ),
        Section(
            "What limits it",
            [
                ("Would more rows help?", choice.learning),
                ("Would more flexibility help?", choice.capacity),
                ("Bias against variance", choice.variance),
            ],
        ),
        how_made(study, study.columns, study.notes),
    ]
    return Page(f"Predicting {errors.target}", subtitle(study), answers(study), sections)


def subtitle(study: Study) -> str:
    source = f" of {method.short(study.file)}" if study.file else ""
    return (
        f"From {study.rows:,} {study.unit}s{source}. Every score is from {study.unit}s that the model had "
        "not seen."
    )


def how_made(study: Study, columns: Mapping[str, str], notes: Sequence[str]) -> Section:
    return Section(
        "How this was made",
        [
            ("The columns", partial(method.reading, columns)),
            ("The test", partial(_folds, study)),
            ("Notes", partial(method.assumptions, notes)),
            ("To repeat it", partial(method.repeating, "fit_table", study.file, study.arguments, study.seed)),
        ],
    )


def _folds(study: Study) -> Exhibit:
    scheme = study.sweep.plan.scheme
    how = {
        "shuffled": (
            "The rows were shuffled into parts, and each part in turn was hidden and predicted from the rest."
        ),
        "stratified": (
            "The rows were shuffled into parts with the same mix of classes, and each part in turn was "
            "hidden and predicted from the rest."
        ),
        "grouped": (
            "Whole groups of rows were dealt into parts, and each part in turn was hidden and predicted "
            "from the rest."
        ),
        "time": "The rows were put in time order, and each later stretch was predicted from those before it.",
    }[scheme.kind]
    tested = (
        f"That tested {len(study.sweep.held_out.rows):,} rows, in {len(scheme)} "
        f"{'part' if len(scheme) == 1 else 'parts'}."
    )
    reasons = [one.message for one in study.findings if one.kind in ("groups", "time", "duplicates")]
    return Exhibit(
        " ".join(
            [
                how,
                tested,
                "The headline score also allows for having picked the best of many models.",
                *reasons,
            ]
        )
    )
