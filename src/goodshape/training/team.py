"""Running many trainings side by side, within one allowance of time."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import count_threads
from goodshape.training.member import Job, Member
from goodshape.training.settings import Settings


@dataclass(frozen=True)
class Cores:
    n_jobs: int  # for joblib
    abreast: int
    threads_each: int


def share_cores(n_jobs: int | None, n_tasks: int, threads: int | None = None) -> Cores:
    """Our own threads, unless the user has configured another joblib backend, such as Dask."""
    from joblib import effective_n_jobs
    from joblib.parallel import get_active_backend

    if not getattr(get_active_backend(prefer="threads")[0], "uses_threads", False):
        return Cores(n_jobs or -1, effective_n_jobs(n_jobs or -1), 1)
    threads = threads or count_threads(n_jobs)
    return Cores(abreast := min(threads, n_tasks), abreast, threads // abreast)


@dataclass(frozen=True)
class Team:
    monitor: Monitor
    n_jobs: int | None
    threads: int
    deadline: float = math.inf

    @classmethod
    def of(cls, settings: Settings, monitor: Monitor | None) -> "Team":
        deadline = time.time() + (settings.max_time or math.inf)
        return cls(monitor or Monitor(), settings.n_jobs, count_threads(settings.n_jobs), deadline)

    def with_share_of_time(self, share: float) -> "Team":
        return replace(self, deadline=time.time() + share * (self.deadline - time.time()))

    @property
    def must_stop(self) -> bool:
        return self.monitor.interrupted or time.time() >= self.deadline

    def _train(
        self, job: Job, share: float, rounds_left: int, threads: int, needed: bool
    ) -> Member | None:
        if self.must_stop and not needed:
            return None
        # Each round takes its part of the time that is left, or the last would get none.
        deadline = self.with_share_of_time(1 / rounds_left).deadline
        return job.train(self.monitor, share, deadline, threads)

    def train(self, jobs: Sequence[Job], share: float = 1.0) -> list[Member | None]:
        """Each job's member, or None if it was too late to begin. The first always begins."""
        threads = self.threads
        if len(jobs) == 1:
            return [self._train(jobs[0], share, 1, threads, True)]
        from joblib import Parallel, delayed

        cores = share_cores(self.n_jobs, len(jobs), threads)
        abreast, each = cores.abreast, cores.threads_each
        calls = (
            delayed(self._train)(
                job, share / len(jobs), -((i - len(jobs)) // abreast), each, i == 0
            )
            for i, job in enumerate(jobs)
        )
        try:
            return list(Parallel(cores.n_jobs, prefer="threads", batch_size=1)(calls))
        except BaseException:
            self.monitor.interrupted = True  # or threads would train on, for nobody
            raise
