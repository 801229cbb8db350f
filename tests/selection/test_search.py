"""GridSearchCV and cross_val_score against scikit-learn's, on the same folds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, model_selection, neighbors
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, median_absolute_error
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC

import foldwise as fw

FOLDS = KFold(4, shuffle=True, random_state=0)
ALPHAS = {"alpha": [0.1, 10.0, 300.0]}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(120, 4))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=120)


def assert_same_search(ours, theirs, grid, X, y, fit=None, **options):
    options = {"cv": FOLDS} | options
    found = fw.GridSearchCV(ours, grid, **options).fit(X, y, **fit or {})
    expected = model_selection.GridSearchCV(theirs, grid, **options).fit(X, y, **fit or {})
    assert list(found.cv_results_) == list(expected.cv_results_)
    for name, column in expected.cv_results_.items():
        if "_test_" in name or "_train_" in name:
            np.testing.assert_allclose(found.cv_results_[name], column, atol=1e-9, err_msg=name)
        elif name.startswith("param_"):
            assert found.cv_results_[name].tolist() == column.tolist()
    fitted = {name for name in vars(expected) if name.endswith("_") and not name.startswith("_")}
    assert fitted <= vars(found).keys()
    if expected.refit:
        assert found.best_params_ == expected.best_params_
        np.testing.assert_allclose(found.predict(X), expected.predict(X), atol=1e-9)
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "neg_root_mean_squared_error", "return_train_score": True},
        {"scoring": "neg_mean_absolute_error", "cv": LeaveOneOut()},
        {"scoring": "explained_variance", "n_jobs": 1},
        {"scoring": make_scorer(median_absolute_error, greater_is_better=False)},
        {"scoring": lambda model, X, y: -abs(model.coef_).sum()},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": model.intercept_}, "refit": "a"},
        {"scoring": ["r2", "neg_max_error"], "refit": "r2"},
        {"scoring": {"fit": "r2", "miss": "neg_mean_squared_error"}, "refit": False},
        {"refit": lambda results: int(results["mean_test_score"].argmin())},
        {"cv": ShuffleSplit(3, test_size=0.3, train_size=0.5, random_state=0)},
        {"cv": [(np.arange(90).repeat(2), np.arange(90, 120))]},
    ],
)
def test_a_ridge_search_equals_scikit_learns(data, options):
    assert_same_search(fw.Ridge(), linear_model.Ridge(), ALPHAS, *data, **options)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "scoring", [None, "neg_log_loss", "balanced_accuracy", "f1_macro", "roc_auc_ovr", "neg_brier_score"]
)
def test_a_neighbours_search_equals_scikit_learns(data, scoring, classes):
    X, y = data[0], np.array(["b", "a", "c"])[np.digitize(data[1], [-0.5, 0.5][: classes - 1])]
    y = np.unique(y, return_inverse=True)[1] if scoring == "neg_brier_score" else y
    ours, theirs = fw.KNeighborsClassifier(), neighbors.KNeighborsClassifier()
    grid = {"n_neighbors": [7, 15], "weights": ["distance"]}
    found = fw.GridSearchCV(ours, grid, scoring=scoring, cv=FOLDS).fit(X, y)
    expected = model_selection.GridSearchCV(theirs, grid, scoring=scoring, cv=FOLDS).fit(X, y)
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert found.predict(X).tolist() == expected.predict(X).tolist()
    assert found.classes_.tolist() == expected.classes_.tolist()


def test_sample_weights_reach_the_fit_and_the_score(data, rng):
    fit = {"sample_weight": rng.random(120)}
    assert_same_search(fw.Ridge(), linear_model.Ridge(), ALPHAS, *data, fit=fit, scoring="r2")


def test_arguments_for_a_step_reach_only_that_step(data, rng):
    ours, theirs = (make_pipeline(StandardScaler(), kind()) for kind in (fw.Ridge, linear_model.Ridge))
    for name in ("ridge__sample_weight", "standardscaler__sample_weight"):
        assert_same_search(ours, theirs, {"ridge__alpha": [1, 100]}, *data, fit={name: rng.random(120)})


def test_column_transformers_and_target_encoders_are_fitted_inside_each_fold(data, rng):
    frame = pd.DataFrame({"x": data[0][:, 0], "few": rng.choice(list("abc"), 120)})
    frame["many"] = rng.integers(30, size=120)
    encode = make_column_transformer(
        (StandardScaler(), ["x"]), (OneHotEncoder(), ["few"]), (TargetEncoder(cv=KFold(3)), ["many"])
    )
    ours, theirs = (make_pipeline(encode, kind()) for kind in (fw.Ridge, linear_model.Ridge))
    grid = {"ridge__alpha": [0.1, 10], "columntransformer__standardscaler__with_std": [True, False]}
    assert_same_search(ours, theirs, grid, frame, data[1])


def test_foreign_estimators_are_refitted(data):
    X, y = data
    assert_same_search(SVC(), SVC(), {"C": [0.1, 1]}, X, (y > 0).astype(int), scoring="roc_auc")
    precomputed = SVC(kernel="precomputed")
    assert_same_search(precomputed, precomputed, {"C": [0.1, 1]}, X @ X.T, (y > 0).astype(int))
    mixture = GaussianMixture(random_state=0)
    assert_same_search(mixture, mixture, {"n_components": [1, 2]}, X, None)


def test_a_grid_may_replace_steps(data):
    pipeline = Pipeline([("scale", StandardScaler()), ("learn", fw.Ridge())])
    grid = [
        {"scale": ["passthrough", StandardScaler()], "learn__alpha": [1, 50]},
        {"learn": [fw.KNeighborsRegressor(), neighbors.KNeighborsRegressor()], "learn__n_neighbors": [3, 9]},
        {"learn": [fw.DecisionTreeRegressor()], "learn__max_depth": [2]},
    ]
    assert_same_search(pipeline, pipeline, grid, *data)


@pytest.mark.filterwarnings("ignore:One or more of the test scores", "ignore:Scoring failed")
def test_a_failing_candidate_gets_the_error_score_and_spares_the_rest(data):
    with pytest.warns(FitFailedWarning, match="'alpha' parameter"):
        search = fw.GridSearchCV(fw.Ridge(), {"alpha": [-1, 1]}, error_score=-7).fit(*data)
    assert search.cv_results_["mean_test_score"][0] == -7
    assert search.best_params_ == {"alpha": 1}
    with pytest.warns(FitFailedWarning, match="n_neighbors"):
        search = fw.GridSearchCV(fw.KNeighborsRegressor(), {"n_neighbors": [500, 5]}).fit(*data)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="'alpha' parameter"):
        fw.GridSearchCV(fw.Ridge(), {"alpha": [-1, 1]}, error_score="raise").fit(*data)


def test_when_every_fit_fails_the_cause_is_raised(data):
    data[0][3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fw.GridSearchCV(fw.Ridge(), ALPHAS).fit(*data)


def test_a_search_clones_pickles_nests_and_leaves_its_estimator_unfitted(data):
    search = fw.GridSearchCV(make_pipeline(StandardScaler(), fw.Ridge()), {"ridge__alpha": [1, 9]}, cv=FOLDS)
    again = pickle.loads(pickle.dumps(clone(search).fit(*data)))
    assert again.score(*data) == search.fit(*data).score(*data)
    assert not any(hasattr(step, "n_features_in_") for _, step in search.estimator.steps)
    theirs = model_selection.GridSearchCV(search.estimator, search.param_grid, cv=FOLDS)
    np.testing.assert_allclose(
        fw.cross_val_score(search, *data, cv=FOLDS), model_selection.cross_val_score(theirs, *data, cv=FOLDS)
    )


def test_cross_val_score_equals_scikit_learns(data, rng):
    options = {
        "cv": model_selection.GroupKFold(3),
        "groups": np.arange(120) // 10,
        "scoring": "neg_mean_squared_error",
        "params": {"sample_weight": rng.random(120)},
    }
    np.testing.assert_allclose(
        fw.cross_val_score(fw.Ridge(), *data, **options),
        model_selection.cross_val_score(linear_model.Ridge(), *data, **options),
    )


def test_a_search_inside_a_threaded_search_finishes(rng):
    X = rng.normal(size=(9000, 12))
    search, y = fw.GridSearchCV(fw.Ridge(), ALPHAS), X[:, 0] + rng.normal(size=9000)
    threaded, serial = (fw.cross_val_score(search, X, y, n_jobs=jobs) for jobs in (2, 1))
    np.testing.assert_array_equal(threaded, serial)
