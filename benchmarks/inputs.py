"""The data that the benchmarks run on."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

FASHION = Path("/usr/share/datasets/fashion-mnist")
TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"


def noisy(rows, columns, classes=0, dtype=np.float64, seed=0):
    """Columns that correlate by 0.5 with their neighbours, and a target that is about half noise."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns), dtype)
    for column in range(1, columns):
        X[:, column] = 0.5 * X[:, column - 1] + 0.75**0.5 * X[:, column]
    slopes = random.normal(size=columns) / np.sqrt(1 + np.arange(columns))
    signal = X @ slopes.astype(dtype)
    y = signal / signal.std() + 0.4 * X[:, 0] * X[:, -1] + 0.8 * random.normal(size=rows)
    return X, np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y) if classes else y


def scattered(rows, columns, classes=0):
    """Sparse rows of 30 cells, in columns as unevenly used as words are."""
    random = np.random.default_rng(0)
    cells = np.repeat(np.arange(rows), 30), (columns * random.random(30 * rows) ** 3).astype(np.int32)
    X = sparse.csr_matrix((random.random(30 * rows), cells), shape=(rows, columns))
    y = X @ (random.normal(size=columns) * (random.random(columns) < 0.1)) + random.normal(size=rows)
    return X, (y > np.median(y)).astype(int) if classes else y


def fashion(rows, dtype=np.float64, part="train"):
    """Images from Debian's dataset-fashion-mnist, scaled to [0, 1]."""
    images = np.frombuffer(
        gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16
    )
    labels = np.frombuffer(
        gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8
    )
    return images.reshape(-1, 784)[:rows].astype(dtype) / 255, labels[:rows].astype(int)


def california():
    """The eight numeric columns, standardized, in shuffled order."""
    table = pl.read_csv(TABLES / "california_housing.csv").drop("ocean_proximity").drop_nulls()
    table = table.to_numpy()[np.random.default_rng(0).permutation(table.height)]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    return table[:, :-1].copy(), table[:, -1].copy()
