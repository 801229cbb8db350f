"""Capacity and learning curves beside scikit-learn's, and the cost of nesting.

The gap is in the mean test score.
"""

from functools import partial

import numpy as np
from harness import OURS, Race, main
from inputs import noisy
from searches import TWINS
from sklearn.model_selection import KFold, learning_curve, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.diagnostics.learning import SHARES

FOLDS = KFold(5, shuffle=True, random_state=0)
WORK = {
    "ridge, 100,000 x 100": ("Ridge", "alpha", np.logspace(-3, 3, 20), partial(noisy, 100_000, 100)),
    "tree, 20,000 x 50": (
        "DecisionTreeClassifier",
        "max_depth",
        range(2, 25, 2),
        partial(noisy, 20_000, 50, 2),
    ),
    "neighbours, 10,000 x 50": (
        "KNeighborsClassifier",
        "n_neighbors",
        range(1, 40, 2),
        partial(noisy, 10_000, 50, 2),
    ),
    "logistic, 100,000 x 50": (
        "LogisticRegression",
        "C",
        np.logspace(-3, 3, 20),
        partial(noisy, 100_000, 50, 2),
    ),
    "ridge, 200 x 10": ("Ridge", "alpha", np.logspace(-3, 3, 20), partial(noisy, 200, 10)),
}


def capacity(learner, name, values, data):
    (X, y), metric = data(), "r2" if learner == "Ridge" else "accuracy"
    theirs = partial(
        validation_curve, TWINS[learner](), X, y, param_name=name, param_range=values, cv=FOLDS, n_jobs=2
    )
    contenders = {
        OURS: lambda: (
            fw.capacity_curve(getattr(fw, learner)(), {name: values}, X, y, cv=FOLDS, metric=metric).held_out
        ),
        "validation_curve": lambda: theirs()[1].mean(axis=1),
    }
    return Race(contenders, lambda ours, theirs: np.abs(ours - theirs).max())


def learning(learner, name, values, data):
    """To choose the capacity at each size, scikit-learn needs a curve for each candidate."""
    (X, y), metric = data(), "r2" if learner == "Ridge" else "accuracy"

    def theirs():
        curves = [
            learning_curve(TWINS[learner](**{name: value}), X, y, train_sizes=SHARES, cv=FOLDS, n_jobs=2)[2]
            for value in values
        ]
        return np.mean(curves, axis=2).max(axis=0)

    contenders = {
        OURS: lambda: (
            fw.learning_curve(getattr(fw, learner)(), {name: values}, X, y, cv=FOLDS, metric=metric).held_out
        ),
        "learning_curve": theirs,
    }
    return Race(contenders, lambda ours, theirs: abs(ours[-1] - theirs[-1]))


def nesting(learner, name, values, data, scaled):
    (X, y), model = data(), getattr(fw, learner)()
    model, name = (
        (make_pipeline(StandardScaler(), model), f"{learner.lower()}__{name}") if scaled else (model, name)
    )
    run = partial(fw.sweep, model, {name: values}, X, y, progress=False)
    return Race(
        {OURS: lambda: run(nested=False).generalization.value, "nested": lambda: run().generalization.value},
        lambda a, b: abs(a - b),
    )


CASES = {
    f"{race.__name__.capitalize()} curve, {label}": partial(race, *work)
    for race in (capacity, learning)
    for label, work in WORK.items()
}
CASES |= {
    f"Nesting, {label}{', scaled' * scaled}": partial(nesting, *work, scaled)
    for label, work in WORK.items()
    for scaled in (False, True)
}

if __name__ == "__main__":
    main(CASES)
