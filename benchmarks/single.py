"""One fit, and one prediction of a fifth as many rows, beside each peer that has the learner.

The gap is in the held-out score. Neighbours do their work when they predict, so they are timed as one.
"""

from functools import partial
from importlib import import_module

import numpy as np
from harness import OURS, Race, main
from inputs import california, fashion, noisy, scattered
from sklearn.metrics import accuracy_score, r2_score

import foldwise as fw

MODULES = {
    "Linear": "linear_model",
    "Ridge": "linear_model",
    "KNeighbors": "neighbors",
    "DecisionTree": "tree",
}


class Faiss:
    """An exact search with the votes left out, on float32 rows."""

    def __init__(self, n_neighbors=5, **_):
        self.k = n_neighbors

    def fit(self, X, y):
        self.X = np.asarray(X, np.float32)
        return self

    def predict(self, X):
        import_module("faiss").knn(np.asarray(X, np.float32), self.X, self.k)


def makers(learner, settings):
    module = next(module for start, module in MODULES.items() if learner.startswith(start))
    jobs = {"n_jobs": 2} if module == "neighbors" else {}
    found = {OURS: partial(getattr(fw, learner), **settings)}
    for peer, package in (("scikit-learn", "sklearn"), ("intelex", "sklearnex")):
        if (package, module) != ("sklearnex", "tree"):
            found[peer] = partial(getattr(import_module(f"{package}.{module}"), learner), **settings, **jobs)
    if module == "neighbors" and "metric" not in settings:
        found["faiss"] = partial(Faiss, **settings)
    if learner == "DecisionTreeClassifier":
        # scikit-learn-intelex has no single tree, but a forest of one on all rows and columns is the same.
        forest = import_module("sklearnex.ensemble").RandomForestClassifier
        found["intelex"] = partial(forest, 1, bootstrap=False, max_features=None, **settings)
    return found


def race(learner, data, step, **settings):
    X, y = data()
    cut = X.shape[0] * 5 // 6
    train, test = (X[:cut], y[:cut]), X[cut : cut + 1] if step == "one row" else X[cut:]
    score = (
        accuracy_score
        if y.dtype.kind == "i" and "Regress" not in learner.replace("Logistic", "")
        else r2_score
    )

    def contender(make):
        if step == "fit":
            return lambda: make().fit(*train)
        if step == "fit and predict":
            return lambda: make().fit(*train).predict(test)
        fitted = []
        return lambda: (fitted or fitted.append(make().fit(*train)) or fitted)[0].predict(test)

    def gap(*answers):
        ours, theirs = (answer.predict(test) if step == "fit" else answer for answer in answers)
        return (
            abs(float(ours[0]) - float(theirs[0]))
            if step == "one row"
            else abs(score(y[cut:], ours) - score(y[cut:], theirs))
        )

    return Race({name: contender(make) for name, make in makers(learner, settings).items()}, gap)


def shaped(rows, columns, classes=0, dtype=np.float64):
    return partial(noisy, rows * 6 // 5, columns, classes, dtype)


CASES = {}


def add(learner, steps, inputs, **settings):
    for name, data in inputs.items():
        for step in steps:
            CASES[f"{learner}, {name}: {step}"] = partial(race, learner, data, step, **settings)


LINEAR = {
    "200 x 10": shaped(200, 10),
    "100,000 x 100": shaped(100_000, 100),
    "100,000 x 100 float32": shaped(100_000, 100, 0, np.float32),
    "500 x 5,000": shaped(500, 5_000),
    "sparse 50,000 x 20,000": partial(scattered, 60_000, 20_000),
}
add("Ridge", ["fit", "predict"], LINEAR)
add("LinearRegression", ["fit"], {"100,000 x 100": LINEAR["100,000 x 100"], "California": california})
add("DecisionTreeRegressor", ["fit", "predict"], {"200 x 10": shaped(200, 10), "California": california})
TREES = {
    "20,000 x 50": shaped(20_000, 50, 2),
    "20,000 x 50, 20 classes": shaped(20_000, 50, 20),
    "10,000 images": partial(fashion, 12_000),
}
add("DecisionTreeClassifier", ["fit", "predict"], TREES)
NEIGHBOURS = {
    "200 x 10": shaped(200, 10, 2),
    "20,000 x 50": shaped(20_000, 50, 2),
    "20,000 x 50 float32": shaped(20_000, 50, 2, np.float32),
    "100,000 x 3": shaped(100_000, 3, 2),
    "10,000 images": partial(fashion, 12_000),
}
add("KNeighborsClassifier", ["fit and predict"], NEIGHBOURS)
add("KNeighborsRegressor", ["fit and predict"], {"California": california})
for metric in ("manhattan", "cosine"):
    add(
        "KNeighborsRegressor",
        ["fit and predict"],
        {f"10,000 x 50 {metric}": shaped(10_000, 50)},
        metric=metric,
    )
for name in ("Ridge", "DecisionTreeRegressor", "KNeighborsRegressor"):
    add(name, ["one row"], {"20,000 x 50": shaped(20_000, 50)})

if __name__ == "__main__":
    main(CASES)
