import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from foldwise.cli import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real tables and certified results. Tests that need it are skipped without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command in an empty folder. Returns the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["foldwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, errors = capsys.readouterr()
        # Which test is the first to need a kernel depends on their order.
        return stop.value.code, out, re.sub("Slower this once.*\n", "", errors)

    return run
