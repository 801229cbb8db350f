"""Many rows: Dask arrays and Parquet, against the same folds in memory."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import foldwise as fw
from foldwise import recipe
from foldwise.selection.running.cluster import connected
from foldwise.selection.searches.survey import surveyed

ROWS, FOLDS, SAMPLE = 6000, fw.HashFolds(3), 600
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 4)) @ (np.eye(4) + 0.4) * [1, 10, 0.1, 1] + [0, 100, 0, 5]
VALUES = X[:, 0] - 5 * X[:, 2] + 0.3 * X[:, 0] ** 2 + RANDOM.normal(size=ROWS)
# Sorted by the target, so that no piece is like the whole.
X, VALUES = X[np.argsort(VALUES)], np.sort(VALUES)
CLASSES = np.array(["low", "mid", "high"])[np.digitize(VALUES, [-0.5, 1.0])]


def both(client, estimator, grid, y, X=X, chunks=1100, **options):
    here = fw.sweep(estimator, grid, X, y, cv=FOLDS, nested=False, **options)
    there = fw.sweep(
        estimator,
        grid,
        da.from_array(X, (chunks, 3)),
        y,
        cv=3,
        executor=client,
        sample_rows=SAMPLE,
        **options,
    )
    return here, there


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (fw.LinearRegression(), {"fit_intercept": [True, False]}),
        (
            make_pipeline(PolynomialFeatures(), StandardScaler(), fw.Ridge()),
            {"polynomialfeatures__degree": [1, 2], "ridge__alpha": [1, 300]},
        ),
        (make_pipeline(StandardScaler(), fw.Lasso(tol=1e-12)), {"lasso__alpha": [0.01, 0.3]}),
        (fw.BayesianRidge(), {"lambda_1": [1e-6, 10.0]}),
    ],
)
def test_moments_give_the_same_scores_and_model_in_two_passes(client, estimator, grid):
    here, there = both(client, estimator, grid, VALUES, metric="r2")
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-9)
    np.testing.assert_allclose(there.model.predict(X), here.model.predict(X), atol=1e-8)
    np.testing.assert_allclose(there.losses, here.losses[:, there.sampled_rows], atol=1e-7)
    assert there.plan.streamed[:3] == (ROWS, 2, True)
    widths = [one.generalization.high - one.generalization.low for one in (here, there)]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_collinear_columns_keep_their_digits(client):
    wide = np.column_stack([X, X[:, 0] + X[:, 1], X[:, 3] + 1e-7 * VALUES])
    here, there = both(client, fw.LinearRegression(), {}, VALUES + X[:, 2], X=wide)
    assert there.model.rank_ == here.model.rank_ == 5
    assert there.scores[0] < 1e-5


def test_components_alone_and_before_a_learner_are_those_of_all_the_rows(client):
    here, there = both(client, fw.PCA(), {"n_components": [1, 2]}, None)
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-9)
    np.testing.assert_allclose(there.model.components_, here.model.components_, atol=1e-9)
    model = make_pipeline(StandardScaler(), fw.PCA(), fw.Ridge())
    here, there = both(client, model, {"pca__n_components": [2, 3]}, VALUES)
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-9)
    np.testing.assert_allclose(there.model.predict(X), here.model.predict(X), atol=1e-8)
    assert not there.notes


@pytest.mark.parametrize("y", [CLASSES, VALUES > 2])
def test_logistic_regression_reaches_the_same_optima_in_shared_passes(client, y):
    model = make_pipeline(StandardScaler(), fw.LogisticRegression(tol=1e-7))
    grid = {"logisticregression__C": [0.01, 1, 100], "logisticregression__class_weight": [None, "balanced"]}
    here, there = both(client, model, grid, y)
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-6)
    np.testing.assert_allclose(there.model.predict_proba(X), here.model.predict_proba(X), atol=1e-5)
    np.testing.assert_allclose(there.model[-1].coef_stderr_, here.model[-1].coef_stderr_, rtol=1e-4)
    assert there.plan.streamed.passes < 30  # For 18 fits and the winner's.


def test_k_means_from_the_same_start_finds_the_same_centres(client):
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    here, there = both(client, fw.KMeans(3, init=Z[[5, 3000, 5990]], max_iter=6), {}, None, X=Z)
    np.testing.assert_allclose(there.model.cluster_centers_, here.model.cluster_centers_, atol=1e-9)
    np.testing.assert_allclose([*there.scores, there.model.inertia_], [*here.scores, here.model.inertia_])


@pytest.mark.parametrize(
    ("optimizer", "tolerance"), [(None, 1e-4), (recipe.SGD(), 0.02), (recipe.Adam(0.01), 0.02)]
)
def test_a_recipe_descends_the_loss_of_all_the_rows(client, optimizer, tolerance):
    model = fw.RecipeRegressor(
        loss=recipe.Huber(), optimizer=optimizer, max_iter=12 if optimizer else 30, random_state=0, tol=1e-6
    )
    _, there = both(client, model, {}, VALUES)
    exact = fw.RecipeRegressor(loss=recipe.Huber(), tol=1e-9)
    everything, sample = (
        exact.fit(X[rows], VALUES[rows]).predict(X) for rows in (slice(None), there.sampled_rows)
    )
    assert (
        np.abs(there.model.predict(X) - everything).mean()
        < tolerance
        < np.abs(sample - everything).mean() / 2
    )


def test_another_family_is_fitted_on_the_sample_and_says_so(client):
    model = make_pipeline(MinMaxScaler(), fw.Ridge())
    _, there = both(client, model, {"ridge": [fw.Ridge(), fw.DecisionTreeRegressor(max_depth=3)]}, VALUES)
    rows = there.sampled_rows
    words = f"fitted on a sample of {len(rows)} rows"
    assert there.notes == {0: f"MinMaxScaler {words}", 1: f"DecisionTreeRegressor {words}"}
    assert words in repr(there)
    assert "scored on the sample" in repr(there.plan)
    alone = fw.sweep(fw.DecisionTreeRegressor(max_depth=3), {}, X[rows], VALUES[rows], cv=FOLDS)
    assert there.scores[1] == pytest.approx(alone.scores[0])


def test_parquet_with_groups_gives_the_same_however_it_is_cut(client, tmp_path):
    groups = np.array([f"shop {one}" for one in np.arange(ROWS) % 150])
    frame = pl.DataFrame(X, list("abcd")).with_columns(y=VALUES, shop=groups)
    frame.write_parquet(tmp_path / "one.parquet", row_group_size=700)
    (tmp_path / "many").mkdir()
    for at, part in enumerate(frame.iter_slices(2500)):
        part.write_parquet(tmp_path / f"many/{at}.parquet")
    grid = {"alpha": [1, 1000]}
    here = fw.sweep(fw.Ridge(), grid, X, VALUES, groups=groups, cv=FOLDS, nested=False)
    for name, where in (("one.parquet", client), ("many", None)):
        there = fw.sweep(
            fw.Ridge(), grid, tmp_path / name, "y", groups="shop", cv=3, executor=where, sample_rows=SAMPLE
        )
        np.testing.assert_allclose(there.scores, here.scores, rtol=1e-10)
        assert there.model.feature_names_in_.tolist() == list("abcd")


def test_copies_share_a_fold_and_rows_that_agree_by_chance_do_not():
    def kept_together(X):
        return all(not {*map(tuple, X[train])} & {*map(tuple, X[test])} for train, test in FOLDS.split(X))

    assert kept_together(np.vstack([X[:500], X[:500].astype(np.float64)]))
    assert not kept_together(np.random.default_rng(0).integers(3, size=(1000, 3)))


def test_a_class_that_the_draw_misses_is_still_learned(client):
    y = np.where(np.arange(ROWS) % 1500 == 7, "rare", CLASSES)
    here, there = both(client, fw.LogisticRegression(tol=1e-7), {}, y, metric="brier")
    assert there.model.classes_.tolist() == here.model.classes_.tolist()
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-5)


def test_a_worker_killed_in_a_pass_changes_no_result(client, tmp_path):
    mark, home = tmp_path / "died", os.getpid()

    def fatal(block):
        if os.getpid() != home and len(block) == ROWS % 1100 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return block

    here, _ = both(client, fw.Ridge(), {}, VALUES)
    there = fw.sweep(
        fw.Ridge(),
        {},
        da.from_array(X, (1100, 4)).map_blocks(fatal, meta=X[:0]),
        VALUES,
        groups=None,
        cv=3,
        executor=client,
        sample_rows=SAMPLE,
    )
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-10)
    client.wait_for_workers(2)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cv": "loo"}, "cv is a number of folds"),
        ({"metric": "auc", "estimator": fw.LogisticRegression(), "y": CLASSES}, "not a mean over rows"),
        ({"y": VALUES[1:]}, "but y has 5,999"),
        ({"sample_weight": np.ones(ROWS)}, "not supported on streamed rows"),
        ({"X": da.from_array(np.where(np.arange(ROWS)[:, None] == 4321, np.nan, X), 1000)}, "contains NaN"),
        ({"groups": np.arange(ROWS) % 2}, "leaves one of 5 folds empty"),
    ],
)
def test_bad_input_is_named(client, change, words):
    arguments = {"estimator": fw.Ridge(), "grid": {}, "X": da.from_array(X, 1000), "y": VALUES} | change
    with pytest.raises(ValueError, match=words):
        fw.sweep(**arguments, executor=client, sample_rows=SAMPLE)


def test_an_index_is_no_feature_and_a_folders_name_is_a_number(tmp_path):
    frame = pd.DataFrame(
        {"a": X[:, 0], "tick": X[:, 1] > 100, "y": VALUES}, index=pd.Index(np.arange(ROWS) ** 2, name="n")
    )
    for year, part in ((2023, frame[::2]), (2024, frame[1::2].rename_axis("n").astype({"a": "float32"}))):
        (tmp_path / f"year={year}").mkdir()
        part.to_parquet(tmp_path / f"year={year}/0.parquet")
    assert fw.sweep(fw.Ridge(), {}, tmp_path, "y").model.feature_names_in_.tolist() == ["a", "tick", "year"]
    frame.astype({"a": str}).to_parquet(tmp_path / "year=2024/1.parquet")
    with pytest.raises(fw.InputError, match=r"Column 'a' is double in .* one type in every file"):
        fw.sweep(fw.Ridge(), {}, tmp_path, "y")


def test_a_dask_frames_columns_can_be_named():
    frame = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "y": VALUES}), 3)
    expected = fw.sweep(fw.Ridge(), {}, X[:, :1], VALUES, cv=fw.HashFolds()).scores
    np.testing.assert_allclose(fw.sweep(fw.Ridge(), {}, frame, "y", sample_rows=SAMPLE).scores, expected)


def test_candidates_with_a_random_state_keep_their_own_sums_from_the_first_pass(client):
    ridge = fw.Ridge(random_state=np.random.RandomState(0))
    grid = {"polynomialfeatures__interaction_only": [True, False], "ridge__alpha": [1, 300]}
    here, there = both(client, make_pipeline(PolynomialFeatures(), ridge), grid, VALUES)
    np.testing.assert_allclose(there.scores, here.scores, rtol=1e-9)
    np.testing.assert_allclose(there.model.predict(X), here.model.predict(X), rtol=1e-7)
    assert there.plan.streamed.passes == 2


def test_several_winners_are_refitted_in_one_pass(client):
    pipeline, grid = make_pipeline(MinMaxScaler(), fw.Ridge()), {"ridge__alpha": [1, 300]}
    options = {"cv": 3, "groups": None, "seed": 0, "sample_weight": None, "unlabelled": None}
    with connected(client) as cluster:
        setting, _ = surveyed(cluster, pipeline, grid, da.from_array(X, 1000), VALUES, SAMPLE, **options)
        with setting.engine() as engine:
            models = engine.refit_each([1, 0])
    assert setting.stream.passes.count == 2
    for model, alpha in zip(models, [300, 1], strict=True):
        expected = linear_model.Ridge(alpha).fit(model[0].transform(X), VALUES)
        np.testing.assert_allclose(model[-1].coef_, expected.coef_, rtol=1e-8)
