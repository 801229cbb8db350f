"""A model of a table: the rules for reading its columns, and the fitted learner behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.required import require, require_array
from foldwise.selection.columns import Columns
from foldwise.stats.intervals import Estimate
from foldwise.tables.evaluation import Evaluation, evaluate
from foldwise.tables.features.examples import columns_for, example_rows
from foldwise.tables.files.read import read_table
from foldwise.tables.schema import Schema
from foldwise.tables.values.table import Table, counted


@dataclass(frozen=True, eq=False)
class Margin:
    """A 90% interval is the prediction +- factor x max(spread.predict([x, prediction]), floor)^2."""

    spread: Any
    floor: float
    factor: float

    def of(self, X: Floats, predicted: Floats) -> Floats:
        spreads = self.spread.predict(np.column_stack([X, predicted]))
        return np.asarray(self.factor * np.maximum(spreads, self.floor) ** 2)


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """Each method takes a path, or a pandas, polars or Arrow frame. Columns are matched by name."""

    schema: Schema
    estimator: Any
    """Fitted on what `columns_for` gives, and on class codes."""
    metric: str
    estimate: Estimate
    """What `fit` expected of it on new data."""
    folds: str
    """Their kind."""
    fold_column: str | None
    """The column of groups or of time that they followed, if any."""
    ranges: Floats
    """Each feature's least and greatest training value."""
    margin: Margin | None

    def __repr__(self) -> str:
        return f"TableModel({self.schema.task} of {self.schema.target!r}, {self.metric} {self.estimate!r})"

    @property
    def classes_(self) -> Array:
        if self.schema.classes is None:
            raise AttributeError("A regression model has no classes.")
        return np.array(self.schema.classes)

    def read(self, source: Any, sheet: str | int | None = None) -> Table:
        return self.schema.with_numbers(read_table(source, sheet=sheet, like=self.schema))

    def _on_rows(self, table: Table) -> tuple[Columns, Rows]:
        """The table's examples, and each row's. A row of a bag gets what is predicted for its bag."""
        rows, examples = example_rows(self.schema, table)
        return columns_for(self.schema, table, rows), examples

    def predict(self, source: Any) -> Array:
        columns, examples = self._on_rows(self.read(source))
        predicted = self.predicted(columns.X)[examples]
        return np.asarray(predicted if self.schema.classes is None else self.classes_[predicted])

    def predicted(self, X: Any) -> Array:
        """Values, or the code of the likeliest class."""
        return np.asarray(
            self.probabilities(X).argmax(axis=1) if self.schema.classes else self.estimator.predict(X)
        )

    def predict_proba(self, source: Any) -> Floats:
        """A column for each of `classes_`."""
        columns, examples = self._on_rows(self.read(source))
        return self.probabilities(columns.X)[examples]

    def probabilities(self, X: Any) -> Floats:
        known = self.estimator.predict_proba(X)
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, self.estimator.classes_] = known
        return probabilities

    def predict_table(self, source: Any, keep: Sequence[str] = ()) -> pl.DataFrame:
        """For each row: `prediction`, then `p_<class>` for each class or a 90% interval's `low` and `high`.

        The columns in `keep` are copied in front.
        """
        table = self.read(source)
        columns, examples = self._on_rows(table)
        return with_kept(self._predictions(columns)[examples], table, keep)

    def _predictions(self, columns: Columns) -> pl.DataFrame:
        if self.margin is not None:
            predicted = self.predicted(columns.X)
            margin = self.margin.of(columns.matrix, predicted)
            return pl.DataFrame(
                {"prediction": predicted, "low": predicted - margin, "high": predicted + margin}
            )
        probabilities = self.probabilities(columns.X)
        shares = zip(self.schema.classes or (), probabilities.T, strict=True)
        labels = pl.Series(self.schema.classes).gather(probabilities.argmax(axis=1))
        return pl.DataFrame({"prediction": labels, **{f"p_{label}": column for label, column in shares}})

    def evaluate(self, source: Any) -> Evaluation:
        """The metric on rows that have the target, with an interval, beside what `fit` promised."""
        return evaluate(self, self.read(source))

    def surprises(self, source: Any) -> list[str]:
        """Sentences on unseen categories, and on numbers far outside the training data."""
        table = self.read(source)
        sentences = self.schema.surprises(table)
        for feature, values, (low, high) in zip(
            self.schema.features, self.schema.matrix(table).T, self.ranges, strict=True
        ):
            far = np.flatnonzero(np.abs(values - (low + high) / 2) > high - low)
            if len(far) and self.schema.roles[feature.column] in ("number", "date"):
                sentences.append(
                    f"{feature.name!r} lies far outside its training range, {low:.6g} to {high:.6g}, in "
                    f"{counted(len(far), 'row')}, first in row {far[0] + 1} ({values[far[0]]:.6g}). "
                    "Trust those less."
                )
        return sentences

    def check(self) -> None:
        """Raise ValueError unless the parts, read from a file, fit together."""
        width, classes = len(self.schema.features), self.schema.classes
        require_array(self.ranges, np.float64, width, 2)
        require(
            isinstance(self.estimate, Estimate) and isinstance(self.metric, str), "the estimate is missing"
        )
        require(isinstance(self.margin, Margin) == (classes is None), "the margin does not suit the task")
        blank = {name: ["0" if role == "bag" else None] for name, role in self.schema.roles.items()}
        columns, _ = self._on_rows(Table(pl.DataFrame(blank, dict.fromkeys(blank, pl.String)), "the model"))
        predicted = self.predicted(columns.X)
        if self.margin is not None:
            require_array(self.margin.of(columns.matrix, predicted), np.float64, 1)
        else:
            require(
                set(self.estimator.classes_.tolist()) <= set(range(len(classes or ()))),
                "a class has no label",
            )


def with_kept(predictions: pl.DataFrame, table: Table, keep: Sequence[str]) -> pl.DataFrame:
    given = table.frame if table.given is None else table.given
    kept = [given[name] for name in dict.fromkeys(map(table.find, keep))]
    if taken := [column.name for column in kept if column.name in predictions.columns]:
        raise InputError(f"Cannot keep {taken[0]!r}: the output has a column of that name. Rename it.")
    return pl.DataFrame([*kept, *predictions])
