"""Finding columns that give the target away: alone, by being missing, or summed with a few others."""

import shlex
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.tables.columns import Feature
from foldwise.tables.deciding.dependence import codes_of, group_means, sample, scores_of
from foldwise.tables.deciding.sums import find_sum
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table

_FEWEST_ROWS = 20
_MOST_ROWS = 20_000
_MOST_CELLS = 500_000


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    message: str


def find_leaks(table: Table, schema: Schema) -> list[Leak]:
    """The inputs that predict too well to be trusted. Some input is always left, to fit without them."""
    labels = schema.labels(table)
    most = int(np.clip(_MOST_CELLS // max(len(schema.features), 1), 2_000, _MOST_ROWS))
    # Shuffled, so that rows which tie in a column are not neighbours for some other reason.
    rows = np.random.default_rng(0).permutation(sample(np.flatnonzero(~np.isnan(labels)), most))
    X, y = schema.matrix(table.on(rows)), labels[rows]
    if len(rows) < _FEWEST_ROWS or y.min() == y.max():
        return []
    scores = scores_of(y, schema.classes is not None)
    evidence: dict[tuple[str, ...], str] = {}
    for feature, values in zip(schema.features, X.T, strict=True):
        found = _by_missingness(feature, values, y, scores, schema)
        if schema.roles[feature.column] != "date":  # a smooth course in time is no leak
            found = found or _by_value(feature, values, y, scores, schema)
        if found:
            evidence.setdefault((feature.column,), found)

    if schema.classes is None or not isinstance(schema.classes[0], str):
        quantity = y if schema.classes is None else np.array(schema.classes, np.float64)[y.astype(np.intp)]
        usable = [
            at for at, f in enumerate(schema.features) if f.levels is None and (f.column,) not in evidence
        ]
        if total := find_sum(X[:, usable], quantity):
            features = [schema.features[usable[at]] for at in total.columns]
            formula = total.formula([feature.name for feature in features])
            evidence[tuple(dict.fromkeys(f.column for f in features))] = (
                f"{schema.target!r} follows from {formula}"
            )
    if len({column for columns in evidence for column in columns}) == len(schema.inputs):
        return []
    return [Leak(columns, _message(columns, found)) for columns, found in evidence.items()]


def _message(columns: tuple[str, ...], evidence: str) -> str:
    flags = " ".join(f"--drop {shlex.quote(column)}" for column in columns)
    subject = "that column is" if len(columns) == 1 else "those columns are"
    return f"{evidence}. If {subject} not known when you predict, use {flags}."


def _held_out_share(scores: Floats, values: Floats) -> float:
    """The share of variance explained when each row is predicted by the others with the same value."""
    codes = codes_of(values)
    sizes = np.bincount(codes)[codes, None]
    errors = np.where(
        sizes > 1, (scores - group_means(scores, codes)[codes]) * sizes / (sizes - 1).clip(1), scores
    )
    return float(1 - (errors**2).sum() / (scores**2).sum())


def _by_missingness(
    feature: Feature, values: Floats, y: Floats, scores: Floats, schema: Schema
) -> str | None:
    filled = ~np.isnan(values)
    count = int(filled.sum())
    if min(count, len(y) - count) < 5:
        return None
    # One class that a blank gives away is enough.
    share = max(_held_out_share(one[:, None], filled.astype(np.float64)) for one in scores.T)
    if share >= 0.65:
        strength = f"correlation {share**0.5:.2f}"
        return f"Whether {feature.column!r} is filled in gives {schema.target!r} away ({strength})"
    if schema.classes is not None and count >= 0.05 * len(y) and y[filled].min() == y[filled].max():
        usual = float((y == y[filled][0]).mean())
        if usual < 0.9 and usual**count < 1e-12:
            label = schema.classes[int(y[filled][0])]
            return f"{feature.column!r} is filled in only where {schema.target!r} is {label!r}"
    return None


def _by_value(feature: Feature, values: Floats, y: Floats, scores: Floats, schema: Schema) -> str | None:
    filled = ~np.isnan(values)
    if filled.sum() < max(len(y) / 2, _FEWEST_ROWS):
        return None
    if not filled.all():
        values = values[filled]
        y = y[filled]
        scores = scores[filled] - scores[filled].mean(axis=0)
    if y.min() == y.max():
        return None
    are_classes, distinct = schema.classes is not None, len(np.unique(values))
    if feature.levels is not None or distinct <= 20:
        if not are_classes and 3 <= distinct <= len(y) / 10 and _is_band_of(y, values, distinct):
            return f"Each value of {feature.column!r} marks its own range of {schema.target!r}"
        share, enough = _held_out_share(scores, values), 0.85 if are_classes else 0.98
    else:
        share, enough = _smooth_share(scores, values, y), 0.95 if are_classes else 0.98
        if are_classes and (values == 0).any():  # a refund of zero stands for none
            share = max(share, _held_out_share(scores, np.sign(values)))
    if share < enough:
        return None
    return f"{feature.column!r} alone explains {share:.1%} of the variation in {schema.target!r}"


def _is_band_of(y: Floats, values: Floats, distinct: int) -> bool:
    order = np.lexsort((values, y))
    return int(np.count_nonzero(np.diff(values[order]))) == distinct - 1


def _smooth_share(scores: Floats, values: Floats, y: Floats) -> float:
    """The share of variance that any smooth or stepped curve explains, from neighbours in `values`.

    Neighbours differ by twice the noise variance (Rice's estimator). Equal pairs of value and target count
    once, or a patient's weight would seem to give away a diagnosis that is repeated at each visit.
    """
    order = np.argsort(values)
    values, y = values[order], y[order]
    fresh = np.r_[True, (values[1:] != values[:-1]) | (y[1:] != y[:-1])]
    ordered = scores[order[fresh]]
    noise = (np.diff(ordered, axis=0) ** 2).sum() / 2
    total = ordered.var(axis=0).sum() * len(ordered)
    # Even a perfect column steps once from each class to the next.
    steps = scores.shape[1] - 1
    return float(1 - max(noise - steps, 0) / total) if total > 8 * steps else 0.0
