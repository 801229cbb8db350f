"""What holds for every learner: scikit-learn's checks, the law of the sweep, and the meaning of weights."""

import pickle

import numpy as np
import pytest
import sklearn.utils
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import foldwise as fw
from foldwise import recipe
from foldwise.core.unlabelled import Unlabelled
from foldwise.testing import check_sweep

TREE_GRID = [
    {"max_depth": [1, 3, None], "min_samples_split": [2, 0.2]},
    {"ccp_alpha": [0.005, 0.05], "max_depth": [4]},
    {"max_leaf_nodes": [2, 7], "min_samples_leaf": [3]},
    {"min_impurity_decrease": [0.01, 0.03]},
    {"max_features": [2], "random_state": [0], "max_depth": [2, 5]},
    {"categorical_features": [[1]], "max_depth": [2, 5]},
]
NEIGHBOUR_GRID = {
    "n_neighbors": [1, 4, 9],
    "weights": ["uniform", "distance"],
    "metric": ["l2", "l1", "cosine"],
}
NETWORK_GRID = {
    "max_iter": [1, 6],
    "batch_size": [25],
    "random_state": [0],
    "early_stopping": [False, True],
    "solver": ["adam", "lbfgs"],
}
FOREST_GRID = {
    "n_estimators": [2, 9],
    "splitter": ["best", "random"],
    "max_features": [2],
    "random_state": [0],
}
BOOSTING_GRID = {
    "max_iter": [2, 40],
    "early_stopping": [False, True],
    "min_samples_leaf": [3],
    "max_features": [0.5],
    "random_state": [0],
}
GRIDS = {
    fw.ConstantRegressor: {"strategy": ["mean", "median"]},
    fw.ConstantClassifier: {},
    fw.LinearRegression: {"fit_intercept": [True, False]},
    fw.Ridge: {"alpha": [0, 0.01, 1, 100], "fit_intercept": [True, False]},
    fw.BayesianRidge: {"lambda_1": [1e-6, 30.0], "fit_intercept": [True, False]},
    fw.Lasso: {"alpha": [0, 0.003, 0.1, 50], "fit_intercept": [True, False]},
    fw.ElasticNet: {"alpha": [0.01, 0.3], "l1_ratio": [0, 0.4, 1]},
    fw.LogisticRegression: [
        {"C": [0.01, 1, 100], "l1_ratio": [0, 0.5, 1], "tol": [1e-8]},
        {"class_weight": ["balanced"], "fit_intercept": [True, False], "tol": [1e-8]},
    ],
    fw.SVC: {"C": [0.3, 3], "kernel": ["linear", "rbf"], "probability": [True], "tol": [1e-10]},
    fw.SVR: {"C": [0.3, 3], "epsilon": [0, 0.3], "kernel": ["linear", "rbf"], "tol": [1e-9]},
    fw.KNeighborsRegressor: NEIGHBOUR_GRID,
    fw.KNeighborsClassifier: [NEIGHBOUR_GRID, {"smoothing": [0, 1.5], "algorithm": ["kd_tree"]}],
    fw.RecipeRegressor: {"max_iter": [2, 5, 50], "loss": [None, recipe.Huber(), recipe.Quantile(0.3)]},
    fw.RecipeClassifier: {"max_iter": [2, 50], "penalty": [recipe.L2(0.01), recipe.L1(0.01)]},
    fw.MLPRegressor: NETWORK_GRID,
    fw.MLPClassifier: NETWORK_GRID,
    fw.RandomForestRegressor: FOREST_GRID,
    fw.RandomForestClassifier: FOREST_GRID | {"smoothing": [0, 1]},
    fw.HistGradientBoostingRegressor: BOOSTING_GRID,
    fw.HistGradientBoostingClassifier: BOOSTING_GRID,
    fw.GenerativeClassifier: {
        "n_components": [1, 2],
        "pooling": [0, 0.5],
        "covariance_type": ["full", "diag"],
    },
    fw.LabelSpreading: {"n_neighbors": [3, 7], "alpha": [0.5, 0.9], "smoothing": [0, 0.1]},
    fw.DecisionTreeRegressor: TREE_GRID,
    fw.DecisionTreeClassifier: [
        *TREE_GRID,
        {"criterion": ["entropy"], "class_weight": ["balanced"], "smoothing": [0, 2]},
    ],
}
TWINS = dict(sklearn.utils.all_estimators())
del TWINS["LabelSpreading"]  # Its default kernel assumes a unit of length.
TO_A_TOLERANCE = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "The default tol is wider than the check's, as in scikit-learn."
    )
    for kind in ("dense", "sparse")
}
COUNTS_ROWS = dict.fromkeys(
    TO_A_TOLERANCE, "Draws, bins and the size of a leaf count rows, as in scikit-learn."
)
ENSEMBLES = [kind for kind in GRIDS if "Forest" in kind.__name__ or "Boosting" in kind.__name__]
EXPECTED_FAILURES = {
    **dict.fromkeys(ENSEMBLES, COUNTS_ROWS),
    fw.SVC: TO_A_TOLERANCE,
    fw.SVR: TO_A_TOLERANCE,
    fw.Ridge: {
        "check_non_transformer_estimators_n_iter": "A direct solver has no iterations, as in scikit-learn."
    },
}


@parametrize_with_checks(
    [kind() for kind in GRIDS], expected_failed_checks=lambda one: EXPECTED_FAILURES.get(type(one), {})
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_every_public_learner_is_covered_here():
    """But for the one whose targets are a matrix, which tests/tasks/test_labels.py covers."""
    learners = {getattr(fw, name) for name in fw.__all__ if hasattr(getattr(fw, name), "family")}
    assert {kind for kind in learners if not issubclass(kind, Unlabelled)} - {fw.MultiLabelClassifier} == set(
        GRIDS
    )


@pytest.mark.parametrize("kind", GRIDS)
def test_a_sweep_equals_refitting(kind):
    check_sweep(kind(), GRIDS[kind])


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler()], ids=["standard", "min-max"])
def test_a_sweep_equals_refitting_after_a_scaler(kind, step):
    grid = GRIDS[kind][0] if isinstance(GRIDS[kind], list) else GRIDS[kind]
    grid = {f"{kind.__name__.lower()}__{name}": values[-2:] for name, values in grid.items()}
    check_sweep(make_pipeline(step, kind()), grid, cv=4)


@pytest.mark.parametrize(
    "steps",
    [
        [PolynomialFeatures()],
        [PolynomialFeatures(include_bias=False), StandardScaler()],
        [StandardScaler(), PolynomialFeatures(interaction_only=True)],
        [PolynomialFeatures(), StandardScaler(with_mean=False)],
    ],
)
def test_a_sweep_over_degrees_equals_refitting(steps):
    grid = {"polynomialfeatures__degree": [1, 2, 3], "ridge__alpha": [0.1, 10]}
    check_sweep(make_pipeline(*steps, fw.Ridge()), grid)


@pytest.mark.parametrize("kind", [kind for kind in GRIDS if kind.__name__ in TWINS])
def test_defaults_are_the_twins(kind):
    assert TWINS[kind.__name__]().get_params().items() <= kind().get_params().items()
    assert kind().get_params().keys() == kind.rules.keys()


def seeded(kind, **settings):
    return kind(**{"random_state": 0} if "random_state" in kind.rules else {}, **settings)


def example(model, rng):
    X = rng.normal(size=(120, 4))
    y = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=120)
    return X, np.digitize(y, [0, 1.5]) if is_classifier(model) else y


@pytest.mark.parametrize(
    "kind", [kind for kind in GRIDS if has_fit_parameter(kind, "sample_weight") and kind not in ENSEMBLES]
)
def test_a_weight_of_zero_removes_a_row_and_of_two_repeats_it(kind, rng):
    model = seeded(
        kind,
        **{"tol": 1e-9} if "tol" in kind.rules else {},
        **{"alpha": 0.05} if "alpha" in kind.rules else {},
    )
    (X, y), counts = example(model, rng), rng.integers(3, size=120)
    weighted, repeated = clone(model).fit(X, y, counts), model.fit(X.repeat(counts, 0), y.repeat(counts))
    new = rng.normal(size=(200, 4))
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    np.testing.assert_allclose(getattr(weighted, method)(new), getattr(repeated, method)(new), atol=1e-6)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_a_weight_of_zero_removes_a_row_from_an_ensemble(kind, rng):
    model, kept = seeded(kind), rng.random(120) < 0.7
    X, y = example(model, rng)
    removed = clone(model).fit(X[kept], y[kept], np.ones(kept.sum()))
    np.testing.assert_allclose(model.fit(X, y, kept).predict(X), removed.predict(X))


@pytest.mark.parametrize("kind", GRIDS)
def test_order_precision_and_pickling_do_not_change_predictions(kind, rng):
    model = seeded(kind)
    X, y = example(model, rng)
    X, new = X.astype(np.float32), rng.normal(size=(50, 4)).astype(np.float32)
    expected = clone(model).fit(X.astype(float), y).predict(new.astype(float))
    model.fit(np.asfortranarray(X), y).predict(new)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(new), expected, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        fw.Lasso(precompute=np.eye(4)),
        fw.KNeighborsRegressor(metric="yule"),
        fw.HistGradientBoostingRegressor(interaction_cst="pairwise"),
        fw.DecisionTreeRegressor(criterion="poisson"),
        fw.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]),
    ],
)
def test_an_unsupported_value_is_refused(model, rng):
    with pytest.raises(ValueError, match="foldwise supports no other value"):
        model.fit(*example(model, rng))
