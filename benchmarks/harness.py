"""Time foldwise and its peers side by side, and print a Markdown table.

Arguments select the cases whose names hold one of them. `--ours` skips the peers, and `--memory` gives each
case's peak memory in a process of its own.
"""

import math
import os
import resource
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

OURS = "foldwise"


class Race(NamedTuple):
    """Functions by name. `gap(ours, theirs)` says how far two of their answers are apart."""

    contenders: dict[str, Callable]
    gap: Callable
    data_bytes: int = 0


def measure(function):
    """The median time and the answer. A run of over five seconds needs no warm-up, and is not repeated."""
    time.sleep(0.25)  # The last contender's idle threads spin for a while.
    times = []
    while len(times) < 4 or (sum(times[1:]) < 0.5 and len(times) < 200):
        started = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - started)
        if times[-1] > 5:
            return times[-1], answer
    return statistics.median(times[1:]), answer


class Run(NamedTuple):
    seconds: float
    out: str
    errors: str


def run_process(command, folder, **variables):
    """Python may keep its bytecode, as it does for an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Run(time.perf_counter() - started, done.stdout, done.stderr)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def compare(name, race, peers):
    race.contenders[OURS]()
    ours, answer = measure(race.contenders[OURS])
    cells = []
    for peer, function in race.contenders.items():
        if peer != OURS and peers:
            try:
                theirs, their_answer = measure(function)
            except Exception as error:  # A peer may lag behind the newest scikit-learn.
                cells.append((math.inf, f"{peer} failed: {type(error).__name__}"))
                continue
            gap = "" if their_answer is None else f", gap {race.gap(answer, their_answer):.0e}"
            cells.append((theirs, f"{peer} {duration(theirs)} (**{theirs / ours:.1f}x**{gap})"))
    print(f"| {name} | {duration(ours)} | {'; '.join(cell for _, cell in sorted(cells))} |", flush=True)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(cases):
    """`cases` maps each name to a function that makes its race."""
    warnings.simplefilter("ignore")
    words = [word for word in sys.argv[1:] if not word.startswith("--")]
    if "--child" in sys.argv:
        race = cases[words[0]]()
        before = peak_megabytes()
        race.contenders[OURS]()
        print(
            f"| {words[0]} | {race.data_bytes / 2**20:,.0f} MB | {before:,.0f} MB | "
            f"{peak_megabytes():,.0f} MB |"
        )
        return
    memory = "--memory" in sys.argv
    headings = ["Data", "With imports", "Peak"] if memory else ["foldwise", "Peers, fastest first"]
    print(f"| Case | {' | '.join(headings)} |\n|---|{'---|' * len(headings)}", flush=True)
    for name, make in cases.items():
        if any(word in name for word in words) if words else "ten times" not in name:
            if memory:
                subprocess.run([sys.executable, sys.argv[0], name, "--child"], check=True)
            else:
                compare(name, make(), "--ours" not in sys.argv)
