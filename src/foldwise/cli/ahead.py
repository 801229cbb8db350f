"""On a first run, a second process compiles the kernels that `fit` needs last, and leaves them in the cache.

Numba compiles one function at a time in a process, so this is the only way to use another core.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import foldwise
from foldwise.compiled.jit import awaits_compiling
from foldwise.core.threads import thread_count
from foldwise.learners.boosting.rounds import work


@contextmanager
def compiling_ahead(n_jobs: int | None) -> Iterator[None]:
    if thread_count(n_jobs) < 2 or not awaits_compiling(work):
        yield
        return
    # -P, so that no file in the user's folder can stand in for a module.
    command, silent = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent) as helper:
        try:
            yield
        finally:
            helper.kill()


if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(300, 3))
    for learner in (
        foldwise.RandomForestRegressor(3),
        foldwise.HistGradientBoostingRegressor(max_iter=2),
        foldwise.MLPRegressor(hidden_layer_sizes=(8, 8), max_iter=1),
    ):
        learner.fit(X, X[:, 0]).predict(X)
