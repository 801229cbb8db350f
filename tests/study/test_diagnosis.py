import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, svm

import foldwise as fw


def kinds(estimator, X, y, grid=None, **options):
    return {one.kind: one.message for one in fw.diagnose(fw.sweep(estimator, grid, X, y, **options)).findings}


@pytest.fixture
def line(rng):
    X = rng.normal(size=(500, 3))
    return X, X.sum(axis=1) + rng.normal(size=500)


def test_the_right_model_on_enough_rows_needs_no_change(line):
    assert kinds(fw.Ridge(), *line) == {}


def test_too_strong_a_penalty_underfits_and_a_better_one_is_named(line):
    assert "with alpha=" in kinds(fw.Ridge(2000), *line)["underfit"]


def test_a_line_underfits_a_curve(line):
    found = kinds(fw.Ridge(), line[0], line[1] + line[0][:, 0] ** 2, nested=False)
    assert "Polynomial Ridge" in found["underfit"]


@pytest.mark.parametrize(
    "model", [fw.DecisionTreeRegressor(), ensemble.ExtraTreesRegressor(3, random_state=0)]
)
def test_unpruned_trees_overfit(model, line):
    found = kinds(model, *line, metric="r2")
    assert "Regularize" in found["overfit"]
    assert "underfit" not in found


def test_a_classifier_with_no_probabilities_is_diagnosed(line):
    assert "overfit" in kinds(svm.SVC(gamma=50, C=100), line[0], line[1] > 0, metric="auc")


def test_a_fine_pattern_wants_more_data(rng):
    X = rng.uniform(-1, 1, (500, 3))
    assert "more_data" in kinds(
        fw.KNeighborsRegressor(), X, np.sin(5 * X).prod(axis=1), {"n_neighbors": [1, 3, 9]}
    )


def test_noise_has_no_signal(line, rng):
    assert list(kinds(fw.Ridge(), line[0], rng.normal(size=500), {"alpha": [1, 1e4]})) == ["no_signal"]


def test_fit_says_when_rows_are_too_few(line):
    study = fw.fit_table(pl.DataFrame(line[0][:12]).with_columns(y=line[1][:12]), "y")
    assert "only 12" in {one.kind: one.message for one in study.findings}["few_rows"]


def test_fit_names_the_rows_that_dominate_the_loss(line):
    line[1][41] = 200
    study = fw.fit_table(pl.DataFrame(line[0]).with_columns(y=line[1]), "y")
    assert "rows 42," in {one.kind: one.message for one in study.findings}["outliers"]
