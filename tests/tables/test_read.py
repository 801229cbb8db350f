import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files import delimited
from foldwise.tables.files.read import read_table
from foldwise.tables.values import limits

HEADER = "city,amount,rate,y\n"
BODY = "Zürich,1234.5,0.25,3\nSão Paulo,-20.75,0.5,4\nZürich,,0.125,9\nMálaga,7,0.75,15\n"
CLEAN = HEADER + BODY
MATRIX = [[2, 1234.5, 0.25], [1, -20.75, 0.5], [2, np.nan, 0.125], [0, 7, 0.75]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "padded quotes": '"' + CLEAN.strip().replace(",", '" , "').replace("\n", '" \n"') + '"',
    "single quotes": "'" + CLEAN.strip().replace(",", "','").replace("\n", "'\n'") + "'\n",
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("São Paulo", '"São Paulo"'),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-20.75", "($20.75)"),
    "stated separator": "sep=;\n" + GERMAN,
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31,,\nBy,Ann,,\n" + CLEAN,
    "long preamble": "# a remark\n" * 30 + CLEAN,
    "group headings": "place,money,money,result\n" + CLEAN,
    "units": HEADER + ",EUR,%,(count)\n" + BODY,
    "blank lines": "\n\n" + CLEAN.replace("3\n", "3\n\n  \n") + "\n\n",
    "padding rows": CLEAN + ",,,\n,,,\n",
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator at the end of data": HEADER + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1220.75,,31\n",
    "repeated header": CLEAN.replace("4\nZ", f"4\n{HEADER}Z"),
    "missing spelled out": CLEAN.replace(",,", ",#N/A,"),
    "case and spaces": CLEAN.replace("4\nZürich", "4\n zürich "),
    "code fence": f"```csv\n{CLEAN}```\n",
    "a NUL": CLEAN.replace("Málaga", "Málaga\0"),
}


def assert_reads_as_clean(path):
    table = read_table(path)
    schema = decide_schema(table, "y")
    assert [feature.name for feature in schema.features] == ["city", "amount", "rate"]
    assert schema.features[0].levels == ("Málaga", "São Paulo", "Zürich")
    for read in (table, read_table(path, like=schema)):
        np.testing.assert_array_equal(schema.matrix(read), MATRIX)
        assert schema.labels(read).tolist() == [3, 4, 9, 15]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(save, monkeypatch, way, streamed):
    if streamed:
        monkeypatch.setattr(delimited, "_STREAM_BYTES", 0)
    assert_reads_as_clean(save(SAVED[way]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_encoding_does_not_matter(save, encoding):
    assert_reads_as_clean(save(CLEAN, encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(save, encoding):
    path = save("city,y\n" + "Paris,1\n" * 50_000 + "Málaga,2\nZürich,3\n", encoding=encoding)
    assert read_table(path).frame["city"][-2:].to_list() == ["Málaga", "Zürich"]


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_packed_files_are_unpacked(save, pack):
    assert_reads_as_clean(save(pack(CLEAN.encode())))


def test_a_remark_below_the_table_is_skipped_and_told(save):
    table = read_table(save(CLEAN + "\nSource: the sales office\n"))
    assert table.frame.height == 4
    assert "Source: the sales office" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2.5,a\n3,4.5,b\n5,1.5,a\n", ["column_1", "column_2", "column_3"], 3),
        ("?,?,a\n3,4.5,b\n5,1.5,a\n", ["column_1", "column_2", "column_3"], 3),
        ("1,,\n3,4.5,7\n5,1.5,9\n", ["column_1", "column_2", "column_3"], 3),
        ("red,yes\nblue,no\nred,no\nblue,yes\n", ["column_1", "column_2"], 4),
        ("colour,liked\nred,yes\nblue,no\nred,no\n", ["colour", "liked"], 3),
        ("country,2019,2020\nPeru,4,7\nChad,5,1\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n4,7,1\n5,1,1\n", ["0", "1", "2"], 2),
        ('"a","b"\n"1",4,7.5\n"2",5,1.5\n', ["row_name", "a", "b"], 2),
        (",a,b\n0,4,7\n1,5,1\n", ["row_name", "a", "b"], 2),
        ("a,a,a_2\n1,2,3\n4,5,7\n", ["a", "a_3", "a_2"], 2),
        ('x^2,^a.*$,*,"b\nc"\n1,2,3,4\n5,6,7,9\n', ["x^2", "^a.*$ ", "* ", "b\nc"], 2),
        ("# x y\n# in mm\na b\n1 2.5\n3 4.5\n", ["a", "b"], 2),
        ("a,b,c,d,e\n1,,,,2\n3,,,,4\n5,,6,,7\n", list("abcde"), 3),
        ("a,b,c\nabout 5,x,u\n3,y,v\n4,x,u\n5,y,v\n", list("abc"), 4),
        ("price,weight\n$5,12 kg\n$7,3 kg\n", ["price", "weight"], 2),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], 2),
        ("1,5;2,5\n3,5;4,5\n7,25;1,5\n", ["column_1", "column_2"], 3),
    ],
)
def test_the_header_is_told_from_data(save, text, names, rows):
    frame = read_table(save(text)).frame
    assert (frame.columns, frame.height) == (names, rows)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('a,y\n5\'10",1\n"x, y",2\n6\'1",3\n', ["5'10\"", "x, y", "6'1\""]),
        ('a\ty\n"Great phone\t1\nplain\t2\nso good"\t3\n', ['"Great phone', "plain", 'so good"']),
        ('a\ty\n"two\nlines"\t1\nplain\t2\n', ["two\nlines", "plain"]),
        ('a,y\n"say \\"hi\\", now",1\nplain,2\n', ['say "hi", now', "plain"]),
        ("a,y\n'tis,1\nthe boys',2\nplain,3\n", ["'tis", "the boys'", "plain"]),
    ],
)
def test_loose_quotes_lose_no_row(save, text, cells):
    assert read_table(save(text)).frame["a"].to_list() == cells


def test_a_word_far_down_a_column_of_numbers_is_not_lost(save, monkeypatch):
    monkeypatch.setattr(delimited, "_STREAM_BYTES", 0)
    table = read_table(save("x,y\n" + "".join(f"{n}.5,{n % 7}\n" for n in range(3000)) + "broken,1\n"))
    assert "'broken'" in " ".join(decide_schema(table, "y").notes)


def test_a_line_that_was_cut_off_is_named(save):
    table = read_table(save(CLEAN + "Zürich,12"))
    assert table.frame.height == 5
    assert "Line 6 has fewer fields" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "Bern,1,5,0.5,3\n", "Line 6 .* 5 fields"),
        (CLEAN.replace("São", '"São'), "Line 3 .* quote"),
        ("a,b,\n1,4,1\n2,6,6\n3,8,\n", "decimal commas split"),
        ("a,b\n1,4,1\n2,6,6\n3,8,25\n", "Line 2 .* decimal comma"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot unpack"),
        (bytes(range(256)) * 9, "not a table"),
        (b"PAR1\x15\x00", "Parquet"),
        ('{"a": 1}\n{"a": ', "JSON"),
        ("<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", "HTML or XML"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_damaged_file_is_refused_with_its_cause(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(content))


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_ROWS", 3, CLEAN),
        ("MAX_COLUMNS", 3, CLEAN),
        ("MAX_BYTES", 50, CLEAN),
        ("MAX_BYTES", 5_000, gzip.compress(CLEAN.encode() * 100)),
        ("MAX_CELL_BYTES", 500, CLEAN + "x" * 501 + ",1,1,1\n"),
        ("MAX_CELL_BYTES", 500, HEADER + BODY * 100 + "x" * 501 + ",1,1,1\n"),
    ],
    ids=["rows", "columns", "size", "unpacked size", "early cell", "late cell"],
)
def test_a_file_past_a_limit_is_refused(save, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"more than {value:,}"):
        read_table(save(content))


def test_reading_loads_no_heavy_library(save):
    program = (
        "import sys; from foldwise.tables.deciding import leaks, roles, structure; from "
        "foldwise.tables.files import read, write;"
        "roles.decide_schema(read.read_table(sys.argv[1]), 'y');"
        "assert not {'sklearn', 'numba', 'scipy', 'pandas', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, save(CLEAN)], check=True)


words = st.text("abcé ,;|'\"\t\n", max_size=8).map(lambda inner: f"x{inner}x")
finite = st.floats(allow_nan=False, allow_infinity=False)


@given(
    rows=st.lists(st.tuples(words, finite, st.integers(-999, 999)), min_size=3, max_size=12),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, ending, quoting):
    path = tmp_path_factory.mktemp("written") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting)
        writer.writerows([("word", "value", "count"), *rows])
    assert read_table(path).frame.rows() == rows


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 9), st.binary(max_size=3)), max_size=4))
def test_any_damage_gives_a_table_or_an_input_error(tmp_path_factory, edits):
    data = bytearray(CLEAN.encode())
    for start, length, replacement in edits:
        data[start : start + length] = replacement
    path = tmp_path_factory.mktemp("damaged") / "table.csv"
    path.write_bytes(data)
    try:
        table = read_table(path)
        schema = decide_schema(table, table.frame.columns[-1])
    except InputError:
        return
    assert schema.matrix(table).shape == (table.frame.height, len(schema.features))


def test_reading_for_prediction_keeps_text_and_empty_rows(save):
    schema = decide_schema(read_table(pl.DataFrame({"a": [1.5, 2, 4], "y": [3.5, 9, 4]})), "y")
    table = read_table(save("code,a\n007,1.50\n,\n\n010,2\n,\n"), like=schema)
    assert table.column("CODE").to_list() == ["007", None, "010", None]
    np.testing.assert_array_equal(schema.matrix(table)[:, 0], [1.5, np.nan, 2, np.nan])
    table = read_table(save("a\n1.5\n\n2\n\n"), like=schema)
    np.testing.assert_array_equal(schema.matrix(table)[:, 0], [1.5, np.nan, 2])


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Málaga,7,0.75,15",
        "rate,CITY,amount\n0.75,Málaga,7",
        "Málaga,7,0.75,15",
        "Málaga,7,0.75",
        "Málaga;7;0,75",
        "New cases\nextra,other,more,still,rate,city,amount\n1,2,3,4,0.75,Málaga,7",
    ],
)
def test_one_row_is_read_with_or_without_a_header(save, text):
    schema = decide_schema(read_table(save(CLEAN)), "y")
    assert schema.matrix(read_table(save(text), like=schema)).tolist() == [[0, 7, 0.75]]


def test_a_row_of_new_words_with_no_header_is_data_if_the_model_had_none(save):
    schema = decide_schema(
        read_table(save("red,big,yes\nblue,small,no\nred,small,no\nblue,big,yes\n")), "column_3"
    )
    table = read_table(save("green,huge\nred,big\n"), like=schema)
    assert schema.matrix(table).tolist() == [[-1, -1], [1, 0]]


def test_a_file_with_the_other_decimal_mark_is_not_misread(save):
    schema = decide_schema(read_table(save(CLEAN)), "y")
    with pytest.raises(InputError, match="'1,234' could mean two numbers"):
        schema.matrix(read_table(save("city;amount;rate\nZürich;1,234;0,5\n"), like=schema))


@pytest.mark.parametrize("name", ["^a.*$", "*", "a b (%)", "名前", "=x", "a\tb", "y "])
def test_any_name_can_be_the_target(save, name):
    table = read_table(save(CLEAN.replace(",y", f',"{name}"')))
    assert decide_schema(table, name).labels(table).tolist() == [3, 4, 9, 15]


def test_a_single_column_is_not_split(save):
    schema = decide_schema(
        read_table(pl.DataFrame({"town": ["San Jose", "Rome, GA"] * 2, "y": [1, 2, 3, 5]})), "y"
    )
    table = read_table(save('town\nSan Jose\n"Rome, GA"\nNew York\n'), like=schema)
    assert schema.matrix(table).tolist() == [[1], [0], [-1]]


def test_a_late_thousands_point_is_not_read_as_a_decimal(save):
    table = read_table(save("x;y\n" + "95;0,5\n7;1,5\n" * 1000 + "1.234;2,5\n"))
    assert decide_schema(table, "y").matrix(table)[-1, 0] == 1234


def test_a_file_with_no_header_and_the_wrong_width_is_refused(save):
    schema = decide_schema(read_table(save(CLEAN)), "y")
    with pytest.raises(InputError, match="2 columns and no header"):
        read_table(save("7,0.75\n8,0.5\n"), like=schema)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Größe", "cp1252"), ("durée", "cp1252"), ("długość", "cp1250"), ("цена", "cp1251"), ("価格", "cp932")],
)
def test_one_accented_name_above_many_numbers_settles_the_encoding(tmp_path, word, encoding):
    (tmp_path / "t.csv").write_bytes((f"length;{word}" + "\n1,5;2,25" * 300).encode(encoding))
    assert read_table(tmp_path / "t.csv").frame.columns == ["length", word]


def test_curly_and_straight_apostrophes_are_one_category():
    table = read_table(
        pl.DataFrame({"town": ["O'Fallon", "O\u2019Fallon", "O'Fallon", "Bath"], "y": [1.5, 2.5, 3.0, 4.5]})
    )
    assert decide_schema(table, "y").matrix(table)[:, 0].tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"), [('{"a": 1}\n\n{"a": 2,}\n', "line 3 is not JSON"), ("", "is empty")]
)
def test_bad_json_lines_are_refused_with_the_place(tmp_path, text, cause):
    (tmp_path / "t.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.jsonl")


def test_a_spreadsheets_day_numbers_are_dates_in_a_column_of_dates():
    dates = pl.DataFrame(
        {"sold": ["2024-01-31 00:00:00", "2023-06-01 18:00:00", "2020-02-29 00:00:00"], "y": [1.5, 2.5, 4.0]}
    )
    schema, serials = (
        decide_schema(read_table(dates), "y"),
        dates.with_columns(sold=pl.Series([45322, 45078.75, 43890], dtype=float)),
    )
    assert schema.matrix(read_table(serials)).tolist() == schema.matrix(read_table(dates)).tolist()


@pytest.mark.parametrize("dashes", ["-,-,-", "----,---,-"])
def test_a_row_of_dashes_under_the_header_is_not_data(tmp_path, dashes):
    (tmp_path / "t.csv").write_text(f"a,b,c\n{dashes}\n1,2,x\n3,4,y\n5,6,x\n")
    assert read_table(tmp_path / "t.csv").frame.rows() == [(1, 2, "x"), (3, 4, "y"), (5, 6, "x")]
