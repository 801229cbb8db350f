import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import foldwise as fw
from foldwise.testing import check_sweep

pytestmark = pytest.mark.filterwarnings("error")


def example(shape, rng):
    rows, columns = {"tall": (300, 20), "wide": (60, 400), "very wide": (30, 2600), "sparse": (900, 1200)}[
        shape
    ]
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) + 3
    X = X * (rng.random(X.shape) < 0.02) if shape == "sparse" else X
    y = X[:, :10] @ rng.normal(size=10) + rng.normal(size=rows) + 7
    return sparse.csr_array(X) if shape == "sparse" else X, y


def duality_gap(model, X, y, weight):
    """From the definition of Fenchel's dual. Returns the objective too."""
    share, b = weight / weight.sum(), model.coef_
    l1, l2 = model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
    residual = y - model.predict(X)
    assert not model.fit_intercept or abs(share @ residual) < 1e-10
    pulls = np.abs(X.T @ (share * residual))
    primal = (share @ residual**2 + l2 * b @ b) / 2 + l1 * np.abs(b).sum()
    # With no ridge term, the residuals must shrink until no pull is over l1.
    shrink, excess = (1, np.sum((pulls - l1).clip(0) ** 2) / l2) if l2 else (min(1, l1 / pulls.max()), 0)
    dual = shrink * share @ (residual * y) - (shrink**2 * share @ residual**2 + excess) / 2
    return primal - dual, primal


@pytest.mark.parametrize("shape", ["tall", "wide", "very wide", "sparse"])
@pytest.mark.parametrize(("alpha", "ratio"), [(0.03, 1), (1e-3, 1), (0.01, 0.5), (0.03, 0.005)])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_duality_gap_is_within_the_tolerance(shape, alpha, ratio, intercept, rng):
    X, y = example(shape, rng)
    weight = rng.integers(3, size=len(y))
    model = fw.ElasticNet(alpha, l1_ratio=ratio, fit_intercept=intercept, tol=1e-6).fit(X, y, weight)
    gap, objective = duality_gap(model, X, y, weight)
    assert model.dual_gap_ <= 1.1e-6 * objective
    assert gap <= 1.1e-6 * objective


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
def test_fitted_attributes_equal_scikit_learns(name, targets, rng):
    X, y = rng.normal(size=(80, 8)) + 1, rng.normal(size=(80, *targets))
    ours, theirs = getattr(fw, name)(0.08).fit(X, y), getattr(linear_model, name)(0.08, tol=1e-14).fit(X, y)
    for attribute in ("coef_", "intercept_", "dual_gap_"):
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-8)
    assert ours.sparse_coef_.nnz == theirs.sparse_coef_.nnz


def test_timestamps_copies_and_constants_among_the_columns_change_no_prediction(rng):
    X, y = example("tall", rng)
    stamps = 3e10 * rng.random((300, 1))
    expected = fw.Lasso(0.01).fit(np.hstack([X, stamps]), y).predict(np.hstack([X, stamps]))
    untidy = np.hstack([X, 1.7e12 + stamps, X[:, :3], np.full((300, 1), 0.1)])
    np.testing.assert_allclose(fw.Lasso(0.01).fit(untidy, y).predict(untidy), expected, atol=1e-6)


@pytest.mark.parametrize("shape", ["wide", "sparse"])
def test_a_sweep_equals_refitting(shape, rng):
    check_sweep(fw.Lasso(tol=1e-8), {"alpha": [0.002, 0.02, 0.2]}, *example(shape, rng), cv=3)


def test_a_fit_that_stops_early_says_so_and_the_leaderboard_marks_it(rng):
    X, y = example("wide", rng)
    with pytest.warns(ConvergenceWarning, match="Lasso did not converge .duality gap"):
        fw.Lasso(1e-3, max_iter=1).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        board = fw.sweep(fw.Lasso(0.01), {"max_iter": [1, 1000]}, X, y).leaderboard().sort("candidate")
    assert [note[:16] for note in board["note"]] == ["did not converge", ""]
