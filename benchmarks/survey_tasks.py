"""The other tasks and the diagnostics beside their nearest counterparts in scikit-learn, worst first.

Arguments select features by name, and `--cpu` counts CPU time.
The bootstrap's counterpart is SciPy's.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn import (
    calibration,
    cluster,
    ensemble,
    inspection,
    linear_model,
    metrics,
    model_selection,
    multioutput,
    naive_bayes,
    semi_supervised,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from survey import inputs, print_ranking, seconds

import foldwise as fw

FOLDS, ALPHAS = model_selection.KFold(3), [0.1, 1, 10, 100]


def predicting(ours, theirs, X, method="predict"):
    for step, rows in [(method, X[: X.shape[0] // 4]), ("one row", X[:1])]:
        yield step, partial(getattr(ours, method), rows), partial(getattr(theirs, method), rows)


def labels(X, y, chained=False):
    Y, inner = (
        np.column_stack([y == 0, y == 1, np.roll(y, 1) == 0, y > 0]) * 1,
        linear_model.LogisticRegression(),
    )
    ours = fw.MultiLabelClassifier(chained=chained)
    theirs = multioutput.ClassifierChain(inner) if chained else multioutput.MultiOutputClassifier(inner)
    yield "fit", lambda: ours.fit(X, Y), lambda: theirs.fit(X, Y)
    yield from predicting(ours, theirs, X, "predict_proba")


def few_labels(ours, theirs, X, y):
    known = max(len(y) // 20, 30)
    marked = np.where(np.arange(len(y)) < known, y, -1)
    yield "fit", partial(ours.fit, X[:known], y[:known], unlabelled=X[known:]), partial(theirs.fit, X, marked)
    yield from predicting(ours, theirs, X)


def imputation(X, y):
    """A tenth of the cells of four columns are missing."""
    if not sparse.issparse(X):
        frame = pd.DataFrame(X).rename(columns=str).copy()
        frame.iloc[:, :4] = frame.iloc[:, :4].mask(np.random.default_rng(0).random((len(y), 4)) < 0.1)
        theirs = IterativeImputer(skip_complete=True)
        yield "fill", partial(fw.impute_table, frame), partial(theirs.fit_transform, frame)


def anomalies(X, y):
    ours, theirs = fw.AnomalyDetector(0.01), ensemble.IsolationForest(contamination=0.01, random_state=0)
    yield "fit", partial(ours.fit, X), partial(theirs.fit, X)
    yield from predicting(ours, theirs, X)


def curves(X, y):
    ridge, sizes = linear_model.Ridge(), [0.125, 0.21, 0.35, 0.6, 1.0]
    yield (
        "capacity",
        partial(fw.capacity_curve, fw.Ridge(), {"alpha": ALPHAS}, X, y, cv=FOLDS),
        partial(
            model_selection.validation_curve, ridge, X, y, param_name="alpha", param_range=ALPHAS, cv=FOLDS
        ),
    )
    yield (
        "learning",
        partial(fw.learning_curve, fw.Ridge(), {}, X, y, sizes=sizes, cv=FOLDS),
        partial(model_selection.learning_curve, ridge, X, y, train_sizes=sizes, cv=FOLDS),
    )


def importance(X, y):
    """Each fold's model is fitted, and each column is shuffled once on its test rows."""

    def theirs():
        for train, test in FOLDS.split(X):
            rows = X.iloc if hasattr(X, "iloc") else X
            model = linear_model.Ridge().fit(rows[train], y[train])
            inspection.permutation_importance(model, rows[test], y[test], n_repeats=1)

    result = fw.sweep(fw.Ridge(), {}, X, y, cv=FOLDS)
    yield "ridge", partial(fw.permutation_importance, result, rows=len(y)), theirs


def agreement(X, y):
    result = fw.sweep(fw.LogisticRegression(), {}, X, y := np.minimum(y, 1), cv=FOLDS)
    chances = result.predictions()[:, 1]
    theirs = partial(calibration.calibration_curve, y, chances, n_bins=10, strategy="quantile")
    yield "calibration", partial(fw.calibration, result), theirs
    yield "confusion", partial(fw.confusion, result), partial(metrics.confusion_matrix, y, chances > 0.5)
    yield "ROC", partial(fw.roc_curves, result), partial(metrics.roc_curve, y, chances)


def clusters(X, y):
    """Three times, k-means on each half of the rows: the other half's silhouette, and their agreement."""

    def theirs():
        for seed, count in np.ndindex(3, 3):
            halves = model_selection.train_test_split(X, test_size=0.5, random_state=seed)
            models = [cluster.KMeans(count + 2, n_init=4, random_state=0).fit(half) for half in halves]
            metrics.adjusted_rand_score(*(model.predict(X) for model in models))
            for model, half in zip(models, halves[::-1], strict=True):
                if len(set(found := model.predict(half))) > 1:
                    metrics.silhouette_score(half, found)

    X = X[:1500]
    yield "2 to 4", partial(fw.find_clusters, X, range(2, 5)), theirs


def bootstrap(X, y):
    for statistic in (np.mean, np.median):
        ours = partial(fw.estimation.resample, statistic, y, repetitions=1000)
        theirs = partial(stats.bootstrap, (y,), statistic, n_resamples=1000, method="percentile")
        yield statistic.__name__, ours, theirs


EVERY, ONE_COLUMN = ("tiny", "tall", "float32", "frame", "square", "wide", "sparse"), ("tiny", "tall")
FEATURES = {  # The steps to time, their shapes of input, how many times fewer rows they get, and classes.
    "Several labels": (labels, EVERY, 2, 3),
    "A chain of labels": (partial(labels, chained=True), EVERY, 2, 3),
    "Label spreading": (
        partial(
            few_labels, fw.LabelSpreading(), semi_supervised.LabelSpreading("knn", alpha=0.9, max_iter=1000)
        ),
        EVERY,
        6,
        3,
    ),
    "EM beside self-training": (
        partial(
            few_labels,
            fw.GenerativeClassifier(covariance_type="diag"),
            semi_supervised.SelfTrainingClassifier(naive_bayes.GaussianNB()),
        ),
        EVERY,
        2,
        3,
    ),
    "Imputation": (imputation, EVERY, 12, 0),
    "Anomalies": (anomalies, EVERY, 3, 0),
    "Curves": (curves, EVERY, 2, 0),
    "Importance": (importance, EVERY, 6, 0),
    "Agreement": (agreement, ONE_COLUMN, 1, 3),
    "Clusters": (clusters, EVERY, 24, 0),
    "Bootstrap": (bootstrap, ONE_COLUMN, 6, 0),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words, rows = [word for word in sys.argv[1:] if not word.startswith("--")], []
    for name, (steps, shapes, fewer, classes) in FEATURES.items():
        if words and not any(word in name for word in words):
            continue
        for shape, X, y in inputs(fewer, classes):
            for step, ours, theirs in steps(X, y) if shape in shapes else ():
                if (peer := seconds(theirs)) is None:
                    break
                ours.ours = True
                own, case = seconds(ours) or np.inf, f"{name}, {shape}: {step}"
                rows.append((peer / own, peer / own, case, own))
                print(f"{case}: {own * 1e3:.3g} ms, {peer / own:.2f}x", file=sys.stderr)
    print_ranking(rows)
