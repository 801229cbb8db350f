"""A model of several targets: one `TableModel` for each, over the same columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array
from foldwise.core.required import require
from foldwise.stats.intervals import Estimate
from foldwise.tables.evaluation import Evaluation, evaluate, evaluate_labels
from foldwise.tables.model import TableModel, with_kept
from foldwise.tables.values.table import Table, distinct_names, listing


@dataclass(frozen=True)
class Evaluations:
    together: list[Evaluation]
    """Of all the labels at once, if every target is one."""
    targets: dict[str, Evaluation]


@dataclass(frozen=True, eq=False, repr=False)
class TableModels:
    """It has the methods of a `TableModel`. `model[target]` is one target's."""

    models: list[TableModel]
    together: Mapping[str, Estimate]
    """If every target has two classes: what `fit` expected of each multi-label metric."""

    def __repr__(self) -> str:
        return f"TableModels({listing(self.targets, 8)})"

    @property
    def targets(self) -> list[str]:
        return [model.schema.target for model in self.models]

    def __getitem__(self, target: str) -> TableModel:
        return dict(zip(self.targets, self.models, strict=True))[target]

    def read(self, source: Any, sheet: str | int | None = None) -> Table:
        return self.models[0].read(source, sheet)

    def predict(self, source: Any) -> Array:
        """Rows x targets, of objects unless the targets are of one type."""
        table = self.read(source)
        columns = [model.predict(table) for model in self.models]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.array(columns, object if is_mixed else None).T

    def predict_table(self, source: Any, keep: Sequence[str] = ()) -> pl.DataFrame:
        """Each target's columns, with its name and an underscore in front."""
        table = self.read(source)
        named = [
            (model.schema.target, cells) for model in self.models for cells in model.predict_table(table)
        ]
        names = distinct_names([f"{target}_{cells.name}" for target, cells in named], [])
        columns = [cells.alias(name) for name, (_, cells) in zip(names, named, strict=True)]
        return with_kept(pl.DataFrame(columns), table, keep)

    def evaluate(self, source: Any) -> Evaluations:
        table = self.read(source)
        each = {model.schema.target: evaluate(model, table) for model in self.models}
        return Evaluations(evaluate_labels(self.models, self.together, table) if self.together else [], each)

    def surprises(self, source: Any) -> list[str]:
        return self.models[0].surprises(source)

    def check(self) -> None:
        require(self.models and all(type(one) is TableModel for one in self.models), "a target has no model")
        require(all(type(one) is Estimate for one in self.together.values()), "an estimate is missing")
