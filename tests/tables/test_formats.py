import datetime as dt
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from foldwise.core.errors import InputError
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files.read import read_table

COLUMNS = {
    "kind": ["a", "b", None, "a"],
    "size": [1.5, None, 3.0, 1.234],
    "paid": [True, False, None, True],
    "y": [1.5, 2.5, 7.0, 4.0],
}
MATRIX = [[0, 1.5, 1], [1, np.nan, 0], [np.nan, 3, np.nan], [0, 1.234, 1]]
ROWS = [
    list(COLUMNS),
    ["a", 1.5, "TRUE", 1.5],
    ["b", None, "FALSE", 2.5],
    [None, 3, None, 7],
    ["a", 1.234, "TRUE", 4],
]


def matrix(source, **options):
    table = read_table(source, **options)
    return decide_schema(table, "y").matrix(table)


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns, index=[7, 7, 1, 0]).astype({"kind": "category"}),
    ],
)
def test_every_kind_of_frame_gives_the_same_matrix(make):
    np.testing.assert_array_equal(matrix(make(COLUMNS)), MATRIX)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson", "write_json", "write_csv", "write_ipc"])
def test_a_file_is_known_by_its_content(tmp_path, writer):
    getattr(pl.DataFrame(COLUMNS), writer)(path := tmp_path / "data [1].bin")
    np.testing.assert_array_equal(matrix(path), MATRIX)


def test_json_lines_may_hold_the_nan_that_python_writes(save):
    table = read_table(save('{"a": NaN, "b": "NaN, too"}\n{"a": 1.5, "b": "x", "c": -Infinity}\n'))
    assert table.frame.rows() == [(None, "NaN, too", None), (1.5, "x", None)]


def test_a_pandas_frame_needs_no_pyarrow():
    program = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from foldwise.tables.files.read import read_table
frame = pd.DataFrame({"s": ["a", None], "c": pd.Categorical([3, None]), "i": pd.array([1, None]), 5: ["x", 2],
                      "t": pd.to_datetime(["2024-01-31 01:00+01:00", None])})
assert str(read_table(frame).frame.row(0)) == "('a', '3', 1, 'x', datetime.datetime(2024, 1, 31, 0, 0))"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_unusual_types_become_numbers_or_text():
    frame = pl.DataFrame(
        {
            "wait": [dt.timedelta(minutes=1)],
            "price": [decimal.Decimal("1.25")],
            "tags": [[1, 2]],
            "none": [None],
        }
    )
    assert read_table(frame).frame.row(0) == (60.0, 1.25, "[1, 2]", None)


def test_something_that_is_no_table_is_refused():
    with pytest.raises(InputError, match="from ndarray"):
        read_table(np.zeros((3, 2)))


def test_the_first_sheet_with_a_table_is_read_and_the_others_named(save_workbook):
    path = save_workbook(
        About=[["Notes"]], Data=[["A title"], [], *ROWS], Other=[["x", "y"], [1, 5.5], [4, 2], [2, 3]]
    )
    np.testing.assert_array_equal(matrix(path), MATRIX)
    assert "'About', 'Other'" in read_table(path).notes[0]
    assert matrix(path, sheet="other").tolist() == matrix(path, sheet=3).tolist() == [[1], [4], [2]]
    with pytest.raises(InputError, match="Its sheets are 'About', 'Data', 'Other'"):
        read_table(path, sheet="Totals")


def test_a_number_cell_keeps_its_value_beside_typed_decimal_commas(save_workbook):
    path = save_workbook(Data=[["x", "y"], ["2,5", 1.5], [1.234, 2.5], ["7,25", 4]])
    assert matrix(path).tolist() == [[2.5], [1.234], [7.25]]


def test_a_damaged_workbook_is_refused(save_workbook, save):
    with pytest.raises(InputError, match="Cannot"):
        read_table(save(save_workbook(Data=ROWS).read_bytes()[:-200], "cut.xlsx"))


def test_a_cell_in_the_far_corner_is_refused_before_the_sheet_is_filled(save_workbook):
    with pytest.raises(InputError, match="Cell limit exceeded"):
        read_table(save_workbook(Data={"A1": "x", "XFD1048576": 1}))


def test_arff_keeps_its_names_and_its_nominal_columns(save):
    header = "% remark\n@RELATION r\n@attribute 'a b' {1,2}\n@attribute w string\n@ATTRIBUTE y real\n@data\n"
    table = read_table(save(header + "1,'x, y',2.5\n% remark\n2, 'it\\'s', ?\n\n1,'x, y',4\n2,z,5\n"))
    assert table.frame.rows()[:2] == [("1", "x, y", 2.5), ("2", "it's", None)]
    assert decide_schema(table, "y").roles["a b"] == "category"
    with pytest.raises(InputError, match=r"Line 8 .* 2 values for 3"):
        read_table(save(header + "1,x,2\n1,x\n"))
