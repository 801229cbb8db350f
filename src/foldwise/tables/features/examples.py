"""A table's examples as a model takes them: rows, rows with text, or bags of rows."""

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.selection.columns import Columns, Source
from foldwise.tables.features.bags import Pooled, bag_codes, bag_labels, pooled_names, split_into_bags
from foldwise.tables.features.terms import BLOCK, hashed
from foldwise.tables.features.word_steps import WordScores
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table


def example_rows(schema: Schema, table: Table) -> tuple[Rows, Rows]:
    """The row that stands for each example, and each row's example."""
    if schema.bag is None:
        return (every := np.arange(table.frame.height)), every
    _, firsts, examples = np.unique(bag_codes(table, schema.bag), return_index=True, return_inverse=True)
    return firsts, examples


def labelled_rows(schema: Schema, table: Table) -> tuple[Rows, Floats]:
    """The rows that stand for the examples with a target, in order, and every row's value or class code."""
    labels, rows = schema.labels(table), np.sort(example_rows(schema, table)[0])
    labels = labels if schema.bag is None else bag_labels(table, schema.bag, labels)
    return rows[~np.isnan(labels[rows])], labels


def columns_for(schema: Schema, table: Table, rows: Rows) -> Columns:
    """Of the examples that `rows` stand for."""
    matrix, features = schema.matrix(table), schema.features
    if schema.bag is not None:
        codes = bag_codes(table, schema.bag)
        every = split_into_bags(matrix, codes)
        pooling = Pooled([len(one.levels or ()) for one in features])
        bags = [every[code] for code in codes[rows]]
        return Columns(pooling.transform(bags), pooled_names(features), {}, Source(bags, pooling, {}))
    columns = Columns.of(matrix[rows], features)
    blocks, spans = list[Matrix](), {}
    for at, feature in enumerate(features):
        if schema.roles[feature.column] == "text":
            [rule] = (one for one in schema.inputs if one.name == feature.column)
            start = len(features) + BLOCK * len(blocks)
            blocks += hashed(table.column(rule.name)[rows], rule.parts)
            spans[at] = slice(start, len(features) + BLOCK * len(blocks))
    if not blocks:
        return columns
    X = sparse.hstack([sparse.csr_array(columns.matrix), *blocks], format="csr")
    return columns._replace(source=Source(X, WordScores(len(features)), spans))
