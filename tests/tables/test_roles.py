import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.tables.deciding import roles
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files.read import read_table

NAN = np.nan


def decide(cells, **options):
    """The schema and the features of a column `x`, in a table that has another input."""
    noise = np.random.default_rng(0).normal(size=(2, len(cells)))
    table = read_table(pl.DataFrame({"x": cells, "other": noise[0], "y": noise[1]}))
    schema = decide_schema(table, "y", **options)
    return schema, schema.matrix(table)[:, :-1]


def decide_target(cells, **options):
    table = read_table(pl.DataFrame({"x": np.sin(np.arange(len(cells))), "y": cells}))
    schema = decide_schema(table, "y", **options)
    return schema, schema.labels(table)


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([1.5, 2.5, None], "number"),
        ([3, 1, 4, 1, 5], "number"),
        (list(range(1950, 2020)), "number"),
        (list(range(1, 9)), "id"),
        (list(range(5100, 5000, -1)), "id"),
        ([f"P{n}" for n in range(30)], "id"),
        ([f"{n * 37:06}" for n in range(30)], "id"),
        ([str(10**18 + n) for n in range(30)], "id"),
        (["02134", "90210", "02134", "10001"], "category"),
        (["0", "1", "2", "3+"] * 9, "category"),
        (["1st", "2nd", "3rd"] * 9, "category"),
        (["jan", "may", "dec"] * 9, "category"),
        ([True, False, None], "category"),
        (["x", None, "x"], "category"),
        ([1, None, 1], "category"),
        ([f"the {n} cats sat on a mat" for n in range(30)], "text"),
        (["I do not agree with this", "I agree with this in part"] * 15, "category"),
        ([7, 7, 7], "constant"),
        (["a", "A ", "a"], "constant"),
        ([None, None, None], "constant"),
        (["NA", "", "?"], "constant"),
        ([NAN, np.inf, None], "constant"),
        ([dt.date(2024, 1, 31)] * 3, "constant"),
        ([20240131, 20240201, 20240315], "date"),
    ],
)
def test_a_column_gets_the_role_that_its_cells_suggest(cells, role):
    assert decide(cells)[0].roles["x"] == role


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "1.200", "0,5"], [1234.5, 1200, 0.5]),
        (["1'234.5", "1 200", "12,34,567"], [1234.5, 1200, 1234567]),
        (["$5", "-$1.50", "$-2", "($3.00)", "4-", " $ 6 "], [5, -1.5, -2, -3, -4, 6]),
        (["5,5 €", "\u22121 €", "3"], [5.5, -1, 3]),
        (["12%", "7.5 %", "-"], [12, 7.5, NAN]),
        (["12 kg", "3kg", "4 KG", "500 g", "7"], [12, 3, 4, NAN, 7]),
        (["1e39", "1" + "0" * 39, "-1e300", "inf", "07"], [1e39, 1e39, -1e100, NAN, 7]),
        (["\uff11\uff12", "3.", ".5", "None"], [12, 3, 0.5, NAN]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, values):
    np.testing.assert_array_equal(decide(cells)[1][:, 0], values)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=3, max_size=9, unique=True),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amount_is_read_in_any_convention(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert decide(cells, roles={"x": "number"})[1][:, 0].tolist() == [amount / 100 for amount in cents]


def test_words_among_numbers_are_missing_and_told():
    schema, X = decide([f"{n}.5" for n in range(30)] + ["<1", "<1", "pending"])
    assert np.isnan(X[:, 0]).tolist() == [False] * 30 + [True] * 3
    assert schema.notes == ("Column 'x' has 3 cells with no number, read as missing: '<1', 'pending'.",)


def test_an_ambiguous_separator_is_told():
    schema, X = decide(["1,234", "950", "12,500"])
    assert X[:, 0].tolist() == [1234, 950, 12500]
    assert "'1,234' could mean two numbers and is read as 1234" in schema.notes[0]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;y\n1.234;0,5\n950;1,5\n12.500;7,25\n", [1234, 950, 12500]),
        ("x;y\n1.234;5\n950;1\n12.500;7\n", [1234, 950, 12500]),
        ("x;y\n1.234;0.5\n950;1.5\n12.500;7.25\n", [1.234, 950, 12.5]),
        ("x;y\n1,234;5\n2,500;1\n3,125;7\n", [1.234, 2.5, 3.125]),
        ("x,y\n1.234,5\n2.500,1\n3.125,7\n", [1.234, 2.5, 3.125]),
    ],
)
def test_the_rest_of_the_file_settles_the_decimal_mark(save, text, values):
    table = read_table(save(text))
    assert decide_schema(table, "y").matrix(table)[:, 0].tolist() == values


MOMENTS = [dt.datetime(2024, 1, 31, 15, 30), dt.datetime(2023, 2, 3, 0, 5), dt.datetime(1999, 9, 1, 12, 0)]


@pytest.mark.parametrize(
    "clock", ["", " %H:%M", " %H:%M:%S.000", " %I:%M %p", "T%H:%M:%SZ", " %H:%M:%S +0000"]
)
@pytest.mark.parametrize(
    "day",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y"],
)
def test_dates_give_the_same_features_in_any_spelling(day, clock):
    schema, X = decide([moment.strftime(day + clock) for moment in MOMENTS])
    hours = [15.5, 5 / 60, 12] if clock else [0, 0, 0]
    days = np.array([19753, 19391, 10835]) + np.divide(hours, 24)
    expected = np.column_stack([days, [1, 2, 9], [3, 5, 3], hours])
    assert [f.name for f in schema.features][:3] == ["x (days)", "x (month)", "x (weekday)"]
    np.testing.assert_allclose(X, expected[:, : 4 if clock else 3], rtol=1e-14)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01", "2024-04"],
        ["Jan 2024", "April 2024"],
        ["Jan-24", "Apr-24"],
        ["2024 Q1", "2024Q2"],
        ["1/2024", "4/2024"],
    ],
)
def test_months_and_quarters_are_dates(cells):
    assert decide(cells * 2)[1][:2, 0].tolist() == [19723, 19814]


def test_a_time_zone_is_converted_to_utc():
    X = decide(["2024-01-31T01:00:00+02:00", "2024-01-31T01:00:00-05:00", "2024-01-31 03:00:00"])[1]
    assert X[:, -1].tolist() == [23, 6, 3]


def test_an_ambiguous_order_of_day_and_month_is_told_and_can_be_stated():
    cells = ["03/02/2024", "01/05/2024", "04/07/2024"]
    schema, X = decide(cells, roles={"x": "date:mdy"})
    assert (X[:, 1].tolist(), schema.notes) == ([3, 1, 4], ())
    schema, X = decide(cells)
    assert X[:, 1].tolist() == [2, 5, 7]
    assert "read day first" in schema.notes[0]


def test_dates_in_both_orders_are_refused():
    with pytest.raises(InputError, match="'01/02/2024', which could be day first or month first"):
        decide(["31/01/2024", "01/31/2024", "01/02/2024"])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Yes", "yes ", "Yes", "No", "N/A", "None"], ("No", "None", "Yes")),
        (["EU", "NA", "AS", "EU", None], ("AS", "EU", "NA")),
        (["AA", "Aa", "aa"] * 2, ("AA", "Aa", "aa")),
        (["M", "m", "M", "F", "f", "F"], ("F", "M")),
    ],
)
def test_spellings_of_one_category_are_merged_and_others_kept(cells, levels):
    assert decide(cells)[0].features[0].levels == levels


def test_only_the_commonest_categories_are_kept(monkeypatch):
    monkeypatch.setattr(roles, "MAX_LEVELS", 2)
    assert decide(list("aabccc"))[1][:, 0].tolist() == [0, 0, -1, 1, 1, 1]


def test_the_user_can_override_a_role():
    assert decide([20, 3, 20, 100], roles={"X": "category"})[0].features[0].levels == ("3", "20", "100")
    assert decide([1, 2, 3], roles={"x": "number"})[1].tolist() == [[1], [2], [3]]
    assert decide([1.5, 2, 3], drop=["x"])[0].roles["x"] == "dropped"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"drop": ["othre"]}, "Did you mean 'other'"),
        ({"drop": ["y"]}, "is the target"),
        ({"drop": ["x", "other"]}, "no column of numbers"),
        ({"roles": {"x": "colour"}}, "not a role"),
        ({"roles": {"x": "number"}}, "holds no numbers"),
        ({"roles": {"x": "date"}}, "holds no dates"),
        ({"task": "ranking"}, "not a task"),
    ],
)
def test_a_wrong_option_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        decide(["a", "b", "a"], **options)


def test_a_counter_is_an_input_when_there_is_no_other():
    table = read_table(pl.DataFrame({"x": range(60), "y": np.sin(np.arange(60))}))
    assert decide_schema(table, "y").roles["x"] == "number"


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        ([True, False, None], (False, True), [1, 0, NAN]),
        ([10, 2, 10], (2, 10), [1, 0, 1]),
        ([1.0, 0.0, np.inf, NAN], (0, 1), [1, 0, NAN, NAN]),
        ([0.5, 1.5, 0.5], (0.5, 1.5), [0, 1, 0]),
        (["1", "0", "1"], ("0", "1"), [1, 0, 1]),
        (["b", "a", "B ", "b", "?", "lone"], ("a", "b", "lone"), [1, 0, 1, 1, NAN, 2]),
        ([0, 1, 2] * 3, (0, 1, 2), [0, 1, 2] * 3),
        ([0, 100, 250] * 3, None, [0, 100, 250] * 3),
        ([1.5, 2.5, -np.inf, 4.0], None, [1.5, 2.5, NAN, 4]),
        (["$1,200.50", "$3", "n/a", "$7"], None, [1200.5, 3, NAN, 7]),
    ],
)
def test_the_target_keeps_the_type_that_the_user_gave_it(cells, classes, labels):
    schema, found = decide_target(cells)
    assert repr(schema.classes) == repr(classes)
    assert schema.task == ("classification" if classes else "regression")
    np.testing.assert_array_equal(found, labels)


def test_the_task_can_be_stated():
    assert decide_target([0, 1, 2] * 3, task="regression")[0].classes is None
    assert decide_target(["007", "012", "100"], task="regression")[1].tolist() == [7, 12, 100]
    assert decide_target([0, 100, 250], task="classification")[0].classes == (0, 100, 250)


@pytest.mark.parametrize(
    ("cells", "task", "cause"),
    [
        (["a", "A", None], None, "in every row"),
        ([2.5, 2.5, np.inf], None, "is 2.5 in every row"),
        ([None, None], None, "no values"),
        (["a", "b"], "regression", "regression needs numbers"),
        ([f"n{n}" for n in range(40)], None, "too many"),
        ([n / 7 for n in range(40)], "classification", "--task regression"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(cells, task, cause):
    with pytest.raises(InputError, match=cause):
        decide_target(cells, task=task)
