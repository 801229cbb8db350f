"""Work on a Dask cluster. Dask schedules and retries; this checks the workers and hands them what they need.

Whatever tasks have in common is held by a worker plugin. So each worker gets it once, one that starts later
gets it too, and the scheduler never unpickles it and needs no foldwise. Dask copies a plugin many times on
its way, so a large value is scattered, and its plugin picks it up. It goes inside the plugin only if some
worker turns out to have missed that.
"""

import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

from foldwise.core.errors import InputError
from foldwise.core.extras import extra
from foldwise.core.threads import checkpoint, thread_count, working
from foldwise.core.version import __version__

with extra("dask"):
    import cloudpickle
    import dask
    import distributed
    from distributed.comm import CommClosedError

_NO_WORKERS = "The cluster has lost all its workers. Start some, and run again."
_PATIENCE = 5.0
"""Seconds to wait for a scheduler, and for its first worker."""
_SCATTERED_BYTES = 2**20


class _Missed(Exception):
    """This worker was not there when a value was scattered."""


class _Holder(distributed.WorkerPlugin):  # type: ignore[misc]
    """Of a value, or of the one that was scattered under `key`."""

    def __init__(self, value: Any = None, key: Any = None) -> None:
        self.value, self.key = value, key

    def setup(self, worker: Any) -> None:
        if self.key is not None:
            self.value = worker.data.get(self.key)

    def get(self) -> Any:
        if self.value is None:
            raise _Missed
        return self.value

    def run(self, *arguments: Any) -> Any:
        with working(1):
            return self.get()(*arguments)


class Kept(NamedTuple):
    """Stands for a value that every worker has."""

    name: str

    def get(self) -> Any:
        holder: Any = distributed.get_worker().plugins[self.name]
        return holder.get()


def _bytes_of_arrays(value: Any) -> int:
    buffers: list[Any] = []
    cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return sum(memoryview(buffer).nbytes for buffer in buffers)


class Cluster:
    def __init__(self, client: Any, closing: ExitStack) -> None:
        self.client, self._closing = client, closing
        self._kept: dict[int, tuple[Any, Kept]] = {}
        self._scattered: dict[str, Any] = {}

    @contextmanager
    def _sent(self, value: Any) -> Iterator[str]:
        name = f"foldwise-{uuid.uuid4().hex}"
        try:
            with self._losses_explained():
                self._send(value, name)
            yield name
        finally:
            self._scattered.pop(name, None)
            # A worker that has just died must not hide the result, or the error that matters.
            with suppress(Exception):
                if self.client.status == "running":
                    self.client.unregister_worker_plugin(name)

    def _send(self, value: Any, name: str) -> None:
        if _bytes_of_arrays(value) >= _SCATTERED_BYTES:
            # If a worker dies meanwhile, the slow way may still work. If not, it meets the same error.
            with suppress(Exception):
                [future] = self.client.scatter([value], broadcast=True, hash=False)
                self.client.register_plugin(_Holder(key=future.key), name)
                self._scattered[name] = value
                return
        self.client.register_plugin(_Holder(value), name)

    def _send_to_latecomers(self) -> None:
        while self._scattered:
            name, value = self._scattered.popitem()
            with self._losses_explained():
                self.client.register_plugin(_Holder(value), name)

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

            def started(numbers: Sequence[int]) -> dict[int, Any]:
                with self._losses_explained():
                    tasks = [task(name, at, *inputs[at]) for at in numbers]
                    return dict(zip(numbers, self.client.compute(tasks), strict=True))

            futures = started(range(len(inputs)))
            try:
                while futures:
                    ready = self._done_first(futures)
                    try:
                        with self._losses_explained():
                            results = self.client.gather([futures[at] for at in ready])
                    except _Missed:
                        self._send_to_latecomers()
                        futures |= started([at for at, one in futures.items() if one.status == "error"])
                        continue
                    for at in ready:
                        del futures[at]
                    yield from results
            finally:
                futures.clear()  # Dask drops the tasks that nobody holds.

    def _done_first(self, futures: dict[int, Any]) -> list[int]:
        """Wait for the first. Its number, and those of a few after it that are done too."""
        looked = seen = time.monotonic()
        while not (ready := list(islice(takewhile(lambda at: futures[at].done(), futures), 64))):
            checkpoint()
            with self._losses_explained():
                with suppress(TimeoutError):
                    next(iter(futures.values())).exception(timeout=0.1)
                if (now := time.monotonic()) > looked + 1:
                    looked, seen = now, now if self.client.nthreads() else seen
            if now > seen + 4 * _PATIENCE:
                raise InputError(_NO_WORKERS)
        return ready

    @contextmanager
    def _losses_explained(self) -> Iterator[None]:
        """Dask cancels the tasks of a scheduler that is gone, which must not pass for running out of time."""
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                "Several workers died on one task, most likely for lack of memory. Give each more."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or self.client.status != "running":
                raise InputError(self._what_was_lost()) from error
            raise

    def _what_was_lost(self) -> str:
        """A worker that leaves in the middle of a message gives the same errors as a scheduler does."""
        try:
            workers = self.client.nthreads(callback_timeout=_PATIENCE)
        except Exception:
            return "The connection to the Dask scheduler was lost. Start it, and run again."
        return "The cluster lost a worker, or cancelled the work. Run again." if workers else _NO_WORKERS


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
        warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address|Setting `dashboard` is")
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
