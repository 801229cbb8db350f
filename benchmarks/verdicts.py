"""How often the findings, the paired test and the prediction intervals are right, where the answer is known.

Usage: python verdicts.py [findings|comparisons|margins|forecasts]... [--repetitions N]
"""

import argparse
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import polars as pl
from inputs import california, fashion, noisy
from intervals import ALPHAS, DEPTHS, NEIGHBOURS, STRENGTHS, classes, curved, linear, lognormal
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw

KINDS = ("underfit", "overfit", "more_data", "no_signal", "slice")


def noisy_corner(random, rows):
    X, y = linear(random, rows, 5)
    return X, y + (X[:, 3] > 1) * 2 * random.normal(size=rows)


def checkerboard(random, rows):
    X = random.uniform(-1, 1, (rows, 3))
    return X, (
        np.sin(5 * X[:, 0]) * np.sin(5 * X[:, 1]) * np.cos(3 * X[:, 2]) + 0.1 * random.normal(size=rows)
    )


# Rows, draw, estimator (None is `fit_table`), grid, and the kinds that are true (+) or false (-). Others
# are moot.
CASES = {
    "a line through a curve": (500, curved, fw.Ridge(), ALPHAS, "+underfit -overfit -more_data -no_signal"),
    "a stump": (800, curved, fw.DecisionTreeRegressor(max_depth=1), {}, "+underfit -overfit -no_signal"),
    "too much weight decay": (400, linear, fw.Ridge(1500), {}, "+underfit -overfit -no_signal"),
    "a straight boundary": (
        800,
        partial(classes, bend=3),
        fw.LogisticRegression(),
        STRENGTHS,
        "+underfit -overfit -more_data -no_signal",
    ),
    "an unpruned tree": (
        400,
        partial(linear, columns=4),
        fw.DecisionTreeRegressor(),
        {},
        "+overfit -underfit -no_signal",
    ),
    "one neighbour": (
        600,
        classes,
        fw.KNeighborsClassifier(1, smoothing=0.1),
        {},
        "+overfit -underfit -no_signal",
    ),
    "least squares, 60 columns": (
        110,
        partial(linear, columns=60, used=3, signal=1.5),
        fw.LinearRegression(),
        {},
        "+overfit +more_data -underfit -no_signal",
    ),
    "the right model": (
        1000,
        partial(linear, columns=5),
        fw.Ridge(),
        ALPHAS,
        "-underfit -overfit -more_data -no_signal -slice",
    ),
    "the right classifier": (
        1000,
        classes,
        fw.LogisticRegression(),
        STRENGTHS,
        "-underfit -overfit -more_data -no_signal",
    ),
    "skewed noise": (
        600,
        partial(linear, columns=3, noise=lognormal),
        fw.Ridge(),
        ALPHAS,
        "-underfit -overfit -more_data -no_signal -slice",
    ),
    "few rows of a fine pattern": (
        600,
        checkerboard,
        fw.KNeighborsRegressor(),
        NEIGHBOURS,
        "+more_data -no_signal",
    ),
    "a noisy corner": (
        1500,
        noisy_corner,
        fw.Ridge(),
        ALPHAS,
        "+slice -underfit -overfit -more_data -no_signal",
    ),
    "noise": (300, partial(linear, signal=0), fw.Ridge(), ALPHAS, "+no_signal -underfit -more_data -slice"),
    "noisy labels": (
        200,
        partial(classes, signal=0),
        fw.DecisionTreeClassifier(smoothing=1.0),
        DEPTHS,
        "+no_signal -underfit -more_data -slice",
    ),
    "fit: noise": (
        200,
        partial(linear, signal=0),
        None,
        None,
        "+no_signal -underfit -overfit -more_data -slice",
    ),
    "fit: a line": (
        600,
        partial(linear, columns=4),
        None,
        None,
        "-underfit -overfit -more_data -no_signal -slice",
    ),
    "fit: a fine pattern": (600, checkerboard, None, None, "+more_data -no_signal"),
    "fit: 100 columns": (
        150,
        partial(linear, columns=100, signal=3),
        None,
        None,
        "+overfit +more_data -underfit -no_signal",
    ),
    "fit: a noisy corner": (
        1000,
        noisy_corner,
        None,
        None,
        "+slice -underfit -overfit -more_data -no_signal",
    ),
}


def as_table(X, y):
    return pl.DataFrame(X).with_columns(y=y)


def kinds_found(name, repetition):
    rows, draw, estimator, grid, _ = CASES[name]
    X, y = draw(np.random.default_rng([repetition, 3]), rows)
    if estimator is None:
        return {one.kind for one in fw.fit_table(as_table(X, y), "y", n_jobs=1, progress=False).findings}
    return {
        one.kind for one in fw.diagnose(fw.sweep(estimator, grid, X, y, n_jobs=1, progress=False)).findings
    }


def findings(repeated, repetitions):
    print("| Case | Rows | How often each verdict was right |\n|---|---|---|")
    tallies = Counter()
    for name, (rows, *_, truths) in CASES.items():
        found, cells = repeated(partial(kinds_found, name), repetitions // 10), []
        for truth in truths.split():
            right = np.mean([(truth[1:] in kinds) == (truth[0] == "+") for kinds in found])
            tallies[truth] += right
            tallies[truth, "cases"] += 1
            cells.append(f"{'' if truth[0] == '+' else 'no '}`{truth[1:]}` {right:.0%}")
        print(f"| {name} | {rows:,} | {', '.join(cells)} |", flush=True)
    print("\n| Finding | Given when true | Given when false |\n|---|---|---|")
    for kind in KINDS:
        hits, rests = (tallies[sign + kind] / tallies[sign + kind, "cases"] for sign in "+-")
        print(f"| `{kind}` | {hits:.1%} | {1 - rests:.1%} |")


def twins(random, rows, labels):
    """Two halves of the columns that are equally telling."""
    X = random.normal(size=(rows, 6))
    y = X.sum(axis=1) / 2 + random.normal(size=rows)
    return X, (y > 0).astype(int) if labels else y


def half(X, which):
    return X[:, 3 * which : 3 * which + 3]


PAIRS = {
    "ridge, 50 rows": (50, fw.Ridge(), "rmse", 5),
    "trees, 300 rows": (300, fw.DecisionTreeRegressor(), "mae", 5),
    "one neighbour, 100 rows": (100, fw.KNeighborsClassifier(1), "accuracy", 5),
    "neighbours, 2,000 rows": (2000, fw.KNeighborsClassifier(9), "accuracy", 5),
    "logistic, 200 rows": (200, fw.LogisticRegression(), "auc", 5),
    "trees, ten folds": (150, fw.DecisionTreeClassifier(max_depth=3), "brier", 10),
    "neighbours, leave-one-out": (40, fw.KNeighborsRegressor(3), "mse", "loo"),
}


def compared(name, repetition):
    rows, learner, metric, cv = PAIRS[name]
    X, y = twins(np.random.default_rng([repetition, 4]), rows, hasattr(learner, "predict_proba"))
    grid = {"pick": [FunctionTransformer(partial(half, which=which)) for which in range(2)]}
    result = fw.sweep(
        Pipeline([("pick", None), ("learn", learner)]),
        grid,
        X,
        y,
        cv=cv,
        metric=metric,
        n_jobs=1,
        progress=False,
    )
    return result.compare(0, 1).p_value < 0.05, 0 in result.tied


def comparisons(repeated, repetitions):
    print("| Two equally good candidates | False alarms at 5% | The first is among the tied |\n|---|---|---|")
    for name in PAIRS:
        alarms, kept = np.mean(repeated(partial(compared, name), repetitions), axis=0)
        print(f"| {name} | {alarms:.1%} | {kept:.1%} |", flush=True)


MARGINS = {
    "even noise": (300, linear),
    "skewed noise": (300, partial(linear, noise=lognormal)),
    "noise that grows with a column": (500, partial(curved, uneven=0.6)),
    "the same, many rows": (4000, partial(curved, uneven=0.6)),
    "few rows": (60, partial(linear, columns=3)),
}


def covered(name, repetition):
    (rows, draw), random = MARGINS[name], np.random.default_rng([repetition, 5])
    model, (X, y) = (
        fw.fit_table(as_table(*draw(random, rows)), "y", n_jobs=1, progress=False).model,
        draw(random, 6000),
    )
    found = model.predict_table(as_table(X, y))
    inside = (found["low"].to_numpy() <= y) & (y <= found["high"].to_numpy())
    return inside.mean(), *inside[np.argsort(X[:, 0])].reshape(3, -1).mean(axis=1)


def margins(repeated, repetitions):
    print("| 90% prediction intervals | Rows | Coverage | By thirds of the first column |\n|---|---|---|---|")
    for name, (rows, _) in MARGINS.items():
        whole, *thirds = np.mean(repeated(partial(covered, name), repetitions // 25), axis=0)
        print(
            f"| {name} | {rows:,} | {whole:.1%} | {', '.join(f'{third:.0%}' for third in thirds)} |",
            flush=True,
        )


TABLES = {
    "California, tree": (california, 2000, fw.DecisionTreeRegressor(), {"min_samples_leaf": [3, 10, 30]}),
    "California, neighbours": (california, 2000, fw.KNeighborsRegressor(), NEIGHBOURS),
    "Fashion-MNIST, neighbours": (
        partial(fashion, 12_000),
        1000,
        fw.KNeighborsClassifier(smoothing=0.5),
        NEIGHBOURS,
    ),
    "Fashion-MNIST, tree": (
        partial(fashion, 12_000),
        1500,
        fw.DecisionTreeClassifier(smoothing=1.0),
        {"min_samples_leaf": [10, 30]},
    ),
    "100 columns, ridge": (partial(noisy, 20_000, 100), 300, fw.Ridge(), ALPHAS),
}


def forecast(name, repetition):
    """From `rows` rows, the gain of twice as many, and that gain as measured on other rows."""
    (load, rows, estimator, grid), random = TABLES[name], np.random.default_rng([repetition, 6])
    X, y = load()
    order = random.permutation(len(y))
    gain, test, scores = (
        fw.learning_curve(estimator, grid, X[order[:rows]], y[order[:rows]], n_jobs=1).gain,
        order[2 * rows :],
        [],
    )
    for train in (order[:rows], order[: 2 * rows]):
        model = fw.sweep(estimator, grid, X[train], y[train], nested=False, n_jobs=1, progress=False).model
        is_classifier = hasattr(model, "classes_")
        scores.append(
            log_loss(y[test], model.predict_proba(X[test]))
            if is_classifier
            else root_mean_squared_error(y[test], model.predict(X[test]))
        )
    return gain.value, gain.low, gain.high, scores[0] - scores[1]


def forecasts(repeated, repetitions):
    print(
        "| Table | Rows | Mean forecast gain | Mean gain found | Intervals that hold that mean "
        "|\n|---|---|---|---|---|"
    )
    for name, (_, rows, *_) in TABLES.items():
        value, low, high, found = np.transpose(repeated(partial(forecast, name), repetitions // 25))
        holds = np.mean((low <= found.mean()) & (found.mean() <= high))
        print(f"| {name} | {rows:,} | {value.mean():.3f} | {found.mean():.3f} | {holds:.0%} |", flush=True)


def main():
    parts = {part.__name__: part for part in (findings, comparisons, margins, forecasts)}
    parser = argparse.ArgumentParser()
    parser.add_argument("which", nargs="*", default=list(parts))
    parser.add_argument(
        "--repetitions", type=int, default=1000, help="The slower parts take a tenth or a 25th."
    )
    arguments = parser.parse_args()
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=["ignore"]) as pool:
        for which in arguments.which:
            parts[which](
                lambda function, count: list(pool.map(function, range(count))), arguments.repetitions
            )
            print()


if __name__ == "__main__":
    main()
