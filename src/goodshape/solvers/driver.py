"""Running one solver: the clock, the history, progress, stopping and interruption."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from goodshape.arrays import Array
from goodshape.runtime.monitor import Monitor
from goodshape.solvers.protocol import Solver, Step, StopReason

HISTORY = np.dtype([("iteration", "i8"), ("seconds", "f8"), ("loss", "f8"), ("validation", "f8")])

_BLOWN_UP = 1e4  # times the starting value
_EXACT = 1e-30


class Objective(Protocol):
    """What the driver reads of a solver's problem."""

    @property
    def loss(self) -> Any: ...

    @property
    def repulsion(self) -> Any: ...

    def mean_loss(self, weights: Array) -> float: ...

    def penalty(self, weights: Array) -> float: ...


@dataclass(frozen=True)
class Limits:
    max_iter: int
    tol: float = 0.0  # stop once `patience` iterations lower the value by less than this share
    patience: int = 10
    deadline: float = math.inf  # by time.time(), which other machines share


@dataclass(frozen=True)
class Run:
    weights: Array
    history: Array
    stop_reason: StopReason


class _Stop(Exception):
    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


@dataclass
class Driver:
    """Follows one run of a solver on `objective`."""

    objective: Objective
    limits: Limits
    monitor: Monitor
    share: float = 1.0  # of the progress bar
    validation: Objective | None = None
    # Takes the objective, the weights and the iteration, and may return an objective to go on with.
    retune: Callable[[Any, Array, int], Objective | None] | None = None

    def run(self, solver: Solver, start: Array) -> Run:
        self._began = time.perf_counter()
        self._history: list[tuple[int, float, float, float]] = []
        self._falls: list[float] = []
        self._first = self.objective.mean_loss(start) + self.objective.penalty(start)
        self._latest = self._lowest = self._best_validated = start
        self._value = self._lowest_value = self._first
        self._best_validation, self._best_iteration = math.inf, 0
        try:
            # A diverging solver overflows before the next report can say so.
            with np.errstate(all="ignore"):
                reason = solver(self.objective, start, self._report)
        except _Stop as stop:
            reason = stop.reason
        self.monitor.advance(self.share * (1 - len(self._history) / self.limits.max_iter))

        weights = self._best_validated if self._best_iteration else self._latest
        if reason == StopReason.DIVERGED or not self._is_sound(weights):
            reason = StopReason.DIVERGED
            weights = self._lowest if self._is_sound(self._lowest) else start
        return Run(weights, np.array(self._history, HISTORY), reason)

    def _is_sound(self, weights: Array) -> bool:
        """Mini-batch solvers report a mean over their steps, which may hide a bad last one."""
        worst = 3 * max(self._first, self.objective.loss.typical_value)
        return bool(np.isfinite(weights).all()) and self.objective.mean_loss(weights) <= worst

    def _report(self, step: Step) -> Objective | None:
        if not step.value <= _BLOWN_UP * max(self._first, self.objective.loss.typical_value):
            raise _Stop(StopReason.DIVERGED)
        self._latest = step.weights
        if step.value < self._lowest_value:
            self._lowest, self._lowest_value = step.weights, step.value
        changed = self._end_iteration(step) if step.ends_iteration else None
        if self.monitor.interrupted:
            raise _Stop(StopReason.INTERRUPTED)
        if time.time() >= self.limits.deadline:
            raise _Stop(StopReason.MAX_TIME)
        return changed

    def _end_iteration(self, step: Step) -> Objective | None:
        limits, iteration = self.limits, len(self._history) + 1
        validation = self.validation.mean_loss(step.weights) if self.validation else math.nan
        loss = max(0.0, step.value - self.objective.penalty(step.weights))
        self._history.append((iteration, time.perf_counter() - self._began, loss, validation))
        self.monitor.advance(self.share / limits.max_iter)

        if validation < self._best_validation:
            self._best_validation, self._best_iteration = validation, iteration
            self._best_validated = step.weights
        elif self.validation and iteration - self._best_iteration >= limits.patience:
            raise _Stop(StopReason.EARLY_STOPPING)
        if step.value <= _EXACT:
            raise _Stop(StopReason.CONVERGED)
        self._falls.append(math.log(max(self._value, _EXACT) / step.value))
        recent = self._falls[-limits.patience :]
        if limits.tol and len(recent) == limits.patience and sum(recent) < limits.tol:
            raise _Stop(StopReason.CONVERGED)
        if iteration >= limits.max_iter:
            raise _Stop(StopReason.MAX_ITER)

        self._value = step.value
        retuned = self.retune(self.objective, step.weights, iteration) if self.retune else None
        if retuned:
            if retuned.repulsion is not self.objective.repulsion:  # earlier weights had another aim
                self._best_validation = math.inf
            self.objective = retuned
            self._value = retuned.mean_loss(step.weights) + retuned.penalty(step.weights)
        return retuned
