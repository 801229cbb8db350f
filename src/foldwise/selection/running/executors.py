"""Where the engine's tasks run: on our threads, an executor or a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from foldwise.core.errors import ParameterError

_current: ContextVar[Any] = ContextVar("foldwise_executor", default=None)


def current_executor() -> Any:
    """None for our threads, an `Executor`, or a `Cluster`."""
    return _current.get()


@contextmanager
def cluster_of(given: Any) -> Iterator[Any]:
    """A `Cluster` of a client or an address, or of None a local one. One that is open stays so."""
    if not (given is None or isinstance(given, str) or hasattr(given, "scheduler") or hasattr(given, "keep")):
        raise ParameterError(f"executor must be a Dask client or a scheduler's address here. Got {given!r}.")
    from foldwise.selection.running.cluster import Cluster, connected

    with nullcontext(given) if isinstance(given, Cluster) else connected(given) as cluster:
        yield cluster


@contextmanager
def running_on(given: Any) -> Iterator[Any]:
    """Every engine that starts inside runs there."""
    with (
        nullcontext(given) if given is None or isinstance(given, Executor) else cluster_of(given) as executor
    ):
        token = _current.set(executor)
        try:
            yield executor
        finally:
            _current.reset(token)
