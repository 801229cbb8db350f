"""Forests and boosting beside scikit-learn-intelex, LightGBM and scikit-learn.

The gap is in held-out loss.
"""

import numpy as np
from harness import OURS, Race, main
from inputs import california, fashion, noisy
from sklearn import ensemble, metrics, model_selection

import foldwise as fw


def race(data, models, what):
    """A fifth more rows than the case names are held out. A gap below zero is in our favour."""
    X, y = data
    (X, new), (y, truth) = (np.split(part, [len(y) * 5 // 6]) for part in data)
    classifies = y.dtype.kind == "i"

    def loss(model):
        if not classifies:
            return metrics.mean_squared_error(truth, model.predict(new))
        shares = model.predict_proba(new)
        return metrics.brier_score_loss(truth, shares[:, 1] if shares.shape[1] == 2 else shares)

    made = {name: make("Classifier" if classifies else "Regressor") for name, make in models.items()}
    if what == "predict":
        fitted = {name: model.fit(X, y) for name, model in made.items()}
        calls = {name: lambda model=model: (model.predict(new), model)[1] for name, model in fitted.items()}
    else:
        calls = {name: lambda model=model: model.fit(X, y) for name, model in made.items()}
    return Race(calls, lambda ours, theirs: loss(ours) / loss(theirs) - 1, X.nbytes)


def forest(data, what="fit"):
    from sklearnex import ensemble as intelex

    def maker(library):
        return lambda kind: getattr(library, f"RandomForest{kind}")(n_jobs=2, random_state=0)

    libraries = {OURS: fw, "intelex": intelex} | (
        {"scikit-learn": ensemble} if data[0].size < 300_000 else {}
    )
    return race(data, {name: maker(library) for name, library in libraries.items()}, what)


def boosting(data, what="fit"):
    """100 rounds of 31 leaves on 255 bins: the default of all three, with no early stop."""
    import lightgbm

    def twin(library):
        return lambda kind: getattr(library, f"HistGradientBoosting{kind}")(early_stopping=False)

    def light(layout):
        return lambda kind: getattr(lightgbm, f"LGBM{kind}")(verbose=-1, n_jobs=2, **{layout: True})

    peers = {"LightGBM by rows": light("force_row_wise"), "LightGBM by columns": light("force_col_wise")}
    return race(data, {OURS: twin(fw), **peers, "scikit-learn": twin(ensemble)}, what)


def search(name, grid, data):
    def run(library, search, **options):
        return search(getattr(library, name)(random_state=0), grid, **options).fit(*data).best_score_

    contenders = {
        OURS: lambda: run(fw, fw.GridSearchCV),
        "scikit-learn": lambda: run(ensemble, model_selection.GridSearchCV, n_jobs=2),
    }
    return Race(contenders, lambda ours, theirs: theirs - ours)


CASES = {
    "Forest, 50,000 x 50, 2 classes": lambda: forest(noisy(60_000, 50, 2)),
    "Forest, 50,000 x 50, regression": lambda: forest(noisy(60_000, 50)),
    "Forest, 20,000 x 20, 8 classes": lambda: forest(noisy(24_000, 20, 8)),
    "Forest, 10,000 images": lambda: forest(fashion(12_000, np.float32)),
    "Forest, California": lambda: forest(california()),
    "Forest, 200 x 10": lambda: forest(noisy(240, 10, 2)),
    "Forest, predicting 10,000 x 50": lambda: forest(noisy(60_000, 50, 2), "predict"),
    "Forest, ten times 50,000 x 50": lambda: forest(noisy(600_000, 50, 2)),
    "Boosting, 5,000 x 20, regression": lambda: boosting(noisy(6000, 20)),
    "Boosting, 5,000 x 20, 2 classes": lambda: boosting(noisy(6000, 20, 2)),
    "Boosting, 500,000 x 50, regression": lambda: boosting(noisy(600_000, 50)),
    "Boosting, 500,000 x 50, 2 classes": lambda: boosting(noisy(600_000, 50, 2)),
    "Boosting, 20,000 x 20, 8 classes": lambda: boosting(noisy(24_000, 20, 8)),
    "Boosting, 2,000 x 500": lambda: boosting(noisy(2400, 500)),
    "Boosting, California": lambda: boosting(california()),
    "Boosting, 200 x 10": lambda: boosting(noisy(240, 10, 2)),
    "Boosting, predicting 20,000 x 50": lambda: boosting(noisy(120_000, 50, 2), "predict"),
    "Search over rounds and leaves, 3,000 x 20": lambda: search(
        "HistGradientBoostingRegressor",
        {"max_iter": [25, 50, 100, 200, 400], "max_leaf_nodes": [7, 31]},
        noisy(3000, 20),
    ),
    "Search over trees and columns, 3,000 x 20": lambda: search(
        "RandomForestClassifier", {"n_estimators": [25, 50, 100], "max_features": [2, 6]}, noisy(3000, 20, 2)
    ),
}

if __name__ == "__main__":
    main(CASES)
