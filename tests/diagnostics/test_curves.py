import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw


def linear(rng, rows, columns, noise=1.0):
    X = rng.normal(size=(rows, columns))
    return X, X.sum(axis=1) + noise * rng.normal(size=rows)


@pytest.mark.parametrize("kind", [fw.Ridge, linear_model.Ridge])
def test_a_capacity_curve_equals_scikit_learns_validation_curve(kind, rng):
    (X, y), alphas, cv = linear(rng, 100, 20, 6), [0.1, 10, 1000], KFold(5)
    curve = fw.capacity_curve(kind(), {"alpha": alphas}, X, y, cv=cv, metric="mse")
    scores = validation_curve(
        linear_model.Ridge(),
        X,
        y,
        param_name="alpha",
        param_range=alphas,
        cv=cv,
        scoring="neg_mean_squared_error",
    )
    training, held_out = -np.mean(scores, axis=2)
    np.testing.assert_allclose(
        [curve.training, curve.held_out, curve.gap], [training, held_out, held_out - training]
    )
    assert curve.best == alphas[held_out.argmin()]


def test_a_capacity_curve_needs_one_parameter(rng):
    with pytest.raises(fw.InputError, match="one parameter varies"):
        fw.capacity_curve(fw.Ridge(), {"alpha": [1, 2], "tol": [1, 2]}, *linear(rng, 30, 2))


def test_the_learning_curve_of_least_squares_follows_its_closed_form(rng):
    """With p Gaussian columns and an intercept, the expected error is (1 + 1/n) (1 + p / (n - p - 2))."""

    def expected(rows):
        return (1 + 1 / rows) * (1 + 20 / (rows - 22))

    curves = [
        fw.learning_curve(fw.LinearRegression(), {}, *linear(rng, 800, 20), metric="mse") for _ in range(20)
    ]
    assert curves[0].sizes.tolist() == [80, 134, 224, 384, 640]
    np.testing.assert_allclose(
        np.mean([one.held_out for one in curves], 0), expected(curves[0].sizes), rtol=0.04
    )
    gain = expected(800) - expected(1600)
    assert sum(one.gain.low < gain < one.gain.high for one in curves) >= 17
    assert np.mean([one.gain.value for one in curves]) == pytest.approx(gain, rel=0.6)


def test_the_best_capacity_grows_with_the_rows(rng):
    X = rng.uniform(-3, 3, (3000, 1))
    curve = fw.learning_curve(
        fw.DecisionTreeRegressor(),
        {"max_depth": range(1, 9)},
        X,
        np.sin(X[:, 0]) + 0.5 * rng.normal(size=3000),
        sizes=[30, 300, 2400],
    )
    assert curve.best_params[0]["max_depth"] < curve.best_params[-1]["max_depth"]


def test_subsets_hold_whole_groups(rng):
    seen, groups = [], np.arange(200) // 5

    class Spy(FunctionTransformer):
        def fit_transform(self, X, y=None):
            seen.append(np.bincount(X[:, 0].astype(int)))
            return X

    X = np.column_stack([groups, rng.normal(size=200)])
    fw.learning_curve(make_pipeline(Spy(), fw.Ridge()), {}, X, rng.normal(size=200), groups=groups)
    assert len(seen) == 25
    assert set(np.concatenate(seen)) == {0, 5}


def test_bias_and_variance_match_their_closed_forms(rng):
    """Least squares has no bias. The mean alone has the signal's variance for its squared bias."""
    X, y = linear(rng, 1500, 30)
    found = fw.bias_variance(fw.Ridge(), {"alpha": [0, 1e12]}, X, y, true_function=lambda X: X.sum(axis=1))
    assert found.rows == 600
    np.testing.assert_allclose(found.variance, [31 / 569, 31 / 600], rtol=0.5)
    np.testing.assert_allclose(found.bias, [0, 30], rtol=0.1, atol=0.02)
    np.testing.assert_allclose(found.error, found.variance + found.bias + found.noise, rtol=0.05)
    assert fw.bias_variance(fw.Ridge(), {}, X, y, repeats=1).bias is None


def test_one_neighbours_variance_on_coin_flips_is_a_quarter(rng):
    found = fw.bias_variance(
        fw.KNeighborsClassifier(1), {}, rng.normal(size=(1000, 3)), rng.integers(2, size=1000)
    )
    assert (found.metric, *found.variance, *found.bias_and_noise) == (
        "brier",
        *[pytest.approx(0.25, abs=0.02)] * 2,
    )


def test_results_draw_themselves_and_a_users_text_stays_text(rng):
    X, y = linear(rng, 200, 2)
    frame, grid = pd.DataFrame(X, columns=[r"$\nonsense$", "b"]), {"max_depth": [1, 3, None]}
    result = fw.sweep(fw.LogisticRegression(), {}, frame, y > 0)
    curves = [
        draw(fw.DecisionTreeRegressor(), grid, X, y)
        for draw in (fw.capacity_curve, fw.learning_curve, fw.bias_variance)
    ]
    for drawable in [*curves, fw.calibration(result), fw.permutation_importance(result)]:
        ax = Figure().subplots()
        assert drawable.plot(ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.has_data()


def test_a_whole_parameter_gets_whole_ticks(rng):
    curve = fw.capacity_curve(fw.DecisionTreeRegressor(), {"max_depth": range(1, 13)}, *linear(rng, 50, 2))
    assert not (curve.plot(Figure().subplots()).get_xticks() % 1).any()


def test_a_candidate_that_cannot_be_fitted_on_half_the_rows_is_warned_of(rng):
    X = rng.normal(size=(100, 2))
    with pytest.warns(FitFailedWarning, match="1 of 2 candidates"):
        found = fw.bias_variance(fw.KNeighborsRegressor(), {"n_neighbors": [3, 60]}, X, X[:, 0])
    assert np.isnan(found.error).tolist() == [False, True]
