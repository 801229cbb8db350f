"""Sweeps on a Dask cluster of one-thread worker processes, on the loopback address.

Arguments select among: parquet, passes, scaling, peers. `parquet` writes 8 GB into a temporary folder.
"""

import os
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw

ALPHAS, STRENGTHS = np.logspace(-3, 3, 20).tolist(), np.logspace(-3, 3, 7).tolist()


@contextmanager
def cluster(workers):
    options = {"host": "127.0.0.1", "threads_per_worker": 1, "dashboard_address": None, "silence_logs": 40}
    with (
        LocalCluster(n_workers=workers, **options) as started,
        Client(started) as client,
    ):
        yield client


def table(rows, width, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, width)) + 0.5 * random.standard_normal((rows, 1))
    return X, X @ np.linspace(-1, 1, width) / width**0.5 + np.sin(2 * X[:, 0]) + random.standard_normal(rows)


def timed(function):
    started = time.perf_counter()
    answer = function()
    return time.perf_counter() - started, answer


@contextmanager
def watching_memory():
    """Gives a list that ends with the peak of this process and its children together, in GB."""
    peak, done, own = [0.0], threading.Event(), psutil.Process()
    family = [own, *own.children(recursive=True)]

    def watch():
        while not done.wait(0.05):
            peak[0] = max(peak[0], sum(one.memory_info().rss for one in family) / 1e9)

    threading.Thread(target=watch).start()
    yield peak
    done.set()


def write(folder, files, rows, width, classes=False):
    """In another process, so that this one's memory is the sweep's alone."""

    def one(seed):
        import polars as pl

        X, y = table(rows, width, seed)
        pl.from_numpy(X).with_columns(y=y > 0 if classes else y).write_parquet(
            folder / f"{seed:03}.parquet", compression="snappy"
        )

    with cluster(2) as client:
        client.gather(client.map(one, range(files)))
    os.sync()
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e9


def parquet():
    from concurrent.futures import ThreadPoolExecutor

    import polars as pl
    import pyarrow.parquet as pq

    def by_pyarrow(path):
        return sum(len(batch) for batch in pq.ParquetFile(path).iter_batches(use_threads=False))

    def search(where, executor):
        return fw.sweep(
            make_pipeline(StandardScaler(), fw.Ridge()),
            {"ridge__alpha": ALPHAS},
            where,
            "y",
            executor=executor,
        )

    with tempfile.TemporaryDirectory() as name:
        size, paths = write(Path(name), 40, 250_000, 100), sorted(Path(name).iterdir())
        print(f"{size:.1f} GB of Parquet: 10,000,000 rows x 100 columns, 20 alphas, 5 folds")
        for path in paths:
            path.read_bytes()  # Everyone reads from the page cache.
        for label, place in (("two workers", cluster(2)), ("the local cluster", nullcontext())):
            with place as executor:
                search(paths[0], executor)
                with watching_memory() as peak:
                    seconds, found = timed(lambda executor=executor: search(name, executor))
            print(
                f"  on {label}: {seconds:.1f} s, {peak[0]:.2f} GB in all processes; {found.plan.streamed}",
                flush=True,
            )
        with ThreadPoolExecutor(2) as pool:
            print(
                "  reading twice, pyarrow on two threads: "
                f"{timed(lambda: list(pool.map(by_pyarrow, 2 * paths)))[0]:.1f} s"
            )
        print(
            "  reading twice, polars: "
            f"{timed(lambda: [pl.read_parquet(path).height for path in 2 * paths])[0]:.1f} s"
        )


def passes():
    """Each family's passes and the bytes that its workers return, on two sizes of table."""
    import pickle

    from foldwise.selection.running.cluster import Cluster

    returned, mapped = [], Cluster.map
    Cluster.map = lambda *given: (returned.append(len(pickle.dumps(one))) or one for one in mapped(*given))
    sgd = fw.RecipeClassifier(optimizer=fw.recipe.SGD(), max_iter=5, random_state=0)
    cases = {
        "Ridge, 20 alphas": (fw.Ridge(), {"alpha": ALPHAS}, False),
        "Logistic, 7 values of C": (fw.LogisticRegression(), {"C": STRENGTHS}, True),
        "k-means, k = 4 and 8, 5 iterations": (
            fw.KMeans(max_iter=5, random_state=0),
            {"n_clusters": [4, 8]},
            None,
        ),
        "SGD, 5 epochs": (sgd, {}, True),
    }
    print("| Case | Rows x 50 | Passes | Seconds | MB returned | Peak GB |\n|---|---|---|---|---|---|")
    for files in (2, 8):
        with tempfile.TemporaryDirectory() as name, cluster(2) as client:
            write(Path(name), files, 250_000, 50, classes=True)
            for label, (model, grid, classes) in cases.items():
                arguments = (model, grid, name, None if classes is None else "y")
                fw.sweep(
                    model, grid, Path(name, "000.parquet"), arguments[3], executor=client, sample_rows=5000
                )
                returned.clear()
                with watching_memory() as peak:
                    seconds, found = timed(lambda arguments=arguments: fw.sweep(*arguments, executor=client))
                rows, count = found.plan.streamed[:2]
                print(
                    (
                        f"| {label} | {rows:,} | {count} | {seconds:.1f} | {sum(returned) / 1e6:.0f} | "
                        f"{peak[0]:.2f} |"
                    ),
                    flush=True,
                )


def scaling():
    X, y = table(30_000, 20)
    model = fw.HistGradientBoostingRegressor(early_stopping=False)
    grid = {"max_leaf_nodes": [8, 16, 32, 64], "min_samples_leaf": [5, 50], "max_iter": [30, 100, 200]}
    seconds = []
    for workers in (1, 2):
        with cluster(workers) as client:
            fw.sweep(model, grid, X[:500], y[:500], executor=client)
            seconds.append(timed(lambda client=client: fw.sweep(model, grid, X, y, executor=client))[0])
    print(
        f"Boosting, 24 candidates, nested: {seconds[0]:.1f} s on one worker, {seconds[1]:.1f} s on two "
        f"({seconds[0] / seconds[1]:.2f}x)"
    )


def peers():
    import joblib
    from dask_ml.model_selection import GridSearchCV as DaskSearch
    from sklearn import linear_model, neighbors, tree
    from sklearn.model_selection import GridSearchCV, KFold

    folds, scoring = KFold(5, shuffle=True, random_state=0), "neg_mean_squared_error"
    cases = {
        "Ridge, 200,000 x 50": (linear_model.Ridge(), {"alpha": ALPHAS}, (200_000, 50)),
        "Tree, 20,000 x 20": (
            tree.DecisionTreeRegressor(),
            {"max_depth": list(range(2, 25, 2))},
            (20_000, 20),
        ),
        "Neighbours, 20,000 x 20": (
            neighbors.KNeighborsRegressor(),
            {"n_neighbors": list(range(1, 40, 2))},
            (20_000, 20),
        ),
    }
    print("| Search | foldwise | dask-ml | scikit-learn on joblib's Dask back end |\n|---|---|---|---|")
    with cluster(2) as client:
        for label, (peer, grid, shape) in cases.items():

            def ours(X, y, peer=peer, grid=grid):
                model = getattr(fw, type(peer).__name__)()
                return -fw.sweep(
                    model, grid, X, y, cv=folds, metric="mse", nested=False, executor=client
                ).scores.min()

            def by_dask_ml(X, y, peer=peer, grid=grid):
                return (
                    DaskSearch(peer, grid, cv=folds, scoring=scoring, scheduler=client.get)
                    .fit(X, y)
                    .best_score_
                )

            def by_joblib(X, y, peer=peer, grid=grid):
                with joblib.parallel_config("dask", client=client, scatter=[X, y]):
                    return (
                        GridSearchCV(peer, grid, cv=folds, scoring=scoring, n_jobs=-1).fit(X, y).best_score_
                    )

            (X, y), found = table(*shape), []
            for search in (ours, by_dask_ml, by_joblib):
                search(X[:500], y[:500])
                runs = [timed(lambda s=search, X=X, y=y: s(X, y)) for _ in range(3 if search is ours else 1)]
                found.append(sorted(runs)[len(runs) // 2])
            (own, best), *others = found
            cells = [
                f"{seconds:.1f} s (**{seconds / own:.0f}x**, gap {abs(score / best - 1):.0e})"
                for seconds, score in others
            ]
            print(f"| {label} | {own:.2f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (parquet, passes, scaling, peers):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
