import numpy as np
import pandas as pd
import polars as pl
import pytest

import foldwise as fw


@pytest.fixture
def table(rng):
    x, kind = rng.normal(size=200), rng.choice(["a", "b", "c"], 200)
    label = np.where(x + 2 * (kind == "a") + 0.5 * rng.normal(size=200) > 0.7, "yes", "no")
    return {"x": np.where(rng.random(200) < 0.05, np.nan, x), "kind": kind, "label": label}


def test_frames_and_files_give_the_same_study(table, tmp_path):
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    studies = [
        fw.fit_table(one, "label") for one in (pd.DataFrame(table), pl.DataFrame(table), tmp_path / "t.csv")
    ]
    assert studies[0].summary() == studies[1].summary() == studies[2].summary()
    assert studies[0].estimate.high < studies[0].baseline.low


@pytest.mark.parametrize("metric", ["brier", "accuracy", "balanced_accuracy", "f1", "auc"])
def test_each_metric_is_reported_in_its_natural_direction(table, metric):
    study = fw.fit_table(pl.DataFrame(table), "label", metric=metric)
    assert (study.estimate.value < study.baseline.value) == (metric == "brier")
    assert 0 <= study.estimate.low < study.estimate.value < study.estimate.high <= 1


def test_a_saved_model_predicts_the_same_for_any_column_order_and_unseen_values(table, tmp_path):
    model = fw.fit_table(pl.DataFrame(table), "label").model
    fw.save(model, tmp_path / "m.fw")
    new = pd.DataFrame({"kind": ["a", "never seen", None], "x": [3.0, -3.0, np.nan]})
    loaded = fw.load(tmp_path / "m.fw")
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new[["x", "kind"]]))
    assert loaded.predict(new)[:2].tolist() == ["yes", "no"]
    with pytest.raises(fw.InputError, match="'kind'"):
        loaded.predict(new[["x"]])


def test_on_noise_the_estimate_claims_no_skill(rng):
    study = fw.fit_table(pl.DataFrame(rng.normal(size=(150, 6)), list("abcdey")), "y", metric="r2")
    assert study.estimate.low < 0
    assert study.estimate.value < 0.03


def test_prediction_intervals_cover_nine_in_ten_and_widen_with_the_noise(rng):
    x = rng.uniform(0, 3, 7000)
    table = pl.DataFrame({"x": x, "y": 2 * x + np.exp(x - 1) * rng.normal(size=7000)})
    new, found = table[1000:], fw.fit_table(table[:1000], "y").model.predict_table(table[1000:])
    inside, quiet = new["y"].is_between(found["low"], found["high"]), new["x"] < 1.5
    assert 0.88 <= inside.mean() <= 0.93
    assert all(0.86 <= inside.filter(side).mean() <= 0.94 for side in (quiet, ~quiet))


def test_a_class_of_one_row_does_not_swamp_the_log_loss(table):
    plain = fw.fit_table(pl.DataFrame(table), "label").estimate.value
    table["label"][0] = "odd"
    assert fw.fit_table(pl.DataFrame(table), "label").estimate.value < plain + 0.08


def test_a_table_too_large_for_the_exact_kernel_gets_a_named_approximation(rng, tmp_path):
    X = rng.normal(size=(5100, 2))
    study = fw.fit_table(
        pl.DataFrame(X).with_columns(y=np.sin(X).prod(axis=1) + 0.1 * rng.normal(size=5100)), "y"
    )
    assert study.best_single.model == "Nyström kernel Ridge"
    study.save(tmp_path)
    np.testing.assert_array_equal(
        fw.load(tmp_path / "model.fw").predict(pl.DataFrame(X)), study.model.predict(pl.DataFrame(X))
    )


def test_an_extreme_input_is_survived_and_an_extreme_target_is_refused(rng):
    x = rng.normal(size=120)
    table = pl.DataFrame(
        {"x": np.append(1e39, x[1:]), "other": rng.normal(size=120), "y": x + rng.normal(size=120)}
    )
    study = fw.fit_table(table, "y")
    assert np.isfinite(study.model.predict(table)).all()
    assert study.estimate.value < 1.2 < study.baseline.value
    with pytest.raises(fw.InputError, match=r"beyond 1e\+60 in row 1,"):
        fw.fit_table(table.with_columns(x=1e161 * pl.col("x")), "x")


def test_rows_in_time_order_are_diagnosed_too(rng):
    table = pl.DataFrame({"week": np.arange(200), "x": rng.normal(size=200), "y": rng.normal(size=200)})
    assert [one.kind for one in fw.fit_table(table, "y", time="week").findings] == ["time", "no_signal"]


def test_a_kept_input_stays_as_it_was_written(rng, tmp_path):
    x = rng.normal(size=40)
    model = fw.fit_table(pl.DataFrame({"x": x, "y": 2 * x}), "y", effort="quick").model
    (tmp_path / "new.csv").write_text("x\n0.50\nNA\n")
    predicted = model.predict_table(tmp_path / "new.csv", keep=["x"])
    assert predicted["x"].to_list() == ["0.50", "NA"]
    assert predicted[0, "prediction"] == pytest.approx(1, abs=0.01)
