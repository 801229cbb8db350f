"""Whole searches, refit included, beside scikit-learn's on the same folds. The gap is in the best score."""

from functools import partial

import numpy as np
import sklearn.utils
from harness import OURS, Race, main
from inputs import california, noisy
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw

ALPHAS = np.logspace(-3, 3, 20)
TWINS = dict(sklearn.utils.all_estimators())


def search(learner, grid, folds, data, scaled=False, **settings):
    X, y = data()
    cv = KFold(folds, shuffle=True, random_state=0)
    grid = {f"{learner.lower()}__{name}": values for name, values in grid.items()} if scaled else grid

    def model(kind):
        return make_pipeline(StandardScaler(), kind(**settings)) if scaled else kind(**settings)

    def theirs():
        return GridSearchCV(model(TWINS[learner]), grid, cv=cv, n_jobs=2).fit(X, y).best_score_

    def swept(nested):
        fw.sweep(model(getattr(fw, learner)), grid, X, y, cv=cv, nested=nested, progress=False)

    contenders = {
        OURS: lambda: fw.GridSearchCV(model(getattr(fw, learner)), grid, cv=cv).fit(X, y).best_score_,
        "GridSearchCV": theirs,
        "our plain sweep": partial(swept, False),
        "our nested sweep": partial(swept, True),
    }
    if learner == "Ridge":
        contenders["RidgeCV"] = lambda: make_pipeline(StandardScaler(), RidgeCV(ALPHAS)).fit(X, y) and None
    return Race(contenders, lambda ours, theirs: abs(ours - theirs), X.nbytes)


def ridge(folds, data):
    return partial(search, "Ridge", {"alpha": ALPHAS}, folds, data, scaled=True)


def tree(kind, data):
    return partial(search, f"DecisionTree{kind}", {"max_depth": range(2, 25, 2)}, 5, data, random_state=0)


def neighbours(kind, data):
    return partial(search, f"KNeighbors{kind}", {"n_neighbors": range(1, 40, 2)}, 5, data)


CASES = {
    "Scaler and ridge, 100,000 x 100, 10 folds": ridge(10, partial(noisy, 100_000, 100)),
    "Scaler and ridge, 200 x 10": ridge(5, partial(noisy, 200, 10)),
    "Scaler and ridge, 500 x 5,000": ridge(5, partial(noisy, 500, 5_000)),
    "Scaler and ridge, California": ridge(5, california),
    "Tree, 20,000 x 50, two classes": tree("Classifier", partial(noisy, 20_000, 50, 2)),
    "Tree, 20,000 x 50, regression": tree("Regressor", partial(noisy, 20_000, 50)),
    "Tree, 200 x 10": tree("Classifier", partial(noisy, 200, 10, 2)),
    "Tree, California": tree("Regressor", california),
    "Neighbours, 20,000 x 50, two classes": neighbours("Classifier", partial(noisy, 20_000, 50, 2)),
    "Neighbours, 20,000 x 50, regression": neighbours("Regressor", partial(noisy, 20_000, 50)),
    "Neighbours, 200 x 10": neighbours("Classifier", partial(noisy, 200, 10, 2)),
    "Neighbours, California": neighbours("Regressor", california),
    "Ridge at ten times the rows": ridge(10, partial(noisy, 1_000_000, 100)),
    "Tree at ten times the rows": tree("Classifier", partial(noisy, 200_000, 50, 2)),
    "Neighbours at ten times the rows": neighbours("Classifier", partial(noisy, 200_000, 50, 2)),
}

if __name__ == "__main__":
    main(CASES)
