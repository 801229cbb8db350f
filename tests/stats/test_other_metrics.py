import numpy as np
import pytest
import sacrebleu
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

import foldwise as fw
from foldwise.stats.metrics import find_metric
from foldwise.stats.sequences import score

PEERS = {
    "hamming_loss": metrics.hamming_loss,
    "subset_accuracy": metrics.accuracy_score,
    "micro_f1": lambda y, guess: metrics.f1_score(y, guess, average="micro"),
    "macro_f1": lambda y, guess: metrics.f1_score(y, guess, average="macro", zero_division=0),
}
TRUE = ["the cat sat on the mat", "a dog", "it rains today in the hills", "no", "one more sentence"]
GUESSED = ["the cat sits on a mat", "dog", "today it rains in hills", "yes indeed", ""]


@pytest.mark.parametrize("name", PEERS)
def test_label_metrics_equal_scikit_learns(name, rng):
    y, guess = (rng.random((2, 200, 5)) < [0.5, 0.3, 0.1, 0.05, 0]).astype(float)
    metric = find_metric(name, "multilabel")
    assert metric.value(metric.terms(y, guess[None], np.ones(200), 0).mean()) == pytest.approx(
        PEERS[name](y, guess)
    )


@pytest.mark.parametrize("wrapper", [MultiOutputClassifier, OneVsRestClassifier, ClassifierChain])
def test_a_sweep_of_scikit_learns_label_models_equals_refitting(wrapper, rng):
    X = rng.normal(size=(120, 4))
    y, model = (X[:, :3] + rng.normal(size=(120, 3)) > 0).astype(int), wrapper(LogisticRegression())
    found = fw.sweep(model, {}, X, y, cv=KFold(4))
    assert found.scores[0] == pytest.approx(
        metrics.hamming_loss(y, cross_val_predict(model, X, y, cv=KFold(4)))
    )
    assert 0.3 < fw.sweep(model, {}, X, y, metric="log_loss").scores[0] < 0.6


def test_sequence_metrics_have_their_known_values():
    assert score("chrf", TRUE, GUESSED) == pytest.approx(sacrebleu.corpus_chrf(GUESSED, [TRUE]).score / 100)
    assert score("edit_rate", ["kitten", "ab"], ["sitting", "ab"]) == pytest.approx(3 / 8)
    assert score("token_accuracy", [["a", "b", "c"], ["d"]], [["a", "x", "c"], ["d"]]) == pytest.approx(3 / 4)
    assert score("sequence_error", [["a", "b"], ["d", "e"]], [("a", "b"), ("d",)]) == 0.5


@pytest.mark.parametrize("name", ["chrf", "edit_rate", "token_accuracy"])
def test_an_examples_term_is_its_influence(name):
    metric, y, guess = find_metric(name, "sequence"), np.array(TRUE, object), np.array([GUESSED], object)
    terms, nudged = metric.terms(y, guess, np.ones(5), 0)[0], np.array([1 + 1e-6, 1, 1, 1, 1])
    moved = metric.terms(y, guess, nudged, 0)[0] @ nudged / nudged.sum() - terms.mean()
    assert moved * 5e6 == pytest.approx(terms[0] - terms.mean(), rel=1e-3)


class Truncating(BaseEstimator):
    sequence_metric = "edit_rate"

    def __init__(self, keep=1):
        self.keep = keep

    def fit(self, X, y):
        return self

    def predict(self, X):
        return [word[: self.keep] for word in X]


def test_a_sweep_of_sequences_pools_the_edits(rng):
    words = [list(map(str, rng.integers(10, size=rng.integers(3, 7)))) for _ in range(60)]
    found = fw.sweep(Truncating(), {"keep": [2, 4]}, words, words)
    lost = np.array([max(len(word) - 4, 0) for word in words])
    assert found.best_params == {"keep": 4}
    assert found.generalization.value == pytest.approx(lost.sum() / sum(map(len, words)))
    assert found.generalization.low < found.generalization.value < found.generalization.high
    assert found.losses[1].tolist() == lost.tolist()
    assert found.predictions().tolist() == [word[:4] for word in words]
