import numpy as np
import pytest
from scipy import stats

import foldwise as fw


def two_gaussians(rng, rows, columns, gap=2.0):
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, columns)) + gap * y[:, None] * np.eye(columns)[0], y


@pytest.mark.parametrize("columns", [1, 3])
def test_the_range_holds_the_bayes_error_of_two_gaussians(columns, rng):
    found = fw.bayes_error(*two_gaussians(rng, 3000, columns))
    assert 0.08 < found.low < stats.norm.cdf(-1) < found.high < 0.2


@pytest.mark.parametrize("columns", [1, 3])
def test_the_range_holds_the_noise_variance_even_with_copied_rows(columns, rng):
    X = rng.uniform(-2, 2, (2000, columns))
    y = np.sin(2 * X).sum(axis=1) + 0.5 * rng.normal(size=2000)
    found = fw.bayes_error(np.vstack([X, X]), np.append(y, y))
    assert 0.12 < found.low < 0.25 < found.high < 0.45


def test_many_columns_make_the_range_useless(rng):
    found = fw.bayes_error(*two_gaussians(rng, 500, 50, gap=6))
    assert (found.useful, found.low) == (False, 0)
    assert "no row has near neighbours" in found.message


def test_test_set_bounds_match_their_definitions(rng):
    model, (X, y) = fw.LogisticRegression().fit(*two_gaussians(rng, 200, 2)), two_gaussians(rng, 400, 2)
    exact, loose = (
        fw.generalization_bound(model, X, y, method=name, candidates=10) for name in ("binomial", "hoeffding")
    )
    assert stats.binom.cdf(round(400 * exact.error), 400, exact.bound) == pytest.approx(0.005)
    assert np.exp(-2 * 400 * (loose.bound - loose.error) ** 2) == pytest.approx(0.005)
    assert exact.error == pytest.approx(1 - model.score(X, y))
    assert exact.bound < loose.bound


@pytest.mark.parametrize("method", ["vc", "margin"])
def test_training_set_bounds_hold_and_say_when_they_are_vacuous(method, rng):
    def bound(rows):
        X, y = two_gaussians(rng, rows, 5, gap=5)
        return fw.generalization_bound(
            fw.LogisticRegression().fit(X - [2.5, 0, 0, 0, 0], y), X - [2.5, 0, 0, 0, 0], y, method=method
        )

    assert "vacuous" in repr(bound(40))
    assert stats.norm.cdf(-2.5) < bound(20_000).bound < 0.2
    with pytest.raises(fw.InputError, match="linear classifier"):
        fw.generalization_bound(
            fw.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), [[0]], [0], method=method
        )


def test_whole_numbers_with_many_values_have_the_noise_of_a_regression(rng):
    X = rng.uniform(size=(2000, 2))
    found = fw.bayes_error(X, (1000 * X[:, 0] + rng.normal(0, 50, 2000)).astype(int))
    assert (found.metric, found.low < 50**2 < found.high) == ("mse", True)


def test_a_bound_needs_a_label_for_each_row(rng):
    X = rng.normal(size=(40, 2))
    with pytest.raises(fw.InputError, match="40 rows and y has 1"):
        fw.generalization_bound(fw.LogisticRegression().fit(X, X[:, 0] > 0), X, [True])
