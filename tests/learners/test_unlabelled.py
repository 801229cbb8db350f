"""What holds for every learner that needs no target."""

import numpy as np
import pytest
import sklearn.utils
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, ParameterGrid
from sklearn.utils.estimator_checks import parametrize_with_checks

import foldwise as fw
from foldwise.core.unlabelled import Unlabelled
from foldwise.testing import check_sweep

GRIDS = {
    fw.PCA: {"n_components": [1, 3, 0.8]},
    fw.FactorAnalysis: {"n_components": [1, 2]},
    fw.KMeans: {"n_clusters": [2, 4], "random_state": [0]},
    fw.GaussianMixture: {"n_components": [1, 3], "covariance_type": ["full", "diag"], "random_state": [0]},
    fw.KernelDensity: {"bandwidth": [0.3, 2.0, "scott"]},
    fw.ChainDensity: {"categorical_features": [None, [1]]},
}
CHECKED = [
    fw.PCA(),
    fw.FactorAnalysis(),
    fw.FastICA(),
    fw.KMeans(2),
    fw.TSNE(perplexity=2, max_iter=250),
    fw.GaussianMixture(),
    fw.KernelDensity(),
    fw.ChainDensity(),
    fw.AnomalyDetector(0.1),
]
TWINS = dict(sklearn.utils.all_estimators())
DRAWS_ROWS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Its start is drawn from the rows, as in scikit-learn."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    CHECKED, expected_failed_checks=lambda one: DRAWS_ROWS if type(one) is fw.KMeans else {}
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_every_public_one_is_covered_here():
    public = {getattr(fw, name) for name in fw.__all__}
    assert {one for one in public if isinstance(one, type) and issubclass(one, Unlabelled)} == set(
        map(type, CHECKED)
    )


@pytest.mark.parametrize("kind", [type(one) for one in CHECKED if type(one).__name__ in TWINS])
def test_defaults_are_the_twins(kind):
    assert TWINS[kind.__name__]().get_params() == kind().get_params()


@pytest.mark.parametrize("kind", GRIDS)
def test_a_sweep_with_no_target_equals_refitting(kind, rng):
    X = rng.normal(size=(90, 4)) @ (np.eye(4) + 0.4)
    X[:, 1] = X[:, 1].round()
    check_sweep(kind(), GRIDS[kind], X, cv=3)


@pytest.mark.parametrize("kind", [fw.PCA, fw.KMeans, fw.KernelDensity])
def test_a_search_scores_as_scikit_learns_does(kind, rng):
    X, folds = rng.normal(size=(90, 4)), KFold(3)
    found = fw.GridSearchCV(kind(), GRIDS[kind], cv=folds).fit(X).cv_results_["mean_test_score"]
    expected = [
        np.mean([kind(**params).fit(X[train]).score(X[test]) for train, test in folds.split(X)])
        for params in ParameterGrid(GRIDS[kind])
    ]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("model", CHECKED, ids=lambda model: type(model).__name__)
def test_an_offset_changes_nothing(model, rng):
    X = (rng.laplace(size=(200, 3)) @ (np.eye(3) + 0.4) + 6 * rng.integers(2, size=(200, 1))).round(2)
    model = clone(model).set_params(**{"random_state": 0} if "random_state" in model.rules else {})

    def outcome(rows):
        fitted = clone(model).fit(rows)
        if isinstance(model, fw.TSNE):
            return fitted.kl_divergence_ / 100
        return fitted.score_samples(rows) if hasattr(fitted, "score_samples") else fitted.transform(rows)

    np.testing.assert_allclose(
        outcome(X + 1e7), outcome(X), rtol=0.05 * isinstance(model, fw.TSNE), atol=1e-3
    )


def test_too_few_distinct_rows_for_the_clusters_warns():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct clusters"):
        fw.KMeans(3, random_state=0).fit(np.array([[0.0], [0.0], [1.0], [1.0]]))
