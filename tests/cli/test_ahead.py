import subprocess
import sys

from foldwise.compiled.jit import awaits_compiling
from foldwise.learners.ensembles import random_trees, rounds
from foldwise.solvers import batches


def test_the_second_process_leaves_the_slowest_kernels_in_the_cache():
    subprocess.run([sys.executable, "-P", "-m", "foldwise.cli.ahead"], check=True)
    assert not any(map(awaits_compiling, (random_trees.grow_trees, rounds.work, batches.work)))
