import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

import foldwise as fw


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_noisy_category_is_found_and_named(frame, rng):
    x, shop = rng.normal(size=1200), rng.choice(list("abcde"), 1200)
    y = x + np.where(shop == "c", 3, 1) * rng.normal(size=1200)
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), ["shop"]), remainder="passthrough")
    result = fw.sweep(make_pipeline(encode, fw.Ridge()), {}, frame({"x": x, "shop": shop}), y)
    found = fw.weak_slices(result)[0]
    assert (found.condition, found.columns) == ("shop in {c}", ("shop",))
    assert found.loss / found.reference == pytest.approx(9, rel=0.35)
    assert list(fw.permutation_importance(result).columns) == ["x", "shop"]


def test_even_noise_has_no_weak_slice(rng):
    found = [
        fw.weak_slices(fw.sweep(fw.Ridge(), {}, rng.normal(size=(400, 8)), rng.normal(size=400)))
        for _ in range(30)
    ]
    assert sum(map(bool, found)) <= 2


def test_a_slice_shows_where_a_rival_does_better(rng):
    X = rng.uniform(size=(3000, 3))
    y = 10 * X[:, 1] + 10 * X[:, 2] + 1.5 * (X[:, 0] > 0.93) + 0.3 * rng.normal(size=3000)
    grid = {"learn": [fw.Ridge(), fw.KNeighborsRegressor(3)]}
    result = fw.sweep(Pipeline([("learn", None)]), grid, X, y)
    [found] = fw.weak_slices(result, rival=1)
    assert (result.best, found.columns[0]) == (0, "x0")
    assert found.loss > 1.5 * found.reference


@pytest.mark.parametrize("fault", [None, "pattern", "spread", "tails", "order"])
def test_each_residual_check_catches_its_own_fault(fault, rng):
    X, noise = rng.uniform(-2, 2, (1500, 3)), rng.normal(size=1500)
    errors = {
        "pattern": noise + X[:, 1] * X[:, 2] / 2,
        "spread": noise * np.exp(X[:, 0] / 5),
        "tails": rng.standard_t(2.5, 1500),
        "order": noise + np.roll(noise, 1),
    }
    checks = fw.residual_checks(fw.sweep(fw.Ridge(), {}, X, X[:, 0] + errors.get(fault, noise)))
    assert [check.name for check in checks if not check.passed] == ([fault] if fault else [])


@pytest.mark.parametrize("classes", [2, 3])
def test_calibration_passes_the_true_model_and_fails_a_timid_one(classes, rng):
    X = rng.normal(size=(2000, classes))
    result = fw.sweep(
        fw.LogisticRegression(), {"C": [1e-3, 100]}, X, (2 * X + rng.gumbel(size=X.shape)).argmax(axis=1)
    )
    true, timid = fw.calibration(result), fw.calibration(result, {"C": 1e-3})
    assert (true.p_value > 0.05, true.error < 0.04, true.counts.sum()) == (True, True, 2000)
    assert (timid.p_value < 1e-6, timid.error > 0.1) == (True, True)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_columns_importance_is_twice_the_variance_that_it_explains(form, rng):
    X = rng.normal(size=(3000, 3))
    result = fw.sweep(fw.Ridge(), {}, form(X), X @ [1, 2, 0] + rng.normal(size=3000), metric="mse")
    found = fw.permutation_importance(result).columns
    assert list(found) == ["x1", "x0", "x2"]
    assert all(
        one.low <= expected <= one.high for one, expected in zip(found.values(), [8, 2, 0], strict=True)
    )


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_importance_does_not_depend_on_the_form_of_the_rows(form, rng):
    X = rng.normal(size=(900, 70))
    y = X @ rng.normal(size=70)
    plain, other = (
        fw.permutation_importance(fw.sweep(fw.Ridge(), {}, rows, y), names=list(map(str, range(70)))).columns
        for rows in (X, form(X))
    )
    assert [other[name].value for name in plain] == pytest.approx(
        [one.value for one in plain.values()], abs=1e-3
    )


def test_calibration_has_the_bins_of_scikit_learns_curve(rng):
    X = rng.normal(size=(1003, 2))
    result = fw.sweep(fw.LogisticRegression(), {}, X, y := X[:, 0] > rng.logistic(size=1003))
    found = fw.calibration(result)
    expected = calibration_curve(y, result.predictions()[:, 1], n_bins=10, strategy="quantile")
    np.testing.assert_allclose([found.observed, found.predicted], expected)
    pairs = zip(found.observed, found.counts, found.predicted, strict=True)
    laws = [(round(share * count), stats.binom(count, chance)) for share, count, chance in pairs]
    tails = [min(2 * law.cdf(hits), 2 * law.sf(hits - 1), 1) for hits, law in laws]
    assert found.p_value == pytest.approx(stats.combine_pvalues(tails).pvalue)


@pytest.mark.parametrize(
    ("check", "arguments", "words"),
    [
        (fw.weak_slices, {"X": np.zeros((200, 2))}, "the sweep had 100"),
        (fw.residual_checks, {"X": np.zeros((200, 2))}, "the sweep had 100"),
        (fw.weak_slices, {"X": np.zeros((100, 2, 2))}, "a frame or a matrix"),
        (fw.permutation_importance, {"names": ["a", "a"]}, "a different name for each"),
        (fw.permutation_importance, {"names": ["a"]}, "each of the 2 columns"),
    ],
)
def test_rows_or_names_that_are_not_the_sweeps_are_refused(check, arguments, words, rng):
    with pytest.raises(fw.InputError, match=words):
        check(fw.sweep(fw.Ridge(), {}, rng.normal(size=(100, 2)), rng.normal(size=100)), **arguments)
