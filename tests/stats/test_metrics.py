from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from foldwise.stats.metrics import find_metric


def value(name, task, y, predicted, weight, classes=0):
    metric = find_metric(name, task)
    return metric.value(np.average(metric.terms(y, predicted[None], weight, classes)[0], weights=weight))


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ],
)
def test_regression_metrics_equal_scikit_learns(name, peer, rng):
    (y, noise), weight = rng.normal(size=(2, 80)), rng.random(80)
    assert value(name, "regression", y, y + noise, weight) == pytest.approx(
        peer(y, y + noise, sample_weight=weight)
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["log_loss", "brier", "auc", "accuracy", "balanced_accuracy", "f1"])
def test_classification_metrics_equal_scikit_learns(name, classes, rng):
    y, weight = rng.integers(classes, size=90), rng.random(90)
    counts = rng.integers(1, 4, size=(90, classes)) + np.eye(classes)[y]
    shares = counts / counts.sum(axis=1, keepdims=True)
    peer = {
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
        "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "f1": partial(metrics.f1_score, average="binary" if classes == 2 else "macro"),
    }[name]
    ours = theirs = shares.argmax(axis=1)
    if find_metric(name, "classification").response == "predict_proba":
        ours, theirs = shares, shares[:, 1] if classes == 2 else shares
    assert value(name, "classification", y, ours, weight, classes) == pytest.approx(
        peer(y, theirs, sample_weight=weight)
    )


@pytest.mark.parametrize("name", ["r2", "auc", "balanced_accuracy", "f1"])
def test_a_rows_term_is_its_influence_on_the_risk(name, rng):
    task = "regression" if name == "r2" else "classification"
    metric, y, weight = find_metric(name, task), rng.integers(3, size=60), np.ones(60)
    predicted = rng.dirichlet(np.ones(3), 60) if name == "auc" else rng.integers(3, size=60)
    y, predicted = (y + 0.0, predicted + 0.0) if name == "r2" else (y, predicted)
    terms = metric.terms(y, predicted[None], weight, 3)[0]
    nudged = weight + 1e-6 * (np.arange(60) == 7)
    change = np.average(metric.terms(y, predicted[None], nudged, 3)[0], weights=nudged) - terms.mean()
    assert change * 60 / 1e-6 == pytest.approx(terms[7] - terms.mean(), abs=1e-4)
