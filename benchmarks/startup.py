"""The command line's start-up, in units of the time that importing sklearn.ensemble takes."""

import os
import statistics
import sys
import tempfile

from harness import run_process

FOLDWISE, UNIT = [sys.executable, "-m", "foldwise"], [sys.executable, "-c", "import sklearn.ensemble"]


def seconds(command, folder):
    return run_process(command, folder, NUMBA_CACHE_DIR=os.path.join(folder, "cache")).seconds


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
    times, units = {}, [seconds(UNIT, folder) for _ in range(3)]
    for name, (words, repeats) in cases.items():
        pairs = [(seconds(FOLDWISE + words, folder), seconds(UNIT, folder)) for _ in range(repeats)]
        times[name], units = statistics.median(own for own, _ in pairs), units + [unit for _, unit in pairs]
unit = statistics.median(units)
print(f"| Command | Seconds | Units of {unit:.2f} s |\n|---|---|---|")
for name, own in times.items():
    print(f"| {name} | {own:.2f} | {own / unit:.2f} |")
