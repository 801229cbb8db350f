from functools import partial

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn import linear_model

import foldwise as fw
from foldwise import estimation


@pytest.mark.parametrize(
    ("statistic", "distribution", "truth", "bias", "variance"),
    [
        (np.mean, stats.bernoulli(0.3), 0.3, 0, 0.3 * 0.7 / 10),
        (np.mean, stats.norm(5, 2), 5, 0, 4 / 10),
        (np.var, stats.norm(5, 2), 4, -4 / 10, 2 * 16 * 9 / 100),
        (lambda x: np.var(x, ddof=1), lambda random, size: random.normal(5, 2, size), 4, 0, 2 * 16 / 9),
    ],
)
def test_simulation_matches_the_closed_forms(statistic, distribution, truth, bias, variance):
    found = estimation.simulate(statistic, distribution, 10, truth, repetitions=20_000)
    assert found.bias == pytest.approx(bias, abs=3.5 * found.bias_error)
    assert (found.variance, found.mse) == pytest.approx((variance, variance + bias**2), rel=0.05)


def test_the_bootstrap_matches_the_closed_forms(rng):
    data = rng.normal(size=30)
    found = estimation.resample(lambda x: [x.mean(), x.var()], data)
    assert found.standard_error[0] == pytest.approx(data.std() / np.sqrt(30), rel=0.03)
    assert found.bias[1] == pytest.approx(-data.var() / 30, abs=3.5 * found.bias_error[1])


@pytest.mark.parametrize(
    ("statistic", "truth", "consistent"),
    [(np.var, 1, True), (lambda x: x[0], 0, False), (lambda x: x.mean() + 0.02, 0, False)],
)
def test_consistency_needs_both_bias_and_variance_to_vanish(statistic, truth, consistent):
    assert estimation.consistency(statistic, stats.norm(), truth, repetitions=300).consistent == consistent


@pytest.mark.parametrize(
    ("centre", "scale", "start"), [(3, 2, [0, 1]), (1.7e9, 3e6, [1e9, 1e8]), (0, 1e-7, [0, 1])]
)
def test_a_gaussians_maximum_likelihood_is_found_in_any_units(centre, scale, start, rng):
    data = rng.normal(centre, scale, 200)
    peak = estimation.maximum_likelihood(lambda x, p: stats.norm.logpdf(x, *p), data, start)
    np.testing.assert_allclose(peak.parameters, [data.mean(), data.std()], rtol=0, atol=1e-5 * scale)
    np.testing.assert_allclose(peak.standard_errors, data.std() / np.sqrt([200, 400]), rtol=1e-3)


def test_a_peak_at_a_bound_or_on_a_ridge_has_no_standard_error(rng):
    bound = estimation.maximum_likelihood(
        lambda x, p: stats.bernoulli.logpmf(x, *p), np.ones(9), [0.5], bounds=[(0, 1)]
    )
    ridge = estimation.maximum_likelihood(
        lambda x, p: stats.norm.logpdf(x, p.sum()), rng.normal(size=20), [1, 1]
    )
    assert bound.parameters == pytest.approx(1)
    assert np.isnan([*bound.standard_errors, *ridge.standard_errors]).all()
    with pytest.raises(fw.InputError, match="not finite at `start`"):
        estimation.maximum_likelihood(lambda x, p: stats.norm.logpdf(x, 0, *p), [1.0], [-1])


def test_least_squares_is_maximum_likelihood_and_weight_decay_is_map(rng):
    X = rng.normal(size=(40, 3))
    y = X @ [1, -2, 0.5] + 1.5 * rng.normal(size=40)

    def log_density(y, w):
        return stats.norm.logpdf(y, X @ w, 1.5)

    likeliest = estimation.maximum_likelihood(log_density, y, np.zeros(3))
    np.testing.assert_allclose(
        likeliest.parameters, fw.LinearRegression(fit_intercept=False).fit(X, y).coef_, atol=1e-6
    )
    np.testing.assert_allclose(likeliest.covariance, 1.5**2 * np.linalg.inv(X.T @ X), atol=1e-7)
    probable = estimation.maximum_a_posteriori(log_density, stats.norm(0, 0.3).logpdf, y, np.zeros(3))
    np.testing.assert_allclose(
        probable.parameters, fw.Ridge(1.5**2 / 0.3**2, fit_intercept=False).fit(X, y).coef_, atol=1e-6
    )


@pytest.mark.parametrize(
    ("posterior", "prior", "likelihood"),
    [
        (estimation.beta_bernoulli([1, 0, 1], 2, 3), stats.beta(2, 3), stats.bernoulli.pmf),
        (estimation.gamma_poisson([1, 0, 1], 2, 3), stats.gamma(2, scale=1 / 3), stats.poisson.pmf),
        (
            estimation.normal_mean([1, 0, 1], 2, 3, 0.5),
            stats.norm(3, 0.5),
            lambda x, mean: stats.norm.pdf(x, mean, 2),
        ),
    ],
)
def test_conjugate_posteriors_equal_bayes_rule_by_quadrature(posterior, prior, likelihood):
    grid = np.linspace(*prior.interval(1 - 1e-10), 4001)
    density = prior.pdf(grid) * likelihood(np.array([[1], [0], [1]]), grid).prod(axis=0)
    density /= integrate.simpson(density, x=grid)
    np.testing.assert_allclose(posterior.parameter.pdf(grid), density, atol=1e-6)
    assert posterior.map == pytest.approx(grid[density.argmax()], abs=0.005)
    next_is_one = np.exp(-estimation.cross_entropy(posterior.predictive, [1]))
    assert next_is_one == pytest.approx(integrate.simpson(density * likelihood(1, grid), x=grid))


def test_a_dirichlet_adds_the_counts():
    found = estimation.dirichlet_categorical([0, 2, 2], [1, 1, 1])
    np.testing.assert_allclose(
        [found.predictive.pmf([0, 1, 2]), found.map], [[2 / 6, 1 / 6, 3 / 6], [1 / 3, 0, 2 / 3]]
    )
    with pytest.raises(fw.InputError, match="below 3"):
        estimation.dirichlet_categorical([3], [1, 1, 1])


def test_kl_divergence_matches_the_closed_forms(rng):
    expected = 0.25 * np.log(0.25 / 0.5) + 0.75 * np.log(0.75 / 0.5)
    assert estimation.kl_divergence(stats.bernoulli(0.5), [0, 1, 1, 1]) == pytest.approx(expected)
    assert estimation.kl_divergence(stats.norm(1, 2), rng.normal(size=20_000)) == pytest.approx(
        np.log(2) - 0.25, abs=0.03
    )


@pytest.mark.parametrize("shape", [(60, 5), (15, 30)])
def test_bayesian_ridge_equals_scikit_learns_and_its_evidence_is_the_marginal_density(shape, rng):
    X, weight = rng.normal(size=shape) + 1, rng.random(shape[0]) + 0.5
    y = X[:, :3].sum(axis=1) + rng.normal(size=shape[0])
    ours, theirs = (lib.BayesianRidge(compute_score=True).fit(X, y, weight) for lib in (fw, linear_model))
    for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_", "n_iter_", "X_offset_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-9, err_msg=name
        )
    np.testing.assert_allclose(
        ours.predict(X + 1, return_std=True), theirs.predict(X + 1, return_std=True), rtol=1e-5
    )
    np.testing.assert_allclose(ours.scores_, theirs.scores_, rtol=1e-4)
    model = fw.BayesianRidge(fit_intercept=False).fit(X, y)
    marginal = stats.multivariate_normal(cov=X @ X.T / model.lambda_ + np.eye(len(y)) / model.alpha_)
    assert model.log_evidence_ == pytest.approx(marginal.logpdf(y))
    np.testing.assert_allclose(
        model.coef_, fw.Ridge(model.lambda_ / model.alpha_, fit_intercept=False).fit(X, y).coef_
    )


def test_a_timestamp_column_does_not_hide_the_others_from_bayesian_ridge(rng):
    X = np.column_stack([rng.normal(size=(300, 3)), 1.7e12 + 3e11 * rng.random(300)])
    model = fw.BayesianRidge().fit(X, X[:, :3] @ [1, 2, -1] + 0.05 * rng.normal(size=300))
    np.testing.assert_allclose(model.coef_, [1, 2, -1, 0], atol=0.02)


@pytest.mark.parametrize("shape", [(50,), (50, 2)])
@pytest.mark.parametrize(
    "statistic", [np.median, np.sort, partial(np.quantile, q=[0.1, 0.9]), lambda x, axis=0: x.sum()]
)
def test_a_statistic_that_takes_an_axis_has_the_values_of_one_that_does_not(statistic, shape, rng):
    data = rng.normal(size=shape)
    batched, alone = (
        estimation.resample(one, data, repetitions=50) for one in (statistic, lambda x: statistic(x))
    )
    np.testing.assert_allclose(batched.values, alone.values)
