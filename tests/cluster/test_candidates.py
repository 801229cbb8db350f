"""Many candidates: rows in memory, and the fits on a cluster."""

import os
import socket
import sys
import threading
import time
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import pytest
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import foldwise as fw
from foldwise.selection.running.cluster import connected

PIPELINE = Pipeline([("scale", StandardScaler()), ("learn", fw.Ridge())])
GRID = [
    {"learn__alpha": [0.1, 10, -1]},
    {"scale": ["passthrough"], "learn": [fw.DecisionTreeRegressor()], "learn__max_depth": [2, 5]},
    {"scale": [MinMaxScaler()], "learn": [fw.KNeighborsRegressor(), linear_model.Lasso(0.1)]},
]


@pytest.fixture
def data(rng):
    X = rng.normal(size=(400, 5))
    return X, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=400)


def test_a_sweep_equals_that_on_one_machine_and_leaves_nothing_behind(client, data):
    here, there = fw.sweep(PIPELINE, GRID, *data), fw.sweep(PIPELINE, GRID, *data, executor=client)
    np.testing.assert_allclose(there.losses, here.losses, rtol=1e-12)
    assert (there.best, there.notes.keys()) == (here.best, {2})
    assert there.generalization.high == pytest.approx(here.generalization.high, rel=1e-12)
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "foldwise" in name])
    assert list(held.values()) == [[], []]


@pytest.mark.parametrize(
    ("curve", "values"),
    [(fw.capacity_curve, "held_out"), (fw.learning_curve, "held_out"), (fw.bias_variance, "error")],
)
def test_a_curve_equals_that_on_one_machine(client, data, curve, values):
    arguments = fw.DecisionTreeRegressor(), {"max_depth": [1, 3, 6]}, *data
    there = curve(*arguments, executor=client.scheduler.address)
    np.testing.assert_allclose(getattr(there, values), getattr(curve(*arguments), values), rtol=1e-12)


def test_the_portfolio_equals_that_on_one_machine_and_each_worker_gets_the_rows_once(
    client, data, monkeypatch
):
    sent, register = [], client.register_plugin
    monkeypatch.setattr(
        client, "register_plugin", lambda one, name: sent.append(one.value) or register(one, name)
    )
    frame = pl.DataFrame(np.vstack([data[0], data[0] + 0.01 * data[0][::-1]])).with_columns(
        y=np.tile(data[1], 2)
    )
    here, there = (fw.fit_table(frame, "y", effort="quick", executor=where) for where in (None, client))
    assert there.weights == here.weights
    assert there.estimate.value == pytest.approx(here.estimate.value, rel=1e-9)
    assert [type(one).__name__ for one in sent] == ["Sample", "_Schedule", "_Schedule"]
    assert sent[1].job.sample is None


def test_a_killed_worker_changes_no_result(client, data, tmp_path):
    class Fatal(RegressorMixin, BaseEstimator):
        """The first worker to fit it dies."""

        def __init__(self, mark=None, home=None):
            self.mark, self.home = mark, home

        def fit(self, X, y):
            if os.getpid() != self.home and not Path(self.mark).exists():
                Path(self.mark).touch()
                os.kill(os.getpid(), 9)
            self.mean_ = y.mean()
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    grid = [*GRID, {"learn": [Fatal(str(tmp_path / "died"), os.getpid())]}]
    np.testing.assert_allclose(
        fw.sweep(PIPELINE, grid, *data, executor=client).losses,
        fw.sweep(PIPELINE, grid, *data).losses,
        rtol=1e-12,
    )
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


def test_a_worker_that_missed_the_scattering_of_large_values_gets_them(client):
    values = np.arange(2.0**18)
    with connected(client) as place:
        kept = place.keep(values)
        assert list(place.map(lambda at: kept.get()[at], [()] * 4)) == [0, 1, 2, 3]
        client.restart_workers(list(client.nthreads()))
        client.wait_for_workers(2)
        assert list(place.map(lambda at: kept.get()[at] + values[at], [()] * 20)) == list(range(0, 40, 2))


def test_an_unreachable_scheduler_is_named(data, monkeypatch):
    monkeypatch.setattr("foldwise.selection.running.cluster._PATIENCE", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(fw.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            fw.sweep(fw.Ridge(), {}, *data, executor=address)


def test_a_cluster_with_no_worker_or_a_wrong_one_is_refused(start_cluster, data, monkeypatch):
    def refused(words):
        with pytest.raises(fw.InputError, match=words):
            fw.sweep(fw.Ridge(), {}, *data, executor=client)

    monkeypatch.setattr("foldwise.selection.running.cluster._PATIENCE", 0.5)
    with start_cluster(0) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        refused("has no workers")
        cluster.scale(1)
        client.wait_for_workers(1)
        client.run(lambda: sys.modules.update(foldwise=None))
        refused("has no foldwise")
        client.run(
            lambda: (sys.modules.pop("foldwise"), setattr(__import__("foldwise"), "__version__", "0.0.1"))
        )
        refused(r"has foldwise 0\.0\.1")


def test_a_worker_that_leaves_in_the_middle_of_a_message_is_not_blamed_on_the_scheduler(
    start_cluster, monkeypatch
):
    def cut_off(*_):
        raise distributed.comm.CommClosedError

    with (
        start_cluster(1) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        connected(client) as place,
    ):
        monkeypatch.setattr(client, "register_plugin", cut_off)
        with pytest.raises(fw.InputError, match="lost a worker"):
            place.keep(1)


@pytest.mark.parametrize(("lost", "words"), [("workers", "lost all its workers"), ("scheduler", "was lost")])
def test_losing_the_cluster_is_an_error_and_never_a_partial_result(start_cluster, monkeypatch, lost, words):
    monkeypatch.setattr("foldwise.selection.running.cluster._PATIENCE", 0.3)
    with (
        start_cluster(1) as cluster,
        distributed.Client(cluster, timeout=8, set_as_default=False) as client,
        connected(client) as place,
    ):
        lose = (
            partial(cluster.scale, 0) if lost == "workers" else partial(cluster.sync, cluster.scheduler.close)
        )
        (timer := threading.Timer(1.5, lose)).start()
        with pytest.raises(fw.InputError, match=words):
            list(place.map(lambda at: time.sleep(0.3), [()] * 200))
        timer.join()
