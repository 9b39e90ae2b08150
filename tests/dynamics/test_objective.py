from dataclasses import replace

import numpy as np
import pytest
from lazy import torch
from numpy.testing import assert_allclose

from goodshape.dynamics.arx import first_system
from goodshape.dynamics.candidates import SATURATING, SMOOTH, Candidate
from goodshape.dynamics.member import with_network
from goodshape.dynamics.objective import SimulationError
from goodshape.dynamics.observer import kalman_gains
from goodshape.dynamics.runs import Batch, Records, Run, correlation_time
from goodshape.dynamics.system import Lags
from goodshape.likelihoods.gaussian import Gaussian

RUNS = [Run(0, 5, 3, 60), Run(70, 72, 72, 81), Run(90, 150, 90, 150)]
PRECISION = np.array([1.0, 3.0])


def problem(candidate):
    rng = np.random.default_rng(0)
    u, y = rng.normal(size=(2, 150, 2))
    y[rng.random(y.shape) < 0.2] = np.nan
    records = Records(u, y, np.array([0, 70, 150]))
    system = with_network(first_system(records, records.stretches, candidate), candidate, rng)
    weights = system.weights + rng.normal(0, 0.05, len(system.weights))
    system = replace(system, weights=weights, bounds=system.bounds.clip(-0.5, 0.6))
    batch = Batch.of(records, candidate.lags, RUNS)
    return SimulationError(system, batch, Gaussian(PRECISION), np.full(len(weights), 0.1))


def residuals(objective, weights):
    """The equations of `system.py`, one row at a time."""
    system, records = objective.system, objective.batch.records
    lags, found, t = system.lags, [], torch.tensor
    linear, rest = (
        weights[: system.base.size].reshape(system.base.shape),
        weights[system.base.size :],
    )
    for run in RUNS:
        state, count, first = t(system.start), 0, 70 * (run.start >= 70)
        for row in range(run.start, run.stop):
            delays = [
                (lag + dead, k)
                for lag in range(lags.inputs)
                for k, dead in enumerate(lags.dead_times)
            ]
            r = torch.cat(
                [state, t([records.inputs[max(first, row - d), k] for d, k in delays] + [1.0])]
            )
            z = t(system.whitening) @ r
            learnt = linear @ z
            if network := system.network:
                hidden, out = network.layers(rest)
                unit = torch.tanh if network.activations[0] == "tanh" else torch.nn.functional.silu
                learnt = learnt + out @ unit(hidden[:, :-1] @ z[: network.sizes[0]] + hidden[:, -1])
            f = (t(system.base) @ r + t(system.scales) * learnt).clamp(*t(system.bounds))
            past = torch.cat([state[:2], state[len(f) :]])
            state, known = torch.cat([f, past[:-2]]), np.isfinite(records.outputs[row])
            errors = (f[:2] - t(np.nan_to_num(records.outputs[row]))) * t(known)
            if row < run.free and known.any():
                state = state - t(system.gains[min(count, len(system.gains) - 1)]) @ errors
                count += 1
            if row >= run.scored:
                found.append((errors * t(PRECISION).sqrt())[known])
    return torch.cat(found) / len(torch.cat(found)) ** 0.5


@pytest.mark.parametrize(
    "candidate",
    [
        Candidate(Lags(1, 1, (0, 0), 2)),
        Candidate(Lags(3, 2, (0, 4), 2), shape=SATURATING),
        Candidate(Lags(2, 1, (1, 0), 2, n_hidden=3), True, SMOOTH),
    ],
)
def test_the_sensitivities_match_autodiff(candidate):
    objective = problem(candidate)
    weights = torch.tensor(start := objective.system.weights)
    expected = residuals(objective, weights).numpy()
    jacobian = torch.func.jacfwd(lambda w: residuals(objective, w))(weights).numpy()
    value, gradient = objective.value_and_gradient(start)
    assert_allclose(value, (expected @ expected + 0.1 * start @ start) / 2)
    assert_allclose(gradient, expected @ jacobian + 0.1 * start, atol=1e-10)
    assert_allclose(objective.linearise(start).matrix, jacobian.T @ jacobian, atol=1e-10)


def test_the_gains_are_the_kalman_filters():
    system = problem(Candidate(Lags(2, 1, (0, 0), 2))).system
    transition, covariance = np.random.default_rng(0).normal(0, 0.5, (4, 4)), np.eye(4)
    noise = np.diag(system.scales**2)
    for gain in kalman_gains(system, transition, covariance, 0.3):
        covariance = transition @ covariance @ transition.T + np.pad(0.3 * noise, (0, 2))
        expected = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + noise)
        covariance = covariance - expected @ covariance[:2]
        assert_allclose(gain, expected, atol=1e-9)


def test_the_correlation_time_of_an_autoregression():
    from scipy.signal import lfilter

    series = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=100_000))
    assert_allclose(correlation_time(series), (1 + 0.81) / (1 - 0.81), rtol=0.1)
