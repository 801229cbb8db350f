"""`fit` and `predict` on Parquet that is past the limit for memory, which these tests lower."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.tables.values import limits

ROWS = 30_000


@pytest.fixture
def frame(monkeypatch, rng):
    monkeypatch.setattr(limits, "MOST_CELLS_IN_MEMORY", 50_000)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 1000)
    X, town = rng.normal(size=(ROWS, 12)), rng.choice(["Oslo", "Lima", None], ROWS).tolist()
    mean = X @ np.linspace(0, 0.3, 12) + np.array([one == "Oslo" for one in town])
    frame = pl.DataFrame(X).with_columns(town=pl.Series(town), mean=mean, year=2000 + np.arange(ROWS) % 2)
    return frame.with_columns(y=pl.Series(mean + rng.normal(size=ROWS)).scatter([3, 4], None))


def test_fit_streams_a_folder_and_the_linear_models_learn_from_every_row(run, frame, client):
    frame.write_parquet("big", partition_by="year")
    status, out, errors = run(
        "fit",
        "big",
        "--target",
        "y",
        "--drop",
        "mean",
        "--effort",
        "quick",
        "--json",
        "--cluster",
        client.scheduler.address,
    )
    assert status == 0, errors
    summary = json.loads(out)
    [said] = (one["message"] for one in summary["findings"] if one["kind"] == "sample")
    assert "30,000 rows are too many for memory. Lasso and Ridge learned from them all" in said
    assert said.replace("'", "&#39;") in Path("foldwise-out/report.html").read_text("utf-8")
    assert summary["estimate"]["low"] < 1 < summary["estimate"]["high"]

    for name, read in (("p.csv", pl.read_csv), ("p.parquet", pl.read_parquet)):
        assert run("predict", "foldwise-out", "big", "--out", name, "--keep", "mean")[0] == 0
        found = read(name)
        assert found["mean"].to_list() == pytest.approx(
            frame.sort("year", maintain_order=True)["mean"].to_list()
        )
    # The 1,000 rows of the sample alone would leave an error of about 0.12.
    assert (found["prediction"] - found["mean"]).std() < 0.07
    assert "too large for memory" in run("explore", "big")[2]


def test_classes_in_groups_are_streamed_on_a_local_cluster(frame, tmp_path):
    frame = frame.with_columns(y=pl.col("y") > 0, shop=np.arange(ROWS) % 300, n=np.arange(ROWS)).drop("mean")
    frame.write_parquet(tmp_path / "big.parquet", row_group_size=7000)
    study = fw.fit_table(tmp_path / "big.parquet", "y", group="shop", effort="quick")
    assert "LogisticRegression learned from them all" in study.findings[1].message
    assert study.columns["n"] == "id"
    shops = [
        set(frame["shop"][study.row_numbers[split.tests[0]] - 1]) for split in study.sweep.plan.scheme.splits
    ]
    assert sum(map(len, shops)) == len(set.union(*shops))
