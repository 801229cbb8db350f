"""Tables whose rows come in bags, with one label for each bag. X is then a list of matrices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.tables.columns import Feature
from foldwise.tables.deciding.entities import entity_codes
from foldwise.tables.deciding.structure import Structure, find_structure
from foldwise.tables.features.encoder import Encoder
from foldwise.tables.schema import Schema
from foldwise.tables.values.cells import MISSING, as_text, without
from foldwise.tables.values.table import Table

_MOST_LEVELS = 20


def bag_codes(table: Table, column: str) -> Rows:
    """Case counts, as it does in the name of a molecule."""
    names = without(as_text(table.column(column)), MISSING)
    codes = names.rank("dense").cast(pl.Int64).fill_null(0).to_numpy().astype(np.intp) - 1
    if codes.min() < 0:
        raise InputError(
            f"Row {codes.argmin() + 1} of {table.name} has no {column!r}, so it is in no bag. "
            "Name the bag in every row."
        )
    return codes


def bag_labels(table: Table, column: str, labels: Floats) -> Floats:
    """Each row gets the label that any row of its bag has."""
    codes = bag_codes(table, column)
    shared = np.full(codes.max() + 1, np.nan)
    np.fmin.at(shared, codes, labels)
    if len(differing := np.flatnonzero(labels > shared[codes])):
        raise InputError(
            f"The rows of bag {table.column(column)[int(differing[0])]!r} in {table.name} have different "
            f"targets, as in row {differing[0] + 1}. A bag has one. If each row has its own, use --group."
        )
    return np.asarray(shared[codes])


def structure_of_bags(table: Table, schema: Schema, *, group: str | None, time: str | None) -> Structure:
    """How the bags are related, as judged from one row of each."""
    codes = bag_codes(table, str(schema.bag))
    labelled_first = np.argsort(np.isnan(schema.labels(table)), kind="stable")
    rows = np.sort(labelled_first[np.unique(codes[labelled_first], return_index=True)[1]])
    found = find_structure(table.on(rows), schema, group=group, time=time)
    stands_for = np.argsort(codes[rows])[codes]
    if found.kind == "grouped":
        groups = entity_codes(table.column(str(found.column)))
        if len(strays := np.flatnonzero((groups != groups[rows[stands_for]]) & (groups >= 0))):
            if group is None:
                return structure_of_bags(table, schema, group="none", time=time)
            raise InputError(
                f"Row {strays[0] + 1} of {table.name} has another {found.column!r} than the rest of its bag. "
                "A group must hold whole bags."
            )
    return found if found.keys is None else replace(found, keys=found.keys[stands_for])


def split_into_bags(matrix: Floats, codes: Rows) -> list[Floats]:
    return np.split(matrix[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])


class Pooled(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A row for each bag: its size, each number's least, mean and greatest, and each category's shares.

    `levels` has the number of each column's categories, or 0 for a number.
    """

    def __init__(self, levels: Sequence[int] = ()) -> None:
        self.levels = levels

    def fit(self, X: Any, y: Any = None) -> Self:
        self.n_features_in_ = len(self.levels)
        return self

    def transform(self, X: Sequence[Floats]) -> Floats:
        rows, sizes = np.concatenate(X), np.fromiter(map(len, X), np.intp)
        starts, pooled = sizes.cumsum() - sizes, [sizes.astype(float)]
        for values, levels in zip(rows.T, self.levels, strict=True):
            if levels:
                shown = range(min(levels, _MOST_LEVELS))
                pooled += [np.add.reduceat(values == level, starts, dtype=float) / sizes for level in shown]
                continue
            known = np.add.reduceat(~np.isnan(values), starts, dtype=float)
            mean = np.add.reduceat(np.nan_to_num(values), starts) / np.where(known, known, np.nan)
            pooled += [np.fmin.reduceat(values, starts), mean, np.fmax.reduceat(values, starts)]
        return np.column_stack(pooled)


def pooled_names(features: Sequence[Feature]) -> list[str]:
    names = ["rows in the bag"]
    for one in features:
        shares = [f"share of {level}" for level in (one.levels or ())[:_MOST_LEVELS]]
        names += [f"{one.name} ({what})" for what in shares or ("least", "mean", "greatest")]
    return names


class EncodedBags(Encoder):
    """`Encoder` for the rows of each bag."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return super().fit(np.concatenate(X))

    def transform(self, X: Any) -> Any:
        return np.split(super().transform(np.concatenate(X)), np.cumsum([len(bag) for bag in X])[:-1])
