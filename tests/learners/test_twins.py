"""Settings and tools that people bring with them from scikit-learn."""

import pickle
from functools import partial

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import sparse
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn import (
    calibration,
    decomposition,
    ensemble,
    feature_selection,
    inspection,
    linear_model,
    multioutput,
    neighbors,
    svm,
    tree,
)
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.testing import check_sweep

close = partial(np.testing.assert_allclose, atol=1e-6)


@pytest.fixture
def table(rng):
    """Rows, values and two classes."""
    X = rng.normal(size=(120, 5)) + 0.5 * rng.normal(size=(120, 1))
    y = X @ [2, -1, 0.5, -0.2, 0] + 3 + rng.normal(size=120)
    return X, y, (y > 4).astype(int)


@pytest.mark.parametrize(
    ("rows", "columns", "form"), [(80, 9, np.array), (30, 50, np.array), (80, 9, sparse.csr_array)]
)
def test_positive_least_squares_leaves_the_least_residual(rng, rows, columns, form):
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    model = fw.LinearRegression(positive=True).fit(form(X), y)
    assert model.coef_.min() == 0
    close(np.linalg.norm(y - model.predict(X)), nnls(X - X.mean(axis=0), y - y.mean())[1], atol=1e-5)


@pytest.mark.parametrize("columns", [8, 90])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_positive_penalized_fits_are_the_twins(rng, name, columns):
    X, y = rng.normal(size=(50, columns)), rng.normal(size=50)
    options = {"alpha": 3 if name == "Ridge" else 0.03, "positive": True, "tol": 1e-10, "max_iter": 10**5}
    ours, theirs = (getattr(home, name)(**options).fit(X, y) for home in (fw, linear_model))
    close(ours.coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("learner", "grid"),
    [
        (fw.Ridge(), {"alpha": [0.1, 30], "positive": [False, True]}),
        (fw.KNeighborsRegressor(), {"p": [1, 3], "n_neighbors": [2, 6], "weights": ["uniform", np.cos]}),
        (fw.SVR(tol=1e-6), {"kernel": ["rbf", np.inner], "C": [0.1, 1]}),
    ],
)
def test_a_sweep_of_these_settings_equals_refitting(table, learner, grid):
    X, y, _ = table
    check_sweep(learner, grid, X / 4, y, tolerance=1e-4)


def test_the_evidence_starts_from_the_targets_variance_even_with_no_intercept(table):
    X, y, _ = table
    options = {"fit_intercept": False, "compute_score": True}
    ours, theirs = (home.BayesianRidge(**options).fit(X, y) for home in (fw, linear_model))
    close(ours.scores_[0], theirs.scores_[0])


@pytest.mark.parametrize(
    ("learner", "count"),
    [
        (fw.RandomForestRegressor(oob_score=True, random_state=1), "n_estimators"),
        (fw.HistGradientBoostingRegressor(max_features=0.5, random_state=1), "max_iter"),
        (fw.HistGradientBoostingClassifier(early_stopping=True, random_state=1), "max_iter"),
        (fw.GaussianMixture(3, tol=0, random_state=1), "max_iter"),
    ],
)
def test_a_warm_start_ends_where_one_long_fit_does(table, learner, count):
    X, y = table[0], table[1 + is_classifier(learner)]
    whole = clone(learner).set_params(**{count: 40}).fit(X, y)
    warm = clone(learner).set_params(**{count: 6, "warm_start": True}).fit(X, y)
    warm.set_params(**{count: 34 if isinstance(learner, fw.GaussianMixture) else 40}).fit(X, y)
    close(warm.score(X, y), whole.score(X, y))
    close(getattr(warm, "oob_score_", 0), getattr(whole, "oob_score_", 0))
    close(getattr(warm, "validation_score_", 0), getattr(whole, "validation_score_", 0))


def test_a_warm_forest_keeps_its_trees_when_the_rows_change(table):
    X, y, _ = table
    forest = fw.RandomForestRegressor(3, warm_start=True).fit(X, 0 * y)
    close(forest.set_params(n_estimators=4).fit(X, 0 * y + 8).predict(X), 2)
    with pytest.raises(ValueError, match="cannot fall"):
        forest.set_params(n_estimators=2).fit(X, y)
    with pytest.raises(ValueError, match="columns and classes"):
        forest.fit(X[:, :2], y)


@pytest.mark.parametrize(
    "learner",
    [fw.Lasso(0.01), fw.LogisticRegression(), fw.LogisticRegression(solver="liblinear", intercept_scaling=3)],
)
def test_a_warm_linear_model_at_its_optimum_stays_there(table, learner):
    X, y = table[0] + 2, table[1 + is_classifier(learner)]
    model = clone(learner).set_params(warm_start=True)
    optimum = model.fit(X, y).coef_
    close(model.set_params(max_iter=1).fit(X, y).coef_, optimum, atol=1e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"intercept_scaling": 5}, {"fit_intercept": False}])
def test_liblinear_penalizes_the_intercept_as_its_twin_does(table, form, options):
    X, y, options = form(table[0] + 1), table[2], options | {"solver": "liblinear", "C": 0.3, "tol": 1e-8}
    ours, theirs = (home.LogisticRegression(**options).fit(X, y) for home in (fw, linear_model))
    close(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_liblinear_sweeps_after_a_scaler_as_it_refits(table):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", fw.LogisticRegression(tol=1e-8))])
    check_sweep(pipeline, {"model__solver": ["lbfgs", "liblinear"], "model__C": [0.1, 1]}, table[0], table[2])


def test_conjugate_gradients_with_a_vanishing_penalty_give_the_least_norm(rng):
    X, y = rng.normal(size=(20, 50)), rng.normal(size=20)
    close(fw.Ridge(1e-14, solver="sparse_cg", fit_intercept=False).fit(X, y).coef_, np.linalg.pinv(X) @ y)


def test_the_likeliest_number_of_components_is_the_twins(rng):
    for _ in range(20):
        X = rng.normal(size=(60, 9)) * rng.uniform(1, 3, 9)
        assert fw.PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


def test_a_network_fitted_on_a_constant_can_learn_more(table):
    X, y, _ = table
    model = fw.MLPRegressor(learning_rate_init=0.01, random_state=0).fit(X, 0 * y)
    for _ in range(60):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.5


def test_a_mixture_that_is_stepped_by_hand_comes_to_converge(table):
    model = fw.GaussianMixture(2, max_iter=1, warm_start=True, random_state=0)
    states = [model.fit(table[0]).converged_ for _ in range(40)]
    assert (states[0], states[-1]) == (False, True)


def test_a_warm_network_goes_on_learning(table):
    X, y, _ = table
    model = fw.MLPRegressor(max_iter=5, warm_start=True, random_state=0)
    losses = [model.fit(X, y).loss_ for _ in range(3)]
    assert losses[0] > losses[1] > losses[2]
    assert len(model.loss_curve_) == 15
    with pytest.raises(ValueError, match="layers"):
        model.set_params(hidden_layer_sizes=(3,)).fit(X, y)


def test_cross_validation_never_goes_on_from_a_fitted_model(table):
    X, y, _ = table
    cold = fw.RandomForestRegressor(5, warm_start=True, random_state=0)
    close(fw.cross_val_score(clone(cold).fit(X, y), X, y), fw.cross_val_score(cold, X, y))


def test_a_sparse_argument_of_fit_is_cut_to_the_training_rows(table):
    class Counting(linear_model.Ridge):
        def fit(self, X, y, extra):
            assert extra.shape == (len(X), 120)
            return super().fit(X, y)

    params = {"extra": sparse.coo_matrix(np.eye(120))}
    assert np.isfinite(fw.cross_val_score(Counting(), *table[:2], params=params, error_score="raise")).all()


def test_verbose_reports_a_fit_and_changes_nothing(table, capsys):
    X, y, _ = table
    quiet = fw.MLPRegressor(max_iter=3, random_state=0).fit(X, y)
    assert not capsys.readouterr().out
    loud = clone(quiet).set_params(verbose=True).fit(X, y)
    *epochs, summary = capsys.readouterr().out.splitlines()
    close([float(line.split()[-1]) for line in epochs], quiet.loss_curve_)
    assert "n_iter_=3" in summary
    close(loud.predict(X), quiet.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"p": 3},
        {"p": np.inf},
        {"algorithm": "ball_tree", "leaf_size": 7},
        {"metric": "haversine"},
        {"metric": "canberra"},
        {"metric": "mahalanobis", "metric_params": {"VI": np.array([[2, 0.5], [0.5, 1]])}},
        {"metric_params": {"w": np.array([1.0, 9.0])}},
        {"metric": lambda a, b: abs(a - b).max()},
        {"weights": lambda distances: np.exp(-distances)},
    ],
)
def test_other_distances_and_weights_give_the_twins_neighbours(table, options):
    X, y = table[0][:, :2] / 3, table[2]
    ours, theirs = (home.KNeighborsClassifier(**options).fit(X[:90], y[:90]) for home in (fw, neighbors))
    close(ours.kneighbors(X[90:]), theirs.kneighbors(X[90:]))
    close(ours.predict_proba(X[90:]), theirs.predict_proba(X[90:]))
    close(ours.predict_proba(None), theirs.predict_proba(None))


def test_precomputed_distances_score_as_the_rows_do_even_with_ties(table):
    X, y = table[0].round(), table[1]
    given, distances = fw.KNeighborsRegressor(metric="precomputed"), cdist(X, X, "cityblock")
    folds = [(np.arange(80), np.arange(80, 120))]
    close(
        fw.cross_val_score(given, distances, y, cv=folds),
        fw.cross_val_score(fw.KNeighborsRegressor(p=1), X, y, cv=folds),
    )
    with pytest.raises(ValueError, match="sparse graph"):
        given.fit(sparse.csr_array(distances), y)


def test_a_model_with_another_distance_can_be_saved(table, tmp_path):
    X, y, _ = table
    fw.save(model := fw.KNeighborsRegressor(p=3).fit(X, y), tmp_path / "model.fw")
    close(fw.load(tmp_path / "model.fw").predict(X), model.predict(X))


def test_a_map_of_precomputed_distances_is_that_of_the_rows(table):
    X, options = table[0].round(1) * 10, {"init": "random", "random_state": 0, "max_iter": 250}
    given = fw.TSNE(metric="precomputed", **options).fit_transform(cdist(X, X, "chebyshev"))
    close(given, fw.TSNE(metric="chebyshev", **options).fit_transform(X))


@pytest.mark.parametrize(
    "options",
    [{"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.3}, {"kernel": np.inner}, {"C": np.inf, "gamma": 1.0}],
)
def test_other_kernels_and_a_hard_margin_give_the_twins_scores(table, options):
    X, y = table[0], np.digitize(table[1], [2, 4])
    options = options | {"tol": 1e-6, "decision_function_shape": "ovo"}
    ours, theirs = (home.SVC(**options).fit(X, y) for home in (fw, svm))
    close(pickle.loads(pickle.dumps(ours)).decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("kernel", ["tophat", "epanechnikov", "exponential", "linear", "cosine"])
def test_every_bump_has_a_volume_of_one(kernel):
    model = fw.KernelDensity(kernel=kernel, bandwidth=0.8).fit([[0, 0], [0.5, 0.2]], sample_weight=[1, 3])
    grid = np.mgrid[-9:9:0.03, -9:9:0.03].reshape(2, -1).T
    close(np.exp(model.score_samples(grid)).sum() * 0.03**2, 1, atol=5e-3)


def test_a_tophat_is_sampled_evenly_over_its_ball():
    radii = np.linalg.norm(fw.KernelDensity(kernel="tophat").fit([[0, 0, 0]]).sample(4000, 0), axis=1)
    close(np.quantile(radii**3, [0.25, 0.5, 1]), [0.25, 0.5, 1], atol=0.03)


def test_a_seed_gives_the_twins_independent_components(rng):
    X = rng.laplace(size=(500, 3)) @ rng.normal(size=(3, 3))
    close(*(home.FastICA(random_state=3).fit_transform(X) for home in (fw, decomposition)))


def test_balanced_subsample_evens_the_classes_in_every_tree(table):
    X, _, y = table
    forest = fw.RandomForestClassifier(4, class_weight="balanced_subsample").fit(X, y)
    close([one.tree_.value[0, 0] for one in forest.estimators_], 0.5)


def test_a_forests_decision_path_ends_at_each_trees_leaf(table):
    X, y, _ = table
    forest = fw.RandomForestRegressor(3).fit(X, y)
    passed, starts = forest.decision_path(X)
    assert np.take_along_axis(passed.toarray(), forest.apply(X) + starts[:-1], axis=1).all()


def test_scikit_learn_draws_and_prints_our_trees(table):
    X, _, y = table
    ours, theirs = (home.DecisionTreeClassifier(max_depth=1).fit(X, y) for home in (fw, tree))
    assert tree.export_text(ours) == tree.export_text(theirs)
    assert f"samples = {len(X)}" in tree.export_graphviz(ours)
    assert tree.plot_tree(
        fw.RandomForestRegressor(1, max_depth=2).fit(X, y).estimators_[0],
        ax=FigureCanvasAgg(Figure()).figure.gca(),
    )


def test_a_trees_partial_dependence_is_the_twins(table):
    X, y, _ = table
    fits = (home.DecisionTreeRegressor(min_samples_leaf=15).fit(X, y) for home in (fw, tree))
    close(*(inspection.partial_dependence(one, X, [0, 1], grid_resolution=7).average for one in fits))


@pytest.mark.parametrize(
    "learner",
    [
        fw.LogisticRegression(),
        fw.SVC(kernel="linear"),
        fw.DecisionTreeClassifier(max_depth=3),
        fw.RandomForestClassifier(10, random_state=0),
        fw.HistGradientBoostingClassifier(max_iter=20),
        fw.KNeighborsClassifier(),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_scikit_learns_tools_take_our_classifiers(table, learner):
    X, _, y = table
    wrappers = [
        # The sigmoid is fitted to log odds, which a vote of zero or one spoils for the twins too.
        calibration.CalibratedClassifierCV(learner, cv=2, method="isotonic"),
        ensemble.VotingClassifier([("one", learner)]),
        ensemble.StackingClassifier([("one", learner)], fw.LogisticRegression(), cv=2),
        ensemble.BaggingClassifier(learner, 3, random_state=0),
    ]
    assert all(wrapper.fit(X, y).score(X, y) > 0.8 for wrapper in wrappers)
    sigmoid = calibration.CalibratedClassifierCV(learner, cv=2)
    if isinstance(learner, fw.KNeighborsClassifier):
        twin = clone(sigmoid).set_params(estimator=neighbors.KNeighborsClassifier())
        np.testing.assert_allclose(sigmoid.fit(X, y).predict_proba(X), twin.fit(X, y).predict_proba(X))
    else:
        assert sigmoid.fit(X, y).score(X, y) > 0.8
    model = clone(learner).fit(X, y)
    assert inspection.permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0
    [curve] = inspection.partial_dependence(model, X, [0], grid_resolution=2).average
    assert curve[0] < curve[1]
    if hasattr(model, "coef_") or hasattr(model, "feature_importances_"):
        for selector in (feature_selection.RFE, feature_selection.SelectFromModel):
            assert selector(learner).fit(X, y).get_support()[0]


def test_several_targets_are_refused_with_a_way_out_that_works(table):
    X, Y = table[0], table[0][:, :2] > 0
    with pytest.raises(fw.InputError, match="MultiOutputClassifier"):
        fw.DecisionTreeClassifier().fit(X, Y)
    assert multioutput.MultiOutputClassifier(fw.DecisionTreeClassifier()).fit(X, Y).score(X, Y) == 1
