import numpy as np
import polars as pl
import pytest

from foldwise.tables.deciding.leaks import find_leaks
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files.read import read_table

ROWS = 400


def leaks(y, **columns):
    """The leaks among `columns`, beside two honest predictors."""
    rng = np.random.default_rng(1)
    honest = {f"honest {n}": y + rng.normal(size=len(y)) * np.std(y * 1.0) for n in range(2)}
    table = read_table(pl.DataFrame(honest | columns | {"y": y}))
    return find_leaks(table, decide_schema(table, "y"))


def named(y, **columns):
    return [leak.columns for leak in leaks(y, **columns)]


def test_a_function_of_the_target_is_a_leak(rng):
    y = rng.lognormal(size=ROWS)
    bands = np.array(["low", "mid", "high"])[np.digitize(y, [0.5, 2])]
    assert named(y, log=np.log(y), rounded=y.round(1), band=bands) == [("log",), ("rounded",), ("band",)]


@pytest.mark.parametrize("share", [0.5, 0.08])
def test_a_column_that_marks_the_class_is_a_leak(rng, share):
    y = rng.random(ROWS) < share
    columns = {
        "status": np.where(y, rng.choice(["gone", "left"], ROWS), "here"),
        "score": y + rng.random(ROWS),
        "refund": y * rng.lognormal(size=ROWS),
        "reason": np.where(y, rng.normal(size=ROWS), np.nan),
    }
    assert named(y, **columns) == [(name,) for name in columns]


def test_a_column_that_only_one_class_has_is_a_leak(rng):
    y = rng.random(ROWS) < 0.5
    (leak,) = leaks(y, **{"found on": np.where(y & (rng.random(ROWS) < 0.3), rng.normal(size=ROWS), np.nan)})
    assert "only where 'y' is True" in leak.message
    assert "--drop 'found on'" in leak.message


def test_a_date_that_is_filled_in_afterwards_is_a_leak(rng):
    y = rng.random(ROWS) < 0.3
    left = np.where(y, np.datetime64("2024-01-01") + rng.integers(300, size=ROWS), np.datetime64("NaT"))
    assert named(y, left=left) == [("left",)]


def test_sums_differences_and_products_are_leaks(rng):
    a, b, c = rng.lognormal(size=(3, ROWS))
    start = rng.normal(size=ROWS) * 1e4
    gappy = np.where(rng.random(ROWS) < 0.1, np.nan, c)
    assert "'a' + 'b' + 'c'" in leaks((a + b + c).round(2), a=a, b=b, c=gappy)[0].message
    assert "'end' - 'start'" in leaks(a, start=start, end=start + a, b=b)[0].message
    assert "'a' * 'b'" in leaks(a * b, a=a, b=b, c=c)[0].message
    assert named(2 * a - 3 * b, a=a, b=b, c=c) == [("a", "b")]


def test_a_sum_with_a_few_typing_errors_is_still_a_leak(rng):
    a, b = rng.integers(100, size=(2, ROWS))
    y = a + b
    y[:4] += 90
    assert named(y, a=a, b=b) == [("a", "b")]


def test_a_sum_is_found_among_many_columns(rng):
    X = rng.normal(size=(150, 600))
    assert named(X[:, 7] + X[:, 500], **{f"x{n}": column for n, column in enumerate(X.T)}) == [("x7", "x500")]


def test_a_good_model_is_not_a_leak(rng):
    a, b = rng.normal(size=(2, ROWS))
    assert named(2 * a - 3 * b + 0.05 * rng.normal(size=ROWS), a=a, b=b) == []
    assert named(a + 0.3 * rng.normal(size=ROWS) > 0, a=a, b=b) == []


@pytest.mark.parametrize("rows", [20, 40, 100])
def test_chance_gives_no_leak_in_a_wide_table(rng, rows):
    columns = {f"x{n}": column for n, column in enumerate(rng.normal(size=(500, rows)))}
    assert named(rng.normal(size=rows), **columns) == named(rng.random(rows) < 0.5, **columns) == []


def test_a_persons_weight_does_not_give_away_a_repeated_diagnosis(rng):
    who = np.repeat(np.arange(50), 30)
    assert named((rng.random(50) < 0.5)[who], weight=rng.normal(size=50)[who]) == []


def test_the_only_input_is_not_a_leak(rng):
    table = read_table(pl.DataFrame({"x": (x := rng.normal(size=ROWS)), "y": x**3}))
    assert find_leaks(table, decide_schema(table, "y")) == []
