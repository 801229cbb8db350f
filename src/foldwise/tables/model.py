"""A model of a table: the rules for reading its columns, and the fitted learner behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError
from foldwise.core.learner import require, require_array
from foldwise.stats.intervals import Estimate
from foldwise.tables.evaluation import Evaluation, evaluate
from foldwise.tables.read import Table, read_table
from foldwise.tables.schema import Schema
from foldwise.tables.table import counted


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
    """Fitted on `schema.matrix`, and on class codes."""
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
        return read_table(source, sheet=sheet, like=self.schema)

    def predict(self, source: Any) -> Array:
        predicted = self._predicted(self.schema.matrix(self.read(source)))
        return np.asarray(predicted if self.schema.classes is None else self.classes_[predicted])

    def _predicted(self, X: Floats) -> Array:
        """Values, or the code of the likeliest class."""
        return np.asarray(
            self.probabilities(X).argmax(axis=1) if self.schema.classes else self.estimator.predict(X)
        )

    def predict_proba(self, source: Any) -> Floats:
        """A column for each of `classes_`."""
        return self.probabilities(self.schema.matrix(self.read(source)))

    def probabilities(self, X: Floats) -> Floats:
        probabilities = np.zeros((len(X), len(self.classes_)))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(X)
        return probabilities

    def predict_table(self, source: Any, keep: Sequence[str] = ()) -> pl.DataFrame:
        """For each row: `prediction`, then `p_<class>` for each class or a 90% interval's `low` and `high`.

        The columns in `keep` are copied in front.
        """
        table = self.read(source)
        predictions = self._predictions(self.schema.matrix(table))
        kept = [table.column(name) for name in dict.fromkeys(map(table.find, keep))]
        if taken := [column.name for column in kept if column.name in predictions.columns]:
            raise InputError(f"Cannot keep {taken[0]!r}: the output has a column of that name. Rename it.")
        return pl.DataFrame([*kept, *predictions])

    def _predictions(self, X: Floats) -> pl.DataFrame:
        predicted = self._predicted(X)
        if self.margin is not None:
            margin = self.margin.of(X, predicted)
            return pl.DataFrame(
                {"prediction": predicted, "low": predicted - margin, "high": predicted + margin}
            )
        shares = zip(self.schema.classes or (), self.probabilities(X).T, strict=True)
        labels = pl.Series(self.schema.classes).gather(predicted)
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
            if len(far) and feature.levels is None:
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
        row = np.zeros((1, width))
        predicted = self._predicted(row)
        if self.margin is not None:
            require_array(self.margin.of(row, predicted), np.float64, 1)
        else:
            require(
                set(self.estimator.classes_.tolist()) <= set(range(len(classes or ()))),
                "a class has no label",
            )
