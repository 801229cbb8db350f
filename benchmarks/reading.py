"""Time reading 1,000,000 x 50 and deciding the roles, beside `polars.read_csv`.

Usage: python benchmarks/reading.py [numbers|gaps|mixed]... [--rows N]

The goal is 1.5 times polars' time, plus a second.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.files.read import read_table

KINDS = ("numbers", "gaps", "mixed")


def make_table(kind, rows):
    """Floats; floats with 5% missing; or floats, counts, categories, a date and an id, with gaps."""
    rng = np.random.default_rng(0)
    columns = {f"x{at}": pl.Series(rng.normal(size=rows).round(6)) for at in range(50)}
    if kind == "mixed":
        for at in range(26, 38):
            columns[f"x{at}"] = pl.Series(rng.poisson(3 ** (at - 26), rows))
        for at in range(38, 48):
            levels = pl.Series([f"level_{level}" for level in range(2 ** (at - 37))])
            columns[f"x{at}"] = levels[rng.integers(len(levels), size=rows)]
        columns["x48"] = pl.Series(np.datetime64("2020-01-01") + rng.integers(1500, size=rows))
        columns["x49"] = "row" + pl.Series(np.arange(rows)).cast(pl.String)
    if kind != "numbers":
        for at in range(1, 50 if kind == "gaps" else 48):
            columns[f"x{at}"] = columns[f"x{at}"].scatter(np.flatnonzero(rng.random(rows) < 0.05), None)
    return pl.DataFrame(columns)


def ours(path):
    table = read_table(path)
    decide_schema(table, "x0")
    return table.frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.csv"
            make_table(kind, arguments.rows).write_csv(path)
            assert ours(path).equals(pl.read_csv(path)), "the readers disagree"
            seconds = {pl.read_csv: [], ours: []}
            for _ in range(3):
                for read, times in seconds.items():
                    start = time.perf_counter()
                    read(path)
                    times.append(time.perf_counter() - start)
            peer, own = (np.median(times) for times in seconds.values())
            size, goal = path.stat().st_size / 1e6, 1.5 * peer + 1
            print(f"{kind}: {size:.0f} MB, polars {peer:.2f} s, foldwise {own:.2f} s, goal {goal:.2f} s")


if __name__ == "__main__":
    main()
