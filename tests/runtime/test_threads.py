import os
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from goodshape.runtime.executor import Executor, executing
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import count_threads, workers

PATIENCE = 20  # seconds; only a broken pool waits so long


def threads_of(n_jobs):
    with executing(n_jobs, None, Monitor()) as executor:
        return executor.cores.abreast


@pytest.mark.parametrize("count", [1, 2, 5])
def test_nested_maps_keep_their_order(count):
    def tree(path):
        return path if len(path) == 3 else pool.map(tree, [path + digit for digit in "012"])

    with workers(count) as pool:
        assert tree("") == [[[a + b + c for c in "012"] for b in "012"] for a in "012"]


def test_idle_threads_help_with_an_inner_map():
    barrier = threading.Barrier(3, timeout=PATIENCE)
    with workers(3) as pool:
        places = pool.map(lambda n: pool.map(lambda _: barrier.wait(), range(n)), [0, 3])
    assert sorted(places[1]) == [0, 1, 2]


@pytest.mark.parametrize("count", [1, 3])
def test_an_inner_error_reaches_the_caller_and_leaves_no_thread(count):
    before = set(threading.enumerate())
    with workers(count) as pool:
        with pytest.raises(ZeroDivisionError):
            pool.map(lambda a: pool.map(lambda b: 1 / (a + b - 5), range(4)), range(4))
        assert pool.map(abs, [-1, -2, -3]) == [1, 2, 3]
    assert set(threading.enumerate()) <= before


def test_an_error_tells_the_other_parts_to_stop():
    executor = Executor()
    assert not executor.must_stop
    with pytest.raises(ZeroDivisionError):
        executor.map(lambda item, _: 1 / item, [1, 0])
    assert executor.must_stop


def test_blas_is_serial_inside_and_restored_outside():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        with workers(2):
            with workers(1):
                assert counts() == {1}
            assert counts() == {1}
        assert counts() == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_n_jobs_obeys_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert [threads_of(n_jobs) for n_jobs in (None, -1, -2, 3)] == [1, 1, 1, 3]
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("configured", [1, 3, -1])
@pytest.mark.parametrize("backend", [{}, {"backend": "threading"}], ids=["default", "threading"])
def test_n_jobs_obeys_joblib(configured, backend):
    expected = joblib.effective_n_jobs(configured)
    with joblib.parallel_config(n_jobs=configured, **backend):
        assert count_threads(None) == threads_of(None) == expected
        assert threads_of(2) == 2


@pytest.mark.parametrize("configured", [1, 3])
def test_n_jobs_obeys_a_backend_of_processes(configured):
    with joblib.parallel_config("loky", n_jobs=configured):
        assert threads_of(None) == configured


def test_n_jobs_obeys_a_limit_on_blas():
    with threadpool_limits(1):
        assert threads_of(None) == 1
