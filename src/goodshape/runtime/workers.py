"""Sharing the cores between our threads and BLAS's."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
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
    """`n_jobs` as joblib reads it, or as `joblib.parallel_config` has set it.

    Without either it is as many threads as BLAS may use: every core that this process may run on,
    unless `OMP_NUM_THREADS` or an outer parallel search has said fewer.
    """
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import cpu_count
    from joblib.parallel import get_active_backend

    cores, n_jobs = cpu_count(), n_jobs or get_active_backend()[1]
    if n_jobs is None:
        return int(min([cores, *(library.num_threads for library in _blas().lib_controllers)]))
    return int(n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs))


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


@dataclass(eq=False)
class _Batch:
    function: Callable[[Any], Any]
    items: Sequence[Any]
    taken: int = 0
    running: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    error: BaseException | None = None

    @property
    def is_open(self) -> bool:
        return self.taken < len(self.items) and self.error is None


class Workers:
    """Maps a function over items on a fixed number of threads, the caller's among them.

    The function may call `map` itself. A thread that has to wait helps with a map that began after
    its own, so no core is idle while one long task still has parts to hand out.
    """

    def __init__(self, count: int = 1) -> None:
        self._count, self._is_closed = count, False
        self._batches: list[_Batch] = []
        self._changed = threading.Condition()

    def _serve(self, first: _Batch | None = None) -> None:
        """Run items until `first` is done, or without one until the workers are closed."""
        while True:
            with self._changed:
                while True:
                    if self._is_closed or (first and not (first.is_open or first.running)):
                        return
                    later = self._batches[self._batches.index(first) if first else 0 :]
                    if batch := next((each for each in later if each.is_open), None):
                        break
                    self._changed.wait()
                index, batch.taken, batch.running = batch.taken, batch.taken + 1, batch.running + 1
            try:
                batch.results[index] = batch.function(batch.items[index])
            except BaseException as error:
                batch.error = error
                if isinstance(error, KeyboardInterrupt):
                    raise
            finally:
                with self._changed:
                    batch.running -= 1
                    self._changed.notify_all()

    def _close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._count == 1 or len(items) < 2:
            return [function(item) for item in items]
        batch = _Batch(function, items)
        with self._changed:
            self._batches.append(batch)
            self._changed.notify_all()
        try:
            self._serve(batch)
        finally:
            with self._changed:
                self._batches.remove(batch)
        if len(batch.results) < len(items):
            raise batch.error or RuntimeError("The workers were closed.")
        return [batch.results[index] for index in range(len(items))]


@contextmanager
def workers(count: int) -> Iterator[Workers]:
    """Threads that end with the block, so that none is left to be lost in a fork."""
    pool = Workers(count)
    threads = [threading.Thread(target=pool._serve) for _ in range(count - 1)]
    with serial_blas:
        try:
            for thread in threads:
                thread.start()
            yield pool
        finally:
            pool._close()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
