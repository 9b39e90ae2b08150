"""A system's start: the linear least-squares prediction of one step (ARX)."""

from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.candidates import Candidate
from goodshape.dynamics.observer import kalman_gains
from goodshape.dynamics.runs import Records, Stretch
from goodshape.dynamics.system import Lags, System

_ROUNDING = 1e-9  # of a standardised value
_HIDDEN_BOUND = 1e3


def _time_constants(records: Records, lags: Lags) -> Array:
    """Of the hidden states, at first."""
    return np.asarray(
        np.maximum(records.time_constant * np.geomspace(1.0, 0.25, lags.n_hidden), 1.5)
    )


def regressors(
    records: Records,
    lags: Lags,
    rows: Array,
) -> Array:
    """(rows, regressors) from measured outputs. Hidden states are low-pass filtered inputs."""
    from scipy.signal import lfilter

    r = np.ones((len(rows), lags.n_regressors))
    for lag, places in enumerate(lags.output_places):
        r[:, places] = records.filled_outputs[np.maximum(rows - 1 - lag, 0)]
    for k, constant in enumerate(_time_constants(records, lags)):
        column = k % records.inputs.shape[1]
        driven = lfilter([1 / constant], [1, 1 / constant - 1], records.inputs[:, column])
        r[:, lags.n_outputs + k] = driven[np.maximum(rows - 1 - lags.dead_times[column], 0)]
    r[:, lags.n_states : -1] = records.lagged_inputs(lags, rows)
    return r


def least_squares(r: Array, targets: Array) -> tuple[Array, Array]:
    """(outputs, regressors) coefficients, and each output's RMS error."""
    coefficients = np.linalg.lstsq(r, targets, rcond=_ROUNDING)[0]
    return coefficients.T, np.sqrt(((r @ coefficients - targets) ** 2).mean(axis=0)) + _ROUNDING


def _basis(candidate: Candidate) -> Array:
    """Rows that pick the regressors but the constant: the network's first, and new before old.

    An integrating system sees its older outputs less the newest, and never their level.
    """
    lags, shape = candidate.lags, candidate.shape
    ages, basis = np.zeros(lags.n_regressors - 1), np.eye(lags.n_regressors)[:-1]
    ages[lags.output_places] = np.arange(lags.outputs)[:, None]
    ages[lags.n_states :] = np.repeat(np.arange(lags.inputs), len(lags.dead_times))
    ages[lags.n_states :] += shape.depth if shape and not shape.reads_inputs else 0
    if candidate.is_integrating:
        basis[lags.output_places] -= basis[: lags.n_outputs].copy()
        ages[: lags.n_outputs] = -1
    return basis[np.argsort(ages, kind="stable")[(ages < 0).sum() :]]


def _whitening(r: Array, basis: Array, floor: float) -> Array:
    """Gram–Schmidt on the basis, so that z is like a level, a slope, a curvature and so on. What is
    left of a regressor is not raised from below the `floor`."""
    mean = r.mean(axis=0)
    centred = (r - mean) @ basis.T / np.sqrt(len(r))
    upper = np.linalg.qr(np.vstack([centred, floor * np.eye(len(basis))]), mode="r")
    whitening = np.zeros((len(mean), len(mean)))
    whitening[: len(basis)] = np.linalg.solve(np.transpose(upper), basis)
    whitening[:, -1] = -whitening @ mean
    whitening[-1, -1] = 1.0
    return whitening


def first_system(records: Records, stretches: list[Stretch], candidate: Candidate) -> System:
    lags, basis = candidate.lags, _basis(candidate)
    rows, constants = records.rows_after(stretches, lags.outputs), _time_constants(records, lags)
    r, level = (
        regressors(records, lags, rows),
        candidate.is_integrating * np.eye(lags.n_outputs, lags.n_regressors),
    )
    seen = np.vstack([basis, np.eye(lags.n_regressors)[-1]])
    coefficients, errors = least_squares(r @ seen.T, records.filled_outputs[rows] - r @ level.T)
    coefficients = level + coefficients @ seen
    base = np.vstack([coefficients, np.zeros((lags.n_hidden, lags.n_regressors))])
    for k, constant in enumerate(constants):
        own, source = lags.n_outputs + k, lags.n_states + k % records.inputs.shape[1]
        base[own, [own, source]] = 1 - 1 / constant, 1 / constant
    states = r[:, : lags.n_states]
    start = states.mean(axis=0)
    hidden_bounds = np.outer([-_HIDDEN_BOUND, _HIDDEN_BOUND], np.ones(lags.n_hidden))
    system = System(
        lags,
        _whitening(r, basis, max(errors.min(), 1e-6)),
        base,
        np.concatenate([errors, 0.1 / constants]),
        np.hstack([records.bounds, hidden_bounds]),
        start,
        np.zeros((1, lags.n_states, lags.n_outputs)),
        None,
        np.zeros(base.size),
    )
    shift = np.eye(lags.n_states)[lags.output_places[:-1].ravel()]
    transition = np.vstack([base[:, : lags.n_states], shift])
    covariance = (states - start).T @ (states - start) / len(states)
    return replace(system, gains=kalman_gains(system, transition, covariance, 1.0))
