"""One system's outputs for whole records: running freely, or some steps ahead of measurements."""

from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.runs import Batch, Records, Run
from goodshape.dynamics.system import System

_LANE_STEPS = 1 << 14  # in one batch of predictions ahead


def at_rest(system: System, inputs: Array, n_steps: int) -> Array:
    """The (states, 1) after one row of `inputs` has been held for so long."""
    states = system.start[:, None].copy()
    if n_steps:
        unmeasured = np.full((n_steps, system.lags.n_outputs), np.nan)
        held = Records(np.tile(inputs, (n_steps, 1)), unmeasured, np.array([0, n_steps]))
        Batch.of(held, system.lags, [Run(0, 0, 0, n_steps)]).simulate(system, states=states)
    return states


def _first_state(system: System, record: Batch, settling_steps: int) -> Array:
    """Measurements in the first row find the state by themselves."""
    is_measured = not np.isnan(record.measured[0]).all()
    return at_rest(
        system, record.records.inputs[record.rows[0, 0]], 0 if is_measured else settling_steps
    )


def run_freely(system: System, record: Batch, settling_steps: int) -> Array:
    """(rows, outputs) for a batch of one run."""
    states = _first_state(system, record, settling_steps)
    return record.simulate(system, states=states)[:, : system.lags.n_outputs, 0]


def run_ahead(
    system: System, gains: Array, record: Batch, settling_steps: int, horizon: int
) -> Array:
    """Each row from the measurements up to `horizon` rows before it."""
    system, first, n_rows = replace(system, gains=gains), int(record.rows[0, 0]), len(record.rows)
    lags, horizon = system.lags, min(horizon, n_rows)
    states = np.empty((n_rows + 1, lags.n_states, 1))
    states[0] = at_rest(system, record.records.inputs[first], settling_steps)
    record.simulate(
        system, trajectory=states[1:], states=_first_state(system, record, settling_steps)
    )
    outputs, n_starts = np.empty((n_rows, lags.n_outputs)), n_rows - horizon + 1
    for starts in np.array_split(
        np.arange(n_starts), min(n_starts, 1 + n_starts * horizon // _LANE_STEPS)
    ):
        runs = first + np.array([starts, starts, starts, starts + horizon])
        ahead = Batch(record.records, lags, runs).simulate(
            system, states=states[starts, :, 0].T.copy()
        )
        outputs[starts + horizon - 1] = ahead[-1, : lags.n_outputs].T
        if not starts[0]:
            outputs[:horizon] = ahead[:, : lags.n_outputs, 0]
    return outputs
