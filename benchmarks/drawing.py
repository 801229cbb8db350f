"""The share of `foldwise fit` on the California table that goes to its report, imports included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inputs import TABLES

TIMED = """
import sys
import time
from foldwise.cli import main
from foldwise.study.results.reported import Reported

def timed(*arguments, save=Reported.save_report):
    started = time.perf_counter()
    save(*arguments)
    print(time.perf_counter() - started, file=sys.stderr)

Reported.save_report = timed
main()
"""

if __name__ == "__main__":
    print("| Whole command | Report | Share | Size |\n|---|---|---|---|")
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            command = ["fit", TABLES / "california_housing.csv", "--target", "median_house_value"]
            started = time.perf_counter()
            run = subprocess.run(
                [sys.executable, "-c", TIMED, *command, "--out", folder], check=True, capture_output=True
            )
            whole, report = time.perf_counter() - started, float(run.stderr.split()[-1])
            size = Path(folder, "report.html").stat().st_size
        print(f"| {whole:.1f} s | {report:.1f} s | {report / whole:.0%} | {size / 1000:.0f} KB |")
