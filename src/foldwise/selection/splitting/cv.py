"""The scheme that the user's `cv` stands for."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit, check_cv

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError, ParameterError
from foldwise.selection.sample import Sample
from foldwise.selection.splitting.folds import Folds, Splitter, TimeFolds, group_codes
from foldwise.selection.splitting.schemes import Scheme, Split


def make_scheme(cv: Any, sample: Sample, groups: Any, labels: Rows | None, seed: int = 0) -> Scheme:
    """`labels` are the classes' positions when the estimator is a classifier."""
    rows = len(sample)
    if isinstance(cv, Scheme) and cv.rows == rows:
        return cv
    if isinstance(cv, str):
        if cv not in ("loo", "time"):
            raise ParameterError(
                f"cv must be a number, 'loo', 'time', a splitter or a list of splits. Got {cv!r}."
            )
        cv = TimeFolds() if cv == "time" else LeaveOneOut() if groups is None else LeaveOneGroupOut()
    elif cv is None or isinstance(cv, (int, float, np.number)):
        cv = Folds(5 if cv is None else cv, seed=seed)  # type: ignore[arg-type]
    if isinstance(cv, Splitter):
        return cv.deal(sample.X, sample.y, groups, labels)
    scheme = Scheme(rows, "leave-one-out", None, None if groups is None else group_codes(groups, rows))
    if type(cv) is LeaveOneOut and rows > 1:
        return scheme
    splits = [_split(train, test, rows) for train, test in check_cv(cv).split(sample.X, sample.y, groups)]
    if not splits:
        raise InputError("cv gave no splits. Was it an iterator that had been used already?")
    if isinstance(cv, TimeSeriesSplit):
        return Scheme(rows, "time", splits, np.arange(rows))
    return replace(scheme, kind=type(cv).__name__ if hasattr(cv, "split") else "given", listed=splits)


def _split(train: Any, test: Any, rows: int) -> Split:
    train, test = _row_numbers(train, rows), _row_numbers(test, rows)
    complement = Split((test,))
    is_rest = len(train) + len(test) == rows and np.array_equal(complement.training(rows), train)
    return complement if is_rest else Split((test,), train)


def _row_numbers(given: Any, rows: int) -> Rows:
    given = np.asarray(given)
    if given.dtype == bool and given.shape == (rows,):
        given = np.flatnonzero(given)
    if (
        given.ndim != 1
        or given.dtype.kind not in "iu"
        or not given.size
        or not -rows <= given.min() <= given.max() < rows
    ):
        raise InputError(f"Each side of a split must hold some row numbers, below {rows}.")
    return np.array(given % rows if given.min() < 0 else given, np.intp)
