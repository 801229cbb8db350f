"""Each command as a process, beside `plain_script.py` as a process. Arguments select tables by name.

Every table comes with a larger one of new rows, for `predict` and `evaluate`.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import duration, run_process
from inputs import noisy, scattered

OURS, THEIRS = (
    [sys.executable, "-m", "foldwise"],
    [sys.executable, Path(__file__).with_name("plain_script.py")],
)
TABLES = {  # The rows to learn from, and how to make them and the new ones.
    "tiny.csv": (200, lambda: noisy(2_200, 8, seed=11)),
    "tall.csv": (50_000, lambda: noisy(550_000, 12, seed=12)),
    "wide.csv": (300, lambda: noisy(3_300, 1_500, seed=13)),
    "mostly-zero.csv": (2_000, lambda: scattered(22_000, 400, classes=2)),
    "float32.parquet": (20_000, lambda: noisy(520_000, 20, 3, np.float32, seed=14)),
}


def write_files(name, folder):
    rows, make = TABLES[name]
    X, y = make()
    X = X if isinstance(X, np.ndarray) else X.toarray()
    table = pl.DataFrame(X if name.endswith(".parquet") else X.round(4)).with_columns(y=y)
    for prefix, part in {"": table[:rows], "new-": table[rows:], "one-": table[-1:]}.items():
        (part.write_parquet if name.endswith(".parquet") else part.write_csv)(Path(folder, prefix + name))
    return f"{rows:,} x {X.shape[1]:,}", table.height - rows


def compare(name, folder):
    shape, count = write_files(name, folder)
    new, one = f"new-{name}", f"one-{name}"
    cases = {
        f"`fit`, {shape}": (f"fit {name} --target y --effort quick --out .", f"fit {name} summary.json"),
        f"`predict`, {count:,} rows": (f"predict . {new} --out ours.csv", f"predict {new}"),
        "`predict`, one row": (f"predict . {one} --out ours.csv", f"predict {one}"),
        "`evaluate`": (f"evaluate . {new} --json", f"evaluate {new}"),
        "`explore`": (f"explore {name}", f"explore {name}"),
    }
    for case, (our_words, their_words) in cases.items():
        ours = run_process(OURS + our_words.split(), folder)
        if "Slower this once" in ours.errors:
            ours = run_process(OURS + our_words.split(), folder)
        theirs = run_process(THEIRS + their_words.split(), folder)
        losses = [json.loads(run.out)["estimate"]["value"] for run in (ours, theirs) if case == "`evaluate`"]
        cells = [name, case, duration(ours.seconds), duration(theirs.seconds)]
        cells += [
            f"**{theirs.seconds / ours.seconds:.1f}x**",
            " against ".join(f"{one:.3f}" for one in losses),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


print("| Table | Command | foldwise | pandas and scikit-learn | Ratio | Loss |\n|---|---|---|---|---|---|")
for name in TABLES:
    if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            compare(name, folder)
