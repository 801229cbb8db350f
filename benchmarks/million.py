"""`foldwise fit` on 1,000,000 x 50 in Parquet, beside one default LightGBM fit. Arguments go to `fit`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import polars as pl
from inputs import noisy
from sklearn import metrics

import foldwise as fw

if __name__ == "__main__":
    print("| Task | `fit` | Peak memory | LightGBM | Ratio | Test score | LightGBM's | Estimate |")
    print("|---" * 8 + "|")
    for classes in (0, 2):
        X, y = noisy(1_100_000, 50, classes)
        table, rows = pl.DataFrame(X).with_columns(y=y), 1_000_000
        with tempfile.TemporaryDirectory() as folder:
            table[:rows].write_parquet(file := Path(folder, "table.parquet"))
            command = ["fit", file, "--target", "y", "--out", folder, "--json", *sys.argv[1:]]
            started = time.perf_counter()
            output = subprocess.check_output([sys.executable, "-m", "foldwise", *command])
            ours, model = time.perf_counter() - started, fw.load(Path(folder, "model.fw"))
        peer, started = (
            (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(verbose=-1),
            time.perf_counter(),
        )
        peer.fit(X[:rows], y[:rows])
        theirs, summary = time.perf_counter() - started, json.loads(output)
        score = metrics.log_loss if classes else metrics.root_mean_squared_error
        method = "predict_proba" if classes else "predict"
        scores = [
            score(y[rows:], getattr(one, method)(new[rows:])) for one, new in ((model, table), (peer, X))
        ]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(
            f"| {summary['task']} | {ours:.0f} s | {peak:.1f} GB | {theirs:.1f} s | {ours / theirs:.1f} "
            f"| {scores[0]:.4f} | {scores[1]:.4f} | {summary['estimate']['value']:.4f} |",
            flush=True,
        )
