"""`check_sweep`: the law that a sweep gives the same numbers as refitting on each fold."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, LeaveOneOut, ParameterGrid, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.arrays import Array
from foldwise.selection.sample import count_rows, take
from foldwise.selection.searches.sweeping import sweep
from foldwise.selection.splitting.schemes import Scheme


def check_sweep(
    estimator: Any,
    grid: Any,
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = None,
    sample_weight: Any = None,
    tolerance: float = 1e-6,
) -> None:
    """Raise AssertionError unless sweeping equals cloning and fitting each candidate on each fold.

    It compares held-out predictions and the refitted winner, and one thread's results with two threads'.
    With no X it makes small data with ties and unlike scales. With no `cv` it tries k-fold, time order and
    leave-one-out, and sample weights too. `tolerance` is relative to the predictions' spread.
    """
    first = _configured(estimator, next(iter(ParameterGrid(grid))))
    if X is None:
        X, y = _example(is_classifier(first))
    cases = [(cv, X, y, sample_weight)]
    if cv is None:
        folds = KFold(4, shuffle=True, random_state=0)
        few = np.arange(min(count_rows(X), 40))
        cases = [(folds, X, y, sample_weight), (TimeSeriesSplit(2), X, y, sample_weight)]
        cases.append((LeaveOneOut(), take(X, few), take(y, few), take(sample_weight, few)))
        if sample_weight is None and _weight_argument(first):
            cases.append((folds, X, y, np.random.default_rng(0).integers(4, size=count_rows(X)) / 2))
    for case in cases:
        _check(estimator, grid, *case, tolerance)


def _example(classes: bool) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 4)) @ (np.eye(4) + 0.3)
    y = X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + random.normal(scale=0.7, size=len(X))
    X[:, 1], X[:, 3] = X[:, 1].round(), 5 * X[:, 3] + 20
    return X, np.digitize(y, [-0.6, 0.6]) if classes else y


def _configured(estimator: Any, params: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def _weight_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_argument(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _fitted(estimator: Any, X: Any, y: Any, weight: Any) -> Any:
    name = None if weight is None else _weight_argument(estimator)
    return clone(estimator).fit(X, y, **({name: weight} if name else {}))


def _check(estimator: Any, grid: Any, cv: Any, X: Any, y: Any, weight: Any, tolerance: float) -> None:
    result, threaded = (
        sweep(estimator, grid, X, y, cv=cv, sample_weight=weight, n_jobs=jobs, progress=False)
        for jobs in (1, 2)
    )
    held, scheme = result.held_out, result.plan.scheme
    np.testing.assert_array_equal(
        threaded.losses, result.losses, "The losses depend on the number of threads."
    )

    def predicted(model: Any, rows: Any) -> Array:
        return np.asarray(held.truth.predictions_of(model, held.metric, rows)[0])

    def compare(swept: Array, refitted: Array, what: str) -> None:
        allowed = tolerance * max(np.ptp(refitted), 1e-6 * np.abs(refitted).max())
        np.testing.assert_allclose(
            swept, refitted, rtol=0, atol=allowed, err_msg=f"{what} differs from refitting, on {scheme!r}."
        )

    for number, params in enumerate(result.candidates):
        candidate = _configured(estimator, params)
        refitted = [
            predicted(_fitted(candidate, *(take(a, train) for a in (X, y, weight))), take(X, test))
            for train, test in _sides(scheme)
        ]
        compare(held.predictions[number], np.concatenate(refitted), f"Candidate {params}")
        if number == result.best:
            compare(predicted(result.model, X), predicted(_fitted(candidate, X, y, weight), X), "The winner")


def _sides(scheme: Scheme) -> list[tuple[Array, Array]]:
    return [(split.training(scheme.rows), split.tests[0]) for split in scheme.splits]
