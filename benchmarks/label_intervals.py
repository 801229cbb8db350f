"""How often the 95% intervals of several labels together hold the delivered model's score on new rows.

Usage: python label_intervals.py sweep|fit [REPETITIONS]

There are 200 rows, and three related labels of which one is rare. The truth is from 20,000 new rows.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics

import foldwise as fw

SCORES = {
    "hamming_loss": metrics.hamming_loss,
    "subset_accuracy": metrics.accuracy_score,
    "micro_f1": partial(metrics.f1_score, average="micro"),
    "macro_f1": partial(metrics.f1_score, average="macro"),
}


def drawn(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))
    signals = (
        1.5 * X[:, :3] + X[:, [3]] + np.outer(X[:, 4] * X[:, 5], [0, 1, 0]) + random.normal(size=(rows, 1))
    )
    return X, (signals + random.logistic(size=(rows, 3)) > [0, 1, 3]).astype(int)


def by_sweep(X, y, new):
    grid = {"estimator__C": [0.01, 0.1, 1, 10], "chained": [False, True]}
    for metric in SCORES:
        result = fw.sweep(fw.MultiLabelClassifier(fw.LogisticRegression()), grid, X, y, metric=metric)
        yield result.generalization, result.model.predict(new)


def by_fit(X, y, new):
    studies = fw.fit_table(pl.DataFrame(X).hstack(pl.DataFrame(y, list("abc"))), list("abc"), effort="quick")
    predicted = np.column_stack([studies[name].model.predict(pl.DataFrame(new)) for name in "abc"])
    return [(studies.together[metric], predicted.astype(int)) for metric in SCORES]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    way, repetitions = {"sweep": by_sweep, "fit": by_fit}[sys.argv[1]], int([*sys.argv, 200][2])
    (new, truth), found = drawn(20_000, 0), []
    for seed in range(1, repetitions + 1):
        pairs = zip(SCORES.values(), way(*drawn(200, seed), new), strict=True)
        found.append([(one.value, one.low, one.high, score(truth, guess)) for score, (one, guess) in pairs])
    print("| Metric | Coverage | Width / oracle |\n|---|---|---|")
    for metric, (value, low, high, true) in zip(SCORES, np.transpose(found, (1, 2, 0)), strict=True):
        width = np.mean(high - low) / (2 * np.quantile(np.abs(value - true), 0.95))
        print(f"| {metric} | {np.mean((low <= true) & (true <= high)):.1%} | {width:.2f} |")
