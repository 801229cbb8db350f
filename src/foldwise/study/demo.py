"""The table that `foldwise demo` fits."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_diabetes

from foldwise.tables.files.write import write_table

TARGET = "progression"


def write_demo_table(folder: Path) -> Path:
    """scikit-learn's copy of the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004)."""
    data, path = load_diabetes(scaled=False), folder / "diabetes.csv"
    write_table(
        pl.DataFrame(data.data, list(data.feature_names)).with_columns(**{TARGET: pl.Series(data.target)}),
        path,
    )
    return path
