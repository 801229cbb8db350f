"""The exhibits on how a table was read, and how to repeat the run."""

import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from foldwise.core.text import shortened
from foldwise.core.version import __version__
from foldwise.report.page import Exhibit
from foldwise.study.findings import listed
from foldwise.tables.schema import Schema

_NAMED_COLUMNS, _MOST_NOTES = 40, 25
_ROLES = {
    "number": "Numbers",
    "category": "Categories",
    "date": "Dates",
    "group": "The group",
    "bag": "The bag",
    "text": "Free text",
    "id": "Ids, not used",
    "constant": "Constant, not used",
    "dropped": "Left out",
}


def short(name: Any) -> str:
    return shortened(str(name), 48)


def reading(roles: Mapping[str, str]) -> Exhibit:
    names = {words: [short(name) for name in roles if roles[name] == role] for role, words in _ROLES.items()}
    rows = [(words, listed(some, _NAMED_COLUMNS)) for words, some in names.items() if some]
    return Exhibit(
        "Each column's kind was judged from its cells. Check that these are as you mean them.",
        table=[("Read as", "Columns"), *rows],
    )


def assumptions(notes: Sequence[str]) -> Exhibit | None:
    more = [(f"There are {len(notes) - _MOST_NOTES:,} more in the JSON summary.",)] * (
        len(notes) > _MOST_NOTES
    )
    rows = [("Note",), *((shortened(note, 600),) for note in notes[:_MOST_NOTES]), *more]
    return Exhibit("What was assumed or left out on the way.", table=rows) if notes else None


def repeating(function: str, file: str | None, arguments: Mapping[str, Any], seed: int) -> Exhibit:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "numba", "polars"))
    given = [repr(file) if file else "table", *(f"{name}={value!r}" for name, value in arguments.items())]
    code = "import foldwise as fw\n\nfound = fw.{}(\n{})\nfound.save_report('report.html')".format(
        function, "".join(f"    {one},\n" for one in given)
    )
    timed = " With a budget, the result also depends on the machine's speed." * ("budget" in arguments)
    return Exhibit(
        (
            f"Made with foldwise {__version__} and seed {seed}, on Python {platform.python_version()}, "
            f"{versions}.{timed}"
        ),
        code=code,
    )


def class_names(schema: Schema) -> list[str]:
    """A label such as 1 or "yes" means little without the target's name."""
    labels = list(map(str, schema.classes or ()))
    is_bare = all(len(label) <= 3 or label in ("True", "False") for label in labels)
    return [f"{shortened(schema.target, 24)} = {label}" if is_bare else short(label) for label in labels]


def condition(text: str) -> str:
    """With long lists of categories cut short."""
    return shortened(re.sub(r"\{((?:[^,{}]*, ){3})[^{}]*,[^{}]*\}", r"{\1…}", text), 300)
