"""A saved model's score on labelled rows, beside what `fit` promised."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foldwise.core.errors import InputError
from foldwise.stats.intervals import Estimate, Scored, estimate, stretches_of
from foldwise.stats.metrics import find_metric
from foldwise.tables.entities import entity_codes
from foldwise.tables.table import Table, counted

if TYPE_CHECKING:
    from foldwise.tables.model import TableModel

_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Evaluation:
    metric: str
    rows: int
    estimate: Estimate
    promised: Estimate
    verdict: str
    """One of: as promised, worse, better, too few rows."""
    covered: float | None
    """For a regression, the share of rows inside their 90% prediction interval."""
    notes: list[str]


def evaluate(model: "TableModel", table: Table) -> Evaluation:
    schema, labels = model.schema, model.schema.labels(table)
    rows, notes = np.flatnonzero(~np.isnan(labels)), [*table.notes, *model.surprises(table)]
    if not len(rows):
        raise InputError(f"{table.name} has no value of {schema.target!r} to compare with. Use predict.")
    if len(rows) < len(labels):
        notes.append(f"{counted(len(labels) - len(rows), 'row')} with no {schema.target!r} were left out.")
    metric = find_metric(model.metric, "regression" if schema.classes is None else "classification")
    X, y = (
        schema.matrix(table)[rows],
        labels[rows] if schema.classes is None else labels[rows].astype(np.intp),
    )
    predicted, weight = (
        model.probabilities(X) if metric.response == "predict_proba" else model.estimator.predict(X),
        np.ones(len(y)),
    )
    terms = metric.terms(y, predicted[None], weight, len(schema.classes or ()))[0]
    if not np.isfinite(terms).all():
        raise InputError(
            f"{metric.name} is not defined on {table.name}, where {schema.target!r} never varies."
        )
    clusters = stretches_of(rows) if model.folds == "time" else None
    if model.folds == "grouped" and model.fold_column and (name := table.match(model.fold_column)):
        codes = entity_codes(table.frame[name])[rows]
        clusters = np.where(codes < 0, codes.max() + 1 + rows, codes).astype(np.intp)
    elif model.folds == "grouped":
        notes.append(
            f"Without {model.fold_column!r}, rows count as independent, so the interval may be too narrow."
        )
    found = estimate(metric, Scored(terms, weight, clusters))
    verdict = (
        _verdict(found, model.estimate, metric.greater_is_better)
        if len(rows) >= _FEWEST_ROWS
        else "too few rows"
    )
    covered = float(np.mean(np.abs(y - predicted) <= model.margin.of(X, predicted))) if model.margin else None
    return Evaluation(metric.name, len(rows), found, model.estimate, verdict, covered, notes)


def _verdict(found: Estimate, promised: Estimate, greater_is_better: bool) -> str:
    """The two are independent, so the half-widths that face each other add in squares."""
    lower, higher = sorted([found, promised], key=lambda one: one.value)
    if higher.value - lower.value <= np.hypot(lower.high - lower.value, higher.value - higher.low):
        return "as promised"
    return "better" if (higher is found) == greater_is_better else "worse"
