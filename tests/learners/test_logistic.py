import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import foldwise as fw
from foldwise.testing import check_sweep

pytestmark = pytest.mark.filterwarnings("error")
SHAPES = {
    "small": (150, 6),
    "tall": (14_000, 12),
    "square": (900, 260),
    "wide": (80, 3100),
    "sparse": (1500, 3100),
}


def example(shape, classes, rng):
    X = rng.normal(size=SHAPES[shape]) + 0.5 * rng.normal(size=(SHAPES[shape][0], 1)) + 1
    X = X * (rng.random(X.shape) < 0.01) if shape == "sparse" else X
    y = (
        (X[:, :6] - X[:, :6].mean()) @ rng.normal(size=(6, classes)) + rng.gumbel(size=(len(X), classes))
    ).argmax(1)
    return sparse.csr_array(X) if shape == "sparse" else X, y


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("ratio", "intercept"), [(0, True), (0, False), (0.1, True), (1, True), (1, False)])
def test_the_optimality_conditions_hold(shape, classes, ratio, intercept, rng):
    X, y = example(shape, classes, rng)
    weight = rng.integers(3, size=len(y))
    model = fw.LogisticRegression(C=2, l1_ratio=ratio, fit_intercept=intercept, tol=1e-7).fit(X, y, weight)
    errors = (weight[:, None] * (model.predict_proba(X) - np.eye(classes)[y]))[:, -len(model.coef_) :]
    b = model.coef_
    pull = 2 * (X.T @ errors).T + (1 - ratio) * b
    assert np.where(b == 0, np.abs(pull) - ratio, np.abs(pull + ratio * np.sign(b))).max() < 2e-3
    assert np.abs(errors.sum(axis=0) if intercept else model.intercept_).max() < 1e-3


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_fitted_attributes_equal_scikit_learns(classes, class_weight, rng):
    X, y = example("small", classes, rng)
    ours = fw.LogisticRegression(class_weight=class_weight).fit(X, y)
    theirs = linear_model.LogisticRegression(class_weight=class_weight, solver="newton-cg", tol=1e-12).fit(
        X, y
    )
    for attribute in ("coef_", "intercept_", "classes_"):
        np.testing.assert_allclose(
            getattr(ours, attribute), getattr(theirs, attribute), atol=1e-3, strict=True
        )


@pytest.mark.parametrize("shape", ["small", "tall", "square"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_columns_units_and_offset_do_not_change_the_fit(shape, classes, rng):
    X, y = example(shape, classes, rng)
    X[:, 0] *= 1e3
    stamped = np.column_stack([1.7e12 + 1e7 * X[:, 0], X[:, 1:]])
    np.testing.assert_allclose(
        fw.LogisticRegression(C=0.1).fit(stamped, y).predict_proba(stamped),
        fw.LogisticRegression(C=0.1).fit(X, y).predict_proba(X),
        atol=1e-3,
    )


def test_the_south_african_heart_disease_table(shared):
    table = pd.read_csv(shared / "data" / "textbook" / "SAheart.data", skipinitialspace=True)
    table["famhist"] = table["famhist"] == "Present"
    X = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    model = fw.LogisticRegression(C=np.inf).fit(X, table["chd"])
    slopes = [0.005761, 0.079526, 0.184779, 0.939185, -0.034543, 0.000607, 0.042541]
    errors = [0.005633, 0.026215, 0.057412, 0.224874, 0.029106, 0.004455, 0.010175]
    np.testing.assert_allclose([model.coef_[0], model.coef_stderr_[0]], [slopes, errors], atol=1e-6)
    np.testing.assert_allclose([*model.intercept_, *model.intercept_stderr_], [-4.1296, 0.964187], atol=1e-6)
    deviance = -2 * model.predict_log_proba(X)[np.arange(462), table["chd"]].sum()
    assert deviance == pytest.approx(483.174032, abs=1e-6)


def test_softmax_standard_errors_are_the_spread_over_samples(rng):
    X = rng.normal(size=(400, 2)) + 1
    fits = [
        fw.LogisticRegression(C=np.inf).fit(X, (X @ [[0.5, 0, -0.5], [0, 0.3, 0]] + noise).argmax(axis=1))
        for noise in rng.gumbel(size=(1500, 400, 3))
    ]
    for name in ("coef_", "intercept_"):
        spread = np.std([getattr(fit, name) for fit in fits], axis=0)
        np.testing.assert_allclose(
            np.mean([getattr(fit, f"{name}stderr_") for fit in fits], 0), spread, rtol=0.08
        )


def test_collinear_columns_have_no_standard_error(rng):
    X, y = example("small", 2, rng)
    model = fw.LogisticRegression(penalty=None).fit(np.column_stack([X[:, :3], X[:, 0] - X[:, 1]]), y)
    assert np.isnan(model.coef_stderr_[0]).tolist() == [True, True, False, True]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", ["small", "tall"])
@pytest.mark.parametrize("how", ["wholly", "by one category"])
def test_separable_classes_are_reported(classes, shape, how, rng):
    X, y = example(shape, classes, rng)
    X[:, 0] = y + 0.5 * rng.random(len(y)) if how == "wholly" else (y == 1) & (rng.random(len(y)) < 0.2)
    with pytest.warns(ConvergenceWarning, match="separable, so no optimum exists"):
        model = fw.LogisticRegression(C=np.inf).fit(X, y)
    assert (model.predict(X) == y)[X[:, 0] > 0].all()
    fw.LogisticRegression(C=1e4).fit(X, y)


@pytest.mark.parametrize("shape", ["tall", "square", "sparse"])
def test_a_sweep_equals_refitting(shape, rng):
    grid = {"C": [0.01, 0.3, 5]}
    check_sweep(fw.LogisticRegression(tol=1e-8), grid, *example(shape, 3, rng), cv=2, tolerance=1e-5)


def test_a_fit_that_stops_early_says_so(rng):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        fw.LogisticRegression(max_iter=1).fit(*example("small", 2, rng))


@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_fit_has_no_gradient_left(intercept, rng):
    X, y, weight = rng.normal(size=(60, 1200)) + 1, rng.integers(3, size=60), rng.integers(3, size=60)
    model = fw.LogisticRegression(C=0.3, fit_intercept=intercept, tol=1e-9).fit(X, y, weight)
    pulls = (model.predict_proba(X) - np.eye(3)[y]) * weight[:, None]
    np.testing.assert_allclose(0.3 * pulls.T @ X, -model.coef_, atol=1e-7)


def test_alpha_is_one_over_c(rng):
    X = rng.normal(size=(80, 3))
    y = X[:, 0] + rng.normal(size=80) > 0
    for alpha, C in [(20.0, 0.05), (0.0, np.inf)]:
        by_alpha, by_c = fw.LogisticRegression(alpha=alpha).fit(X, y), fw.LogisticRegression(C=C).fit(X, y)
        assert np.allclose(by_alpha.coef_, by_c.coef_)
    check_sweep(fw.LogisticRegression(), {"alpha": [0.1, 10]})
    with pytest.raises(ValueError, match="only one"):
        fw.LogisticRegression(C=2, alpha=2).fit(X, y)


@pytest.mark.parametrize("seed", range(8))
def test_softmax_with_weights_is_that_on_repeated_rows_to_rounding(seed):
    rng = np.random.default_rng(seed)
    X, y, counts = rng.random((15, 30)), np.arange(15) % 3, rng.integers(1, 5, 15)
    repeated = fw.LogisticRegression().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = fw.LogisticRegression().fit(X[::-1], y[::-1], counts[::-1])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=0, atol=1e-12)
