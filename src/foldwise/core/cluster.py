"""Work on a Dask cluster. Dask schedules and retries; this checks the workers and hands them what they need.

Whatever tasks have in common travels as a worker plugin. So each worker gets it once, one that starts later
gets it too, and the scheduler never unpickles it and needs no foldwise.
"""

import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

from foldwise.core.errors import InputError
from foldwise.core.extras import extra
from foldwise.core.threads import checkpoint, thread_count, working
from foldwise.core.version import __version__

with extra("dask"):
    import dask
    import distributed

_PATIENCE = 5.0
"""Seconds to wait for a scheduler, and for its first worker."""


class _Holder(distributed.WorkerPlugin):  # type: ignore[misc]
    def __init__(self, value: Any) -> None:
        self.value = value

    def run(self, *arguments: Any) -> Any:
        with working(1):
            return self.value(*arguments)


class Kept(NamedTuple):
    """Stands for a value that every worker has."""

    name: str

    def get(self) -> Any:
        holder: Any = distributed.get_worker().plugins[self.name]
        return holder.value


class Cluster:
    def __init__(self, client: Any, closing: ExitStack) -> None:
        self.client, self._closing = client, closing
        self._kept: dict[int, tuple[Any, Kept]] = {}

    @contextmanager
    def _sent(self, value: Any) -> Iterator[str]:
        name = f"foldwise-{uuid.uuid4().hex}"
        try:
            self.client.register_plugin(_Holder(value), name)
            yield name
        finally:
            # A worker that has just died must not hide the result, or the error that matters.
            with suppress(Exception):
                self.client.unregister_worker_plugin(name)

    def keep(self, value: Any) -> Kept:
        """Send a value, unless it has been sent. The workers hold it until this cluster is closed."""
        if id(value) not in self._kept:
            self._kept[id(value)] = value, Kept(self._closing.enter_context(self._sent(value)))
        return self._kept[id(value)][1]

    def map(self, function: Callable[..., Any], inputs: Sequence[Sequence[Any]]) -> Iterator[Any]:
        """function(i, *inputs[i]) for each i, in order. An input may be one of Dask's delayed values."""

        def call(name: str, *arguments: Any) -> Any:
            from distributed import get_worker

            return vars(get_worker())["plugins"][name].run(*arguments)

        with self._sent(function) as name:
            task = dask.delayed(call, name="foldwise", pure=False)
            futures = self.client.compute([task(name, at, *given) for at, given in enumerate(inputs)])
            try:
                while futures:
                    checkpoint()
                    if ready := list(islice(takewhile(lambda future: future.done(), futures), 64)):
                        yield from self.client.gather(ready)
                        del futures[: len(ready)]
                    else:
                        time.sleep(0.002)
            except distributed.KilledWorker as error:
                raise InputError(
                    "Several workers died on one task, most likely for lack of memory. Give each more."
                ) from error
            finally:
                if futures:
                    self.client.cancel(futures)


@contextmanager
def connected(given: Any) -> Iterator[Cluster]:
    """`given` is a client, or a scheduler's address.

    None is Dask's current client, or else a local one.
    """
    with ExitStack() as closing:
        if given is None:
            with suppress(ValueError):
                given = distributed.Client.current()
        given = given or closing.enter_context(_local_cluster())
        client = given if isinstance(given, distributed.Client) else closing.enter_context(_client_of(given))
        _check_workers(client)
        yield Cluster(client, closing)


def _local_cluster() -> Any:
    """Threads of this process, since our kernels release the GIL. It takes no work from outside."""
    # Dask always starts its web servers, which by default listen on every interface.
    hidden = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    unused: dict[str, Any] = {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
    with dask.config.set(unused), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
        return distributed.LocalCluster(
            processes=False,
            n_workers=1,
            threads_per_worker=thread_count(),
            memory_limit=None,
            dashboard_address=None,
            worker_dashboard_address=hidden["dashboard_address"],
            scheduler_kwargs=hidden,
            dashboard=False,
        )


def _client_of(address: Any) -> Any:
    try:
        return distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, such as tcp://host:8786, and "
            "that `dask scheduler` is running there."
        ) from error


def _check_workers(client: Any) -> None:
    def version() -> str:
        # It travels as code, so a worker with no foldwise can run it.
        from foldwise import __version__

        return __version__

    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Connect a new one to a running scheduler.")
    where = client.scheduler.address
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError as error:
        raise InputError(f"The scheduler at {where} has no workers. Run `dask worker {where}`.") from error
    for worker, found in client.run(version, on_error="return").items():
        if found != __version__ and not isinstance(found, OSError):
            has = f"foldwise {found}" if isinstance(found, str) else "no foldwise"
            raise InputError(
                f"The worker at {worker} has {has}. Install foldwise {__version__} on every one."
            )
