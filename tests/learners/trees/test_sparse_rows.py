import dataclasses

import numpy as np
import pytest
from scipy import sparse

import foldwise as fw
from foldwise.testing import check_sweep


def example(rng, classes, rows=400, columns=60):
    """With negative and repeated values, stored zeros, and columns that are full, constant or empty."""
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.3 * rng.random(columns) ** 2)
    X[:, ::3] = X[:, ::3].round()
    X[:, 1], X[:, 2], X[:, 4], X[:, 5] = rng.normal(size=rows), 2, 0, -np.abs(X[:, 5])
    y = X @ rng.normal(size=columns) + 0.3 * rng.normal(size=rows)
    X = sparse.csr_matrix(X)
    X.data[(X.indices > 5) & (rng.random(X.nnz) < 0.05)] = 0
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def assert_same_models(model, X, y, weight=None):
    ours, dense = (model.with_values().fit(rows, y, weight) for rows in (X, X.toarray()))
    name = "tree_" if hasattr(ours, "tree_") else "trees_"
    np.testing.assert_equal(*(dataclasses.asdict(getattr(one, name)) for one in (ours, dense)))
    np.testing.assert_equal(*(getattr(one, "oob_score_", None) for one in (ours, dense)))
    new = -X[::2] + X[1::2]
    new.data[::17] = np.nan
    for method in ("predict", "predict_proba", "apply"):
        if hasattr(ours, method):
            np.testing.assert_array_equal(getattr(ours, method)(new), getattr(dense, method)(new.toarray()))


CRITERIA = [(0, "squared_error"), (2, "gini"), (4, "gini"), (3, "entropy")]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_features": 5},
        {"max_depth": 6, "min_samples_leaf": 4},
        {"max_leaf_nodes": 60},
        {"min_weight_fraction_leaf": 0.02, "min_impurity_decrease": 0.003},
        {"categorical_features": [0, 3]},
    ],
)
@pytest.mark.parametrize(("classes", "criterion"), CRITERIA)
def test_sparse_rows_give_the_tree_that_dense_ones_do(classes, criterion, settings, rng):
    kind = fw.DecisionTreeClassifier if classes else fw.DecisionTreeRegressor
    for weight in (None, rng.random(400) * (rng.random(400) < 0.9)):
        assert_same_models(
            kind(criterion=criterion, random_state=0, **settings), *example(rng, classes), weight
        )


@pytest.mark.filterwarnings("ignore:.*drawn by every tree")
@pytest.mark.parametrize(
    "settings",
    [
        {"oob_score": True},
        {"max_features": 2},
        {"splitter": "random"},
        {"bootstrap": False, "min_samples_leaf": 3},
    ],
)
@pytest.mark.parametrize(("classes", "criterion"), CRITERIA)
def test_sparse_rows_give_the_forest_that_dense_ones_do(classes, criterion, settings, rng):
    kind = fw.RandomForestClassifier if classes else fw.RandomForestRegressor
    for rows, weight in ((9000, None), (400, rng.random(400) * (rng.random(400) < 0.9))):
        model = kind(3, criterion=criterion, random_state=0, **settings)
        assert_same_models(model, *example(rng, classes, rows, 30), weight)


@pytest.mark.parametrize(
    "model", [fw.DecisionTreeRegressor(), fw.RandomForestRegressor(3, random_state=0)], ids=["tree", "forest"]
)
def test_several_targets_missing_values_and_no_cells_change_nothing(model, rng):
    X, y = example(rng, 0)
    assert_same_models(model, X, np.column_stack([y, np.abs(y)]))
    assert_same_models(model, sparse.csr_matrix(X.shape), y)
    X.data[::11] = np.nan
    assert_same_models(model, X, y)


def test_a_sweep_of_sparse_rows_equals_refitting(rng):
    X, y = example(rng, 3)
    for model, grid in (
        (fw.DecisionTreeClassifier(), {"max_depth": [2, None], "categorical_features": [None, [0]]}),
        (fw.RandomForestClassifier(random_state=0), {"n_estimators": [2, 4]}),
    ):
        check_sweep(model, grid, X, y)


def test_a_tree_takes_more_cells_than_could_be_made_dense():
    columns = 500 * np.arange(1000)
    X = sparse.csr_array((np.ones(1000), columns, np.arange(1001)), shape=(1000, 500_000))
    y = np.arange(1000) % 100 == 0
    np.testing.assert_array_equal(fw.DecisionTreeClassifier().fit(X, y).predict(X), y)
