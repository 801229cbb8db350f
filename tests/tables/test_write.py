import csv

import polars as pl
import pytest

from foldwise.core.errors import InputError
from foldwise.tables.files.read import read_table
from foldwise.tables.files.write import write_table


def written(frame, path):
    write_table(frame, path)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r=1"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_formula_stays_text(tmp_path, text, dtype):
    assert written(pl.Series(text, [text], dtype).to_frame(), tmp_path / "out.csv") == [["'" + text]] * 2


def test_numbers_and_other_text_are_written_as_they_are(tmp_path):
    frame = pl.DataFrame({"a": ["-5", "007", 'é, "x"', "-", None], "b": [-1.5, 0.1, 1e39, None, 2.0]})
    rows = [["a", "b"], ["-5", "-1.5"], ["007", "0.1"], ['é, "x"', "1e+39"], ["-", ""], ["", "2.0"]]
    assert written(frame, tmp_path / "out.csv") == rows


@pytest.mark.parametrize(
    ("given", "name", "expected"),
    [
        ("a,b\n1.5,2\n", "out.csv", "x,y\n0.25,z\n"),
        ("a;b\n1,5;2\n", "out.csv", "x;y\n0,25;z\n"),
        ("a;b\n1;2\n", "out.csv", "x;y\n0,25;z\n"),
        ("a;b\n1.5;2\n", "out.csv", "x;y\n0.25;z\n"),
        ("a\tb\n1.5\t2\n", "out.csv", "x,y\n0.25,z\n"),
        ("a\tb\n1,5\t2\n", "out.tsv", "x\ty\n0,25\tz\n"),
        ("\ufeffa,b\n1.5,2\n", "out.csv", "x,y\n0.25,z\n"),
    ],
)
def test_the_separator_and_decimal_mark_follow_the_input(tmp_path, given, name, expected):
    (tmp_path / "in.csv").write_text(given, "utf-8")
    write_table(pl.DataFrame({"x": [0.25], "y": ["z"]}), tmp_path / name, read_table(tmp_path / "in.csv"))
    assert (tmp_path / name).read_text("utf-8") == expected


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(pl.DataFrame, "write_csv", lambda _, file, **options: file.write(b"half") / 0)
    (path := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        write_table(pl.DataFrame({"a": [1]}), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "earlier")]


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path)
