"""Sharing the cores between our threads and BLAS's."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

import goodshape.runtime.blas  # noqa: F401  (loads the library that is controlled here)

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def count_threads(n_jobs: int | None) -> int:
    """`n_jobs` as joblib reads it, but None is as many threads as BLAS may use.

    That is every core, unless `OMP_NUM_THREADS` or an outer parallel search has said fewer.
    """
    cores = os.cpu_count() or 1
    if n_jobs is None:
        return int(min((library.num_threads for library in _blas().lib_controllers), default=cores))
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


class _SerialBlas:
    """Holds BLAS to one thread. The limit is process-wide, so the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
                # Otherwise only this thread could lift it, and another may be the last.
                OpenBLASController.clear_controlling_thread()
            self._users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


serial_blas = _SerialBlas()


class Workers:
    """Maps a function over items on a fixed number of threads, the caller's among them."""

    def __init__(self, pool: ThreadPoolExecutor | None = None, count: int = 1) -> None:
        self._pool, self._count = pool, count

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._pool is None or len(items) < 2:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        queue = enumerate(items)

        def work() -> None:
            for index, item in queue:
                results[index] = function(item)

        helpers = [self._pool.submit(work) for _ in range(min(self._count, len(items)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        return results


@contextmanager
def workers(count: int) -> Iterator[Workers]:
    """Threads that end with the block, so that none is left to be lost in a fork."""
    with serial_blas:
        if count == 1:
            yield Workers()
        else:
            with ThreadPoolExecutor(count - 1) as pool:
                yield Workers(pool, count)
