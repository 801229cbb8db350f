import numpy as np
import pytest
from sklearn import metrics

import foldwise as fw
from foldwise.diagnostics.simulation import simulation
from foldwise.selection.columns import Columns


@pytest.fixture
def labelled(rng):
    X = rng.normal(size=(600, 2))
    return X, np.array(["a", "b", "c"])[np.digitize(X[:, 0] + rng.normal(size=600), [-1, 0.3])]


@pytest.mark.parametrize("metric", ["log_loss", "accuracy"])
def test_the_confusion_counts_held_out_predictions(labelled, metric):
    found = fw.sweep(fw.LogisticRegression(), {}, *labelled, metric=metric)
    labels = (
        found.predictions() if metric == "accuracy" else found.classes[found.predictions().argmax(axis=1)]
    )
    np.testing.assert_array_equal(fw.confusion(found).counts, metrics.confusion_matrix(labelled[1], labels))


def test_the_curves_enclose_scikit_learns_areas(labelled):
    found = fw.sweep(fw.LogisticRegression(), {}, *labelled)
    for one in fw.roc_curves(found).classes:
        truth, scores = labelled[1] == one.name, found.predictions()[:, "abc".index(one.name)]
        assert np.trapezoid(one.recall, one.false_alarms) == pytest.approx(
            metrics.roc_auc_score(truth, scores), abs=0.003
        )
        assert np.diff(one.recall) @ one.precision[1:] == pytest.approx(
            metrics.average_precision_score(truth, scores), abs=0.015
        )


def test_drawn_data_shows_a_bend_that_the_model_lacks(rng):
    x, noise = rng.normal(size=(2, 1000))
    columns, rows, real = Columns(x[:, None], ["x"], {}), np.arange(1000), x**2 + noise
    right, wrong = (
        simulation(columns, "x", rows, real, drawn, "y")
        for drawn in (x**2 + rng.permutation(noise), rng.permutation(real))
    )
    assert right.gap < 3.5 < wrong.gap
