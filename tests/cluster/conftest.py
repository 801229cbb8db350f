import dask
import distributed
import pytest


@pytest.fixture(scope="session")
def start_cluster():
    """A real scheduler, and worker processes of one thread each, on the loopback address."""

    def start(workers):
        with dask.config.set({"distributed.worker.profile.enabled": False}):
            return distributed.LocalCluster(
                host="127.0.0.1",
                n_workers=workers,
                threads_per_worker=1,
                dashboard_address=None,
                silence_logs=50,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            )

    return start


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client
