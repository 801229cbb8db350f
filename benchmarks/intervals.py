"""How often the 95% interval holds the delivered model's true error, and how wide it is beside an oracle's.

Usage: python intervals.py [development|fresh|fit|NAME]... [--repetitions N]

The truth is the delivered model's score on 50,000 new rows, or four times that where rows are many, or
20,000 for the whole of `fit`. The
oracle is the narrowest fixed width about the same estimate that covers 95%, and at least 4/n for a rate. The
method was tuned on the development scenarios alone.
"""

import argparse
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw
from foldwise.core.threads import working
from foldwise.selection.columns import Columns
from foldwise.selection.sample import Sample
from foldwise.selection.splitting.cv import make_scheme
from foldwise.stats.metrics import find_metric
from foldwise.study.searching.search import Search

ALPHAS = {"alpha": np.logspace(-2, 4, 13)}
DEPTHS = {"max_depth": [1, 2, 3, 4, 6, 8], "min_samples_leaf": [1, 10]}
NEIGHBOURS = {"n_neighbors": [1, 3, 5, 9, 15, 25]}
STRENGTHS = {"C": np.logspace(-3, 2, 6)}
SCORES = {
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "auc": metrics.roc_auc_score,
}


class Scenario(NamedTuple):
    rows: int
    draw: Callable
    """(random, rows) -> X, y, and perhaps groups."""
    estimator: Any
    grid: Any
    metric: str
    cv: Any = 5


def linear(random, rows, columns=10, used=None, signal=1.0, noise=None):
    X = random.normal(size=(rows, columns))
    slopes = 1 / np.sqrt(1 + np.arange(used or columns))
    errors = noise(random, rows) if noise else random.normal(size=rows)
    return X, signal * X[:, : len(slopes)] @ slopes / np.linalg.norm(slopes) + errors


def curved(random, rows, columns=4, uneven=0.0):
    X = random.normal(size=(rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + 0.7 * np.exp(uneven * X[:, 0]) * random.normal(
        size=rows
    )


def classes(random, rows, columns=6, signal=2.0, shift=0.0, bend=0.0, cuts=(0,)):
    X, y = linear(random, rows, columns, signal=signal, noise=lambda random, rows: random.logistic(size=rows))
    return X, np.digitize(y + shift + bend * X[:, 0] * X[:, 1], cuts)


def grouped(random, rows, size=8, labels=False):
    groups = np.arange(rows) // size
    X, effects = linear(random, groups[-1] + 1, 5)
    X = X[groups] + 0.5 * random.normal(size=(rows, 5))
    y = effects[groups] + 0.7 * random.normal(size=rows)
    return X, (y > 0).astype(int) if labels else y, groups


def lognormal(random, rows, spread=0.5):
    return 2 * random.lognormal(0, spread, rows)


def skewed(random, rows):
    X, y = linear(random, rows, 5, signal=1.5)
    return X, np.exp(y / 3)


def stepped(random, rows):
    X = random.normal(size=(rows, 12))
    return X, X[:, 2:].sum(axis=1) / 2 + 3 * ((X[:, 0] > 0) & (X[:, 1] > 0.3)) + 0.5 * random.normal(
        size=rows
    )


def whole_fit(X, y, metric, groups):
    columns, classes = Columns(X, list(map(str, range(X.shape[1]))), {}), 2 * (y.dtype.kind == "i")
    scheme = make_scheme(5, Sample.of(X, y), groups, y if classes else None)
    metric = find_metric(metric, "classification" if classes else "regression")
    with working(1):
        return Search(y, classes, scheme, metric, "standard", progress=False).run(columns).delivered()


def families(*entries):
    grid = [
        {"learn": [one], **{f"learn__{name}": some for name, some in own.items()}} for one, own in entries
    ]
    return Pipeline([("learn", entries[0][0])]), grid


REGRESSORS = families(
    (fw.Ridge(), ALPHAS), (fw.KNeighborsRegressor(), NEIGHBOURS), (fw.DecisionTreeRegressor(), DEPTHS)
)
CLASSIFIERS = families(
    (fw.LogisticRegression(), STRENGTHS),
    (fw.KNeighborsClassifier(smoothing=0.5), NEIGHBOURS),
    (fw.DecisionTreeClassifier(smoothing=1.0), DEPTHS),
)
RANDOM_TREES = (
    fw.DecisionTreeClassifier(max_features=1),
    {"random_state": range(20), "max_depth": range(1, 11)},
)
POLYNOMIALS = (
    make_pipeline(PolynomialFeatures(), fw.Ridge()),
    {"polynomialfeatures__degree": [1, 2, 3], "ridge__alpha": [0.1, 3, 100]},
)
DEVELOPMENT = {
    "linear": Scenario(50, linear, fw.Ridge(), ALPHAS, "rmse"),
    "linear, many rows": Scenario(5000, linear, fw.Ridge(), ALPHAS, "rmse"),
    "pure noise, values": Scenario(100, partial(linear, signal=0), *REGRESSORS, "rmse"),
    "pure noise, labels": Scenario(
        100, partial(classes, signal=0), fw.KNeighborsClassifier(), NEIGHBOURS, "accuracy"
    ),
    "more columns than rows": Scenario(
        60,
        partial(linear, columns=150, used=4, signal=2),
        fw.Lasso(),
        {"alpha": np.geomspace(0.05, 2, 10)},
        "rmse",
    ),
    "skewed losses": Scenario(200, partial(linear, noise=lognormal), fw.Ridge(), ALPHAS, "rmse"),
    "heavy tails": Scenario(
        400, partial(linear, noise=lambda random, rows: random.standard_t(5, rows)), fw.Ridge(), ALPHAS, "mse"
    ),
    "rare class": Scenario(300, partial(classes, shift=-4.5), fw.LogisticRegression(), STRENGTHS, "log_loss"),
    "rare class, AUC": Scenario(300, partial(classes, shift=-4), fw.LogisticRegression(), STRENGTHS, "auc"),
    "grouped rows": Scenario(240, grouped, *REGRESSORS, "rmse"),
    "200 candidates": Scenario(100, partial(classes, columns=20, signal=1), *RANDOM_TREES, "accuracy"),
    "several families": Scenario(400, curved, *REGRESSORS, "rmse"),
    "several families, labels": Scenario(100, partial(classes, bend=2), *CLASSIFIERS, "log_loss"),
    "easy labels": Scenario(
        80, partial(classes, columns=2, signal=25), fw.LogisticRegression(), STRENGTHS, "accuracy"
    ),
    "trees, many rows": Scenario(2000, curved, fw.DecisionTreeRegressor(), DEPTHS, "r2"),
    "ten folds": Scenario(100, curved, fw.KNeighborsRegressor(), NEIGHBOURS, "mae", 10),
    "polynomials": Scenario(120, partial(curved, columns=2), *POLYNOMIALS, "mae"),
    "uneven noise": Scenario(500, partial(curved, uneven=0.4), *REGRESSORS, "rmse"),
    "pure noise, AUC": Scenario(
        150, partial(classes, columns=30, signal=0), fw.LogisticRegression(), STRENGTHS, "auc"
    ),
    "wide ridge": Scenario(80, partial(linear, columns=200, signal=3), fw.Ridge(), ALPHAS, "r2"),
    "skewed losses, few rows": Scenario(
        60,
        partial(linear, columns=3, noise=lambda random, rows: random.exponential(size=rows)),
        fw.Ridge(),
        ALPHAS,
        "rmse",
    ),
    "rare class, F1": Scenario(
        1000, partial(classes, signal=4, shift=-6.5), fw.DecisionTreeClassifier(), DEPTHS, "f1"
    ),
    "rare class, Brier": Scenario(500, partial(classes, shift=-4), *CLASSIFIERS, "brier"),
    "grouped labels": Scenario(
        600, partial(grouped, size=20, labels=True), fw.KNeighborsClassifier(), NEIGHBOURS, "accuracy"
    ),
    "200 candidates, noise": Scenario(
        60, partial(classes, columns=40, signal=0), *RANDOM_TREES, "balanced_accuracy"
    ),
    "four classes": Scenario(
        3000,
        partial(classes, bend=1, cuts=(-2, 0, 2)),
        fw.DecisionTreeClassifier(smoothing=1.0),
        DEPTHS,
        "log_loss",
    ),
    "support vectors": Scenario(200, partial(classes, bend=3), fw.SVC(), {"C": [0.3, 1, 3, 10]}, "accuracy"),
    "leave-one-out": Scenario(70, linear, fw.Ridge(), ALPHAS, "rmse", "loo"),
    "one validation split": Scenario(500, curved, *REGRESSORS, "rmse", 0.25),
    "one candidate": Scenario(100, partial(linear, columns=25), fw.LinearRegression(), {}, "mse"),
    "a small validation split": Scenario(400, partial(classes, bend=2), *CLASSIFIERS, "brier", 0.2),
}
FRESH = {
    "wide elastic net": Scenario(
        90,
        partial(linear, columns=250, used=15, signal=2),
        fw.ElasticNet(),
        {"alpha": np.geomspace(0.03, 3, 9)},
        "r2",
    ),
    "wide logistic": Scenario(
        70, partial(classes, columns=120, signal=6), fw.LogisticRegression(), STRENGTHS, "log_loss"
    ),
    "skewed losses, trees": Scenario(
        1000,
        partial(linear, columns=3, noise=partial(lognormal, spread=0.65)),
        fw.DecisionTreeRegressor(),
        DEPTHS,
        "rmse",
    ),
    "few large groups": Scenario(750, partial(grouped, size=30), fw.Ridge(), ALPHAS, "mae"),
    "rare class, balanced accuracy": Scenario(
        400,
        partial(classes, signal=3, shift=-5),
        fw.LogisticRegression(class_weight="balanced"),
        STRENGTHS,
        "balanced_accuracy",
    ),
    "pure noise, log loss": Scenario(50, partial(classes, signal=0), *CLASSIFIERS, "log_loss"),
    "three folds": Scenario(150, curved, *REGRESSORS, "mse", 3),
    "repeated folds": Scenario(
        120, partial(classes, bend=2), fw.DecisionTreeClassifier(), DEPTHS, "accuracy", fw.Folds(5, repeats=2)
    ),
    "logistic, many rows": Scenario(
        5000, partial(classes, columns=30), fw.LogisticRegression(), STRENGTHS, "auc"
    ),
}
WHOLE_FIT = {
    f"fit, {name}": Scenario(rows, draw, None, None, metric)
    for name, rows, draw, metric in [
        ("curved", 150, curved, "rmse"),
        ("pure noise", 100, partial(classes, signal=0), "log_loss"),
        ("labels", 200, partial(classes, bend=2), "accuracy"),
        ("skewed target", 200, skewed, "rmse"),
        ("more columns than rows", 60, partial(linear, columns=80, used=4, signal=2), "r2"),
        ("grouped rows", 240, grouped, "rmse"),
        ("no nesting", 900, curved, "rmse"),
        ("no nesting, steep learning", 900, stepped, "rmse"),
        ("no nesting, labels", 900, partial(classes, bend=2), "log_loss"),
    ]
}
"""All of `fit`'s search at the standard effort: the race, the choice and the blend."""
SCENARIOS = DEVELOPMENT | FRESH | WHOLE_FIT


@cache
def new_rows(name):
    scenario = SCENARIOS[name]
    return scenario.draw(
        np.random.default_rng(1), 200_000 if scenario.rows > 1000 else 20_000 if name in WHOLE_FIT else 50_000
    )[:2]


def repeat(name, repetition):
    """One sweep's result, and its model's true score."""
    warnings.simplefilter("ignore")
    scenario, (new_X, new_y) = SCENARIOS[name], new_rows(name)
    X, y, *groups = scenario.draw(
        np.random.default_rng([list(SCENARIOS).index(name), repetition, 2]), scenario.rows
    )
    options = {"cv": scenario.cv, "metric": scenario.metric, "groups": groups[0] if groups else None}
    if name in WHOLE_FIT:
        result = whole_fit(X, y, scenario.metric, options["groups"])
    else:
        result = fw.sweep(scenario.estimator, scenario.grid, X, y, n_jobs=1, progress=False, **options)
    if scenario.metric not in ("log_loss", "brier", "auc"):
        return result, SCORES[scenario.metric](new_y, result.model.predict(new_X))
    shares = result.model.predict_proba(new_X)
    return result, SCORES[scenario.metric](new_y, shares[:, 1] if shares.shape[1] == 2 else shares)


def interval_and_truth(name, repetition):
    result, truth = repeat(name, repetition)
    return result.generalization.value, result.generalization.low, result.generalization.high, truth


def summary(name, found):
    """The coverage, and the mean width over the oracle's."""
    scenario, (value, low, high, truth) = SCENARIOS[name], np.transpose(found)
    is_rate = scenario.metric in ("accuracy", "balanced_accuracy", "f1", "auc")
    oracle = max(2 * np.quantile(np.abs(value - truth), 0.95), is_rate * 4 / scenario.rows)
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / oracle


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("which", nargs="*", default=["development", "fresh"])
    parser.add_argument("--repetitions", type=int, default=1000)
    arguments = parser.parse_args()
    print("| Scenario | Rows | Metric | Coverage | Width / oracle |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for which in arguments.which:
            for name in {"development": DEVELOPMENT, "fresh": FRESH, "fit": WHOLE_FIT}.get(which, [which]):
                found = list(
                    pool.map(partial(interval_and_truth, name), range(arguments.repetitions), chunksize=5)
                )
                (coverage, width), scenario = summary(name, found), SCENARIOS[name]
                print(
                    f"| {name} | {scenario.rows:,} | {scenario.metric} | {coverage:.1%} | {width:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
