import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def houses(tmp_path, rng):
    area, town = rng.uniform(40, 200, 150).round(1), rng.choice(["north", "south", "[red]\x1b[2J"], 150)
    frame = pl.DataFrame({"area": area, "town": town, "rooms": rng.integers(1, 7, 150)})
    frame = frame.with_columns(price=(3 * area + 80 * (town == "north") + rng.normal(0, 25, 150)).round())
    frame[3, "area"] = None
    frame.write_csv(tmp_path / "houses.csv")
    return frame


def test_the_demo_beats_its_baseline(run, tmp_path):
    status, out, _ = run("demo")
    summary = json.loads((tmp_path / "foldwise-demo" / "summary.json").read_text())
    assert (status, summary["rows"]) == (0, 442)
    assert summary["estimate"]["high"] < summary["baseline"]["low"]
    assert all(words in out for words in ("Best model", "95% interval", "Baseline"))


def test_json_is_the_summary_and_nothing_else(run, houses, tmp_path):
    status, out, _ = run("fit", "houses.csv", "--target", "price", "--json", "--out", "a")
    summary = json.loads(out)
    assert status == 0
    assert summary == json.loads((tmp_path / "a" / "summary.json").read_text())
    assert summary["columns"] == {"area": "number", "town": "category", "rooms": "number", "price": "target"}
    assert (summary["task"], summary["metric"], summary["folds"]["kind"]) == (
        "regression",
        "rmse",
        "shuffled",
    )
    assert {"model", "params", "value", "low", "high"} <= summary["leaderboard"][0].keys()
    assert not any("refitted" in line for line in summary["plan"])


def test_the_same_file_and_seed_give_the_same_model_on_any_number_of_threads(run, houses, tmp_path):
    for jobs in (1, 2):
        run("fit", "houses.csv", "--target", "price", "--jobs", jobs, "--out", jobs)
    assert (tmp_path / "1" / "model.fw").read_bytes() == (tmp_path / "2" / "model.fw").read_bytes()


def test_predict_writes_a_row_for_each_row(run, houses):
    run("fit", "houses.csv", "--target", "price")
    assert run("predict", "foldwise-out/model.fw", "houses.csv", "--out", "p.csv", "--keep", "price")[0] == 0
    written = pl.read_csv("p.csv")
    assert written.columns == ["price", "prediction", "low", "high"]
    assert np.corrcoef(written["prediction"], houses["price"])[0, 1] > 0.95
    assert ((written["low"] < written["prediction"]) & (written["prediction"] < written["high"])).all()


def test_a_users_text_cannot_control_the_terminal(run, houses):
    houses.rename({"town": "[bold]town\x1b[2J"}).write_csv("odd.csv")
    _, out, _ = run("fit", "odd.csv", "--target", "price")
    assert "\x1b" not in out
    assert "[bold]town" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv", "--target", "price"], "absent.csv"),
        (["houses.csv", "--target", "prise"], "'price'"),
        (["few.csv", "--target", "price"], "only 4 rows"),
        (["same.csv", "--target", "town"], "'town'"),
        (["houses.csv", "--target", "price", "--metric", "auc"], "not a metric for regression"),
        (["houses.csv", "--target", "price", "--drop", "aera"], "'area'"),
        (["houses.csv", "--target", "price", "--jobs", "0"], "cannot be 0"),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_output_untouched(run, houses, tmp_path, arguments, cause):
    houses.head(4).write_csv("few.csv")
    houses.with_columns(town=pl.lit("north")).write_csv("same.csv")
    earlier = tmp_path / "foldwise-out" / "model.fw"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    status, out, error = run("fit", *arguments)
    assert (status, out) == (2, "")
    assert cause in error
    assert len(error.splitlines()) == 1
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_predict_will_not_overwrite_its_input(run, houses):
    run("fit", "houses.csv", "--target", "price")
    status, _, error = run("predict", "foldwise-out", "houses.csv", "--out", "./houses.csv")
    assert status == 2
    assert "would overwrite" in error


@pytest.mark.parametrize(
    ("name", "target", "columns", "at_most"),
    [
        ("penguins.csv", "species", ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"], 0.1),
        ("california_housing.csv", "median_house_value", ["prediction", "low", "high"], 60_000),
    ],
)
def test_real_tables_are_fitted_and_predicted(run, shared, name, target, columns, at_most):
    table = shared / "data" / "tables" / name
    summary = json.loads(run("fit", table, "--target", target, "--json")[1])
    assert summary["estimate"]["value"] < at_most
    assert not any("refitted" in line for line in summary["plan"])
    assert run("predict", "foldwise-out", table, "--out", "p.csv")[0] == 0
    assert (pl.read_csv("p.csv").columns, pl.read_csv("p.csv").height) == (columns, summary["rows"])


def test_help_loads_neither_scikit_learn_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "foldwise", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "sklearn" not in done.stderr
    assert "numba" not in done.stderr


def test_evaluate_sets_a_test_file_beside_the_promise(run, houses):
    houses[:90].write_csv("train.csv")
    houses[90:].write_csv("test.csv")
    houses[90:].with_columns(pl.col("price") + 150).write_csv("dearer.csv")
    promised = json.loads(run("fit", "train.csv", "--target", "price", "--json")[1])["estimate"]
    run("predict", "foldwise-out", "test.csv", "--out", "p.csv")
    found = json.loads(run("evaluate", "foldwise-out", "test.csv", "--json")[1])
    errors = pl.read_csv("p.csv")["prediction"] - houses["price"][90:]
    assert found["estimate"]["value"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert (found["promised"], found["rows"], found["verdict"]) == (promised, 60, "as promised")
    assert "Worse than promised" in run("evaluate", "foldwise-out", "dearer.csv")[1]
    houses.drop("price").write_csv("unlabelled.csv")
    status, _, error = run("evaluate", "foldwise-out", "unlabelled.csv")
    assert (status, "no column 'price'" in error) == (2, True)


@pytest.mark.parametrize("command", ["demo", "fit", "predict", "evaluate", "explore", "impute", "sample"])
def test_every_commands_help_has_an_example(run, command):
    assert f"Example: foldwise {command}" in run(command, "--help")[1]


def test_the_shell_completes_commands_and_options(run, monkeypatch):
    monkeypatch.setenv("_FOLDWISE_COMPLETE", "complete_bash")
    for words, expected in (("foldwise ex", "explore"), ("foldwise fit --eff", "--effort")):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert run()[1].split() == [expected]


@pytest.mark.parametrize(("no_color", "is_styled"), [("", True), ("1", False)])
def test_a_terminal_gets_styles_unless_no_color_is_set(run, houses, monkeypatch, no_color, is_styled):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in run("fit", "houses.csv", "--target", "price", "--effort", "quick")[1]) == is_styled


def test_a_run_that_compiles_says_so_once_and_the_next_is_silent(tmp_path):
    program = (
        "import numpy as np; from foldwise.cli.terminal import explaining_compilation\n"
        "from foldwise.compiled.hashes import row_hashes\n"
        "with explaining_compilation(): "
        "print(len({*row_hashes(np.eye(3)), *row_hashes(np.eye(3, dtype='f4'))}))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
        for _ in range(2)
    ]
    assert [(run.stdout, run.stderr.count("Slower this once")) for run in runs] == [("3\n", 1), ("3\n", 0)]
