"""`fit` on tables with several labels, text, bags and few labels: its nested estimate, for a few seeds."""

import time

import numpy as np
import polars as pl
from inputs import TABLES
from sklearn.datasets import load_digits

import foldwise as fw
from foldwise.tables.files.read import read_table


def emotions(seed):
    labels = read_table(TABLES / "emotions.arff").frame.columns[-6:]
    return fw.fit_table(TABLES / "emotions.arff", labels, seed=seed).estimate.value


def reviews(seed):
    return fw.fit_table(
        TABLES / "amazon_cells_labelled.txt", "column_2", metric="accuracy", seed=seed
    ).estimate.value


def musk(seed):
    options = {"bag": "column_1", "metric": "accuracy", "seed": seed}
    return fw.fit_table(TABLES / "musk_clean1.data", "column_169", **options).estimate.value


def digits(seed):
    """The share of the rows without a label that the delivered model gets right."""
    (X, y), random = load_digits(return_X_y=True), np.random.default_rng(seed)
    known = np.concatenate([random.permutation(np.flatnonzero(y == digit))[:5] for digit in range(10)])
    frame = pl.DataFrame(X).with_columns(
        digit=pl.Series(y).scatter(np.delete(np.arange(len(y)), known), None)
    )
    return np.delete(fw.fit_table(frame, "digit", seed=seed).model.predict(frame) == y, known).mean()


for case in (emotions, reviews, musk, digits):
    started, found = time.perf_counter(), [case(seed) for seed in range(3)]
    print(
        (
            f"{case.__name__}: {np.round(found, 3)}, mean {np.mean(found):.3f}, "
            f"{(time.perf_counter() - started) / 3:.0f} s each"
        ),
        flush=True,
    )
