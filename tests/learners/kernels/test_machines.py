import numpy as np
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

import foldwise as fw
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.testing import check_sweep

pytestmark = pytest.mark.filterwarnings("error")


def example(rng, classes=0, rows=200, columns=4):
    X = rng.normal(size=(rows, columns))
    y = X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=rows)
    return X, np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y) if classes else y


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(
    ("rows", "columns", "cache"), [(90, 4, 200), (1500, 4, 200), (1500, 4, 1), (700, 120, 200)]
)
@pytest.mark.parametrize("classes", [0, 2])
def test_the_optimality_conditions_hold(kernel, rows, columns, cache, classes, rng):
    (X, y), weight = example(rng, classes, rows, columns), rng.integers(3, size=rows) / 2
    model = (fw.SVC if classes else fw.SVR)(kernel=kernel, cache_size=cache, coef0=1).fit(X, y, weight)
    b = np.zeros(rows)
    b[model.support_] = model.dual_coef_[0]
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=model.gamma_, coef0=1)
    fitted = K @ b + model.intercept_
    np.testing.assert_allclose(model.decision_function(X) if classes else model.predict(X), fitted, atol=1e-4)
    low, high = (-weight * (y == 0), weight * (y == 1)) if classes else (-weight, weight)
    shortfall, epsilon = (2 * y - 1 - fitted, 0) if classes else (y - fitted, 0.1)
    assert abs(b.sum()) < 1e-9
    assert ((low <= b) & (b <= high)).all()
    assert (shortfall - np.where(b >= 0, epsilon, -epsilon))[b < high].max() < 1.1e-3
    assert (shortfall + np.where(b <= 0, epsilon, -epsilon))[b > low].min() > -1.1e-3


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed"])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_fitted_attributes_equal_scikit_learns(kernel, classes, rng):
    X, y = example(rng, classes, 120)
    X = rbf_kernel(X) if kernel == "precomputed" else X + 0.3
    settings = {"kernel": kernel, "gamma": 0.3, "tol": 1e-9} | ({"class_weight": {1: 2.0}} if classes else {})
    ours, theirs = (getattr(lib, "SVC" if classes else "SVR")(**settings).fit(X, y) for lib in (fw, svm))
    # A linear kernel has low rank, so its dual solution need not be unique.
    names = ["coef_"] if kernel == "linear" else ["support_", "support_vectors_", "n_support_", "dual_coef_"]
    for name in [*names, "intercept_", "shape_fit_"] + ["class_weight_"] * bool(classes):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), atol=2e-3, err_msg=name, strict=True
        )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    for shape in ("ovr", "ovo") if classes else ():
        scores = [
            model.set_params(decision_function_shape=shape).decision_function(X) for model in (ours, theirs)
        ]
        np.testing.assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_adding_a_timestamp_to_a_column_changes_nothing(kernel, rng):
    X, y = example(rng, 3)
    plain, shifted = (
        fw.SVC(kernel=kernel, decision_function_shape="ovo").fit(X + at, y) for at in (0, 1.7e9)
    )
    assert shifted.gamma_ == pytest.approx(plain.gamma_)
    np.testing.assert_allclose(shifted.decision_function(X + 1.7e9), plain.decision_function(X), atol=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_even_where_the_machine_overfits(classes, rng):
    X, y = example(rng, classes, 4600)
    model = fw.SVC(C=100, gamma=1.0, probability=True).fit(X[:600], y[:600])
    shares = model.predict_proba(X[600:])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.max(axis=1).mean() == pytest.approx(np.mean(shares.argmax(axis=1) == y[600:]), abs=0.06)
    assert log_loss(y[600:], shares) < 0.85 * np.log(classes)


def test_classes_of_one_row_and_a_tube_with_no_support_vector_work():
    X = np.array([[0.0], [1], [2], [3], [9]])
    assert fw.SVC(probability=True).fit(X, [0, 0, 0, 1, 2]).predict_proba(X).min() > 0
    np.testing.assert_allclose(fw.SVR(epsilon=5).fit(X, [1, 2, 3, 2, 1]).predict(X), 2)


def test_sweeps_of_polynomial_and_precomputed_kernels_equal_refitting(rng):
    X, y = example(rng, 2, 400)
    check_sweep(fw.SVC(kernel="poly", tol=1e-9, probability=True), {"C": [0.1, 1], "degree": [2]}, X, y, cv=3)
    ours, theirs = (lib.SVC(kernel="precomputed", tol=1e-9) for lib in (fw, svm))
    scores = [
        fw.sweep(model, {"C": [0.1, 3]}, rbf_kernel(X), y, metric="auc").scores for model in (ours, theirs)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_fit_that_stops_early_says_so(rng):
    with pytest.warns(ConvergenceWarning, match="SVC did not converge"):
        assert fw.SVC(max_iter=3).fit(*example(rng, 2)).fit_status_ == 1


def test_nystrom_features_reproduce_the_kernel(rng):
    X = rng.normal(size=(3000, 3))
    features = NystromFeatures(0.2, 200).fit(X).transform(X)[::10]
    assert np.abs(features @ features.T - rbf_kernel(X[::10], gamma=0.2)).mean() < 1e-3
