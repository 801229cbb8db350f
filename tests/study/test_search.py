import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.core import threads
from foldwise.learners.logged import LogTarget
from foldwise.selection.columns import Columns
from foldwise.selection.sample import Sample
from foldwise.selection.searches.racing import Race
from foldwise.selection.splitting.cv import make_scheme
from foldwise.study.searching.entries import Entries
from foldwise.study.searching.portfolio import portfolio
from foldwise.tables.features.shapes import Bends, NormalScores, TargetOrder
from foldwise.testing import check_sweep


def line_and_steps(rng, rows):
    """Half of the signal suits a linear model, and half suits trees."""
    X = rng.normal(size=(rows, 12))
    y = X[:, 2:].sum(axis=1) / 2 + 3 * ((X[:, 0] > 0) & (X[:, 1] > 0.3)) + 0.5 * rng.normal(size=rows)
    return pl.DataFrame(X).with_columns(y=y)


@pytest.fixture(scope="module")
def study():
    return fw.fit_table(line_and_steps(np.random.default_rng(0), 1200), "y")


def test_a_blend_beats_its_best_member_on_new_rows(study, rng):
    new, blend = line_and_steps(rng, 20_000), study.model.estimator
    X, y = new.drop("y").to_numpy(), new["y"].to_numpy()
    errors = [np.sqrt(np.mean((one.predict(X) - y) ** 2)) for one in (blend, *blend.members_)]
    assert errors[0] < min(errors[1:])
    assert errors[0] < study.estimate.high
    assert study.sweep.procedure.step > 0


def test_the_summary_names_the_blend_the_best_single_the_simplest_and_the_dropped(study):
    summary = study.summary()
    singles = [row for row in summary["leaderboard"] if row["model"] != "Blend"]
    assert summary["best"] == {"model": "Blend", "params": {"members": len(summary["members"])}}
    assert sum(member["weight"] for member in summary["members"]) == pytest.approx(1)
    assert summary["best_single"] == {key: singles[0][key] for key in ("model", "params")}
    assert summary["simplest"]["model"] in {row["model"] for row in summary["leaderboard"] if row["tied"]}
    assert any(
        one["model"].startswith("RandomForest") and "far behind" in one["reason"]
        for one in summary["dropped"]
    )


def test_boosting_goes_on_where_the_target_has_no_noise():
    """The usual boosters alone stop at an error of 0.25."""
    rng = np.random.default_rng(0)
    a, b, c, d = cells = np.indices((8, 6, 4, 4)).reshape(4, -1)
    y = 3 * a + rng.normal(size=(8, 6))[a, b] + rng.normal(size=(8, 4))[a, c] + d
    table = pl.DataFrame(cells.T.astype(float)).with_columns(y=y)[rng.permutation(len(y))]
    predicted = fw.fit_table(table[:550], "y").model.predict(table[550:].drop("y"))
    assert np.sqrt(np.mean((predicted - table["y"][550:].to_numpy()) ** 2)) < 0.19


@pytest.mark.parametrize("rows", [500, 20_000])
def test_a_booster_minimizes_absolute_error_when_that_is_the_metric(rng, rows):
    columns, y = Columns(rng.normal(size=(rows, 3)), "abc", {}), rng.normal(size=rows)
    entries = Entries(columns, y, 0, "mae", make_scheme(5, Sample.of(columns.X, y), None, None))
    assert ["absolute_error"] in [entry.grid.get("learn__loss") for entry in portfolio(entries, 3.0)[0]]


def test_a_blend_is_saved_whole(study, rng, tmp_path):
    new = line_and_steps(rng, 50)
    study.save(tmp_path)
    assert fw.load(tmp_path / "model.fw").predict_table(new).equals(study.model.predict_table(new))


def test_the_sweep_of_a_study_can_be_diagnosed_like_any_other(study):
    assert next(iter(fw.permutation_importance(study.sweep, rows=300).columns)) in ("x0", "x1")


def test_less_effort_tries_fewer_models_and_says_which_it_left(study):
    quick = fw.fit_table(line_and_steps(np.random.default_rng(0), 1200), "y", effort="quick")
    assert quick.leaderboard().height + len(quick.dropped) < study.leaderboard().height + len(study.dropped)
    assert "At effort quick, there was no time for" in " ".join(quick.notes)


def test_a_budget_that_is_spent_at_once_still_delivers_a_model_and_an_estimate(rng):
    table = line_and_steps(rng, 6000)
    study = fw.fit_table(table, "y", budget=1e-6)
    assert study.estimate.high < study.baseline.low
    assert study.model.evaluate(line_and_steps(rng, 2000)).verdict == "as promised"
    assert "only 5,000 of the 6,000 rows" in study.notes[0]
    assert "no time for the diagnosis" in study.notes[-1]
    assert study.summary()["training"] is None


def test_work_that_the_deadline_cuts_off_is_dropped_and_the_rest_is_kept(rng, monkeypatch):
    now, run = threads.time.monotonic(), Race.run

    def run_then_run_out(race, groups, deadline=np.inf):
        run(race, groups, deadline if len(race.finished) < 30 else now)

    monkeypatch.setattr(Race, "run", run_then_run_out)
    study = fw.fit_table(line_and_steps(rng, 240), "y", budget=1000)
    assert {why for _, why in study.dropped} == {"out of time"}
    assert study.estimate.high < study.baseline.low


def test_a_multiplicative_target_is_learned_through_its_log(rng):
    X = rng.normal(size=(300, 6))
    table = pl.DataFrame(X).with_columns(y=np.exp(X.sum(axis=1) / 3 + 0.05 * rng.normal(size=300)))
    assert fw.fit_table(table, "y").best_single.model.endswith("of the log")


def test_a_logged_target_shares_its_regressors_path_and_predicts_the_mean(rng):
    X = rng.normal(size=(1500, 2))
    y, grid = np.exp(X[:, 0] / 2 + 0.6 * rng.normal(size=1500)), {"regressor__alpha": [0.1, 10, 1000]}
    check_sweep(LogTarget(fw.Ridge()), grid, X, y, cv=3)
    assert fw.plan(LogTarget(fw.Ridge()), grid, X, y).entries[0].paths == 1
    assert LogTarget(fw.Ridge()).fit(X, y).predict([[0, 0]])[0] == pytest.approx(np.exp(0.18), rel=0.06)


def test_normal_scores_keep_order_gaps_and_categories_and_tame_a_tail(rng):
    X = np.column_stack(
        [np.append(np.nan, rng.lognormal(0, 3, 999)), rng.integers(9, size=1000), [np.nan] * 1000]
    )
    scores = NormalScores([1]).fit_transform(X)
    np.testing.assert_array_equal(scores[:, 1:], X[:, 1:])
    assert np.isnan(scores[0, 0])
    assert (np.diff(scores[1:, 0][X[1:, 0].argsort()]) >= 0).all()
    assert np.abs(scores[1:, 0]).max() < 3


def test_target_order_sorts_categories_by_their_mean_and_a_new_one_is_missing():
    step = TargetOrder([0]).fit(np.array([[0.0], [1], [2]] * 9), np.array([5.0, 1, 3] * 9))
    low, middle, high, new = step.transform(np.array([[1.0], [2], [0], [7]]))[:, 0]
    assert (middle - low) * (high - middle) > 0
    assert np.isnan(new)


def test_bends_let_a_line_follow_a_curve():
    X = np.linspace(-2, 2, 200)[:, None]
    bent = Bends().fit_transform(X)
    assert fw.LinearRegression().fit(bent, X[:, 0] ** 2).score(bent, X[:, 0] ** 2) > 0.99


def test_in_time_order_a_logged_target_goes_on_growing(rng):
    day = np.arange(200)
    table = pl.DataFrame(
        {"day": day, "age": day + 0.5, "y": 100 * np.exp(0.012 * day + 0.05 * rng.normal(size=200))}
    )
    model = fw.fit_table(table, "y", time="day", effort="quick").model
    assert model.predict(pl.DataFrame({"day": [260], "age": [260.5]}))[0] == pytest.approx(2265, rel=0.15)


def test_one_row_that_a_confident_model_gets_wrong_does_not_swamp_the_estimate(shared):
    study = fw.fit_table(shared / "data" / "tables" / "penguins.csv", "species")
    assert study.estimate.value < 0.1


def test_on_a_small_noisy_table_two_folds_cut_the_boosters_short(rng):
    X = rng.normal(size=(300, 4))
    found = fw.fit_table(pl.DataFrame(X).with_columns(y=X[:, 0] + rng.normal(size=300)), "y", effort="quick")
    stopped = [choice.params["max_iter"] for choice, why in found.dropped if "rounds" in why]
    assert max(stopped) == 700
    assert found.estimate.low < 1 < found.estimate.high
