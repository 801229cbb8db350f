import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import ensemble, metrics

import foldwise as fw
from foldwise.core.threads import working


def example(rng, classes=0, rows=1500, missing=0.0, columns=5):
    """Columns of 41 values, so that binning loses nothing."""
    X = rng.integers(-20, 21, (rows, columns)) / 10
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + 0.5 * rng.normal(size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, np.digitize(y, np.linspace(0.3, 1.8, classes - 1)) if classes else y


def both(family, classes, **settings):
    name = family + ("Classifier" if classes else "Regressor")
    return [getattr(library, name)(**settings) for library in (fw, ensemble)]


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    "settings", [{"max_leaf_nodes": 6}, {"max_depth": 2, "max_leaf_nodes": None, "l2_regularization": 30.0}]
)
def test_where_no_splits_tie_boosting_is_scikit_learns(settings, classes, missing, rng):
    (X, y), weight = example(rng, classes, missing=missing), rng.random(1500) + 0.5
    ours, theirs = (
        one.fit(X, y, weight) for one in both("HistGradientBoosting", classes, max_iter=4, **settings)
    )
    np.testing.assert_allclose(answers(ours, X), answers(theirs, X), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        ({"loss": "poisson"}, metrics.mean_poisson_deviance),
        ({"loss": "gamma"}, metrics.mean_gamma_deviance),
        ({"loss": "absolute_error"}, metrics.mean_absolute_error),
        (
            {"loss": "quantile", "quantile": 0.9},
            lambda y, found: metrics.mean_pinball_loss(y, found, alpha=0.9),
        ),
        ({"max_features": 0.4, "random_state": 0}, metrics.mean_squared_error),
        (
            {"max_leaf_nodes": None, "min_samples_leaf": 5, "max_bins": 16, "max_iter": 20},
            metrics.mean_squared_error,
        ),
    ],
)
def test_each_loss_and_limit_does_as_well_as_scikit_learns(settings, loss, rng):
    X, y = example(rng, rows=9000)
    y = np.exp(y / 3)
    ours, theirs = (one.fit(X[:3000], y[:3000]) for one in both("HistGradientBoosting", 0, **settings))
    assert loss(y[3000:], ours.predict(X[3000:])) < 1.04 * loss(y[3000:], theirs.predict(X[3000:]))


@pytest.mark.parametrize("share", [0.2, None])
def test_boosting_stops_at_the_first_round_after_a_run_of_no_gain(share, rng):
    settings = {"early_stopping": True, "validation_fraction": share, "n_iter_no_change": 4, "tol": 0.002}
    model = fw.HistGradientBoostingClassifier(max_iter=900, random_state=0, **settings).fit(*example(rng, 3))
    scores = model.train_score_ if share is None else model.validation_score_
    stalled = [at for at in range(4, len(scores)) if scores[at - 3 : at + 1].max() <= scores[at - 4] + 0.002]
    assert stalled == [model.n_iter_] == [len(scores) - 1]


def test_stages_are_the_models_of_fewer_rounds(rng):
    X, y = example(rng, 3)
    stages = list(fw.HistGradientBoostingClassifier(max_iter=9).fit(X, y).staged_predict_proba(X))
    np.testing.assert_allclose(
        stages[3], fw.HistGradientBoostingClassifier(max_iter=4).fit(X, y).predict_proba(X)
    )
    assert len(stages) == 9


@pytest.mark.parametrize(
    "frame", [lambda columns: pd.DataFrame(columns).astype({"kind": "category"}), pl.DataFrame]
)
def test_one_split_parts_any_set_of_categories_and_a_new_one_is_missing(frame, rng):
    kinds = rng.choice([*"abcdefgh", None], 900)
    y = np.array([kind in ("b", "e", "g", None) for kind in kinds]) + 0.0
    model = fw.HistGradientBoostingRegressor(max_iter=1, learning_rate=1.0, max_leaf_nodes=2)
    model.fit(frame({"x": rng.random(900), "kind": kinds.tolist()}), y)
    new = frame({"x": [0.5] * 5, "kind": ["g", "a", None, "new", "h"]})
    np.testing.assert_allclose(model.predict(new), [1, 0, 1, 1, 0], atol=1e-9)


@pytest.mark.parametrize("family", ["HistGradientBoosting", "RandomForest"])
def test_one_row_alone_gets_its_prediction_among_many(family, rng):
    X, y = example(rng, missing=0.1)
    settings = {"max_depth": 4} | ({"categorical_features": [1]} if "Boost" in family else {})
    model = both(family, 0, **settings)[0].fit(X, y)
    np.testing.assert_allclose(
        [model.predict(row[None])[0] for row in X[:60]], model.predict(X[:60]), atol=1e-12
    )


@pytest.mark.parametrize("family", ["HistGradientBoosting", "RandomForest"])
@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e9)])
def test_units_and_offsets_do_not_matter(family, unit, offset, rng):
    X, y = example(rng)
    model = both(family, 0, random_state=0)[0]
    plain = model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    X, y = X * unit + offset, y * unit + offset
    assert model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("family", ["HistGradientBoosting", "RandomForest"])
def test_a_large_fit_with_a_wild_target_is_the_same_on_any_number_of_threads(family, rng):
    (X, y), found = example(rng, rows=30_011, columns=11), []
    y += X[:, 0]  # Otherwise the first splits are a matter of luck.
    y[0], few = 3000, {"n_estimators": 10} if "Forest" in family else {"early_stopping": False}
    for threads in (1, 2, 3):
        with working(threads):
            model, peer = both(family, 0, random_state=0, max_depth=8, min_samples_leaf=20, **few)
            found.append(model.fit(X, y).predict(X[1:3000]))
    np.testing.assert_array_equal(found[1:], [found[0]] * 2)
    ours, theirs = (np.abs(one - y[1:3000]) for one in (found[0], peer.fit(X, y).predict(X[1:3000])))
    assert np.median(ours) < 1.1 * np.median(theirs)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    ("classes", "criterion"), [(0, "squared_error"), (2, "gini"), (4, "gini"), (3, "entropy")]
)
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 7},
        {"max_leaf_nodes": 16},
        {"ccp_alpha": 0.02},
        {"min_impurity_decrease": 0.02},
        {"min_weight_fraction_leaf": 0.15},
    ],
)
def test_a_forest_of_one_whole_tree_is_the_exact_tree(settings, classes, criterion, missing, rng):
    (X, y), weight = example(rng, classes, missing=missing), rng.random(1500) + 0.5
    settings |= {"criterion": criterion, "max_features": None, "min_samples_leaf": 40}
    forest = both("RandomForest", classes, n_estimators=1, bootstrap=False, random_state=0, **settings)[
        0
    ].fit(X, y, weight)
    tree = forest.tree_kind(**settings).fit(X, y, weight)
    np.testing.assert_allclose(answers(forest, X), answers(tree, X), atol=1e-9)
    np.testing.assert_allclose(forest.feature_importances_, tree.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("classes", [0, 5])
def test_a_whole_tree_parts_any_two_rows(classes, splitter, rng):
    X, y = 1.7e9 + rng.permutation(9000)[:, None], rng.integers(5, size=9000)
    model = both("RandomForest", classes, n_estimators=1, bootstrap=False)[0].set_params(splitter=splitter)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=1e-12)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_out_of_bag_score_is_scikit_learns_and_the_held_out_one(classes, rng):
    (X, y), new = example(rng, classes, rows=3000), example(rng, classes, rows=9000)
    ours, theirs = (one.fit(X, y) for one in both("RandomForest", classes, oob_score=True, random_state=0))
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.015)
    assert ours.oob_score_ == pytest.approx(ours.score(*new), abs=0.025)


def test_a_forest_is_the_mean_of_its_estimators_for_several_targets(rng):
    X, y = example(rng)
    y = np.column_stack([y, 5 * X[:, 4]])
    settings = {"n_estimators": 12, "max_samples": 0.5, "random_state": 0}
    forest = fw.RandomForestRegressor(**settings).fit(X, y)
    np.testing.assert_allclose(
        forest.predict(X), np.mean([tree.predict(X) for tree in forest.estimators_], axis=0)
    )
    np.testing.assert_array_equal(forest.apply(X)[:, 3], forest.estimators_[3].apply(X))
    assert forest.estimators_[0].tree_.weighted_n_node_samples[0] == 750
    assert forest.score(X, y) > ensemble.RandomForestRegressor(**settings).fit(X, y).score(X, y) - 0.02


def test_a_rows_weight_is_its_chance_to_be_drawn():
    forest = fw.RandomForestRegressor(random_state=0).fit(
        np.zeros((300, 1)), np.arange(300) % 3, [1, 0, 3] * 100
    )
    assert forest.predict([[0]])[0] == pytest.approx(1.5, abs=0.02)


@pytest.mark.parametrize("cell", [(0, 0), (0, 2), (-1, 1)])
def test_a_model_file_with_a_route_to_nowhere_is_refused(cell, rng, tmp_path):
    model = fw.HistGradientBoostingRegressor(max_iter=2).fit(*example(rng))
    model.trees_.routes[cell] = 10**6
    fw.save(model, tmp_path / "model.fw")
    with pytest.raises(fw.InputError):
        fw.load(tmp_path / "model.fw")
