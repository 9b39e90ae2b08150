"""Gains with which measurements correct a state: a Kalman filter's, for the mean linear dynamics.

They start from ignorance of the state and settle, so one table serves both to find a run's first
state and to follow a record. One number shapes them: the process noise over the measurement noise.
"""

from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.runs import N_START, Batch, Records, Stretch, free_runs
from goodshape.dynamics.simulation import partials
from goodshape.dynamics.system import Lags, System

N_GAINS = 50
_SAMPLED_STEPS = _FOLLOWED_ROWS = 500
_RATIOS = (1e-6, 1e-3, 0.1, 10.0)


def linearised(system: System, batch: Batch) -> tuple[Array, Array]:
    """The mean of ∂x′/∂x over the batch's runs, and the second moments of x about its start."""
    lags, (n_steps, n_runs) = system.lags, batch.rows.shape
    whitened = np.empty((n_steps, lags.n_regressors, n_runs))
    trajectory = np.empty((n_steps, lags.n_states, n_runs))
    batch.simulate(system, None, whitened, trajectory)
    steps, runs = np.nonzero(batch.is_scored.any(axis=1))
    chosen = np.random.default_rng(0).integers(len(steps), size=_SAMPLED_STEPS)
    z, x = (each[steps[chosen], :, runs[chosen]] for each in (whitened, trajectory))
    dynamics, by_states = system.dynamics(), np.empty((lags.n_new, lags.n_states, len(z)))
    unused = np.empty((lags.n_new, len(dynamics.weights), len(z)))
    partials(dynamics, z.T.copy(), lags.n_states, unused, by_states)
    transition = np.vstack([by_states.mean(axis=2), np.eye(lags.n_states)[dynamics.sources]])
    return transition, (x - system.start).T @ (x - system.start) / len(x)


def kalman_gains(system: System, transition: Array, covariance: Array, ratio: float) -> Array:
    """By the square-root form, as a precise record's noise is far below the state's spread."""
    n_states, n_outputs, n_new = system.lags.n_states, system.lags.n_outputs, system.lags.n_new
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))).T
    # QR turns [[R½, 0], [P½Cᵀ, P½]] into [[S½, S½Kᵀ], [0, the corrected P½]].
    array = np.zeros((n_outputs + n_new + n_states, n_outputs + n_states))
    array[:n_outputs, :n_outputs] = np.diag(system.scales[:n_outputs])
    predicted = array[n_outputs:, n_outputs:]
    predicted[:n_new, :n_new] = np.diag(np.sqrt(ratio) * system.scales)
    gains = np.empty((N_GAINS, n_states, n_outputs))
    for gain in gains:
        predicted[n_new:] = root @ transition.T
        array[n_outputs:, :n_outputs] = predicted[:, :n_outputs]
        upper = np.asarray(np.linalg.qr(array, mode="r"))
        gain[:] = np.linalg.solve(upper[:n_outputs, :n_outputs], upper[:n_outputs, n_outputs:]).T
        root = upper[n_outputs:, n_outputs:]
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
