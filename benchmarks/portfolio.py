"""`foldwise fit` beside FLAML and skrub, by test RMSE or log loss over three 70/30 splits of real tables.

    portfolio.py [tuned|unseen|TABLE ...] [--effort=NAME]

The peers take a minute for each table, so their scores are kept in `peers.json`. Delete it to run them again.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from real_tables import REGRESSION, TUNED_ON, UNSEEN, table
from sklearn import ensemble, linear_model, metrics, model_selection

KEPT, SPLITS, BUDGET = Path(__file__).with_name("peers.json"), 3, 20


def split(name, seed):
    frame, target, task = table(name)
    classes = None if task == REGRESSION else frame[target]
    return (
        *model_selection.train_test_split(frame, test_size=0.3, random_state=seed, stratify=classes),
        target,
        task,
    )


def score(model, test, target, task):
    X = test.drop(columns=target)
    if task == REGRESSION:
        return metrics.root_mean_squared_error(test[target], model.predict(X))
    codes = test[target].astype(str).map({str(label): code for code, label in enumerate(model.classes_)})
    return metrics.log_loss(codes, model.predict_proba(X), labels=range(len(model.classes_)))


def run_peers(name, seed):
    from flaml import AutoML
    from skrub import tabular_pipeline

    train, test, target, task = split(name, seed)
    X, y, automl = train.drop(columns=target), train[target], AutoML()
    metric = "rmse" if task == REGRESSION else "log_loss"
    automl.fit(X, y, task=task, metric=metric, time_budget=BUDGET, seed=seed, verbose=0)
    linear, boosting = (
        (linear_model.RidgeCV(np.logspace(-3, 4, 15)), ensemble.HistGradientBoostingRegressor())
        if task == REGRESSION
        else (linear_model.LogisticRegression(max_iter=1000), ensemble.HistGradientBoostingClassifier())
    )
    models = automl, tabular_pipeline(linear).fit(X, y), tabular_pipeline(boosting).fit(X, y)
    return [score(model, test, target, task) for model in models]


def peers(name, seed):
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    if (key := f"{name} {seed}") not in kept:
        kept[key] = run_peers(name, seed)
        KEPT.write_text(json.dumps(kept))
    return kept[key]


def ours(name, seed, options):
    """The test score, and the whole command's seconds."""
    import foldwise as fw

    train, test, target, task = split(name, seed)
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(file := Path(folder, "train.csv"), index=False)
        command = ["fit", file, "--target", target, "--task", task, "--out", folder, *options]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "foldwise", *command], check=True, capture_output=True)
        seconds, model = time.perf_counter() - started, fw.load(Path(folder, "model.fw"))
    return score(model, test, target, task), seconds


def report(title, names, options):
    print(f"\n{title}\n")
    print("| Table | foldwise | FLAML | skrub linear | skrub boosting | Over FLAML | Over the best | Time |")
    print("|---" * 8 + "|")
    rows = []
    for name in names:
        theirs = np.mean([peers(name, seed) for seed in range(SPLITS)], axis=0)
        own, seconds = np.mean([ours(name, seed, options) for seed in range(SPLITS)], axis=0)
        rows.append((own / theirs[0], own / theirs.min(), seconds))
        figures = " | ".join(f"{value:.4g}" for value in (own, *theirs))
        print(f"| {name} | {figures} | {rows[-1][0]:.3f} | {rows[-1][1]:.3f} | {seconds:.1f} s |", flush=True)
    over_flaml, over_best, seconds = np.transpose(rows)
    print(
        f"\nMedian over FLAML {np.median(over_flaml):.3f}; over the best peer, geometric mean "
        f"{np.exp(np.log(over_best).mean()):.3f} and worst {over_best.max():.3f}; mean time "
        f"{seconds.mean():.1f} s"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options = [word for word in sys.argv[1:] if word.startswith("--")]
    for word in [word for word in sys.argv[1:] if word not in options] or ["tuned", "unseen"]:
        report(word, {"tuned": TUNED_ON, "unseen": UNSEEN}.get(word, [word]), options)
