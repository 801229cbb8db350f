"""The report of `explore`."""

from functools import partial
from typing import TYPE_CHECKING

from foldwise.report.page import Answer, Exhibit, Page, Section
from foldwise.study.findings import listed
from foldwise.study.pages import method
from foldwise.study.pages.method import short
from foldwise.tables.values.table import counted

if TYPE_CHECKING:
    from foldwise.study.unlabelled.exploration import Exploration, OddRow


def page_of(found: Exploration) -> Page:
    dimensions, groups, odd = found.dimensions, found.groups, found.odd_rows
    sizes = listed([f"{group.rows:,}" for group in groups], 10)
    answers = [
        Answer(
            "How many dimensions?",
            f"About {dimensions.for_90_percent:,} of {dimensions.columns:,}",
            [str(dimensions)],
        ),
        Answer(
            "Which clusters?",
            counted(len(groups), "cluster") if groups else "None",
            [
                f"Of {sizes} rows, described below."
                if groups
                else "The rows form one cloud, with no clear gaps in it."
            ],
        ),
        Answer(
            "Which rows are odd?",
            found.odd_in_words if odd else "None",
            [
                f"Above all row {odd[0].row:,}, where {_cells(odd[0])}."
                if odd
                else "No row lies far beyond the others."
            ],
        ),
    ]
    sections = [
        Section(
            "The shape of the data",
            [
                ("A map of the rows", partial(_map, found)),
                ("Variance by component", partial(_variance, found)),
            ],
        ),
        Section(
            "Clusters and odd rows",
            [
                ("The clusters", partial(_clusters, found)),
                ("How many clusters?", partial(_trials, found)),
                ("The odd rows", partial(_odd_rows, found)),
            ],
        ),
        Section(
            "How this was made",
            [
                ("The columns", partial(method.reading, found.columns)),
                ("Notes", partial(method.assumptions, found.notes)),
                (
                    "To repeat it",
                    partial(method.repeating, "explore_table", found.file, found.arguments, found.seed),
                ),
            ],
        ),
    ]
    return Page(
        f"The structure of {short(found.file or 'a table')}",
        f"From {len(found.labels):,} rows.",
        answers,
        sections,
    )


def _cells(row: OddRow) -> str:
    return listed([f"{short(name)} is {short(cell)}" for name, cell in row.cells.items()])


def _map(found: Exploration) -> Exhibit:
    caution = "Sizes and long distances mean little" + (
        "." if found.groups else ", and such a map can make islands where there are no real gaps."
    )
    return Exhibit(
        f"Each dot is a row, and rows that are near are alike. {caution}",
        found.plot,
        f"A map of the rows, in {counted(len(found.groups), 'cluster')}.",
        height=4.4,
    )


def _variance(found: Exploration) -> Exhibit:
    first = found.dimensions.variance_shares[0]
    sentence = (
        f"A component is a mix of columns that vary together. The first holds {first:.0%} of all the "
        f"variation, and it takes {found.dimensions.for_90_percent:,} to hold 90%."
    )
    return Exhibit(
        sentence, found.dimensions.plot, "Each component's share of the variance, and their running total."
    )


def _clusters(found: Exploration) -> Exhibit | None:
    rows = [
        (str(number), f"{group.rows:,}", group.description) for number, group in enumerate(found.groups, 1)
    ]
    return (
        Exhibit(
            "What most sets each apart from the other rows.", table=[("Cluster", "Rows", "Marked by"), *rows]
        )
        if rows
        else None
    )


def _trials(found: Exploration) -> Exhibit | None:
    if not found.clusters.trials:
        return None
    sentence = (
        f"{found.clusters!r} The silhouette says how well parted clusters are, and stability whether two "
        "halves of the rows find the same ones. Both are at most 1."
    )
    return Exhibit(sentence, found.clusters.plot, "Silhouette and stability against the number of clusters.")


def _odd_rows(found: Exploration) -> Exhibit | None:
    rows = [(f"{one.row:,}", f"{one.times:,.1f}", _cells(one)) for one in found.odd_rows]
    sentence = (
        "How far each lies from its nearest rows, in times the usual distance. Rows count from 1 below "
        "the header. Odd need not mean wrong."
    )
    return Exhibit(sentence, table=[("Row", "Times", "Because"), *rows]) if rows else None
