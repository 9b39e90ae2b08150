"""Gains with which measurements correct a state: a Kalman filter's, for the mean linear dynamics.

They start from ignorance of the state and settle, so one table serves both to find a run's first
state and to follow a record. One number shapes them: the process noise over the measurement noise.
"""

import math
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.runs import N_START, Batch, Records, Stretch, free_runs
from goodshape.dynamics.simulation import partials
from goodshape.dynamics.system import Lags, System
from goodshape.runtime.compiler import kernel

N_GAINS = 50
_SAMPLED_STEPS = _FOLLOWED_ROWS = 500
_RATIOS = (1e-6, 1e-3, 0.1, 10.0)


def linearised(system: System, batch: Batch) -> tuple[Array, Array]:
    """The mean of ∂x′/∂x over the batch's runs, and the second moments of x about its start."""
    lags, (n_steps, n_runs) = system.lags, batch.rows.shape
    regressors = np.empty((n_steps, lags.n_regressors, n_runs))
    trajectory = np.empty((n_steps, lags.n_states, n_runs))
    batch.simulate(system, None, regressors, trajectory)
    steps, runs = np.nonzero(batch.is_scored.any(axis=1))
    chosen = np.random.default_rng(0).integers(len(steps), size=_SAMPLED_STEPS)
    r, x = (each[steps[chosen], :, runs[chosen]] for each in (regressors, trajectory))
    dynamics, by_states = system.dynamics(), np.empty((lags.n_new, lags.n_states, len(r)))
    unused = np.empty((lags.n_new, len(dynamics.weights), len(r)))
    partials(dynamics, system.whitening @ r.T, lags.n_states, unused, by_states)
    transition = np.vstack([by_states.mean(axis=2), np.eye(lags.n_states)[dynamics.sources]])
    return transition, (x - system.start).T @ (x - system.start) / len(x)


@kernel
def _triangularise(array: Array, upper: Array) -> None:
    """Set the R of `array` = QR, by modified Gram–Schmidt."""
    n_rows, n = array.shape
    for j in range(n):
        for k in range(n):
            total = 0.0
            for i in range(n_rows if k >= j else 0):
                total += array[i, j] * array[i, k]
            upper[j, k] = total
        square = upper[j, j] + 1e-280
        for k in range(j, n):
            for i in range(n_rows if k > j else 0):
                array[i, k] -= upper[j, k] / square * array[i, j]
            upper[j, k] /= math.sqrt(square)


@kernel
def _filter(transition: Array, root: Array, process: Array, noise: Array, gains: Array) -> None:
    """QR turns [[R½, 0], [P½Cᵀ, P½]] into [[S½, S½Kᵀ], [0, the corrected P½]]."""
    (_, n, m), n_new = gains.shape, len(process)
    array, upper = np.empty((m + n_new + n, m + n)), np.empty((m + n, m + n))
    for gain in gains:
        array[:] = 0.0
        for k in range(n):
            for i in range(n):
                for j in range(n):
                    array[m + n_new + i, m + k] += root[i, j] * transition[k, j]
            if k < n_new:
                array[m + k, m + k] = process[k]
        for o in range(m):
            array[o, o] = noise[o]
            for i in range(m, len(array)):
                array[i, o] = array[i, m + o]
        _triangularise(array, upper)
        for k in range(n):
            for o in range(m - 1, -1, -1):
                total = upper[o, m + k]
                for later in range(o + 1, m):
                    total -= upper[o, later] * gain[k, later]
                gain[k, o] = total / upper[o, o]
            for j in range(n):
                root[k, j] = upper[m + k, m + j]


def kalman_gains(system: System, transition: Array, covariance: Array, ratio: float) -> Array:
    """By the square-root form, as a precise record's noise is far below the state's spread."""
    values, vectors = np.linalg.eigh(covariance)
    root = np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
    gains = np.empty((N_GAINS, system.lags.n_states, system.lags.n_outputs))
    _filter(transition, root, math.sqrt(ratio) * system.scales, system.scales, gains)
    return gains


def with_best_gains(system: System, followed: Batch, judge: Batch) -> System:
    """The gains with the least error on the `judge`, for the dynamics along `followed`."""
    moments = linearised(system, followed)
    systems = [system, *(replace(system, gains=kalman_gains(system, *moments, r)) for r in _RATIOS)]
    return min(
        (each for each in systems if np.isfinite(each.gains).all()),
        key=lambda each: np.log(judge.mean_squares(judge.simulate(each))).sum(),
    )


def following(records: Records, lags: Lags, stretches: list[Stretch]) -> Batch:
    """Runs that every measurement corrects, so that their errors are those of one step."""
    runs = free_runs(stretches, N_START, _FOLLOWED_ROWS)
    return Batch.of(records, lags, (run._replace(free=run.stop) for run in runs))
