import importlib.util
import sys

import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from foldwise.compiled import jit


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """A kernel as a new process would get it: with nothing in memory, and the cache on disk."""
    path = tmp_path / "scaling.py"

    def load(factor=2):
        path.write_text("def scaled(x):\n    return FACTOR * x[0]\n")
        spec = importlib.util.spec_from_file_location("scaling", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "scaling", module)
        spec.loader.exec_module(module)
        module.FACTOR = factor
        return jit.kernel(module.scaled)

    return load


def test_a_second_process_loads_what_the_first_compiled(fresh_kernel):
    fresh_kernel()(np.ones(1))
    second = fresh_kernel()
    assert second(np.ones(1)) == 2
    assert second.stats.cache_hits.total() == 1


def test_two_processes_that_save_at_once_do_not_mix_up_their_types(fresh_kernel, monkeypatch):
    fresh_kernel()(np.ones(1))
    with monkeypatch.context() as patch:
        # This one read the index before the other wrote it, and its own index was then overwritten.
        patch.setattr(IndexDataCacheFile, "_load_index", lambda self: {})
        patch.setattr(IndexDataCacheFile, "_save_index", lambda self, index: None)
        fresh_kernel()(np.ones(1, np.int64))
    assert fresh_kernel()(np.full(1, 1.5)) == 3


def test_a_save_that_was_cut_short_does_not_revive_an_older_version(fresh_kernel, monkeypatch):
    fresh_kernel(factor=2)(np.ones(1))
    monkeypatch.setattr(jit, "_digest", lambda path: "the next version")
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", lambda self, name, data: None)
        fresh_kernel(factor=3)(np.ones(1))
    assert fresh_kernel(factor=3)(np.ones(1)) == 3


@pytest.mark.parametrize(("edited", "stale"), [("near", True), ("far", True), ("unrelated", False)])
def test_a_kernel_goes_stale_with_the_code_that_it_can_call(tmp_path, monkeypatch, edited, stale):
    imports = {
        "caller": "from foldwise.steps import near",
        "near": "from foldwise.steps.far import (\n    one,\n)",
        "far": "",
        "unrelated": "",
    }
    folder = tmp_path / "steps"
    folder.mkdir()
    for name, line in imports.items():
        (folder / f"{name}.py").write_text(f"{line}\n# foldwise.compiled.jit\n")
    monkeypatch.setattr(jit, "_PACKAGE", tmp_path)
    before = jit._digest(folder / "caller.py")
    with (folder / f"{edited}.py").open("a") as file:
        file.write("LIMIT = 2\n")
    jit._digest.cache_clear()
    assert (jit._digest(folder / "caller.py") != before) == stale
