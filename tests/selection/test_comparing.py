"""The interval's coverage, paired tests and the choice among ties: small versions of the benchmarks."""

import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw


def test_the_interval_covers_a_ridge_searchs_true_error_and_is_not_wide(rng):
    found = []
    for _ in range(300):
        X = rng.normal(size=(60, 15))
        result = fw.sweep(fw.Ridge(), {"alpha": np.logspace(-1, 3, 9)}, X, X[:, 0] + rng.normal(size=60))
        truth = np.sqrt(1 + result.model.intercept_**2 + np.sum((result.model.coef_ - np.eye(15)[0]) ** 2))
        found.append(np.subtract(list(vars(result.generalization).values()), truth))
    value, low, high = np.transpose(found)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.92
    assert np.mean(high - low) <= 1.5 * 2 * np.quantile(np.abs(value), 0.95)


def test_the_interval_covers_a_half_on_coin_flips(rng):
    grid, covered = {"n_neighbors": [1, 3, 5, 9, 15]}, 0
    for _ in range(300):
        found = fw.sweep(
            fw.KNeighborsClassifier(),
            grid,
            rng.normal(size=(80, 4)),
            rng.integers(2, size=80),
            metric="accuracy",
        ).generalization
        covered += found.low <= 0.5 <= found.high
    assert covered >= 0.92 * 300


def test_no_errors_in_fifty_rows_is_not_certainty():
    y = np.arange(50) % 2
    found = fw.sweep(
        fw.DecisionTreeClassifier(), {}, (y + np.arange(50) / 100)[:, None], y, metric="accuracy"
    ).generalization
    assert (found.value, found.high) == (1, 1)
    assert found.low == pytest.approx(0.025 ** (1 / 50))


def test_rows_of_one_group_count_as_one_draw(rng):
    groups = np.arange(600) // 20
    X, y = rng.normal(size=(600, 2)), rng.normal(size=30)[groups] + 0.1 * rng.normal(size=600)
    grouped, plain = (fw.sweep(fw.Ridge(), {}, X, y, groups=given).generalization for given in (groups, None))
    assert grouped.high - grouped.low > 3 * (plain.high - plain.low)


def test_equally_good_candidates_raise_few_false_alarms(rng):
    pipeline = Pipeline([("pick", None), ("learn", fw.KNeighborsRegressor(2))])
    grid, alarms = {"pick": [FunctionTransformer(lambda X, at=at: X[:, at::2]) for at in range(2)]}, 0
    for _ in range(200):
        X = rng.normal(size=(80, 4))
        alarms += (
            fw.sweep(pipeline, grid, X, X.sum(axis=1) + rng.normal(size=80)).compare(0, 1).p_value < 0.05
        )
    assert alarms <= 0.07 * 200


def test_on_one_validation_split_the_comparison_is_students_paired_test(rng):
    X = rng.normal(size=(200, 3))
    result = fw.sweep(
        fw.Ridge(), {"alpha": [1, 100]}, X, X[:, 0] + rng.normal(size=200), cv=0.3, metric="mse"
    )
    expected, found = (
        stats.ttest_rel(*result.losses, nan_policy="omit"),
        result.compare({"alpha": 1}, {"alpha": 100}),
    )
    assert (found.p_value, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval()), abs=1e-6
    )
    assert (result.compare(0, 0).value, result.compare(0, 0).p_value) == (0, 1)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_difference_is_in_the_metrics_own_units(metric, rng):
    X = rng.normal(size=(300, 3))
    result = fw.sweep(fw.Ridge(), {"alpha": [1, 1000]}, X, X[:, 0] + rng.normal(size=300), metric=metric)
    found = result.compare(0, 1)
    assert found.value == pytest.approx(result.scores[0] - result.scores[1])
    assert found.low < found.value < found.high
    assert found.p_value < 0.001


def test_one_se_takes_the_simplest_within_a_standard_error(rng):
    X = rng.normal(size=(150, 8))
    y, alphas = X[:, 0] + rng.normal(size=150), np.logspace(-2, 4, 25)
    result = fw.sweep(fw.Ridge(), {"alpha": alphas}, X, y, metric="mse")
    limit = result.scores.min() + result.losses[result.best].std() / np.sqrt(150)
    simple = result.select("one_se")
    assert simple.model.alpha == alphas[result.scores <= limit].max() > result.model.alpha
    np.testing.assert_allclose(simple.model.coef_, fw.Ridge(simple.model.alpha).fit(X, y).coef_)
    assert simple.generalization.value > result.generalization.value
    assert simple.select("best").generalization == result.generalization
    assert result.best in result.tied
    assert 24 not in result.tied
    assert result.tied == sorted(result.tied, reverse=True)
