"""`fit` with its defaults on tables with several labels, text, bags and few labels."""

import numpy as np
import polars as pl
from inputs import TABLES
from sklearn.datasets import load_digits

import foldwise as fw
from foldwise.study.searching.outcome import share_right
from foldwise.tables.files.read import read_table


def accuracy(study):
    return share_right(study.procedure, 0, study.sweep.procedure.weight)


def digits():
    """The share of the rows without a label that the delivered model gets right."""
    (X, y), random = load_digits(return_X_y=True), np.random.default_rng(0)
    known = np.concatenate([random.permutation(np.flatnonzero(y == digit))[:5] for digit in range(10)])
    frame = pl.DataFrame(X).with_columns(
        digit=pl.Series(y).scatter(np.delete(np.arange(len(y)), known), None)
    )
    return np.delete(fw.fit_table(frame, "digit").model.predict(frame) == y, known).mean()


print("Reviews", accuracy(fw.fit_table(TABLES / "amazon_cells_labelled.txt", "column_2")), flush=True)
print("Musk", accuracy(fw.fit_table(TABLES / "musk_clean1.data", "column_169", bag="column_1")), flush=True)
print("Digits", digits(), flush=True)
emotions = read_table(TABLES / "emotions.arff")
print("Emotions", fw.fit_table(emotions, emotions.frame.columns[-6:]).estimate)
