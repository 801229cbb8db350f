import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits

import foldwise as fw
from foldwise.core.threads import working
from foldwise.learners.recipe.problem import Examples, Problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def curve(rng):
    X = rng.uniform(-2, 2, (900, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * rng.normal(size=900)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("hidden", [(), (5,), (37, 19, 33)])
@pytest.mark.parametrize("activation", ["identity", "relu", "tanh", "logistic"])
def test_backpropagation_equals_differences(activation, hidden, form, rng):
    X, y = rng.normal(size=(301, 11)) * (rng.random((301, 11)) < 0.5), rng.integers(3, size=(1, 301)) + 0.0
    recipe = fw.MLPClassifier(hidden, activation, solver="lbfgs", alpha=3.0).recipe(3)
    problem = Problem(recipe, Examples(form(X), y, rng.random(301), np.arange(301)), np.random.RandomState(0))
    start = problem.network.parameters.weights.copy()
    nudge = problem.network.packed(
        [1e-7 * rng.normal(size=one.shape) for one in problem.network.unpacked(start)]
    )
    change = (problem.evaluate(start + nudge)[0] - problem.evaluate(start - nudge)[0]) / 2
    assert problem.evaluate(start)[1] @ nudge == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "sgd", "learning_rate_init": 0.01},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"},
    ],
)
def test_on_standardized_data_it_takes_scikit_learns_steps(curve, settings):
    X, y = ((part - part.mean(axis=0)) / part.std(axis=0) for part in curve)
    settings |= {"batch_size": 100, "shuffle": False, "max_iter": 5, "alpha": 0.5, "random_state": 0}
    ours, theirs = (
        kind(hidden_layer_sizes=(12, 7), **settings).fit(X, y)
        for kind in (fw.MLPRegressor, neural_network.MLPRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=2e-3)
    # Ours has the penalty as it is after the epoch, and theirs its mean over the epoch.
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=0.01)


@pytest.mark.parametrize(("schedule", "slowdown"), [("constant", 1), ("inverse", 2), ("invscaling", 901)])
def test_a_schedule_slows_the_second_epoch(curve, schedule, slowdown):
    sgd = fw.recipe.SGD(1e-6, batch_size=900, momentum=0, schedule=schedule, power=1)
    first, second = (fw.RecipeRegressor(optimizer=sgd, max_iter=n).fit(*curve).coef_ for n in (1, 2))
    np.testing.assert_allclose(first / (second - first), slowdown, rtol=1e-3)


def test_the_units_of_columns_and_target_do_not_matter(curve):
    X, y = curve
    plain = fw.MLPRegressor(random_state=0, max_iter=30).fit(X, y).predict(X)
    X = X * [1e7, 1e-9, 1] + [1.7e9, 0, 2000]
    odd = fw.MLPRegressor(random_state=0, max_iter=30).fit(X, 1e5 * y + 1e9).predict(X)
    np.testing.assert_allclose((odd - 1e9) / 1e5, plain, atol=1e-3)


def test_coefs_are_the_model_for_the_data_as_it_is(curve):
    X, y = curve[0] + 50, np.column_stack([curve[1], 10 * curve[0][:, 2]])
    model = fw.MLPRegressor(random_state=0, learning_rate_init=0.01).fit(X, y)
    hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    np.testing.assert_allclose(model.predict(X), hidden @ model.coefs_[1] + model.intercepts_[1], atol=1e-9)
    assert model.score(X, y) > 0.9


def test_a_large_network_is_the_same_on_any_number_of_threads():
    X, y = load_digits(return_X_y=True)
    fits = []
    for threads in (1, 2, 3):
        with working(threads):
            fits.append(fw.MLPClassifier((300, 200), max_iter=4, random_state=0).fit(X[:1400], y[:1400]))
    for other in fits[1:]:
        np.testing.assert_array_equal(other.coefs_[0], fits[0].coefs_[0])
    assert fits[0].score(X[1400:], y[1400:]) > 0.85


def test_early_stopping_delivers_the_best_epoch(curve):
    settings = {"early_stopping": True, "learning_rate_init": 0.05, "random_state": 0}
    model = fw.MLPRegressor(**settings).fit(*curve)
    best = int(np.argmax(model.validation_scores_)) + 1
    assert best < model.n_iter_ == len(model.loss_curve_) < 200
    assert model.best_validation_score_ > 0.95
    np.testing.assert_array_equal(
        fw.MLPRegressor(**settings, max_iter=best).fit(*curve).coefs_[0], model.coefs_[0]
    )


def test_partial_fit_continues_from_a_model_file_as_if_never_stopped(curve, tmp_path):
    X, y = curve[0], curve[1] > 1
    model = fw.MLPClassifier(shuffle=False, random_state=0, max_iter=3)
    fw.save(model.fit(X, y), tmp_path / "model.fw")
    continued = fw.load(tmp_path / "model.fw").partial_fit(X, y).partial_fit(X, y)
    model.set_params(max_iter=5).fit(X, y)
    np.testing.assert_allclose(continued.predict_proba(X), model.predict_proba(X), atol=1e-5)
    np.testing.assert_allclose(continued.loss_curve_, model.loss_curve_, rtol=1e-5)


def test_partial_fit_takes_one_row_at_a_time_and_checks_the_classes():
    (X, y), model = load_digits(return_X_y=True), fw.MLPClassifier(random_state=0)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X[:1], y[:1])
    for row in range(600):
        model.partial_fit(X[[row]], y[[row]], classes=range(10))
    assert model.score(X[600:], y[600:]) > 0.75
    with pytest.raises(ValueError, match="all of y's"):
        model.partial_fit(X[:1], [11])


@pytest.mark.parametrize(
    "model", [fw.MLPRegressor(random_state=0), fw.RecipeRegressor(optimizer=fw.recipe.SGD())]
)
def test_a_stream_that_starts_far_from_its_targets_has_not_diverged(model, curve):
    X, y = curve
    model.partial_fit(X[:5], 1000 + y[:5]).partial_fit(X[5:], y[5:] - 5000)
    assert np.isfinite(model.predict(X)).all()
