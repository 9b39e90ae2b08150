"""Running the parts of a fit side by side, within one allowance of time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import Workers, count_threads, serial_blas, workers

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Cores:
    n_jobs: int  # for joblib
    abreast: int
    threads_each: int
    is_remote: bool = False


def share_cores(n_jobs: int | None, n_tasks: int) -> Cores:
    """Our own threads, unless the user has configured another joblib backend, such as Dask."""
    from joblib import effective_n_jobs
    from joblib.parallel import get_active_backend

    backend, configured = get_active_backend(prefer="threads")
    if not getattr(backend, "uses_threads", False):
        n_jobs = n_jobs or configured or -1
        return Cores(n_jobs, effective_n_jobs(n_jobs), 1, True)
    threads = count_threads(n_jobs)
    return Cores(abreast := min(threads, n_tasks), abreast, threads // abreast)


def _run_remotely(function: Callable[[Item, "Executor"], Result], item: Item, end: float) -> Result:
    with serial_blas:
        return function(item, Executor(deadline=end))


@dataclass(frozen=True)
class Executor:
    monitor: Monitor = field(default_factory=Monitor)
    workers: Workers = field(default_factory=Workers)
    cores: Cores = Cores(1, 1, 1)
    deadline: float = math.inf  # by time.time(), which other machines share
    progress: float = 0.0  # the part of the progress bar that the work in hand stands for
    cut_short: set[bool] = field(default_factory=set)  # not empty once any part was told to stop

    @property
    def must_stop(self) -> bool:
        if is_late := self.monitor.interrupted or time.time() >= self.deadline:
            self.cut_short.add(True)
        return is_late

    def part(self, time_fraction: float, progress_fraction: float) -> "Executor":
        """For a step that may use these fractions of the time left and of the progress."""
        deadline = time.time() + time_fraction * (self.deadline - time.time())
        return replace(self, deadline=deadline, progress=progress_fraction * self.progress)

    def map(
        self,
        function: Callable[[Item, "Executor"], Result],
        items: Sequence[Item],
        is_shared: bool = True,
    ) -> list[Result]:
        """Call `function(item, executor)` for each item. On a cluster both must pickle.

        The time left is shared among the items, or else it is first come, first served.
        """
        if self.cores.is_remote and len(items) > 1:
            from joblib import Parallel, delayed

            calls = (delayed(_run_remotely)(function, item, self.deadline) for item in items)
            return list(Parallel(self.cores.n_jobs, batch_size=1)(calls))

        def run(index: int) -> Any:
            # Each round of items takes its part of the time left, or the last would get none.
            rounds = -((index - len(items)) // self.cores.abreast) if is_shared else 1
            try:
                return function(items[index], self.part(1 / rounds, 1 / len(items)))
            except BaseException:
                self.monitor.interrupted = True  # or other threads would train on, for nobody
                raise

        return self.workers.map(run, range(len(items)))


@contextmanager
def executing(n_jobs: int | None, max_time: float | None, monitor: Monitor) -> Iterator[Executor]:
    deadline, cores = time.time() + (max_time or math.inf), share_cores(n_jobs, 1 << 20)
    with workers(1 if cores.is_remote else cores.abreast) as pool:
        try:
            yield Executor(monitor, pool, cores, deadline, 1.0)
        except BaseException:
            monitor.interrupted = True
            raise
