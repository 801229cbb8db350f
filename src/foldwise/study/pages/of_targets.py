"""The report of `fit` on several targets."""

from functools import partial
from typing import TYPE_CHECKING

from foldwise.report.page import Answer, Exhibit, Page, Section
from foldwise.stats.intervals import figures
from foldwise.study.findings import listed
from foldwise.study.pages import of_fit
from foldwise.study.pages.answers import METRICS, answers
from foldwise.study.pages.choice import ChoiceExhibits
from foldwise.study.pages.errors import ErrorExhibits
from foldwise.study.pages.learned import LearnedExhibits
from foldwise.study.pages.method import short

if TYPE_CHECKING:
    from foldwise.study.results.studies import Studies
    from foldwise.study.results.study import Study

_MOST_IN_FULL = 12


def page_of(found: Studies) -> Page:
    each = {short(target): answers(study) for target, study in found.studies.items()}
    sections = [
        Section(
            "The targets",
            [("Each target", partial(_each, found)), ("All the labels at once", partial(_together, found))],
        ),
        *(_section(study) for study in list(found.studies.values())[:_MOST_IN_FULL]),
        of_fit.how_made(found.first, found.columns, found.notes),
    ]
    title = f"Predicting {listed(list(each))}"
    return Page(title, of_fit.subtitle(found.first), _answers(found, each), sections)


def _answers(found: Studies, each: dict[str, list[Answer]]) -> list[Answer]:
    def lines(at: int) -> list[str]:
        """Targets with the same answer share a line."""
        alike: dict[str, list[str]] = {}
        for target, own in each.items():
            alike.setdefault(own[at].headline, []).append(target)
        return [
            f"{listed(targets, 4)}: {answer[0].lower()}{answer[1:]}." for answer, targets in alike.items()
        ]

    questions = [one.question for one in next(iter(each.values()))]
    headline = "Target by target"
    if joint := found.estimate:
        name = METRICS[str(found.metric)]
        headline = "{}{}: {} ({} to {})".format(name[0].upper(), name[1:], *figures(joint))
    doubts = [f"{target}: {doubt}" for target, own in each.items() for doubt in own[1].doubts]
    return [
        Answer(questions[0], f"One for each of {len(each)} targets", lines(0)[:_MOST_IN_FULL]),
        Answer(questions[1], headline, lines(1)[:_MOST_IN_FULL], doubts[:_MOST_IN_FULL]),
        Answer(questions[2], "Target by target", lines(2)[:_MOST_IN_FULL]),
    ]


def _each(found: Studies) -> Exhibit:
    rows = [
        (short(target), METRICS[study.metric], "{} ({} to {})".format(*figures(study.estimate)))
        for target, study in found.studies.items()
    ]
    return Exhibit(
        "Each target has its own model, which sees none of the other targets.",
        found.plot,
        "Each target's loss as a share of a constant's, with its interval.",
        [("Target", "Metric", "On new data"), *rows],
        height=1.4 + 0.25 * len(rows),
    )


def _together(found: Studies) -> Exhibit | None:
    rows = [
        (METRICS[name], "{} ({} to {})".format(*figures(one)), f"{found.baselines[name].value:.3g}")
        for name, one in found.together.items()
    ]
    sentence = "A row has a label where the target takes the second of its two values, such as 1 or yes."
    return Exhibit(sentence, table=[("Metric", "On new data", "A constant"), *rows]) if rows else None


def _section(study: Study) -> Section:
    errors = ErrorExhibits(study)
    said = " ".join(line for answer in answers(study) for line in (f"{answer.headline}.", *answer.details))
    return Section(
        errors.target,
        [
            ("In words", partial(Exhibit, said)),
            ("The models compared", ChoiceExhibits(study).leaderboard),
            ("Which classes it confuses", errors.confusion)
            if errors.classes
            else ("Predicted against actual", errors.agreement),
            ("Which columns matter", LearnedExhibits(study).importance),
        ],
    )
