import copy
import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files.read import read_table
from foldwise.tables.schema import Schema

HEADER = "id;zip;price;day;y\n"
LINES = [
    "1;02134;1.200 €;01/02/2024;no\n",
    "2;90210;7,5 €;31/01/2024;yes\n",
    "3;02134;;02/03/2024;no\n",
    "4;10001;950 €;;yes\n",
]
MATRIX = np.array(
    [
        [0, 1200, 19754, 2, 4],
        [2, 7.5, 19753, 1, 3],
        [0, np.nan, 19784, 3, 6],
        [1, 950, np.nan, np.nan, np.nan],
    ]
)
# Saved models hold this form, so it must load for ever.
STORED = {
    "task": "classification",
    "classes": ["no", "yes"],
    "columns": [
        {"name": "id", "role": "id"},
        {"name": "zip", "role": "category", "levels": ["02134", "10001", "90210"]},
        {"name": "price", "role": "number", "decimal": ",", "unit": "€"},
        {"name": "day", "role": "date", "order": "dmy", "parts": ["days", "month", "weekday"]},
        {"name": "y", "role": "target"},
    ],
}
SCHEMA = Schema.from_json(STORED)


def frame(**columns):
    return read_table(pl.DataFrame(columns))


def test_the_stored_form_is_the_one_that_fitting_gives(save):
    schema = decide_schema(read_table(save(HEADER + "".join(LINES))), "y")
    assert json.loads(json.dumps(schema.to_json())) == STORED
    assert schema == SCHEMA


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("rows", [[0], [1], [2], [3], [3, 2, 1, 0]])
def test_a_row_gives_the_same_features_alone_as_among_others(save, header, rows):
    table = read_table(save(header + "".join(LINES[row] for row in rows)), like=SCHEMA)
    np.testing.assert_array_equal(SCHEMA.matrix(table), MATRIX[rows])


def test_a_typed_frame_gives_the_same_features_as_the_file():
    table = frame(day=[dt.date(2024, 2, 1), dt.date(2024, 1, 31)], Price=[1200.0, 7.5], zip=[2134.0, 90210.0])
    np.testing.assert_array_equal(SCHEMA.matrix(table), MATRIX[:2])


def test_what_is_new_is_encoded_and_told():
    table = frame(zip=["99999", None], price=["ask", "5 $"], day=["soon", None])
    np.testing.assert_array_equal(SCHEMA.matrix(table), [[-1] + [np.nan] * 4, [np.nan] * 5])
    told = SCHEMA.surprises(table)
    assert [sentence.rpartition(": ")[2] for sentence in told] == ["'99999'.", "'ask', '5 $'.", "'soon'."]


def test_columns_of_nothing_but_missing_values_work():
    assert np.isnan(SCHEMA.matrix(frame(zip=[np.nan], price=[None], day=[np.nan]))).all()


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match=r"needs: 'price'\. It has 'cost'"):
        SCHEMA.matrix(frame(zip=["02134"], cost=[1], day=["2024-01-31"]))


def test_a_file_in_the_other_convention_is_refused_where_it_matters():
    assert SCHEMA.matrix(frame(zip=["02134"], price=["7.5"], day=["01/31/2024"]))[0, 1:3].tolist() == [
        7.5,
        19753,
    ]
    with pytest.raises(InputError, match=r"'1\.200' could mean two numbers"):
        SCHEMA.matrix(frame(zip=["1", "2"], price=["7.5", "1.200"], day=[None, None]))
    with pytest.raises(InputError, match="'01/02/2024', which could be"):
        SCHEMA.matrix(frame(zip=["1", "2"], price=[1, 2], day=["01/31/2024", "01/02/2024"]))


def test_labels_match_across_trivial_differences_and_others_are_named():
    np.testing.assert_array_equal(SCHEMA.labels(frame(y=["YES", "no.", " 'yes'", "?"])), [1, 0, 1, np.nan])
    with pytest.raises(InputError, match="row 2: 'maybe'"):
        SCHEMA.labels(frame(y=["no", "maybe"]))


def test_the_matrix_does_not_depend_on_the_target(rng):
    inputs = {"kind": rng.choice(list("abc"), 50), "size": rng.normal(size=50)}
    tables = [frame(**inputs, y=y) for y in (rng.normal(size=50), rng.choice(["u", "v", "?"], 50))]
    np.testing.assert_array_equal(*(decide_schema(table, "y").matrix(table) for table in tables))


def test_a_dropped_column_is_no_longer_needed():
    schema = SCHEMA.without(["day", "zip"])
    assert schema.roles["day"] == "dropped"
    assert schema.matrix(frame(price=[3])).tolist() == [[3]]
    with pytest.raises(InputError, match="Cannot drop 'y'"):
        SCHEMA.without(["y"])


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "\ud800", "date", "target", "id", "days"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "role"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize(
    "key", ["task", "classes", "columns", "name", "role", "levels", "decimal", "unit", "order", "parts"]
)
@given(value=values, column=st.integers(0, 4))
def test_a_damaged_schema_is_refused_or_still_works(key, value, column):
    stored = copy.deepcopy(STORED)
    (stored if key in stored else stored["columns"][column])[key] = value
    try:
        schema = Schema.from_json(stored)
        X = schema.matrix(frame(**{name: ["1"] for name in schema.roles}))
    except InputError:
        return
    assert X.shape == (1, len(schema.features))
