"""The two decorators that all compiled code uses."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _kernel_sources() -> str:
    """A digest of every file that holds compiled code."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"foldwise.compiled.jit" in source or path.parent.name == "compiled":
            digest.update(source)
    return digest.hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only a kernel's own file. This one goes stale when any callee's file changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _kernel_sources()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached where a folder is writable."""
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a named step of a kernel. It is inlined and counts no references, so it cannot allocate."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", **options)(function))
