import base64
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import foldwise as fw
from foldwise.diagnostics.agreement import Agreement
from foldwise.stats.intervals import figures

NASTY = [
    "<script>alert(1)</script>",
    r"$\frac{1}{$ and $x^2$",
    '"><img src=x onerror=alert(1)>',
    "_{{7*7}}\x1b[2J\u202e",
    "列名" + "W" * 300,
]


def numbers(rng):
    X = rng.normal(size=(300, 3))
    kind = rng.integers(5, size=300)
    table = pl.DataFrame(X, NASTY[:3]).with_columns(pl.Series(NASTY[3], np.array(NASTY)[kind]))
    return fw.fit_table(
        table.with_columns(pl.Series(NASTY[4], X.sum(axis=1) + 3 * kind + rng.normal(size=300))),
        NASTY[4],
        effort="quick",
    )


def fifty_classes(rng):
    labels, names = np.arange(600) % 50, [*NASTY, *(f"class {n}" for n in range(45))]
    X = rng.normal(size=(50, 4))[labels] + 0.4 * rng.normal(size=(600, 4))
    return fw.fit_table(
        pl.DataFrame(X).with_columns(y=np.array(names)[labels]), "y", effort="quick", metric="accuracy"
    )


def many_columns(rng):
    X = rng.normal(size=(120, 500))
    table = pl.DataFrame(X, [f"a_rather_long_name_for_measurement_number_{n}" for n in range(500)])
    return fw.fit_table(table.with_columns(y=X[:, 0] + 0.3 * rng.normal(size=120) > 0), "y", effort="quick")


def leaky(rng):
    x, sold = rng.normal(size=300), rng.random(300) < 0.4
    return fw.fit_table(
        pl.DataFrame({"x": x + sold, "paid": np.where(sold, rng.random(300), np.nan), "sold": sold}),
        "sold",
        effort="quick",
    )


def noise_in_time(rng):
    table = pl.DataFrame({"week": np.arange(24), "x": rng.normal(size=24), "y": rng.normal(size=24)})
    return fw.fit_table(table, "y", time="week", effort="quick", metric="r2")


def explored(rng):
    kind = rng.integers(3, size=300)
    X = rng.normal(size=(300, 3)) + 9 * np.eye(3)[kind]
    X[0] = 40
    return fw.explore_table(
        pl.DataFrame(X, NASTY[:3]).with_columns(pl.Series(NASTY[4], np.array(NASTY)[kind]))
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A case's result and its report's path."""
    found = {}

    def made(case):
        if case not in found:
            found[case] = case(np.random.default_rng(0)), tmp_path_factory.mktemp("report") / "report.html"
            found[case][0].save_report(found[case][1])
        return found[case]

    return made


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


CASES = [numbers, fifty_classes, many_columns, leaky, noise_in_time, explored]


@pytest.mark.parametrize("case", CASES)
def test_a_report_is_small_whole_and_inert(case, made):
    page = made(case)[1].read_text("utf-8")
    assert len(page.encode()) < 2_000_000
    assert re.findall(r'failure">(.*)', page) == []
    assert not re.search(r"<script|<img src=x|[\x1b\u202e]|https?:", page)


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("case", CASES)
def test_in_a_browser_it_asks_for_nothing_and_fits_the_screen(case, width, made, browser):
    page, events, address = (
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        made(case)[1].as_uri(),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on(
        "request", lambda request: request.url.startswith(("data:", address)) or events.append(request.url)
    )
    page.goto(address)
    assert events == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert (
        page.evaluate("[...document.images].map(one => one.naturalWidth > 0 && one.alt.length > 15)").count(
            True
        )
        == page.locator("img").count()
        >= 3
    )
    if width == 1280:
        assert page.evaluate("document.querySelector('.answers').getBoundingClientRect().bottom") < 800
    page.close()


def test_markup_and_tex_in_names_stay_text_in_the_figures(made):
    drawings = re.findall(r'svg\+xml;base64,([^"]*)', made(numbers)[1].read_text("utf-8"))
    texts = {
        text.strip() for one in drawings for text in ElementTree.fromstring(base64.b64decode(one)).itertext()
    }
    assert set(NASTY[:2]) <= texts


def test_the_first_screen_has_the_estimate_the_baseline_and_the_leak_beside_it(made):
    study, path = made(numbers)
    first = path.read_text("utf-8").partition('class="exhibits"')[0]
    assert all(figure in first for figure in figures(study.estimate))
    assert "Always guessing the average" in first
    assert re.search(
        r'Right about[^\n]*\n *<p class="doubt"[^\n]*paid may give the answer away',
        made(leaky)[1].read_text("utf-8"),
    )


def test_the_code_in_the_report_repeats_the_run(made):
    study = made(noise_in_time)[0]
    code = study.page().sections[-1].exhibits[-1][1]().code.rpartition("\n")[0]
    scope = {
        "table": pl.DataFrame(
            {"week": np.arange(24), "x": study.features.matrix[:, -1], "y": study.sweep.setting.sample.y}
        )
    }
    exec(code, scope)
    assert scope["found"].summary() == study.summary()


def test_the_words_that_tell_the_classes_apart_are_named(rng):
    liked, filler = rng.random(200) < 0.5, rng.choice([f"word{n}" for n in range(60)], (200, 5))
    reviews = [" ".join(words) + " superb" * int(good) for words, good in zip(filler, liked, strict=True)]
    study = fw.fit_table(pl.DataFrame({"review": reviews, "liked": liked}), "liked", effort="quick")
    exhibit = dict(study.page().sections[2].exhibits)["Telling words"]()
    assert "review has “superb”, the share of “liked = True” is 100 points higher" in exhibit.sentence
    assert [label.get_text() for label in exhibit.plot(Figure().subplots()).get_yticklabels()] == ["superb"]
    row, *_, cells = dict(study.page().sections[1].exhibits)["The worst rows"]().table[1]
    assert cells == f"review “{reviews[int(row) - 1]}”"


def test_a_figure_that_fails_costs_neither_the_model_nor_the_rest(made, monkeypatch, tmp_path):
    monkeypatch.setattr(Agreement, "plot", lambda self, ax: 1 / 0)
    study, path = made(numbers)
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("could not be made (ZeroDivisionError") == 1
    assert page.count("<img alt") == path.read_text("utf-8").count("<img alt") - 1
    assert fw.load(tmp_path / "model.fw").estimate == study.estimate


def test_with_no_time_left_the_answers_stand_without_figures(made, tmp_path):
    made(numbers)[0].save_report(tmp_path / "report.html", budget=1e-9)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("Typically off by" in page, "<img alt" in page, "left no time" in page) == (True, False, True)


def test_results_show_themselves_in_a_notebook(made):
    study = made(leaky)[0]
    shown = [
        study,
        study.sweep,
        study.checks.importance,
        study.checks.calibration,
        fw.confusion(study.sweep),
        made(explored)[0],
    ]
    assert all('src="data:image/svg+xml' in one._repr_html_() for one in shown)
    assert "<script" not in made(numbers)[0].sweep._repr_html_() + made(numbers)[0]._repr_html_()
