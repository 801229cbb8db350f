"""Learning from few labels and from bags. `--accuracy` gives accuracies, and otherwise it gives times."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import OURS, Race, main
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.semi_supervised import LabelSpreading

import foldwise as fw

MUSK = Path(__file__).resolve().parents[2] / "shared/data/tables/musk_clean1.data"
PEERS = {
    "scikit-learn, knn": {"kernel": "knn", "alpha": 0.9, "max_iter": 1000},
    "scikit-learn, knn at alpha 0.2": {"kernel": "knn"},
}


def drawn(X, y, each, seed):
    """Labelled rows, their labels, the other rows, and theirs."""
    random = np.random.default_rng(seed)
    chosen = np.concatenate(
        [random.choice(np.flatnonzero(y == c), each, replace=False) for c in np.unique(y)]
    )
    return X[chosen], y[chosen], np.delete(X, chosen, axis=0), np.delete(y, chosen)


def digits(rows):
    """Beyond the 1,797 that there are, noisy copies."""
    X, y = load_digits(return_X_y=True)
    taken = np.arange(rows) % len(y)
    return X[taken] + (rows > len(y)) * np.random.default_rng(0).normal(scale=3, size=(rows, 64)), y[taken]


def ours(L, y, U):
    return fw.LabelSpreading().fit(L, y, unlabelled=U).transduction_[len(L) :]


def theirs(L, y, U, **settings):
    return (
        LabelSpreading(**settings)
        .fit(np.vstack([L, U]), np.append(y, np.full(len(U), -1)))
        .transduction_[len(L) :]
    )


def spreading(rows):
    task = drawn(*digits(rows), 5, 0)[:3]
    peers = {name: partial(theirs, *task, **settings) for name, settings in PEERS.items()}
    return Race({OURS: partial(ours, *task), **peers}, lambda a, b: np.mean(a != b), task[2].nbytes)


def witnessed(count, seed, width=10, either_side=False):
    """Bags of 10 to 30 normal rows. In every other bag, the first is moved by 5 along a diagonal."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    bags = [random.normal(size=(random.integers(10, 31), width)) for _ in y]
    for bag in bags[1::2]:
        bag[0] += 5 / np.sqrt(width) * (random.choice([-1, 1]) if either_side else 1)
    return bags, y


def many_bags(count):
    bags, y = witnessed(count, 0, 20)
    return Race(
        {OURS: lambda: fw.MultiInstanceClassifier().fit(bags, y)}, None, sum(bag.nbytes for bag in bags)
    )


def show(case, method, scores):
    print(f"| {case} | {method} | {np.mean(scores):.1%} | {np.min(scores):.1%} |", flush=True)


def few_labels():
    def alone(model):
        return lambda L, y, U: model.fit(L, y).predict(U)

    def em(L, y, U):
        return fw.GenerativeClassifier().fit(L, y, unlabelled=U).predict(U)

    spreaders = {
        "nearest labelled row": alone(fw.KNeighborsClassifier(1)),
        "LabelSpreading": ours,
        **{name: partial(theirs, **settings) for name, settings in PEERS.items()},
    }
    generative = {"GenerativeClassifier, labels alone": alone(fw.GenerativeClassifier()), "with EM": em}
    (X, y), labels = digits(1797), np.arange(2000) % 3
    normal = np.random.default_rng(0).normal(size=(2000, 10)) + 2.5 * np.eye(10)[labels]
    for case, data, methods in [
        ("digits", (X, y), spreaders | generative),
        ("200 digits", digits(200), spreaders),
        ("17,970 noisy digits", digits(17_970), spreaders),
        ("digits, 20 components", (fw.PCA(20).fit_transform(X), y), generative),
        ("three normal classes", (normal, labels), generative),
    ]:
        draws = [drawn(*data, 5, seed) for seed in range(20 if len(data[1]) < 5000 else 3)]
        for name, method in methods.items():
            show(case, name, [np.mean(method(*draw[:3]) == draw[3]) for draw in draws])
    show("three normal classes", "Bayes' rule", np.mean(normal[:, :3].argmax(axis=1) == labels))


def bags():
    groups = [
        rows.iloc[:, 2:].to_numpy(float) for _, rows in pd.read_csv(MUSK, header=None).groupby(0, sort=False)
    ]
    X, y = [rows[:, :-1] for rows in groups], np.array([int(rows[0, -1]) for rows in groups])
    for name, share in [("default", "auto"), ("likeness alone", 0), ("witness alone", 1)]:
        model = fw.MultiInstanceClassifier(witness_share=share)
        shuffles = [StratifiedKFold(10, shuffle=True, random_state=seed) for seed in range(10)]
        show("Musk 1", name, [np.mean(cross_val_predict(model, X, y, cv=cv) == y) for cv in shuffles])
        for case, settings in [
            ("one witness, 10 columns", {}),
            ("one witness, 50 columns", {"width": 50}),
            ("one witness on either side", {"either_side": True}),
        ]:
            new = witnessed(1000, 99, **settings)
            show(case, name, [model.fit(*witnessed(200, seed, **settings)).score(*new) for seed in range(5)])


if __name__ == "__main__" and "--accuracy" in sys.argv:
    print("| Case | Method | Mean | Worst draw |\n|---|---|---|---|")
    few_labels()
    bags()
elif __name__ == "__main__":
    main(
        {
            **{f"spreading, {rows:,} digits": partial(spreading, rows) for rows in (200, 1797, 17_970)},
            **{f"{20 * count:,} rows in {count:,} bags": partial(many_bags, count) for count in (500, 5000)},
        }
    )
