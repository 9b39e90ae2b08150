import multiprocessing
import os
import pickle
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from goodshape import Regressor
from goodshape.data import rows
from goodshape.runtime.workers import count_threads

X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
Y = np.sin(3 * X[:, 0]) * X[:, 1]


def predictions(_=None, **options):
    return (
        Regressor((8,), **{"n_members": 4, "max_iter": 10, "random_state": 0} | options)
        .fit(X, Y)
        .predict(X)
    )


def test_pickle_threads_and_fork_agree():
    expected, before = predictions(), threadpool_info()
    model = Regressor(max_iter=5).fit(X, Y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(predictions, range(3))), [expected] * 3)
    assert threadpool_info() == before
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(predictions).get(120), expected)


def test_a_parallel_search_does_not_oversubscribe():
    def threads(*_):
        return count_threads(None)

    search = GridSearchCV(
        Regressor(max_iter=3), {"alpha": [0.1, "bayes"]}, scoring=threads, cv=2, n_jobs=2
    )
    assert search.fit(X, Y).best_score_ <= max(1, multiprocessing.cpu_count() // 2)


def test_a_memory_mapped_table_is_not_copied(tmp_path, monkeypatch):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (400_000, 100))
    mapped[:] = np.random.default_rng(0).random(mapped.shape, np.float32)
    y, model = mapped[:, 0] * 2.0, Regressor((3,), alpha=0.01, max_iter=2, random_state=0)
    model.fit(mapped[:500], y[:500])
    monkeypatch.setattr(rows, "RESIDENT_BYTES", 1 << 20)
    tracemalloc.start()
    model.fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * mapped.nbytes
    assert model.score(mapped[:1000], y[:1000]) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_gives_the_same_result_even_when_a_worker_is_lost(run, frame):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    long = {"n_members": 8, "max_iter": 300, "tol": 0}
    expected = predictions(n_restarts=2)
    with LocalCluster(**options) as cluster, Client(cluster) as client:

        def lose_a_busy_worker():
            while sum(map(len, client.processing().values())) < 4:
                time.sleep(0.01)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)

        with parallel_config(backend="dask"):
            assert_array_equal(predictions(n_restarts=2), expected)
            (killer := threading.Thread(target=lose_a_busy_worker, daemon=True)).start()
            survived = predictions(**long)
        assert not killer.is_alive()
        assert_array_equal(survived, predictions(**long))

        frame.to_csv("t.csv", index=False)
        np.save("a.npy", np.arange(900).reshape(30, 30))
        for name, where in (("there", ("--scheduler", cluster.scheduler_address)), ("here", ())):
            assert (
                run("fit", "t.csv", "-t", "y", "-o", f"{name}.npz", "--no-score", *where).code == 0
            )
            assert run("compress", "a.npy", "-o", f"{name}.gsi", *where).code == 0
    for suffix in ("npz", "gsi"):
        assert Path(f"there.{suffix}").read_bytes() == Path(f"here.{suffix}").read_bytes()
