import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foldwise as fw


@pytest.fixture
def animals(rng, tmp_path):
    kind = rng.integers(3, size=300)
    length = (rng.normal(size=300) + np.array([10, 20, 30])[kind]).round(1)
    columns = {
        "id": [f"A{n:04}" for n in range(300)],
        "kind": np.array(["=newt", "$x^$", "[b]eel\x1b[2J"])[kind],
    }
    columns |= {
        "length": length,
        "mass": (3 * length + rng.normal(size=300)).round(2),
        "legs": rng.integers(2, 7, 300),
    }
    frame = pl.DataFrame(columns | {"seen": np.datetime64("2020-01-01") + rng.integers(900, size=300)})
    frame.write_csv(tmp_path / "animals.csv")
    return frame


def test_explore_finds_the_clusters_and_the_odd_row_and_writes_its_files(run, animals):
    animals = animals.drop("seen", "legs")
    animals[41, "mass"] = 400.0
    animals.write_csv("animals.csv")
    status, out, _ = run("explore", "animals.csv")
    summary, rows = (
        json.loads(Path("foldwise-explore/exploration.json").read_text()),
        pl.read_csv("foldwise-explore/rows.csv"),
    )
    assert status == 0
    assert "\x1b" not in out
    assert "kind is [b]eel" in out
    assert len(summary["clusters"]) == 3
    assert (summary["odd_rows"][0]["row"], summary["odd_rows"][0]["cells"]) == (42, {"mass": "400"})
    assert rows.with_columns(animals["kind"]).filter(~pl.col("odd")).n_unique(["cluster", "kind"]) == 3
    assert Path("foldwise-explore/map.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run("explore", "animals.csv", "--json")[1]) == summary


def test_rounding_gaps_and_skew_are_not_clusters_and_noise_has_no_odd_rows(rng):
    score = rng.integers(1, 6, 800)
    found = fw.explore_table(
        pl.DataFrame({"score": score, "age": np.where(rng.random(800) < 0.4, np.nan, rng.normal(size=800))})
    )
    assert (found.groups, found.odd_rows, found.dimensions.above_noise) == ([], [], 0)
    assert not fw.explore_table(pl.DataFrame(rng.lognormal(size=(800, 2)))).groups


@pytest.mark.parametrize(
    "columns",
    [{"x": np.arange(12) ** 2 / 3}, {"a": list("xyz") * 9, "b": list("ppq") * 9}, {"flag": [0, 1] * 20}],
)
def test_the_smallest_tables_are_explored_filled_and_sampled(columns):
    frame = pl.DataFrame(columns)
    assert fw.explore_table(frame).rows().height == fw.sample_table(frame).frame.height == frame.height
    assert fw.impute_table(frame).frame.equals(frame)


def test_impute_fills_the_gaps_and_leaves_every_other_cell_as_written(run, animals):
    text = (
        animals.drop("kind")
        .with_columns(pl.all().cast(pl.String))
        .with_columns(pl.col("mass") + "00", code=pl.lit("007"))
    )
    text[3, "mass"], text[4, "mass"], text[5, "length"], text[6, "legs"], text[7, "seen"] = (
        None,
        "NA",
        "see note",
        "?",
        None,
    )
    text.write_csv("gaps.csv")
    status, out, err = run("impute", "gaps.csv", "--out", "filled.csv")
    filled = pl.read_csv("filled.csv", infer_schema=False)
    changed = [(row, name) for name in text.columns for row in filled[name].ne_missing(text[name]).arg_true()]
    assert (status, changed) == (0, [(3, "mass"), (4, "mass"), (6, "legs")])
    np.testing.assert_allclose(filled["mass"][3:5].cast(float), animals["mass"][3:5], atol=4)
    assert filled[6, "legs"] in "23456"
    assert "2 in mass" in out
    assert "'seen'" in err


def test_impute_keeps_a_frames_types_and_a_files_decimal_comma(animals, tmp_path):
    gaps = (
        animals.to_pandas()
        .astype({"kind": "category"})
        .assign(tall=lambda rows: (rows["length"] > 25).astype("boolean"))
    )
    gaps.loc[0, ["kind", "tall", "mass"]] = pd.NA
    filled = fw.impute_table(gaps).frame
    assert filled[0, "kind"] == animals[0, "kind"]
    assert filled[0, "tall"] == (animals[0, "length"] > 25)
    gaps.to_csv(tmp_path / "comma.csv", sep=";", decimal=",", index=False)
    assert (
        float(fw.impute_table(tmp_path / "comma.csv").frame[0, "mass"].replace(".", "?").replace(",", "."))
        == filled[0, "mass"]
    )


def test_impute_keeps_a_named_index_and_does_not_learn_from_it(animals):
    gaps = animals.drop("seen").to_pandas().assign(pen=np.arange(300) % 7)
    gaps.loc[3, "mass"] = np.nan
    filled = fw.impute_table(gaps.set_index(["id", "pen"])).frame
    assert filled.select("id", "pen").rows() == list(zip(gaps["id"], gaps["pen"], strict=True))
    assert filled[:, 2:].equals(fw.impute_table(gaps.drop(columns=["id", "pen"])).frame)
    assert fw.impute_table(gaps.set_index("id", drop=False)).frame.columns == list(gaps)


def test_output_opens_in_the_spreadsheet_that_saved_the_input(run, animals):
    saved = {"sep": ";", "decimal": ","}
    given = animals.select("length", Größe="mass").to_pandas()
    given.to_csv("german.csv", index=False, encoding="cp1252", **saved)
    run("fit", "german.csv", "--target", "length", "--effort", "quick")
    run("predict", "foldwise-out", "german.csv", "--out", "predicted.csv")
    run("impute", "german.csv", "--out", "filled.csv")
    run("sample", "german.csv", "--out", "drawn.csv")
    predicted, filled, drawn = (
        pd.read_csv(f"{name}.csv", **saved) for name in ("predicted", "filled", "drawn")
    )
    np.testing.assert_allclose(predicted["prediction"], fw.load("foldwise-out/model.fw").predict(given))
    assert filled.equals(given)
    assert drawn["Größe"].between(given["Größe"].min(), given["Größe"].max()).all()
    assert Path("filled.csv").read_bytes().startswith("length;Größe\n".encode("utf-8-sig"))


def test_sample_spells_true_and_false_as_the_input_does(run, animals):
    words = {"excel": np.where(animals["legs"] > 3, "TRUE", "FALSE")}
    words["python"] = np.where(animals["length"] > 20, "True", "False")
    animals.select("mass").with_columns(**words).write_csv("flags.csv")
    run("sample", "flags.csv", "--out", "new.csv")
    new = pl.read_csv("new.csv", infer_schema=False)
    assert (set(new["excel"]), set(new["python"])) == ({"TRUE", "FALSE"}, {"True", "False"})
    assert fw.sample_table("flags.csv").frame["excel"].dtype == pl.Boolean


def test_sample_draws_new_rows_that_keep_the_tables_relations(run, animals):
    assert run("sample", "animals.csv", "--rows", 2000, "--out", "new.parquet")[0] == 0
    new = pl.read_parquet("new.parquet")
    assert new.schema == animals.drop("id").schema
    assert np.corrcoef(new["length"], new["mass"])[0, 1] > 0.95
    np.testing.assert_allclose(
        *(one.group_by("kind").agg(pl.col("length").mean()).sort("kind")["length"] for one in (new, animals)),
        atol=1.5,
    )
    assert animals["mass"].min() <= new["mass"].min() < new["mass"].max() <= animals["mass"].max()
    assert new.join(animals, on=["length", "mass", "seen"]).height < 5
    run("sample", "animals.csv", "--out", "new.csv")
    assert "'=newt" in pl.read_csv("new.csv")["kind"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["impute", "animals.csv", "--out", "animals.csv"], "would overwrite"),
        (["sample", "animals.csv", "--out", "a.csv", "--rows", 10**9], "Ask for fewer"),
        (["explore", "animals.csv", "--out", "animals.csv"], "is a file"),
        (["explore", "few.csv"], "only 4 rows"),
        (["explore", "ids.csv"], "no column of numbers"),
    ],
)
def test_bad_input_gets_a_sentence(run, animals, arguments, cause):
    animals[:4].write_csv("few.csv")
    animals.select("id").write_csv("ids.csv")
    status, _, err = run(*arguments)
    assert status == 2
    assert cause in err
