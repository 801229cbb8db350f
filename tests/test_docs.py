import re
import shlex
from pathlib import Path

import pytest

import foldwise as fw
from foldwise.stats.metrics import METRICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_a_pages_examples_run_and_print(page, run, capsys):
    """Python blocks share their names. In a block marked sh, every line is a command of foldwise's."""
    names, printed = {}, ""
    for language, code in re.findall(r"(?s)```(python|sh)\n(.*?)```", page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for program, *arguments in (
            shlex.split(line, comments=True) for line in code.splitlines() if language == "sh"
        ):
            printed += capsys.readouterr().out
            status, _, errors = run(*arguments)
            assert (program, status) == ("foldwise", 0), errors
    assert printed + capsys.readouterr().out


def test_the_reference_lists_every_public_name_and_metric():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*fw.__all__, *(metric.name for metric in METRICS)} - {"__version__"} <= listed


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text("utf-8"))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]+\.md)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / name).read_text("utf-8"))
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
