import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import foldwise as fw
from foldwise.testing import check_sweep


@pytest.mark.parametrize("shape", [(80, 5), (20, 60), (30, 30)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", ["Ridge", "LinearRegression"])
def test_fitted_attributes_equal_scikit_learns(name, intercept, targets, shape, rng):
    X, y, weight = rng.normal(size=shape) + 1, rng.normal(size=(shape[0], *targets)), rng.random(shape[0]) + 1
    ours, theirs = (
        getattr(lib, name)(fit_intercept=intercept).fit(X, y, weight) for lib in (fw, linear_model)
    )
    for attribute in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-7)
    assert getattr(ours, "rank_", None) == getattr(theirs, "rank_", None)


@pytest.mark.parametrize("shape", [(200, 20), (1500, 400), (400, 1500)])
def test_sparse_input_gives_the_dense_fit(shape, rng):
    X = sparse.random_array(shape, density=0.03, rng=rng, format="csr")
    y = X @ rng.normal(size=shape[1]) + rng.normal(size=shape[0]) + 5
    expected = linear_model.Ridge(0.5).fit(X.toarray(), y).predict(X.toarray())
    np.testing.assert_allclose(fw.Ridge(0.5).fit(X, y).predict(X), expected, atol=1e-5)
    check_sweep(fw.Ridge(), {"alpha": [0.5, 5]}, X, y, cv=3, tolerance=1e-5)


def test_a_sweep_of_wide_data_and_several_targets_equals_refitting(rng):
    X, y = rng.normal(size=(45, 120)), rng.normal(size=(45, 2))
    check_sweep(fw.Ridge(), {"alpha": [0, *np.logspace(-3, 3, 12)]}, X, y)


def test_collinear_columns_get_the_least_norm_solution_and_no_standard_error(rng):
    X = rng.normal(size=(50, 3))
    X, y = np.column_stack([X, X[:, 0] + 2 * X[:, 1]]), rng.normal(size=50)
    model = fw.LinearRegression().fit(X, y)
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y)
    assert np.isnan(model.coef_stderr_).tolist() == [True, True, False, True]


def test_ridges_standard_errors_are_its_spread_over_samples(rng):
    X = rng.normal(size=(200, 3)) + 1
    Y = 0.1 * X[:, :1] + rng.normal(size=(200, 4000))
    model = fw.Ridge(30).fit(X, Y)
    np.testing.assert_allclose(model.coef_stderr_.mean(axis=0), model.coef_.std(axis=0), rtol=0.04)
    np.testing.assert_allclose(model.intercept_stderr_.mean(), model.intercept_.std(), rtol=0.04)
