"""Our one thread pool: parallel loops that nest, keep BLAS on one thread, and stop on Ctrl-C."""

import itertools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, NamedTuple

from joblib import cpu_count
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from foldwise.core.errors import ParameterError

_NAME = "foldwise"


class _Work(NamedTuple):
    threads: int
    stop: threading.Event
    deadline: float = math.inf


_work: ContextVar[_Work | None] = ContextVar("foldwise_work", default=None)


@cache
def _cores() -> int:
    # Process pools set OMP_NUM_THREADS in their workers, so that they do not each take every core.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdigit() else int(cpu_count())


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class _OneBlasThread:
    """BLAS has one setting for the whole process, so the first caller in sets it and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.libraries: list[Any] | None = None
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if self.libraries is None:
                self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if self.users == 0:
                self.before = [library.num_threads for library in self.libraries]
                for library in self.libraries:
                    library.set_num_threads(1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                for library, threads in zip(self.libraries or [], self.before, strict=True):
                    library.set_num_threads(threads)


_one_blas_thread = _OneBlasThread()


def thread_count(n_jobs: int | None = None) -> int:
    """Threads for scikit-learn's `n_jobs`. None is what the enclosing work uses, or else every core."""
    if n_jobs is None:
        work = _work.get()
        return work.threads if work else _cores()
    if n_jobs == 0:
        raise ParameterError("n_jobs cannot be 0. Give a number of threads, or -1 for every core.")
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@contextmanager
def working(n_jobs: int | None = None) -> Iterator[None]:
    """Mark a piece of work. If it ends by an error or Ctrl-C, its threads stop at their next checkpoint."""
    outer = _work.get()
    work = (outer or _Work(0, threading.Event()))._replace(threads=thread_count(n_jobs))
    token = _work.set(work)
    try:
        with _one_blas_thread:
            yield
    finally:
        if outer is None:
            work.stop.set()
        _work.reset(token)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Work that raises CancelledError at its first checkpoint after a time, by `time.monotonic`."""
    with working():
        work = _work.get()
        assert work is not None
        _work.set(work._replace(deadline=min(work.deadline, deadline)))
        yield


def checkpoint() -> None:
    """Call between slices of long work: raises in a worker whose caller has given up."""
    work = _work.get()
    if work and (work.stop.is_set() or time.monotonic() > work.deadline):
        raise CancelledError


def submit[Result](function: Callable[[], Result]) -> Future[Result]:
    """Run a function in the pool, with the caller's work and scikit-learn settings."""
    context, settings = copy_context(), get_config()

    def run() -> Result:
        with config_context(**settings):
            return function()

    return _pool(thread_count()).submit(context.run, run)


def in_pool() -> bool:
    """A thread of the pool must not wait for what it submits: every other may be waiting too."""
    return threading.current_thread().name.startswith(_NAME)


def each[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, in parallel. The caller works too and never waits for a free thread, so calls can nest."""
    if len(items) == 1:
        return [function(items[0])]
    results: list[Any] = [None] * len(items)
    turns = itertools.count()

    def take_turns() -> None:
        while (turn := next(turns)) < len(items):
            checkpoint()
            results[turn] = function(items[turn])

    with working():
        helpers = [submit(take_turns) for _ in range(min(thread_count(), len(items)) - 1)]
        take_turns()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` items into even slices of at most `size`. The cuts do not depend on the thread count."""
    pieces = max(1, -(-count // max(1, size)))
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


class Once[Result]:
    """A value that the first thread to need it computes. It is left out of pickles and copies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._value: list[Result] = []

    def get(self, compute: Callable[[], Result]) -> Result:
        with self._lock:
            if not self._value:
                self._value.append(compute())
            return self._value[0]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Once, ()
