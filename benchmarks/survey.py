"""Every twin beside scikit-learn's and scikit-learn-intelex's, on seven shapes of input, worst first.

A prediction or a search is of a quarter of the rows. Arguments select the learners whose names hold one of
them, and options such as `--wide` the shapes.
With `--cpu` it counts CPU time, which with OMP_NUM_THREADS=1 suits a busy machine.
"""

import statistics
import sys
import time
import warnings
from contextlib import suppress
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import sklearn.utils
from inputs import noisy, scattered
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, KFold

import foldwise as fw

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
JOBS, TWINS = 1 if "--cpu" in sys.argv else 2, dict(sklearn.utils.all_estimators())
SEED, TREES = {"random_state": 0}, {"n_estimators": 20, "random_state": 0}
MIXTURE = SEED | {"n_components": 3, "max_iter": 8}
LEARNERS = {  # Settings, a grid to search, and how many times fewer rows a costly learner gets.
    "LinearRegression": ({}, {"fit_intercept": [True, False]}, 1),
    "Ridge": ({}, {"alpha": [0.1, 1, 10, 100]}, 1),
    "Lasso": ({"alpha": 0.02}, {"alpha": [0.02, 0.05, 0.1, 0.3]}, 1),
    "ElasticNet": ({"alpha": 0.03}, {"l1_ratio": [0.3, 0.6, 0.9]}, 1),
    "BayesianRidge": ({}, {"lambda_1": [1e-6, 1]}, 1),
    "LogisticRegression": ({}, {"C": [0.01, 0.1, 1, 10]}, 1),
    "SVC": ({}, {"C": [0.3, 1, 3]}, 12),
    "SVR": ({}, {"C": [0.3, 1, 3]}, 12),
    "KNeighborsClassifier": ({}, {"n_neighbors": [1, 5, 15]}, 4),
    "KNeighborsRegressor": ({}, {"n_neighbors": [1, 5, 15]}, 4),
    "DecisionTreeClassifier": (SEED, {"max_depth": [2, 4, 8]}, 4),
    "DecisionTreeRegressor": (SEED, {"max_depth": [2, 4, 8]}, 4),
    "RandomForestClassifier": (TREES, {"n_estimators": [5, 20]}, 6),
    "RandomForestRegressor": (TREES | {"max_features": 0.3}, {"n_estimators": [5, 20]}, 12),
    "HistGradientBoostingClassifier": (SEED | {"max_iter": 20}, {"max_iter": [5, 20]}, 4),
    "HistGradientBoostingRegressor": (SEED | {"max_iter": 20}, {"max_iter": [5, 20]}, 4),
    "MLPClassifier": (SEED | {"max_iter": 8}, {"max_iter": [3, 8]}, 4),
    "MLPRegressor": (SEED | {"max_iter": 8}, {"max_iter": [3, 8]}, 4),
    "PCA": (SEED | {"n_components": 4}, {"n_components": [1, 2, 4]}, 1),
    "FactorAnalysis": (SEED | {"n_components": 2}, {"n_components": [1, 2]}, 12),
    "FastICA": (SEED | {"n_components": 3, "max_iter": 30}, None, 2),
    "KMeans": (SEED | {"n_clusters": 6, "max_iter": 15}, {"n_clusters": [2, 6]}, 1),
    "GaussianMixture": (MIXTURE | {"covariance_type": "diag"}, {"n_components": [1, 3]}, 2),
    "KernelDensity": ({}, {"bandwidth": [0.5, 1, 2]}, 24),
    "TSNE": (SEED | {"max_iter": 250, "init": "random"}, None, 60),
    # Settings that take another road than the defaults.
    "LinearRegression, positive": ({"positive": True}, None, 6),
    "LogisticRegression, L1": ({"l1_ratio": 1, "solver": "saga", "C": 0.1}, None, 6),
    "SVC, linear": ({"kernel": "linear", "C": 0.1}, None, 24),
    "SVC, polynomial": ({"kernel": "poly"}, None, 24),
    "KNeighborsClassifier, Manhattan": ({"p": 1, "weights": "distance"}, None, 12),
    "KNeighborsRegressor, Chebyshev": ({"metric": "chebyshev"}, None, 12),
    "KNeighborsRegressor, cubes": ({"p": 3}, None, 24),
    "DecisionTreeClassifier, entropy": (SEED | {"criterion": "entropy", "max_leaf_nodes": 8}, None, 4),
    "RandomForestClassifier, pruned": (TREES | {"max_leaf_nodes": 16, "oob_score": True}, None, 6),
    "HistGradientBoostingRegressor, absolute": (SEED | {"max_iter": 20, "loss": "absolute_error"}, None, 4),
    "MLPRegressor, L-BFGS": (SEED | {"max_iter": 8, "solver": "lbfgs", "activation": "tanh"}, None, 12),
    "PCA, whole": ({"whiten": True}, None, 4),
    "KMeans, many": (SEED | {"n_clusters": 50, "max_iter": 15}, None, 4),
    "GaussianMixture, full": (MIXTURE, None, 6),
    "KernelDensity, tophat": ({"kernel": "tophat", "bandwidth": 4}, None, 24),
}


def inputs(fewer, classes):
    tall = partial(noisy, 60_000 // fewer, 24, classes, seed=7)
    X, y = tall()
    yield "tiny", *noisy(120, 6, classes, seed=7)
    yield "tall", X, y
    yield "float32", *tall(dtype=np.float32)
    yield "frame", pd.DataFrame(X).add_prefix("x"), y
    yield "square", *noisy(700, 240, classes, seed=7)
    yield "wide", *noisy(150, 3000 // min(fewer, 3), classes, seed=7)
    yield "sparse", *scattered(12_000 // min(fewer, 6), 3000, classes)


def seconds(function):
    """None where a library refuses the input."""
    times = []
    try:
        while len(times) < 2 or sum(times[1:]) < 0.04:
            started = CLOCK()
            function()
            times.append(CLOCK() - started)
            if times[-1] > 0.4 and len(times) > (function.__dict__.get("ours", 0)):
                return times[-1]
    except TypeError, ValueError:
        return None
    return statistics.median(times[1:])


def contenders(name):
    found = {"foldwise": getattr(fw, name), "scikit-learn": TWINS[name]}
    # It has only some of the learners, and may lag behind scikit-learn's parameters.
    with suppress(ImportError, AttributeError, TypeError):
        kind = getattr(import_module("sklearnex." + TWINS[name].__module__.split(".")[1]), name)
        found["intelex"] = type(kind())
    return found


def steps(library, kind, settings, grid, shape, X, y):
    model = kind(**settings, **({"n_jobs": JOBS} if "n_jobs" in kind().get_params() else {}))
    some, one = X[: X.shape[0] // 4], X[:1]
    searched = slice(max(X.shape[0] // 4, 150))

    def fit():
        model.fit(X, y)

    def search():
        kind = fw.GridSearchCV if library == "foldwise" else GridSearchCV
        kind(model, grid, cv=KFold(3), error_score="raise").fit(X[searched], y if y is None else y[searched])

    found = {"fit": fit}
    for method in [one for one in ("predict", "transform", "score_samples") if hasattr(model, one)][:1]:
        found |= {
            method: partial(getattr(model, method), some),
            "one row": partial(getattr(model, method), one),
        }
    found |= {"search": search} if grid else {}
    for function in found.values():
        function.ours = library == "foldwise"
    return found


def print_ranking(rows):
    """Each row has the ratio to scikit-learn, that to the faster peer, the case and our seconds."""
    print("| Case | foldwise | Beside scikit-learn | Beside the faster peer |\n|---|---|---|---|")
    for twin, fastest, case, own in sorted(rows):
        print(f"| {case} | {own * 1e3:.3g} ms | {twin:.2f}x | {fastest:.2f}x |")
    for label, ratios in zip(
        ("scikit-learn", "the faster peer"), np.transpose([row[:2] for row in rows]), strict=True
    ):
        print(
            f"Beside {label}: median {np.median(ratios):.1f}x; of {len(rows)} cases, {sum(ratios < 1)} "
            f"under 1x and {sum(ratios < 2)} under 2x"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words, rows = [word for word in sys.argv[1:] if not word.startswith("--")], []
    shapes = [word[2:] for word in sys.argv[1:] if word.startswith("--") and word != "--cpu"]
    for label, (settings, grid, fewer) in LEARNERS.items():
        if words and not any(word in label for word in words):
            continue
        name = label.partition(",")[0]
        twin = TWINS[name]()
        for shape, X, y in inputs(fewer, 3 * is_classifier(twin)):
            if shapes and shape not in shapes:
                continue
            y, times = y if is_classifier(twin) or is_regressor(twin) else None, {}
            for library, kind in contenders(name).items():
                for step, function in steps(library, kind, settings, grid, shape, X, y).items():
                    if (found := seconds(function)) is None:
                        break
                    times.setdefault(step, {})[library] = found
            for step, found in times.items():
                if "scikit-learn" in found:
                    own = found.pop("foldwise", np.inf)
                    ratios = found["scikit-learn"] / own, min(found.values()) / own
                    rows.append((*ratios, f"{label}, {shape}: {step}", own))
                    print(
                        f"{rows[-1][2]}: {own * 1e3:.3g} ms, {ratios[0]:.2f}x, {ratios[1]:.2f}x",
                        file=sys.stderr,
                    )
    print_ranking(rows)
