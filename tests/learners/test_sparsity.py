"""Components, clusters, neighbours and kernel machines of sparse rows are those of the same rows made
dense.
"""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut

import foldwise as fw
from foldwise.store.codec import decode, encode


def scattered(rows=400, columns=300, cells=12, seed=0):
    random = np.random.default_rng(seed)
    places = np.repeat(np.arange(rows), cells), (columns * random.random(cells * rows) ** 3).astype(int)
    return sparse.csr_array((random.random(cells * rows), places), shape=(rows, columns))


def with_timestamps(X):
    return sparse.hstack([X, 1e9 + np.random.default_rng(1).random((X.shape[0], 1))], format="csr")


INPUTS = {"tall": scattered(), "wide": scattered(150, 900), "timestamps": with_timestamps(scattered())}
each_input = pytest.mark.parametrize("X", INPUTS.values(), ids=INPUTS)
LEARNERS = [fw.PCA(3), fw.KMeans(3, random_state=0), fw.KNeighborsRegressor(), fw.SVR()]


@each_input
@pytest.mark.parametrize("count", [1, 5, 100, 0.5])
def test_components_are_the_dense_ones(X, count):
    found, expected = (fw.PCA(count, whiten=True).fit(rows) for rows in (X, X.toarray()))
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "noise_variance_"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-9)
    assert_allclose(found.transform(X), expected.transform(X.toarray()), atol=1e-5)
    assert_allclose(found.score_samples(X), expected.score_samples(X.toarray()), rtol=1e-6)


@pytest.mark.parametrize(
    "X",
    [
        sparse.csr_array((300, 200)),
        sparse.vstack([sparse.eye_array(200)] * 3),
        sparse.vstack([scattered(2)] * 100),
        scattered() * 1e-30,
        scattered() @ sparse.diags_array(np.r_[1e7, np.ones(299)]),
    ],
    ids=["zeros", "equal variances", "rank one", "tiny", "unlike scales"],
)
def test_awkward_spectra_are_the_dense_ones(X):
    found, expected = fw.PCA(4).fit(X), fw.PCA(4).fit(X.toarray())
    assert_allclose(found.explained_variance_, expected.explained_variance_, rtol=1e-9)
    assert_allclose(found.components_ @ found.components_.T, np.eye(4), atol=1e-12)


@each_input
@pytest.mark.parametrize("settings", [{}, {"init": "random", "n_init": 2}, {"n_clusters": 19}])
def test_clusters_are_the_dense_ones(X, settings):
    weight, full = np.arange(X.shape[0]) % 3, X.toarray()
    found, expected = (
        fw.KMeans(random_state=0, **settings).fit(rows, sample_weight=weight) for rows in (X, full)
    )
    assert_array_equal(found.labels_, expected.labels_)
    assert_array_equal(found.predict(X), expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-12, atol=1e-12)
    assert_allclose(found.transform(X), expected.transform(full), atol=1e-5)
    assert found.inertia_ == pytest.approx(expected.inertia_)


def test_an_empty_cluster_takes_the_same_row():
    X = scattered()
    start = np.vstack([X[:2].toarray(), np.full(300, 50.0)])
    assert_array_equal(*(fw.KMeans(3, init=start).fit(rows).labels_ for rows in (X, X.toarray())))


@each_input
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
def test_neighbours_are_the_dense_ones(X, metric):
    y, queries = np.arange(X.shape[0]), sparse.vstack([X[:20], X[20:40] + X[40:60] / 3 - X[60:80] / 3])
    found, expected = (fw.KNeighborsRegressor(metric=metric).fit(rows, y) for rows in (X, X.toarray()))
    assert sparse.issparse(found.training_X_) == (metric != "chebyshev")
    for model, rows in [(found, queries), (found, queries.toarray()), (expected, queries), (found, None)]:
        distances, nearest = expected.kneighbors(None if rows is None else queries.toarray())
        assert_allclose(model.kneighbors(rows)[0], distances, rtol=1e-6 if metric == "cosine" else 1e-12)
        assert_array_equal(model.kneighbors(rows)[1], nearest)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_copies_are_at_zero_and_in_order_of_row(metric):
    X = sparse.vstack([scattered()] * 3, format="csr")
    distances, nearest = fw.KNeighborsRegressor(3, metric=metric).fit(X, np.zeros(1200)).kneighbors(X[:400])
    assert not distances.any()
    assert_array_equal(nearest, np.arange(1200).reshape(3, 400).T)


def test_equally_distant_counts_come_in_order_of_row():
    X = scattered(cells=3).ceil()
    assert_array_equal(
        *(fw.KNeighborsRegressor(9).fit(rows, np.zeros(400)).kneighbors()[1] for rows in (X, X.toarray()))
    )


def test_a_row_of_zeros_is_at_cosine_distance_one_from_all():
    X = sparse.vstack([sparse.csr_array((2, 300)), scattered()], format="csr")
    distances, nearest = fw.KNeighborsRegressor(3, metric="cosine").fit(X, np.zeros(402)).kneighbors(X[:1])
    assert (distances.tolist(), nearest.tolist()) == ([[1, 1, 1]], [[0, 1, 2]])


@pytest.mark.parametrize(
    ("learner", "grid", "cv"),
    [
        (fw.PCA(), {"n_components": [1, 4]}, KFold(3)),
        (fw.KMeans(random_state=0), {"n_clusters": [2, 4]}, KFold(3)),
        (fw.KNeighborsRegressor(), {"n_neighbors": [1, 4], "metric": ["l2", "l1", "cosine"]}, KFold(5)),
        (fw.KNeighborsRegressor(), {"n_neighbors": [1, 4]}, LeaveOneOut()),
        (fw.SVR(tol=1e-10), {"C": [0.3, 3], "kernel": ["rbf", "linear", np.inner]}, KFold(3)),
    ],
)
def test_a_search_scores_as_on_dense_rows(learner, grid, cv):
    X, y = scattered(), np.random.default_rng(0).normal(size=400)
    scoring = "neg_mean_squared_error" if "n_neighbors" in grid else None
    found, expected = (
        fw.GridSearchCV(learner, grid, cv=cv, scoring=scoring, error_score="raise").fit(rows, y).cv_results_
        for rows in (X, X.toarray())
    )
    assert_allclose(found["mean_test_score"], expected["mean_test_score"], rtol=1e-8)


@pytest.mark.parametrize("learner", LEARNERS)
def test_rows_too_many_to_make_dense_are_learned(learner):
    X = scattered(3000, 100_000)
    model = clone(learner).fit(X, np.arange(3000))
    assert np.isfinite((model.predict if hasattr(model, "predict") else model.transform)(X)).all()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_cell_that_is_not_finite_is_refused(learner, value, word):
    X, bad, y = scattered(), scattered(), np.zeros(400)
    bad.data[77] = value
    with pytest.raises(ValueError, match=word):
        clone(learner).fit(bad, y)
    model = clone(learner).fit(X, y)
    with pytest.raises(ValueError, match=word):
        (model.predict if hasattr(model, "predict") else model.transform)(bad)


def test_neighbours_keep_their_own_sparse_rows_through_saving(tmp_path):
    X, y = scattered(), np.arange(400) % 3
    model = fw.KNeighborsClassifier().fit(given := X.copy(), y)
    given.data[:] = 0
    fw.save(model, tmp_path / "model.fw")
    for copy in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(model))):
        assert sparse.issparse(copy.training_X_)
        assert_array_equal(copy.predict(X), fw.KNeighborsClassifier().fit(X.toarray(), y).predict(X))


@pytest.mark.parametrize(("part", "value"), [(1, 300), (1, -1), (2, 10**6)])
def test_stored_rows_that_point_out_of_bounds_are_refused(part, value):
    stored = encode(scattered(), arrays := [])
    arrays[part][5] = value
    with pytest.raises(ValueError, match=r"indices|indptr|index"):
        decode(stored, arrays.__getitem__)


@each_input
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("cache_size", [200, 0.001])
def test_machines_are_the_dense_ones(X, kernel, cache_size, tmp_path):
    if kernel in ("poly", "sigmoid"):
        X = X[:, :300]  # These depend on where zero is, so a timestamp would overflow them.
    X = sparse.vstack([X, (X[::2] + X[1::2]) / 2], format="csr")  # More rows than the smallest cache holds.
    full = X.toarray()
    y = np.digitize(full[:, :9].sum(axis=1), [1, 2])
    learner = fw.SVC(
        kernel=kernel, gamma=0.05, tol=1e-8, cache_size=cache_size, decision_function_shape="ovo"
    )
    found, expected = clone(learner).fit(X, y), clone(learner).fit(full, y)
    assert sparse.issparse(found.support_vectors_)
    fw.save(found, tmp_path / "model.fw")
    for model, rows in [(fw.load(tmp_path / "model.fw"), X), (found, full), (found, X[:1]), (expected, X)]:
        scores = expected.decision_function(full[: rows.shape[0]])
        assert_allclose(model.decision_function(rows), scores, atol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_a_machine_scores_a_row_alone_as_among_others(form):
    X = scattered().toarray()
    model, rows = fw.SVR().fit(form(X), X[:, 0]), form(X[:40])
    assert_allclose([model.predict(rows[[at]])[0] for at in range(40)], model.predict(rows), atol=1e-13)


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_a_machine_with_no_support_vector_predicts_its_intercept(form):
    X = form(scattered().toarray())
    model = fw.SVR().fit(X, np.full(400, 7.0))
    assert len(model.support_) == 0
    assert_allclose(np.append(model.predict(X[:1]), model.predict(X)), 7)
