"""Imputation beside IterativeImputer and anomaly ranking beside IsolationForest, on real tables' numbers.

Imputation hides 15% of the cells, and is scored by RMSE in standard deviations. Ranking mixes in 3% of odd
rows, fits on the mixture, and is scored by AUC. An odd row is of another class, has three cells from other
rows, or has one cell moved by four standard deviations.
"""

import warnings

import numpy as np
import polars as pl
from real_tables import CLASSES, TUNED_ON, UNSEEN, table
from sklearn.ensemble import IsolationForest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import roc_auc_score

import foldwise as fw


def imputation(X, random):
    hidden = random.random(X.shape) < 0.15
    given = np.where(hidden, np.nan, X)
    frame = pl.DataFrame(given)
    ours = fw.impute_table(frame, roles=dict.fromkeys(frame.columns, "number")).frame.to_numpy()
    theirs = IterativeImputer(random_state=0).fit_transform(given / X.std(axis=0)) * X.std(axis=0)
    return [np.sqrt(np.mean(((one - X) / X.std(axis=0))[hidden] ** 2)) for one in (ours, theirs)]


def ranking(normal, odd):
    X, is_odd = np.vstack([normal, odd]), np.arange(len(normal) + len(odd)) >= len(normal)
    return [
        roc_auc_score(is_odd, -one.fit(X).score_samples(X))
        for one in (fw.AnomalyDetector(), IsolationForest(random_state=0))
    ]


def spoilt(X, random):
    count = max(len(X) // 33, 8)
    swapped, moved, rows = X[:count].copy(), X[:count].copy(), np.arange(count)
    for columns in random.permuted(np.tile(np.arange(X.shape[1]), (count, 1)), axis=1).T[:3]:
        swapped[rows, columns] = X[random.integers(len(X), size=count), columns]
    moved[rows, columns] += 4 * X.std(axis=0)[columns] * random.choice([-1, 1], count)
    return ranking(X[count:], swapped), ranking(X[count:], moved)


def measured(name):
    (frame, target, task), random = table(name), np.random.default_rng(0)
    numbers = frame.drop(columns=[target] * (task == CLASSES)).select_dtypes("number").dropna()
    numbers = numbers.sample(min(len(numbers), 3000), random_state=0)
    X, other = numbers.loc[:, numbers.nunique() > 5].to_numpy(float), [np.nan] * 2
    if X.shape[1] < 3:
        return None
    if task == CLASSES:
        usual = (frame[target] == frame[target].mode()[0])[numbers.index].to_numpy()
        other = ranking(X[usual], X[~usual][: max(usual.sum() // 33, 8)])
    return np.concatenate([imputation(X, random), other, *spoilt(X, random)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Table | Imputation | Another class | Cells swapped | A cell moved |\n|---|---|---|---|---|")
    found = {}
    for name in [*TUNED_ON, *UNSEEN, "Mean"]:
        figures = np.nanmean(list(found.values()), axis=0) if name == "Mean" else measured(name)
        if figures is not None:
            found[name] = figures
            print(
                f"| {name} | {' | '.join(f'{a:.3f} / {b:.3f}' for a, b in figures.reshape(-1, 2))} |",
                flush=True,
            )
