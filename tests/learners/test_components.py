import numpy as np
import pytest
from scipy import stats
from sklearn import decomposition, manifold
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.testing import check_sweep


def latent(rng, rows=300, columns=12, factors=3, noise=0.4):
    return rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns)) + noise * rng.normal(
        size=(rows, columns)
    )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("count", [2, 0.95, 9])
@pytest.mark.parametrize("shape", [(300, 12), (15, 200), (200, 90)])
def test_pca_is_scikit_learns(shape, count, whiten, rng):
    X = latent(rng, *shape)
    ours, theirs = (
        kind(count, whiten=whiten, svd_solver="full").fit(X) for kind in (fw.PCA, decomposition.PCA)
    )
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    np.testing.assert_allclose(
        ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)), atol=1e-8
    )
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-8)


@pytest.mark.parametrize("model", [fw.PCA(3), fw.PCA(3, whiten=True), fw.PCA(), fw.FactorAnalysis(2)])
def test_the_log_density_is_that_of_the_covariance(model, rng):
    X = latent(rng)
    law = stats.multivariate_normal(model.fit(X).mean_, model.get_covariance())
    np.testing.assert_allclose(model.score_samples(X), law.logpdf(X))
    if isinstance(model, fw.PCA):
        assert model.score(X) == pytest.approx(decomposition.PCA(model.n_components).fit(X).score(X))


def test_a_column_of_milliseconds_does_not_hide_the_small_components(rng):
    X = latent(rng, 2000, 5)
    X[:, 2] = 1.7e12 + 3e11 * rng.random(2000)
    rest = np.delete(X, 2, axis=1)
    rest = rest - fw.LinearRegression().fit(X[:, [2]], rest).predict(X[:, [2]])
    np.testing.assert_allclose(
        fw.PCA().fit(X).explained_variance_[1:], np.linalg.eigvalsh(np.cov(rest.T))[::-1], rtol=1e-8
    )
    np.testing.assert_allclose(fw.PCA(whiten=True).fit_transform(X).std(axis=0, ddof=1), 1, rtol=1e-3)


def test_whitening_does_not_blow_up_a_redundant_column(rng):
    X = latent(rng, columns=3)
    assert not fw.PCA(whiten=True).fit_transform(np.column_stack([X, X.sum(axis=1)]))[:, 3].any()


@pytest.mark.parametrize(
    ("kind", "shape"), [(fw.PCA, (300, 12)), (fw.PCA, (40, 100)), (fw.FactorAnalysis, (300, 12))]
)
def test_held_out_likelihood_finds_the_number_of_components(kind, shape, rng):
    assert fw.sweep(kind(), {"n_components": range(1, 8)}, latent(rng, *shape)).best_params == {
        "n_components": 3
    }


def test_in_a_pipeline_one_fit_serves_every_number_of_components(rng, monkeypatch):
    X, grid = (
        latent(rng),
        {"pca__n_components": [1, 2, 5], "pca__whiten": [False, True], "ridge__alpha": [1, 100]},
    )
    pipeline, y, fits, fit = (
        make_pipeline(StandardScaler(), fw.PCA(), fw.Ridge()),
        X[:, 0] - X[:, 5],
        [],
        fw.PCA.fit,
    )
    check_sweep(pipeline, grid, X, y, cv=3)
    monkeypatch.setattr(fw.PCA, "fit", lambda self, *data: fits.append(self.n_components) or fit(self, *data))
    with pytest.warns(RuntimeWarning, match="4 of 16 candidates"):
        fw.sweep(pipeline, grid | {"pca__n_components": [1, 2, 5, 13]}, X, y, cv=3, nested=False)
    assert fits[:-1] == [12] * 6


@pytest.mark.parametrize("shape", [(400, 10), (30, 60)])
@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
def test_factor_analysis_is_scikit_learns_in_any_units(shape, rotation, rng):
    X = latent(rng, *shape, noise=rng.uniform(0.5, 1.5, shape[1]))
    X, units, settings = (
        X / X.std(axis=0),
        np.logspace(-8, 8, shape[1]),
        {"rotation": rotation, "tol": 1e-7, "svd_method": "lapack"},
    )
    ours, theirs = (kind(3, **settings).fit(X) for kind in (fw.FactorAnalysis, decomposition.FactorAnalysis))
    np.testing.assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=0.02)
    assert ours.loglike_[-1] == pytest.approx(theirs.loglike_[-1])
    np.testing.assert_allclose(
        fw.FactorAnalysis(3, **settings).fit(X * units).noise_variance_,
        ours.noise_variance_ * units**2,
        rtol=1e-3,
    )


@pytest.mark.parametrize("factors", [1, 2, 6])
@pytest.mark.parametrize("shape", [(500, 200), (150, 400)])
def test_factors_tracked_in_a_large_matrix_reach_the_likelihood_of_exact_steps(shape, factors, rng):
    X = latent(rng, *shape, factors, noise=rng.uniform(0.5, 1.5, shape[1]))
    X /= X.std(axis=0)
    ours = fw.FactorAnalysis(2, tol=1e-4).fit(X)
    theirs = decomposition.FactorAnalysis(2, tol=1e-4, svd_method="lapack").fit(X)
    assert ours.loglike_[-1] == pytest.approx(theirs.loglike_[-1], abs=0.01)
    assert ours.score(X) * len(X) == pytest.approx(ours.loglike_[-1])


@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_ica_unmixes_sources_even_from_redundant_columns(algorithm, fun, rng):
    sources = np.column_stack([rng.laplace(size=4000), rng.random(4000), np.sin(np.arange(4000) / 7)])
    X = sources @ rng.normal(size=(3, 5)) + 100
    model = fw.FastICA(algorithm=algorithm, fun=fun, random_state=0)
    found = model.fit_transform(X)
    assert (np.abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(axis=0) > 0.99).all()
    np.testing.assert_allclose(found.std(axis=0), [1, 1, 1])
    np.testing.assert_allclose(model.inverse_transform(found), X)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_tsne_keeps_neighbours_and_places_new_rows_among_their_kind(dimensions):
    X, y = load_digits(return_X_y=True)
    model = fw.TSNE(dimensions, max_iter=500, random_state=0)
    places = model.fit_transform(X[::2])
    assert manifold.trustworthiness(X[::2], places) > 0.97
    assert fw.KNeighborsClassifier().fit(places, y[::2]).score(model.transform(X[1::2]), y[1::2]) > 0.95


@pytest.mark.parametrize("method", ["barnes_hut", "exact"])
def test_tsne_reports_the_divergence_that_scikit_learn_reaches(method):
    X = load_digits().data[:300]
    ours, theirs = (
        kind(max_iter=500, method=method, random_state=0).fit(X) for kind in (fw.TSNE, manifold.TSNE)
    )
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=0.1)


def test_all_the_components_of_wide_rows_are_orthonormal_and_restore_them():
    X = np.random.default_rng(0).normal(size=(12, 40))
    model = fw.PCA(whiten=True).fit(X)
    assert np.allclose(model.components_ @ model.components_.T, np.eye(12))
    assert np.allclose(model.transform(X).std(axis=0, ddof=1), [1] * 11 + [0])
    assert np.allclose(model.inverse_transform(model.transform(X)), X)
