import gc
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import foldwise as fw
from foldwise.testing import check_sweep

FOLDS = KFold(5, shuffle=True, random_state=0)
ALPHAS = {"alpha": [0.1, 10.0, 30.0, 100.0]}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(100, 12))
    return X, X[:, 0] + 2 * rng.normal(size=100)


def test_losses_are_each_rows_held_out_loss_and_rmse_pools_them(data):
    result = fw.sweep(fw.Ridge(), ALPHAS, *data, cv=FOLDS)
    predicted = cross_val_predict(linear_model.Ridge(10.0), *data, cv=FOLDS)
    np.testing.assert_allclose(result.predictions({"alpha": 10.0}), predicted)
    np.testing.assert_allclose(result.losses[1], (predicted - data[1]) ** 2)
    np.testing.assert_allclose(result.scores, np.sqrt(result.losses.mean(axis=1)))
    assert result.leaderboard()["value"].to_list() == pytest.approx(sorted(result.scores))
    assert result.model.alpha == result.best_params["alpha"] == ALPHAS["alpha"][result.scores.argmin()]


def test_the_estimate_is_that_of_a_search_nested_in_each_fold(data):
    X, y = data
    tests, errors = [test for _, test in FOLDS.split(X)], np.empty(100)
    for train, test in FOLDS.split(X):
        inner = [np.isin(train, other) for other in tests if other[0] != test[0]]
        cv = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in inner]
        search = GridSearchCV(linear_model.Ridge(), ALPHAS, cv=cv, scoring="neg_mean_squared_error")
        errors[test] = (search.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2
    estimate = fw.sweep(fw.Ridge(), ALPHAS, X, y, cv=FOLDS, metric="mse").generalization
    assert estimate.value == pytest.approx(errors.mean())
    assert estimate.low < estimate.value < estimate.high


@pytest.mark.parametrize("cv", [5, 10, "loo", 0.5, "time", fw.Folds(3, repeats=2)])
def test_choosing_among_many_on_noise_does_not_flatter_the_estimate(cv):
    pipeline = Pipeline([("pick", "passthrough"), ("learn", fw.KNeighborsClassifier(1))])
    grid = {"pick": [FunctionTransformer(lambda X, at=at: X[:, [at]]) for at in range(12)]}
    winners, estimates = [], []
    for seed in range(4 if cv == "loo" else 12):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(40, 12)), random.permutation(40) % 2
        result = fw.sweep(pipeline, grid, X, y, cv=cv, metric="accuracy")
        winners.append(result.scores.max())
        estimates.append(result.generalization.value)
    assert np.mean(winners) > 0.58
    assert np.mean(estimates) < np.mean(winners) - 0.04


def test_a_row_has_its_mean_loss_or_nan_if_never_held_out(data):
    first, second = (np.arange(50), np.arange(50, 70)), (np.arange(40), np.arange(60, 80))
    one, two, both = (
        fw.sweep(fw.Ridge(), {}, *data, cv=cv).losses[0] for cv in ([first], [second], [first, second])
    )
    assert np.isnan(both[:50]).all()
    np.testing.assert_allclose(both[60:70], (one[60:70] + two[60:70]) / 2)


def test_weights_weigh_the_metric(data, rng):
    weight = rng.random(100)
    result = fw.sweep(fw.Ridge(), ALPHAS, *data, metric="mae", sample_weight=weight)
    np.testing.assert_allclose(result.scores, np.average(result.losses, axis=1, weights=weight))


def test_a_function_stands_in_for_a_metric_and_sees_the_users_labels(data):
    X, y = data[0], np.where(data[1] > 0, "yes", "no")

    def cost(truth, guess):
        return 5.0 * ((truth == "yes") & (guess == "no")) + ((truth == "no") & (guess == "yes"))

    result = fw.sweep(fw.DecisionTreeClassifier(), {"max_depth": [1, 2]}, X, y, metric=cost)
    assert result.metric == "cost"
    np.testing.assert_array_equal(result.losses[result.best], cost(y, result.predictions()))


def test_auc_says_what_its_losses_are(data):
    X, y = data[0], data[1] > 0
    assert fw.sweep(fw.KNeighborsClassifier(), {}, X, y, metric="auc").loss_name == "log loss"
    assert fw.sweep(SVC(), {}, X, y, metric="auc").loss_name == "error"


def test_a_class_that_a_training_set_lacks_leaves_scores_finite(data):
    y = np.append(np.arange(99) % 2, 2)
    for model in (fw.DecisionTreeClassifier(), linear_model.LogisticRegression()):
        assert np.isfinite(fw.sweep(model, {}, data[0], y).scores).all()
        assert np.isfinite(fw.cross_val_score(model, data[0], y, scoring="neg_log_loss")).all()


def test_several_families_and_foreign_learners_share_one_sweep():
    pipeline = Pipeline([("scale", StandardScaler()), ("learn", fw.Ridge())])
    grid = [
        {"learn__alpha": [1, 10]},
        {"learn": [fw.KNeighborsRegressor()], "learn__n_neighbors": [2, 5]},
        {"scale": ["passthrough"], "learn": [fw.DecisionTreeRegressor()], "learn__max_depth": [1, 3]},
        {"learn": [linear_model.HuberRegressor()]},
    ]
    check_sweep(pipeline, grid, cv=4)


def test_check_sweep_catches_a_family_that_leaks():
    class Leaky(type(fw.Ridge.family)):
        def solve(self, shared, training, candidates):
            return super().solve(shared, range(len(shared.blocks.rows)), candidates)

    class LeakyRidge(fw.Ridge):
        family = Leaky()

    with pytest.raises(AssertionError, match="differs from refitting"):
        check_sweep(LeakyRidge(), ALPHAS)


def test_the_plan_says_what_is_shared_and_what_a_twin_would_share(data):
    grid = {"ridge__alpha": [1, 2, 3]}
    ours, theirs = (
        fw.plan(make_pipeline(StandardScaler(), kind()), grid, *data)
        for kind in (fw.Ridge, linear_model.Ridge)
    )
    assert [(entry.paths, entry.refitted, entry.absorbed) for entry in ours.entries] == [
        (1, False, ("StandardScaler",))
    ]
    assert "10 more training sets" in repr(ours)
    assert "swap in foldwise.Ridge to share: one pass" in repr(theirs)


def test_a_step_that_works_in_place_cannot_spoil_the_data(data):
    X, y = data
    before = X.copy()
    pipeline = make_pipeline(StandardScaler(copy=False), fw.KNeighborsRegressor())
    grid = {"standardscaler__with_mean": [True, False]}
    expected = fw.sweep(make_pipeline(StandardScaler(), fw.KNeighborsRegressor()), grid, X, y).scores
    np.testing.assert_array_equal(fw.sweep(pipeline, grid, X, y).scores, expected)
    np.testing.assert_array_equal(X, before)


def test_tasks_run_on_another_process(data):
    pipeline = Pipeline([("scale", StandardScaler()), ("learn", fw.Ridge())])
    grid = [{"learn__alpha": [1, 10]}, {"learn": [fw.DecisionTreeRegressor(), linear_model.Ridge()]}]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        there = fw.sweep(pipeline, grid, *data, executor=pool)
    np.testing.assert_array_equal(there.losses, fw.sweep(pipeline, grid, *data).losses)


class Slow(RegressorMixin, BaseEstimator):
    started = 0

    def __init__(self, number=0):
        self.number = number

    def fit(self, X, y):
        Slow.started += 1
        if self.number == "interrupt":
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.01)
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_ctrl_c_leaves_the_remaining_fits_undone(data, request):
    Slow.started = 0
    request.addfinalizer(gc.enable)
    gc.disable()  # Python drops an interrupt that lands in one of the collector's callbacks.
    with pytest.raises(KeyboardInterrupt):
        fw.sweep(Slow(), {"number": [0, 1, "interrupt", *range(400)]}, *data, cv=0.5)
    assert Slow.started < 100
    assert fw.sweep(fw.Ridge(), ALPHAS, *data).best >= 0


def test_progress_goes_to_standard_error(data, capsys):
    fw.sweep(Slow(), {"number": range(14)}, *data, nested=False, progress=True, n_jobs=1)
    out, error = capsys.readouterr()
    assert out == ""
    assert "100% 0:00:00" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
        ({"metric": "auc"}, "not a metric for regression"),
        ({"cv": 1}, "an int from 2 up"),
        ({"cv": "lo"}, "'loo', 'time'"),
        ({"cv": [([0, 1], [200])]}, "below 100"),
        ({"groups": [1, 2]}, "there are 100 rows"),
        ({"sample_weight": -np.ones(100)}, "Negative"),
    ],
)
def test_bad_arguments_are_named(data, options, message):
    with pytest.raises(fw.InputError, match=message):
        fw.sweep(fw.Ridge(), ALPHAS, *data, **options)
