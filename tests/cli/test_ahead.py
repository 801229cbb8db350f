import subprocess
import sys

from foldwise.compiled.jit import awaits_compiling
from foldwise.learners.boosting import rounds
from foldwise.learners.forests import growing
from foldwise.solvers.minibatch import batches


def test_the_second_process_leaves_the_slowest_kernels_in_the_cache():
    subprocess.run([sys.executable, "-P", "-m", "foldwise.cli.ahead"], check=True)
    assert not any(map(awaits_compiling, (growing.grow_trees, rounds.work, batches.work)))
