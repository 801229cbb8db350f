from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn import tree

import foldwise as fw
from foldwise.testing import check_sweep


def example(rng, classes=0, rows=600, missing=0.0):
    X = rng.normal(size=(rows, 5)).astype(np.float32).astype(float)
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + 0.5 * rng.normal(size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, np.digitize(y, np.linspace(0.3, 1.3, classes - 1)) if classes else y


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4, "min_samples_leaf": 8},
        {"max_leaf_nodes": 12},
        {"ccp_alpha": 0.01, "min_samples_leaf": 10},
        {"min_impurity_decrease": 0.004, "min_samples_split": 40},
        {"min_weight_fraction_leaf": 0.05},
    ],
)
@pytest.mark.parametrize(
    ("classes", "criterion"), [(0, "squared_error"), (2, "gini"), (4, "gini"), (3, "entropy")]
)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_where_no_splits_tie_the_tree_is_scikit_learns(classes, criterion, settings, missing, rng):
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    (X, y), weight = example(rng, classes, missing=missing), rng.random(600) + 0.5
    ours, theirs = (
        getattr(lib, name)(criterion=criterion, random_state=0, **settings).fit(X, y, weight)
        for lib in (fw, tree)
    )
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    # With weights, scikit-learn's rounding can split a node that is already pure.
    pure_splits = np.count_nonzero((theirs.tree_.impurity < 1e-12) & (theirs.tree_.children_left > 0))
    assert (ours.get_depth(), ours.get_n_leaves()) == (
        theirs.get_depth(),
        theirs.get_n_leaves() - pure_splits,
    )
    assert ours.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_full_tree_differs_from_scikit_learns_no_more_than_its_seeds_do(classes, rng):
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    gaps, spreads = [], []
    for _ in range(6):
        (X, y), (new, _) = example(rng, classes), example(rng, rows=2000)
        ours = getattr(fw, name)().fit(X, y).predict(new)
        theirs = [getattr(tree, name)(random_state=seed).fit(X, y).predict(new) for seed in range(8)]
        spreads.append(max(np.mean((one - other) ** 2) for one, other in combinations(theirs, 2)))
        gaps.append(np.mean((np.array(theirs) - ours) ** 2))
    assert np.mean(gaps) <= np.mean(spreads)


def test_the_pruning_path_is_scikit_learns(rng):
    X, y = example(rng)
    ours, theirs = (
        lib.DecisionTreeRegressor(min_samples_leaf=10).cost_complexity_pruning_path(X, y)
        for lib in (fw, tree)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)


def test_a_categorical_split_is_the_best_subset(rng):
    levels = rng.integers(7, size=200)
    y = rng.normal(size=7)[levels] + rng.normal(size=200)
    stump = fw.DecisionTreeRegressor(max_depth=1, categorical_features=[0]).fit(levels[:, None], y)
    masks = [np.isin(levels, subset) for size in range(1, 4) for subset in combinations(range(7), size)]
    best = min(y[mask].var() * mask.sum() + y[~mask].var() * (~mask).sum() for mask in masks)
    assert ((stump.predict(levels[:, None]) - y) ** 2).sum() == pytest.approx(best)


def test_unseen_categories_and_missing_values_join_the_larger_side():
    X, y = np.array([[0.0]] * 8 + [[1.0]] * 2), [5] * 8 + [9] * 2
    for categorical in (None, [0]):
        assert fw.DecisionTreeRegressor(categorical_features=categorical).fit(X, y).predict([[np.nan]]) == 5
    assert fw.DecisionTreeRegressor(categorical_features=[0]).fit(X, y).predict([[7]]) == 5


def test_a_sweep_with_missing_values_equals_refitting(rng):
    check_sweep(fw.DecisionTreeClassifier(), {"max_depth": [2, 6, None]}, *example(rng, 3, 150, missing=0.2))


def test_a_tree_reads_as_text():
    model = fw.DecisionTreeClassifier().fit([[1.0], [2.0], [4.0]], ["low", "low", "high"])
    assert model.export_text(["age"]).splitlines() == [
        "all rows (3)",
        "  age <= 3 (2) -> low (100%)",
        "  age > 3 (1) -> high (100%)",
    ]


def test_the_bare_tree_refuses_too_few_columns(rng):
    X = rng.normal(size=(30, 3))
    with pytest.raises(fw.InputError, match="3 columns"):
        fw.DecisionTreeRegressor().fit(X, X[:, 2]).tree_.apply(X[:, :1])


@pytest.mark.parametrize("kind", [str, "category"])
@pytest.mark.parametrize("setting", [None, "from_dtype", ["town"]])
def test_a_frames_words_are_categories_by_name_in_any_order(kind, setting, tmp_path):
    towns = pd.DataFrame({"town": pd.Series(["Ash", "Elm", "Oak"] * 10, dtype=kind), "size": 1.0})
    fitted = fw.DecisionTreeRegressor(max_depth=1, categorical_features=setting).fit(towns, [5, 1, 5] * 10)
    fw.save(fitted, tmp_path / "tree.fw")
    tree = fw.load(tmp_path / "tree.fw")
    new = pd.DataFrame({"town": pd.Series(["Oak", "Elm"], dtype=kind), "size": 1.0})
    assert tree.predict(new).tolist() == [5, 1]
    assert "town in {Elm} (10) -> 1" in tree.export_text()


@pytest.mark.parametrize(("setting", "errors"), [(None, 10), ("from_dtype", 0)])
def test_categories_that_are_numbers_keep_their_order_unless_asked(setting, errors):
    codes, y = pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 10)}), np.array([0, 1, 0] * 10)
    tree = fw.DecisionTreeClassifier(max_depth=1, categorical_features=setting).fit(codes, y)
    assert np.sum(tree.predict(codes) != y) == errors
    check_sweep(tree, {"max_depth": [1, 2]}, codes, y)
