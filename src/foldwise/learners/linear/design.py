"""The columns that a linear model sees: polynomial terms and scaling, absorbed from the pipeline.

Polynomial terms are made once at the highest degree, and each lower degree is a prefix of them. Scaling
is never applied to the rows: it is a change of units that each training set's moments supply.
"""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from foldwise.compiled.moments import Moments, checked, column_moments, merge, moments_of
from foldwise.compiled.packing import NO_TARGET
from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Candidate, Data, Family
from foldwise.core.threads import Once, each
from foldwise.core.validation import as_matrix, check_some_weight

_SPARE_CELLS = 2**24


def _step(steps: Sequence[Any], kind: type) -> Any:
    return next((step for step in steps if type(step) is kind), None)


def expanded(terms: Any, X: Any) -> Any:
    return X if terms is None else as_matrix(terms.transform(X), keep_sparse=True)


class Design:
    """What every linear family shares across training sets and candidates."""

    holds_rows = True
    """If not, `data` is only a sample, and what must see every row goes through `total`."""

    def __init__(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> None:
        self.given, self.blocks, self.sizes = data, blocks, list(map(len, blocks.rows))
        self.scaler = _step(candidates[0].absorbed, StandardScaler)
        self.terms = None
        if _step(candidates[0].absorbed, PolynomialFeatures) is not None:
            highest = max((candidate.absorbed[0] for candidate in candidates), key=lambda terms: terms.degree)
            self.terms = clone(highest).set_output(transform="default").fit(data.X[:1])
            self.degrees = self.terms.powers_.sum(axis=1)
            data = replace(data, X=expanded(self.terms, data.X), names=None)
        if self.scaler is not None and self.scaler.with_mean and sparse.issparse(data.X):
            raise InputError("Cannot center sparse matrices: pass `with_mean=False` to StandardScaler.")
        self.data = data if self.scaler is None else replace(data, names=None)
        self.Y = data.y.reshape(len(data.y), -1) if data.classes is None else NO_TARGET
        self._moments: dict[int, Once[list[Moments]]] = {}
        self._spreads: dict[bool, Once[list[Moments]]] = {False: Once(), True: Once()}
        self.widths = sorted({self.width(candidate) for candidate in candidates})

    def total(self, training: TrainingSet, function: Callable[[TrainingSet], Any]) -> Any:
        """A function whose results add up over parts of a training set, of all of it."""
        return function(training)

    def class_sizes(self, training: TrainingSet) -> Floats:
        """Each class's weight."""
        rows, weight = training.rows, self.data.weight
        sizes = np.bincount(self.data.y[rows], None if weight is None else weight[rows], self.data.n_classes)
        return np.asarray(sizes, float)

    def target_scatter(self, training: TrainingSet) -> Floats:
        return column_moments(self.Y, self.data.weight, training.rows).scatter

    def moments_of_rows(self, rows: Rows, width: int) -> Moments:
        return self._checked(moments_of(self.columns(width), self.Y, self.data.weight, rows))

    def width(self, candidate: Candidate) -> int:
        """How many of the first columns a candidate uses."""
        if self.terms is None:
            return int(self.data.X.shape[1])
        return int(np.searchsorted(self.degrees, candidate.absorbed[0].degree, side="right"))

    def columns(self, width: int) -> Any:
        X = self.data.X
        return X if width == X.shape[1] else as_matrix(X[:, :width], keep_sparse=True)

    def block_moments(self, width: int) -> list[Moments] | None:
        """Each block's, of at least `width` columns and the targets. None if they outgrow the data."""
        X, weight = self.data.X, self.data.weight
        widest = max(width, *(other for other in [0, *self.widths] if other < X.shape[0]))
        if len(self.blocks.rows) * widest**2 > max(X.size, _SPARE_CELLS):
            return None

        def of_blocks() -> list[Moments]:
            columns = self.columns(widest)
            return each(
                lambda rows: self._checked(moments_of(columns, self.Y, weight, rows)), self.blocks.rows
            )

        return self._moments.setdefault(widest, Once()).get(of_blocks)

    def moments(self, training: Sequence[int], width: int) -> Moments:
        """Of the first `width` columns and then the targets."""
        parts = self.block_moments(width)
        if parts is None:
            return self.moments_of_rows(self.blocks.join(training), width)
        whole = merge([parts[block] for block in training])
        widest = len(whole.mean) - self.Y.shape[1]
        if width == widest:
            return whole
        kept = np.r_[:width, widest : widest + self.Y.shape[1]]
        return Moments(whole.weight, whole.mean[kept], whole.scatter[np.ix_(kept, kept)])

    def spreads(self, training: Sequence[int], weighted: bool) -> Moments:
        """Each column's mean and scatter."""
        weight = self.data.weight if weighted else None
        parts = self._spreads[weight is not None].get(
            lambda: each(
                lambda rows: self._checked(column_moments(self.data.X, weight, rows)), self.blocks.rows
            )
        )
        return merge([parts[block] for block in training])

    def _checked(self, moments: Moments) -> Moments:
        return checked(moments, self.given.X)


@dataclass(frozen=True)
class TrainingSet:
    """Some blocks of a design, and what a scaler would learn from them."""

    design: Design
    blocks: Sequence[int]

    @cached_property
    def rows(self) -> Rows:
        """Those with some weight."""
        rows, weight = self.design.blocks.join(self.blocks), self.design.data.weight
        if weight is not None:
            rows = rows[weight[rows] > 0]
            check_some_weight(len(rows))
        return rows

    @property
    def count(self) -> int:
        if self.design.data.weight is None:
            return sum(self.design.sizes[block] for block in self.blocks)
        return len(self.rows)

    @cached_property
    def mass(self) -> float:
        """The rows' total weight."""
        weight = self.design.data.weight
        return float(self.count if weight is None else weight[self.rows].sum())

    @cached_property
    def _unweighted(self) -> Moments:
        # A pipeline passes sample weights to the learner alone, so the scaler does not see them.
        return self.design.spreads(self.blocks, weighted=False)

    @cached_property
    def scale(self) -> Floats:
        """The learner sees (x - shift) / scale."""
        scaler = self.design.scaler
        if scaler is None or not scaler.with_std:
            return np.ones(self.design.data.X.shape[1])
        count, mean, scatter = self._unweighted
        variance, rounding = scatter / count, count * np.finfo(float).eps
        return np.where(variance <= rounding * variance + (rounding * mean) ** 2, 1.0, np.sqrt(variance))

    @cached_property
    def shift(self) -> Floats:
        scaler = self.design.scaler
        return self._unweighted.mean if scaler is not None and scaler.with_mean else np.zeros(len(self.scale))

    def absorbed(self, candidate: Candidate) -> list[Any]:
        """The candidate's polynomial and scaling steps, as fitting them on these rows would leave them."""
        given, width = self.design.given, self.design.width(candidate)
        steps = [copy.copy(step) for step in candidate.absorbed]
        if self.design.terms is not None:
            steps[0].fit(given.X[:1])
        if self.design.scaler is not None:
            scaler, (count, mean, scatter) = steps[-1], self._unweighted
            vars(scaler).pop("feature_names_in_", None)
            scaler.n_features_in_, scaler.n_samples_seen_ = width, np.float64(count)
            scaler.mean_ = mean[:width].copy() if scaler.with_mean or scaler.with_std else None
            scaler.var_ = scatter[:width] / count if scaler.with_std else None
            scaler.scale_ = self.scale[:width].copy() if scaler.with_std else None
        if steps and given.names is not None:
            steps[0].feature_names_in_ = given.names
        return steps


class LinearFamily(Family[Design]):
    """A family that works on a `Design`, and so absorbs polynomial terms followed by a scaler."""

    takes_sparse = True

    def absorbs(self, learner: Any, steps: Sequence[Any]) -> int:
        count = 0
        for kind in (StandardScaler, PolynomialFeatures):
            if (
                count < len(steps)
                and type(steps[-1 - count]) is kind
                and _is_plain(steps[-1 - count], learner)
            ):
                count += 1
        return count

    def absorbed_key(self, steps: Sequence[Any]) -> Hashable:
        return tuple(
            (step.with_mean, step.with_std)
            if type(step) is StandardScaler
            else ("terms", step.interaction_only, step.include_bias)
            for step in steps
        )

    def training_matrix(self, X: Any) -> Any:
        return self.matrix(X, check=False)

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> Design:
        design = Design(data, blocks, candidates)
        if design.scaler is not None:
            design.spreads([0], weighted=False)  # Now, while every thread is free to help.
        for training, _ in blocks.splits[:1]:
            if self.needs_moments(TrainingSet(design, training), design.widths[0], candidates):
                design.block_moments(design.widths[0])
        return design

    def needs_moments(self, training: TrainingSet, width: int, candidates: Sequence[Candidate]) -> bool:
        return False


def _is_plain(step: Any, learner: Any) -> bool:
    """Whether we can stand in for a step. Any other setting is left to the step itself, in each fold."""
    if "_sklearn_output_config" in vars(step):
        return False
    if type(step) is StandardScaler:
        flags = isinstance(step.with_mean, bool) and isinstance(step.with_std, bool)
        return flags and bool(learner.fit_intercept or not step.with_mean)
    return isinstance(step.degree, (int, np.integer)) and bool(step.degree >= 1)
