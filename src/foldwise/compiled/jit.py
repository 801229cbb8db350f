"""The two decorators that all compiled code uses."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, cast

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

from foldwise.core.progress import COMPILING

_PACKAGE = Path(__file__).parents[1]


def _imported(source: str) -> Iterator[Path]:
    """The files of foldwise that a module imports from."""
    for module, names in re.findall(r"(?m)^from foldwise\.(\S+) import (.*)", source):
        place = _PACKAGE.joinpath(*module.split("."))
        for one in [place / name for name in names.split(", ")] if place.is_dir() else [place]:
            yield one.with_suffix(".py")


@cache
def _holds_compiled_code(path: Path) -> bool:
    """Or the constants and buffers of some."""
    return path.parent.name == "compiled" or b"foldwise.compiled." in path.read_bytes()


@cache
def _digest(path: Path) -> str:
    """A digest of a file, and of all the compiled code that it can call."""
    source = path.read_text("utf-8")
    callees = map(_digest, filter(_holds_compiled_code, _imported(source)))
    return hashlib.sha256("".join([source, *callees]).encode()).hexdigest()


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """Each file of code says what it was compiled from and for.

    Numba numbers these files and trusts its index. After two processes save at once, or one is stopped
    half way, the index can point to code for other types or from older source.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[1] if found and found[0] == (self._source_stamp, key) else None


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only a kernel's own file. This one goes stale when any callee's file changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _digest(Path(function.__code__.co_filename))
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, sources)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports its whole compiler, of which stored code needs only the allocator."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            if (found := self._load_overload(sig, target_context)) is not None:
                return found
        logging.getLogger(COMPILING).info("Slower this once: compiling the inner loops, for about a minute.")
        return None


class _Nowhere(NullCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> None:
        logging.getLogger(COMPILING).info(
            "Compiling the inner loops, as every run will. To keep them, set NUMBA_CACHE_DIR to a "
            "writable folder."
        )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached where a folder is writable."""
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:
        dispatcher._cache = _Nowhere()
    return cast(Function, dispatcher)


def awaits_compiling(function: Any) -> bool:
    """Whether a kernel could be cached, and is not yet."""
    return isinstance(function._cache, _Cache) and not function._cache._cache_file._load_index()


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a named step of a kernel. It is inlined and counts no references, so it cannot allocate."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", **options)(function))
