import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

import foldwise as fw
from foldwise import recipe
from foldwise.recipe import L1, L2, LBFGS, SGD, Adam, ClosedForm, GradientDescent, Multilayer
from foldwise.testing import check_sweep

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SETTLING = {"schedule": "adaptive"}


class LogCosh(recipe.Loss):
    def __init__(self, width=1.0):
        self.width = width

    def value(self, y, score):
        return np.logaddexp((score - y) / self.width, (y - score) / self.width)

    def gradient(self, y, score):
        return np.tanh((score - y) / self.width) / self.width


class SquaredInPython(recipe.Loss):
    def value(self, y, score):
        return (score - y) ** 2 / 2

    def gradient(self, y, score):
        return score - y


@pytest.fixture
def data(rng):
    X = rng.normal(size=(600, 4)) @ (np.eye(4) + 0.3)
    return X * [1, 30, 0.1, 1] + [0, 500, 0, 0], X @ [1, -1, 0.5, 0] + 3 + rng.normal(size=600)


def assert_predicts_like(ours, theirs, X, share):
    method = "decision_function" if hasattr(ours, "classes_") else "predict"
    expected = getattr(theirs, method)(X)
    np.testing.assert_allclose(getattr(ours, method)(X), expected, atol=share * expected.std())


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("optimizer", "share"),
    [
        (ClosedForm(), 1e-9),
        (LBFGS(), 1e-3),
        (GradientDescent(), 1e-3),
        (GradientDescent(0.2), 1e-3),
        (SGD(**SETTLING), 0.03),
        (SGD(0.01, momentum=0, batch_size=1, **SETTLING), 0.03),
        (Adam(0.05, **SETTLING), 0.03),
    ],
)
def test_every_optimizer_reaches_ridge(data, optimizer, share, intercept):
    ours = fw.RecipeRegressor(recipe.Linear(intercept), penalty=L2(0.05), optimizer=optimizer, tol=1e-6)
    ridge = linear_model.Ridge(0.05 * 600, fit_intercept=intercept).fit(*data)
    assert_predicts_like(ours.fit(*data), ridge, data[0], share)
    objective = np.mean((ridge.predict(data[0]) - data[1]) ** 2) / 2 + 0.05 * ridge.coef_ @ ridge.coef_ / 2
    assert ours.loss_ == pytest.approx(objective, rel=share)


@pytest.mark.parametrize("optimizer", [None, SGD(**SETTLING), Adam(0.05, **SETTLING)])
def test_l1_reaches_the_elastic_net_and_its_zeros(data, optimizer):
    ours = fw.RecipeRegressor(penalty=recipe.ElasticNet(0.3, 0.8), optimizer=optimizer).fit(*data)
    theirs = linear_model.ElasticNet(0.3, l1_ratio=0.8, tol=1e-10).fit(*data)
    assert_predicts_like(ours, theirs, data[0], 0.03)
    assert (ours.coef_ == 0).tolist() == (theirs.coef_ == 0).tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (recipe.Quantile(0.9), linear_model.QuantileRegressor(quantile=0.9, alpha=0)),
        (recipe.Absolute(), linear_model.QuantileRegressor(alpha=0)),
        (recipe.Poisson(), linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky")),
        (recipe.Gamma(), linear_model.GammaRegressor(alpha=0, solver="newton-cholesky")),
        (recipe.Huber(1e9), linear_model.LinearRegression()),
        (SquaredInPython(), linear_model.LinearRegression()),
    ],
)
def test_a_regression_loss_reaches_its_peers_optimum(data, loss, peer):
    X, y = data[0], 1000 * np.exp(data[1] / 5)
    assert_predicts_like(
        fw.RecipeRegressor(loss=loss).fit(X, y), peer.fit(X, y), X, 0.01 if loss.smooth else 0.1
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_log_loss_reaches_logistic_regression(data, classes):
    X, y = data[0], np.array(["a", "b", "c"])[np.digitize(data[1], [3, 4][: classes - 1])]
    ours = fw.RecipeClassifier(penalty=L2(1 / 600)).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
    assert ours.coef_.shape == theirs.coef_.shape


def test_the_hinge_reaches_a_linear_svm_and_has_no_probabilities(data):
    X, y = data[0] / [1, 30, 0.1, 1], data[1] > 3
    ours = fw.RecipeClassifier(loss=recipe.Hinge(), penalty=L2(0.05)).fit(X, y)
    assert_predicts_like(ours, svm.SVC(kernel="linear", C=1 / 30).fit(X, y), X, 0.1)
    assert not hasattr(ours, "predict_proba")


def test_the_gaussian_loss_learns_the_spread(rng):
    X = rng.uniform(-1, 1, (4000, 1))
    y = 500 + 100 * X[:, 0] + 20 * np.exp(X[:, 0]) * rng.normal(size=4000)
    model = fw.RecipeRegressor(loss=recipe.Gaussian()).fit(X, y)
    np.testing.assert_allclose(
        model.predict([[-1], [1]], return_std=True), [[400, 600], [7.36, 54.4]], rtol=0.06
    )
    assert model.loss_ == pytest.approx(-stats.norm(*model.predict(X, return_std=True)).logpdf(y).mean())


@pytest.mark.parametrize("model", [None, Multilayer((40, 9), "tanh")])
def test_a_loss_in_python_trains_as_the_compiled_one(data, model):
    fits = [
        fw.RecipeRegressor(model, loss, optimizer=Adam(batch_size=64), max_iter=8).fit(*data)
        for loss in (SquaredInPython(), recipe.Squared())
    ]
    assert_predicts_like(*fits, data[0], 0.02)


def test_each_parts_settings_can_be_swept_and_epochs_share_one_run():
    learner = fw.RecipeRegressor(Multilayer(), LogCosh(), L1(), Adam(batch_size=32))
    grid = {
        "model__hidden_layer_sizes": [(4,), (3, 3)],
        "loss__width": [2.0],
        "penalty__alpha": [1e-3],
        "optimizer__learning_rate": [0.01, 0.03],
        "max_iter": [1, 3],
    }
    check_sweep(learner, grid, cv=3)
    [entry] = fw.plan(learner, grid, np.eye(9), np.arange(9.0)).entries
    assert (entry.candidates, entry.paths) == (8, 4)


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (
            fw.RecipeRegressor(loss=recipe.Huber(), optimizer=ClosedForm()),
            "only a Linear model with the Squared",
        ),
        (fw.RecipeRegressor(Multilayer(), optimizer=ClosedForm()), "only a Linear model"),
        (fw.RecipeRegressor(penalty=L1(), optimizer=LBFGS()), "corner of an L1"),
        (fw.RecipeRegressor(loss=recipe.Absolute(), optimizer=LBFGS()), "corner of the Absolute"),
        (fw.RecipeRegressor(loss=recipe.Hinge()), "for classes"),
        (fw.RecipeClassifier(loss=recipe.Poisson()), "for numbers"),
        (fw.RecipeRegressor(loss="huber"), "a part from foldwise.recipe"),
        (fw.RecipeRegressor(loss=recipe.Huber), "a part from foldwise.recipe"),
        (fw.RecipeRegressor(loss=recipe.Quantile(90)), "between 0 and 1"),
        (fw.RecipeRegressor(loss=recipe.Poisson()), "targets of zero or more"),
        (fw.RecipeRegressor(loss=recipe.Loss()), "must define value"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(data, learner, reason):
    with pytest.raises(ValueError, match=reason):
        learner.fit(data[0], np.sign(data[1] - 3))


@pytest.mark.parametrize(
    "learner",
    [
        fw.RecipeRegressor(optimizer=SGD(50.0)),
        fw.RecipeRegressor(optimizer=GradientDescent(5.0)),
        fw.RecipeRegressor(loss=SquaredInPython(), optimizer=SGD(50.0)),
        fw.MLPRegressor(solver="sgd", learning_rate_init=10.0),
    ],
)
def test_divergence_is_an_error_that_names_the_learning_rate(data, learner):
    with pytest.raises(fw.DivergenceError, match="learning rate"):
        learner.fit(*data)


def test_a_diverging_candidate_loses_and_the_sweep_goes_on(data):
    with pytest.warns(FitFailedWarning, match="had trouble"):
        result = fw.sweep(
            fw.RecipeRegressor(optimizer=SGD()), {"optimizer__learning_rate": [50.0, 0.01]}, *data
        )
    assert result.best == 1
    assert "diverged" in result.notes[0]


@pytest.mark.parametrize("model", [None, Multilayer(8)])
def test_large_sparse_input_learns_beside_a_timestamp(rng, model):
    words = sparse.random_array((3000, 300), density=0.03, rng=rng, format="csr")
    age = rng.random(3000)
    X = sparse.hstack([words, sparse.csr_array(1.7e9 + 3e7 * age[:, None])], "csr")
    y = words @ rng.normal(size=300) + 5 * age
    assert fw.RecipeRegressor(model, optimizer=Adam(0.01)).fit(X, y).score(X, y) > 0.99


def test_partial_fit_on_a_stream_reaches_the_fit(data):
    X, y = data
    model = fw.RecipeRegressor(optimizer=SGD())
    for start in list(range(0, 600, 100)) * 20:
        model.partial_fit(X[start : start + 100], y[start : start + 100])
    assert_predicts_like(model, fw.LinearRegression().fit(X, y), X, 0.25)
    assert not hasattr(clone(model).set_params(optimizer=LBFGS()), "partial_fit")


BUILT_IN = [getattr(recipe, name) for name in recipe.__all__]


@pytest.mark.parametrize("kind", [LogCosh, *(one for one in BUILT_IN if getattr(one, "formula", 0))])
def test_check_gradient_passes_every_loss(kind):
    assert recipe.check_gradient(kind()) < 1e-5


def test_check_gradient_finds_a_missing_factor():
    class Wrong(SquaredInPython):
        def value(self, y, score):
            return (score - y) ** 2

    with pytest.raises(AssertionError, match="Wrong's gradient is"):
        recipe.check_gradient(Wrong())


def test_a_model_file_refuses_a_users_loss_by_name(data, tmp_path):
    with pytest.raises(ValueError, match="LogCosh"):
        fw.save(fw.RecipeRegressor(loss=LogCosh()).fit(*data), tmp_path / "model.fw")


def test_a_stream_that_runs_away_is_an_error(rng):
    X = rng.normal(size=(500, 2)) @ [[1, 0.5], [0.5, 1]]
    optimizer = fw.recipe.SGD(2.0, batch_size=500, momentum=0, schedule="constant", average=False)
    model = fw.RecipeRegressor(optimizer=optimizer)
    with pytest.raises(fw.DivergenceError, match="risen in each"):
        [model.partial_fit(X, X[:, 0]) for _ in range(40)]
