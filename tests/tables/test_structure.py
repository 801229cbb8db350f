import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from foldwise.core.errors import InputError
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.deciding.structure import find_structure
from foldwise.tables.files.read import read_table

START = np.datetime64("2020-01-01")


def structure(frame, drop=(), **stated):
    table = read_table(frame)
    return find_structure(table, decide_schema(table, "y", drop=drop), **stated)


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=0)


def visits(rng, people=40, each=6):
    """People with a fixed age and sex, and a level of their own in the target."""
    who = np.repeat(np.arange(people), each)
    columns = {
        "who": who + 1,
        "age": rng.integers(20, 80, people)[who],
        "sex": rng.choice(["f", "m"], people)[who],
    }
    x = rng.normal(size=len(who))
    return pl.DataFrame(columns | {"x": x, "y": 2 * rng.normal(size=people)[who] + x})


def series(rng, rows=300):
    y = lfilter([1], [1, -0.8], rng.normal(size=rows))
    return pl.DataFrame({"when": START + np.arange(rows), "x": rng.normal(size=rows), "y": y})


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        shuffled,
        lambda frame: frame.drop("age", "sex"),
        lambda frame: shuffled(frame.drop("age", "sex")).with_columns(
            who="P" + pl.col("who").cast(pl.String)
        ),
        lambda frame: shuffled(frame).with_columns(who=(pl.col("who").hash() % 10**9)),
        lambda frame: frame.with_columns(y=pl.col("y") > 0),
        lambda frame: frame.with_columns(seen=START + np.random.default_rng(0).integers(900, size=240)).sort(
            "who", "seen"
        ),
    ],
    ids=[
        "sorted",
        "shuffled",
        "no fixed columns",
        "labels",
        "arbitrary numbers",
        "classes",
        "dates of visits",
    ],
)
def test_repeated_entities_are_found(rng, change):
    frame = change(visits(rng))
    found = structure(frame)
    assert (found.kind, found.column) == ("grouped", "who")
    assert len(set(zip(found.keys, frame["who"], strict=True))) == len(set(found.keys)) == 40
    assert "--group none" in found.message


@pytest.mark.parametrize(("people", "each"), [(20_000, 2), (30, 1_000)])
def test_entities_are_found_in_a_table_that_is_sampled(rng, people, each):
    assert structure(shuffled(visits(rng, people, each))).column == "who"


def test_dropping_a_column_does_not_unrelate_the_rows(rng):
    assert structure(visits(rng), drop=["who"]).column == "who"
    assert structure(series(rng), drop=["when"]).column == "when"


@pytest.mark.parametrize("order", ["x", "town", "age", "y"])
def test_ordinary_categories_and_quantities_are_not_entities(rng, order):
    town, age = rng.integers(30, size=900), rng.integers(18, 70, 900)
    names = np.array([a + b for a in "ABCDEF" for b in "aeiou"])
    columns = {
        "town": names[town],
        "region": names[town // 6],
        "age": age,
        "squared": age**2,
        "old": age > 50,
    }
    y = rng.normal(size=30)[town] + np.sin(age / 9) + rng.normal(size=900)
    assert (
        structure(pl.DataFrame(columns | {"x": rng.normal(size=900), "y": y}).sort(order)).kind
        == "independent"
    )


def test_copies_of_rows_do_not_make_an_entity(rng):
    frame = pl.DataFrame(
        {
            "a": rng.integers(100, 999, 200),
            "b": rng.normal(size=200),
            "c": rng.normal(size=200),
            "y": rng.normal(size=200),
        }
    )
    assert structure(pl.concat([frame] * 3)).kind == "independent"


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        shuffled,
        pl.DataFrame.reverse,
        lambda frame: frame.with_columns(pl.col("when").dt.strftime("%d/%m/%Y")),
        lambda frame: frame.with_columns(pl.col("when").dt.epoch("s")),
        lambda frame: frame.with_columns(when=1700 + pl.int_range(300)),
        lambda frame: frame.with_columns(y=pl.col("y") > 0),
    ],
    ids=["sorted", "shuffled", "newest first", "text", "timestamps", "years", "classes"],
)
def test_dependence_in_time_is_found(rng, change):
    frame = change(series(rng).with_columns(x=pl.col("x") + 100 * pl.int_range(300)))
    found = structure(frame)
    assert (found.kind, found.column) == ("time", "when")
    np.testing.assert_array_equal(np.argsort(found.keys), frame["x"].arg_sort())
    assert "--time none" in found.message


def test_a_date_that_repeats_is_time_and_not_an_entity(rng):
    day = np.repeat(np.arange(60), 10)
    frame = pl.DataFrame({"when": START + day, "rain": rng.normal(size=60)[day]})
    frame = frame.with_columns(y=rng.normal(size=60)[day] + rng.normal(size=600))
    found = structure(frame)
    assert (found.kind, len(set(found.keys))) == ("time", 60)
    assert structure(frame, time="none").kind == "independent"


def test_years_are_refined_by_their_months(rng):
    month = np.arange(48)
    frame = pl.DataFrame({"a": 2020 + month // 12, "b": month % 12 + 1, "y": month + rng.normal(size=48)})
    np.testing.assert_allclose(structure(frame).keys, 2020 + month / 12)


@pytest.mark.parametrize("order", ["x", "when"])
def test_a_date_of_birth_is_no_reason_for_time_order(rng, order):
    days = rng.integers(25_000, size=800)
    frame = pl.DataFrame(
        {"when": START - days, "x": rng.normal(size=800), "y": days / 3_000 + rng.normal(size=800)}
    )
    assert structure(frame.sort(order)).kind == "independent"


def test_independent_rows_in_date_order_seldom_raise_an_alarm(rng):
    kinds = [structure(series(rng, 100).with_columns(y=rng.normal(size=100))).kind for _ in range(50)]
    assert kinds.count("independent") >= 49


def test_what_the_user_states_comes_first(rng):
    frame = series(rng).with_columns(site=pl.Series(["a", "A ", "b", None] * 75))
    found = structure(frame, group="SITE")
    assert (found.kind, found.column, found.keys[:8].tolist()) == (
        "grouped",
        "site",
        [0, 0, 1, 2, 0, 0, 1, 3],
    )
    np.testing.assert_array_equal(structure(frame, time="x").keys, frame["x"])
    assert structure(frame, time="none").keys is None
    assert structure(visits(rng), group="none").kind == "independent"


def test_rows_with_no_time_count_as_the_earliest(rng):
    frame = series(rng)
    frame[200, "when"] = None
    found = structure(frame)
    assert found.keys[200] == found.keys[0]


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"group": "whoo"}, "Did you mean 'who'"),
        ({"group": "y"}, "names the target"),
        ({"group": "same"}, "groups need two"),
        ({"time": "sex"}, "time order"),
        ({"time": "x", "group": "who"}, "only one"),
    ],
)
def test_a_statement_that_cannot_hold_is_refused(rng, stated, cause):
    with pytest.raises(InputError, match=cause):
        structure(visits(rng).with_columns(same=1), **stated)
