"""A page as a value, and its HTML: one file that asks for nothing and runs nothing."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from importlib.resources import files
from typing import Any, NamedTuple

from foldwise.core.text import printable
from foldwise.core.threads import checkpoint
from foldwise.plotting.images import Plot, address


class Answer(NamedTuple):
    question: str
    headline: str
    details: Sequence[str] = ()
    doubts: Sequence[str] = ()


class Exhibit(NamedTuple):
    """A sentence on what it shows, over any of a figure, a table and some code.

    A table's first row is its heading.
    """

    sentence: str
    plot: Plot | None = None
    alternative: str = ""
    table: Sequence[Sequence[str]] = ()
    code: str = ""
    height: float = 3.5


class Section(NamedTuple):
    """Each exhibit is made only when it is drawn, under its title. One that gives None does not apply."""

    title: str
    exhibits: Sequence[tuple[str, Callable[[], Exhibit | None]]]


class Page(NamedTuple):
    title: str
    subtitle: str
    answers: Sequence[Answer]
    sections: Sequence[Section]


def _made(title: str, make: Callable[[], Exhibit | None]) -> dict[str, Any] | None:
    """Whatever goes wrong with one exhibit costs only that one."""
    try:
        if (exhibit := make()) is None:
            return None
        if exhibit.plot:
            checkpoint()
        return exhibit._asdict() | {
            "title": title,
            "image": exhibit.plot and address(exhibit.plot, (5.0, exhibit.height)),
        }
    except CancelledError:
        return {"title": title, "failure": "The budget left no time for this."}
    except Exception as error:
        return {"title": title, "failure": f"This could not be made ({type(error).__name__}: {error})."}


def _inert(value: Any) -> Any:
    return "\n".join(map(printable, value.split("\n"))) if isinstance(value, str) else value


def html_of(page: Page) -> str:
    from jinja2 import Environment

    sections = [
        (one.title, list(filter(None, (_made(*exhibit) for exhibit in one.exhibits))))
        for one in page.sections
    ]
    environment = Environment(autoescape=True, finalize=_inert, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(page=page, sections=[(title, made) for title, made in sections if made])
