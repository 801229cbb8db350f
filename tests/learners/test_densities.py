import numpy as np
import pytest
from scipy import special, stats
from sklearn import cluster, discriminant_analysis, metrics, mixture, neighbors
from sklearn.pipeline import make_pipeline

import foldwise as fw
from foldwise.core.threads import working

KINDS = ["full", "tied", "diag", "spherical"]


def blobs(rng, rows=900, columns=4, apart=5.0):
    labels = rng.integers(3, size=rows)
    return rng.normal(size=(rows, columns)) @ (np.eye(columns) + 0.3) + apart * np.eye(3, columns)[
        labels
    ], labels


def hidden(X, share, rng):
    return np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("weighted", [False, True])
def test_from_the_same_start_kmeans_is_scikit_learns(weighted, rng):
    X, weight = blobs(rng, apart=3)[0], rng.random(900) if weighted else None
    ours, theirs = (
        kind(11, init=X[:11], tol=0).fit(X, sample_weight=weight) for kind in (fw.KMeans, cluster.KMeans)
    )
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert ours.inertia_ == pytest.approx(theirs.inertia_) == -ours.score(X, sample_weight=weight)


def test_predict_is_labels_even_when_stopped_early_among_ties(rng):
    X = rng.integers(4, size=(50_000, 3)).astype(np.float32)
    for threads in (1, 2):
        with working(threads):
            model = fw.KMeans(9, max_iter=1, random_state=0).fit(X)
        np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.one_hot(X[:9]), np.eye(9)[model.labels_[:9]])


def test_kmeans_resolves_tight_clusters_beside_a_far_one(rng):
    labels = np.arange(900) % 3
    X = rng.normal(size=(900, 2)) + np.array([[0, 0], [12, 0], [1e6, 1e6]])[labels]
    assert metrics.adjusted_rand_score(fw.KMeans(3, random_state=0).fit(X).labels_, labels) == 1


def test_more_clusters_than_distinct_rows_is_survived():
    model = fw.KMeans(4, random_state=0).fit(np.repeat([[0.0], [1.0]], 5, axis=0))
    assert model.inertia_ == pytest.approx(0)


def test_a_sweep_chooses_k_by_a_silhouette_near_the_true_one(rng):
    X = blobs(rng, apart=9)[0]
    found = fw.sweep(fw.KMeans(n_init=3, random_state=0), {"n_clusters": range(1, 8)}, X)
    assert (found.metric, found.best_params) == ("silhouette", {"n_clusters": 3})
    assert found.generalization.value == pytest.approx(
        metrics.silhouette_score(X, found.model.labels_), abs=0.04
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [4, 9, 70])
def test_from_the_same_start_a_mixture_is_scikit_learns(kind, columns, rng):
    X = blobs(rng, columns=columns)[0]
    start = mixture.GaussianMixture(3, covariance_type=kind, tol=10, random_state=0).fit(X)
    settings = {f"{name}_init": getattr(start, f"{name}_") for name in ("weights", "means", "precisions")}
    ours, theirs = (
        one(3, covariance_type=kind, reg_covar=0, **settings).fit(X)
        for one in (fw.GaussianMixture, mixture.GaussianMixture)
    )
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "lower_bound_",
        "n_iter_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    for method in ("score_samples", "predict_proba", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_gaps_are_integrated_out_and_filled_by_the_textbook_formulas(kind, rng):
    X = blobs(rng)[0]
    model = fw.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    covariances = model.covariances_ if kind == "full" else model.covariances_[:, None] * np.eye(4)
    rows = hidden(X[:40], 0.4, rng)
    for row, log, filled in zip(rows, model.score_samples(rows), model.impute(rows), strict=True):
        seen, logs, means = ~np.isnan(row), np.log(model.weights_), model.means_.copy()
        for at, (mean, covariance) in enumerate(
            zip(model.means_, covariances, strict=True) if seen.any() else ()
        ):
            logs[at] += stats.multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(row[seen])
            means[at] += covariance[:, seen] @ np.linalg.solve(
                covariance[seen][:, seen], row[seen] - mean[seen]
            )
        assert log == pytest.approx(special.logsumexp(logs), abs=1e-9)
        np.testing.assert_allclose(filled, special.softmax(logs) @ means)
        np.testing.assert_array_equal(filled[seen], row[seen])


def test_em_is_unbiased_where_a_gap_depends_on_another_column(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    X[X[:, 0] > 0, 1] = np.nan
    model = fw.GaussianMixture(tol=1e-8, max_iter=500).fit(X)
    np.testing.assert_allclose(
        [*model.means_[0], *model.covariances_[0].ravel()], [0, 0, 1, 0.8, 0.8, 1], atol=0.04
    )
    assert (np.diff(model.lower_bounds_) > -1e-9).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_mixture_finds_clusters_through_gaps_and_draws_like_them(kind, rng):
    X, labels = blobs(rng, 3000, apart=12)
    model = fw.GaussianMixture(3, covariance_type=kind, n_init=3, random_state=0).fit(hidden(X, 0.2, rng))
    assert metrics.adjusted_rand_score(model.predict(X), labels) > 0.99
    np.testing.assert_allclose(
        model.sample(20_000)[0].std(axis=0), X.std(axis=0), rtol=0.15 if kind == "spherical" else 0.06
    )


def test_denoising_one_normal_law_is_the_wiener_filter(rng):
    X, noise = blobs(rng)[0], np.array([0.5, 1, 0, 2])
    model = fw.GaussianMixture().fit(X)
    [mean], [covariance] = model.means_, model.covariances_
    expected = mean + (X - mean) @ np.linalg.solve(covariance + np.diag(noise**2), covariance)
    np.testing.assert_allclose(model.denoise(X, noise), expected, atol=1e-9)


def test_a_conditional_density_is_the_joint_over_the_marginal(rng):
    model, gap = fw.GaussianMixture(3, random_state=0).fit(blobs(rng)[0]), np.nan
    joint, marginal = model.score_samples([[1.0, 2.0, gap, 0.5], [gap, 2.0, gap, gap]])
    assert model.conditional({1: 2.0}, [3, 0]).score([[0.5, 1.0]]) == pytest.approx(joint - marginal)
    with pytest.raises(fw.InputError, match="no column 'age'"):
        model.conditional({"age": 3})


def test_held_out_likelihood_finds_the_number_of_components(rng):
    found = fw.sweep(
        fw.GaussianMixture(n_init=2, random_state=0), {"n_components": range(1, 7)}, blobs(rng)[0]
    )
    assert found.best_params == {"n_components": 3}


def test_a_kernel_density_is_the_sum_of_its_bumps_even_far_away(rng):
    X, weight = blobs(rng, 203)[0], rng.random(203)
    ours, theirs = (
        kind(bandwidth=0.7).fit(X, sample_weight=weight)
        for kind in (fw.KernelDensity, neighbors.KernelDensity)
    )
    np.testing.assert_allclose(ours.score_samples(X + 0.3), theirs.score_samples(X + 0.3))
    far = stats.norm.logpdf(X - 500, scale=0.7).sum(axis=1)
    assert ours.score([[500] * 4]) == pytest.approx(special.logsumexp(far, b=weight / weight.sum()))
    assert fw.KernelDensity(bandwidth="scott").fit(1000 * X).bandwidth_ == pytest.approx(
        1000 * fw.KernelDensity(bandwidth="scott").fit(X).bandwidth_
    )


def test_full_pooling_is_linear_discriminant_analysis(rng):
    X, y = blobs(rng, apart=2)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    np.testing.assert_allclose(
        fw.GenerativeClassifier(pooling=1, reg_covar=0).fit(X, y).predict_proba(X),
        theirs.predict_proba(X),
        atol=1e-8,
    )


def test_missing_inputs_give_what_a_fit_without_them_would(rng):
    X, y = blobs(rng, apart=2)
    model = fw.GenerativeClassifier().fit(X, y)
    expected = fw.GenerativeClassifier().fit(X[:, [0, 3]], y).predict_proba(X[:, [0, 3]])
    np.testing.assert_allclose(model.predict_proba(X * [1, np.nan, np.nan, 1]), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 4])[0], np.bincount(y) / len(y))


def test_a_stray_value_or_a_wide_gap_does_not_blur_the_components(rng):
    labels = np.arange(600) // 300
    X = rng.normal(size=(600, 2)) + np.outer(labels, [6, 0])
    spoilt = np.vstack([[99999, 0], X[1:]])
    assert fw.GenerativeClassifier().fit(spoilt, labels).score(X, labels) > 0.99
    assert (
        metrics.adjusted_rand_score(fw.GaussianMixture(3, random_state=0).fit(spoilt).predict(X), labels)
        > 0.97
    )
    far = fw.GaussianMixture(2, random_state=0).fit(X + 1e5 * labels[:, None])
    np.testing.assert_allclose(far.covariances_, [np.eye(2)] * 2, atol=0.25)


def test_densities_that_do_not_compare_are_refused(rng):
    X = blobs(rng)[0]
    with pytest.raises(ValueError, match="different preprocessing"):
        fw.sweep(make_pipeline(fw.PCA(), fw.GaussianMixture()), {"pca__n_components": [1, 2]}, X)
    with pytest.raises(ValueError, match="not densities"):
        fw.sweep(fw.AnomalyDetector(), {}, X)


def test_a_narrow_tophat_counts_the_rows_within_its_reach(rng):
    X, queries = rng.normal(size=(3000, 1)), rng.normal(scale=3, size=(300, 1))
    counts = (np.abs(queries - X.T) < 0.1).sum(axis=1)
    found = fw.KernelDensity(kernel="tophat", bandwidth=0.1).fit(X).score_samples(queries)
    assert np.allclose(np.exp(found), counts / 3000 / 0.2)
