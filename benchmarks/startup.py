"""The command line's start-up, in units of the time that importing sklearn.ensemble takes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

FOLDWISE, UNIT = [sys.executable, "-m", "foldwise"], [sys.executable, "-c", "import sklearn.ensemble"]


def seconds(command, folder):
    started = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": os.path.join(folder, "cache")}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder:
    cases = {
        "The first `demo`, compiling included": (["demo"], 1),
        "`demo`": (["demo"], 3),
        "`predict`, 442 rows": (
            ["predict", "foldwise-demo", "foldwise-demo/diabetes.csv", "--out", "p.csv"],
            5,
        ),
        "`--help`": (["--help"], 5),
    }
    print("| Command | Seconds | Units |\n|---|---|---|")
    seconds(UNIT, folder)
    for name, (words, repeats) in cases.items():
        pairs = [(seconds(FOLDWISE + words, folder), seconds(UNIT, folder)) for _ in range(repeats)]
        own, unit = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {name} | {own:.2f} | {own / unit:.2f} |", flush=True)
