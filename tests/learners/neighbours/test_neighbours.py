import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import neighbors

import foldwise as fw


@given(
    st.integers(1, 400),
    st.sampled_from([1, 2, 5, 17, 40]),
    st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    st.sampled_from(["brute", "kd_tree"]),
    st.sampled_from([0.0, 1e9]),
    st.sampled_from([2, 1000]),
    st.integers(1, 90),
)
def test_neighbours_are_exact_and_ties_go_to_the_earlier_row(
    rows, width, metric, algorithm, offset, levels, k
):
    random, k = np.random.default_rng(rows), min(k, rows)
    X, queries = (random.integers(levels, size=(count, width)) + offset for count in (rows, 37))
    model = fw.KNeighborsRegressor(k, metric=metric, algorithm=algorithm).fit(X, np.zeros(rows))
    distances, found = model.kneighbors(queries)
    every = cdist(queries, X, metric.replace("manhattan", "cityblock"))
    np.testing.assert_array_equal(found, np.argsort(every, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances, np.sort(every, axis=1)[:, :k])


def test_one_huge_column_or_outlier_does_not_hide_small_distances(rng):
    X = rng.normal(size=(500, 20))
    X[:, 0], X[7] = 1e9 * rng.integers(3, size=500), 1e30
    found = fw.KNeighborsRegressor(4).fit(X, X[:, 1]).kneighbors(X[10:60], return_distance=False)
    np.testing.assert_array_equal(found, np.argsort(cdist(X[10:60], X), axis=1)[:, :4])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predictions_equal_scikit_learns(metric, weights, rng):
    X, new = rng.normal(size=(2, 300, 6))
    for name, y, method in (
        ("KNeighborsRegressor", X[:, :2] ** 2, "predict"),
        ("KNeighborsClassifier", rng.choice(["x", "y", "z"], 300), "predict_proba"),
    ):
        ours, theirs = (
            getattr(lib, name)(7, metric=metric, weights=weights).fit(X, y) for lib in (fw, neighbors)
        )
        np.testing.assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), atol=1e-9)
        np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])
        assert abs(ours.kneighbors_graph(new) - theirs.kneighbors_graph(new)).max() == 0


@pytest.mark.parametrize("p", [3, 4.0, 2.5])
@pytest.mark.parametrize("columns", [2, 30])
def test_minkowski_neighbours_are_those_of_brute_force(p, columns, rng):
    X, queries = rng.normal(size=(500, columns)), rng.normal(size=(40, columns))
    every = cdist(queries, X, "minkowski", p=p)
    distances, rows = fw.KNeighborsRegressor(p=p).fit(X, X[:, 0]).kneighbors(queries)
    assert np.array_equal(rows, every.argsort(axis=1)[:, :5])
    assert np.allclose(distances, np.sort(every, axis=1)[:, :5], rtol=1e-12)
