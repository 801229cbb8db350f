"""A saved model's score on labelled rows, beside what `fit` promised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.stats.intervals import Estimate, Scored, estimate, stretches_of
from foldwise.stats.metric import Metric
from foldwise.stats.metrics import find_metric
from foldwise.tables.deciding.entities import entity_codes
from foldwise.tables.features.examples import columns_for, labelled_rows
from foldwise.tables.values.table import Table, counted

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


def evaluate(model: TableModel, table: Table) -> Evaluation:
    schema, notes = model.schema, [*table.notes, *model.surprises(table)]
    rows, labels = labelled_rows(schema, table)
    if not len(rows):
        raise InputError(f"{table.name} has no value of {schema.target!r} to compare with. Use predict.")
    if unlabelled := int(np.isnan(labels).sum()):
        notes.append(f"{counted(unlabelled, 'row')} with no {schema.target!r} were left out.")
    metric = find_metric(model.metric, "regression" if schema.classes is None else "classification")
    columns = columns_for(schema, table, rows)
    y = labels[rows] if schema.classes is None else labels[rows].astype(np.intp)
    predicted = (model.probabilities if metric.response == "predict_proba" else model.predicted)(columns.X)
    terms = metric.terms(y, predicted[None], np.ones(len(y)), len(schema.classes or ()))[0]
    if not np.isfinite(terms).all():
        raise InputError(
            f"{metric.name} is not defined on {table.name}, where {schema.target!r} never varies."
        )
    margin = model.margin and model.margin.of(columns.matrix, predicted)
    covered = None if margin is None else float(np.mean(np.abs(y - predicted) <= margin))
    clusters = _clusters(model, table, rows, notes)
    return _beside_promise(metric, terms, clusters, model.estimate, covered, notes)


def evaluate_labels(
    models: Sequence[TableModel], promised: Mapping[str, Estimate], table: Table
) -> list[Evaluation]:
    """The multi-label metrics that these rows define, on those that have every label."""
    found = [labelled_rows(model.schema, table) for model in models]
    if not len(rows := reduce(np.intersect1d, [rows for rows, _ in found])):
        return []
    y = np.column_stack([labels[rows] for _, labels in found])
    clusters = _clusters(models[0], table, rows, [])
    predicted = np.column_stack([one.predicted(columns_for(one.schema, table, rows).X) for one in models])
    return [
        _beside_promise(metric, terms, clusters, promised[metric.name], None, [])
        for metric in (find_metric(name, "multilabel") for name in promised)
        if np.isfinite(terms := metric.terms(y, predicted[None], np.ones(len(y)), 0)[0]).all()
    ]


def _clusters(model: TableModel, table: Table, rows: Rows, notes: list[str]) -> Rows | None:
    if model.folds == "grouped" and model.fold_column and (name := table.match(model.fold_column)):
        codes = entity_codes(table.frame[name])[rows]
        return np.where(codes < 0, codes.max() + 1 + rows, codes).astype(np.intp)
    if model.folds == "grouped":
        notes.append(
            f"Without {model.fold_column!r}, rows count as independent, so the interval may be too narrow."
        )
    return stretches_of(rows) if model.folds == "time" else None


def _beside_promise(
    metric: Metric,
    terms: Floats,
    clusters: Rows | None,
    promised: Estimate,
    covered: float | None,
    notes: list[str],
) -> Evaluation:
    found = estimate(metric, Scored(terms, np.ones(len(terms)), clusters))
    verdict = (
        _verdict(found, promised, metric.greater_is_better) if len(terms) >= _FEWEST_ROWS else "too few rows"
    )
    return Evaluation(metric.name, len(terms), found, promised, verdict, covered, notes)


def _verdict(found: Estimate, promised: Estimate, greater_is_better: bool) -> str:
    """The two are independent, so the half-widths that face each other add in squares."""
    lower, higher = sorted([found, promised], key=lambda one: one.value)
    if higher.value - lower.value <= np.hypot(lower.high - lower.value, higher.value - higher.low):
        return "as promised"
    return "better" if (higher is found) == greater_is_better else "worse"
