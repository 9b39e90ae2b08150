"""Running a system through time, and carrying its sensitivities along.

Runs go side by side as lanes, so arrays are (steps, rows, lanes). With S = ∂x/∂θ, a step gives

    ∂f/∂θ (total) = ∂f/∂θ + (∂f/∂x) S,

and the new S is shifted and corrected as the state is (Williams and Zipser 1989).
"""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.system import Dynamics
from goodshape.network.architecture import FAN_IN, TARGET, WIDTH
from goodshape.network.kernels import backward, forward
from goodshape.network.products import combine
from goodshape.network.trace import fill_jacobian
from goodshape.runtime.compiler import kernel

FREE = -1  # in place of a gain's number, where no measurement corrects the state
_BLOCK = 48  # steps whose derivatives are found together
# As literals, these would each compile another copy of the kernel that takes them.
_ONE: Any = np.int64(1)
_NO: Any = np.False_


@kernel
def _times(matrix: Array, columns: Array, out: Array) -> None:
    m, k = matrix.shape
    combine(
        out.reshape(-1), matrix.reshape(-1), columns.reshape(-1), m, k, out.shape[1], k, _ONE, _NO
    )


@kernel
def _count_units(plan: Array) -> int:
    return int(plan[-1, TARGET] + plan[-1, WIDTH]) if len(plan) else 0


@kernel
def simulate(
    system: Dynamics,
    states: Array,
    inputs: Array,
    measured: Array,
    corrections: Array,
    outputs: Array,
    whitened: Array,
    trajectory: Array,
) -> None:
    """Advance (states, lanes) through the lagged `inputs`, and fill `outputs` with each step's f.

    `corrections` picks each step's gain. `whitened` and `trajectory` get z and the corrected state,
    for as many steps as they have room for.
    """
    (n_states, n_lanes), (n_new, size) = states.shape, system.base.shape
    n_units, n_outputs = _count_units(system.plan), measured.shape[1]
    r, z, both = np.ones((size, n_lanes)), np.empty((size, n_lanes)), np.empty((2 * n_new, n_lanes))
    units, slopes = np.empty((n_units, n_lanes)), np.empty((n_units, n_lanes))
    based, learnt = both[:n_new], both[n_new:]
    for t in range(len(inputs)):
        for k in range(size - 1):
            for i in range(n_lanes):
                r[k, i] = states[k, i] if k < n_states else inputs[t, k - n_states, i]
        _times(system.whitening, r, z)
        _times(system.base, r, based)
        _times(system.linear, z, learnt)
        if n_units:
            for k in range(system.plan[0, FAN_IN] - 1):
                for i in range(n_lanes):
                    units[k, i] = z[k, i]
            forward(system.plan, 0.0, system.weights, units, slopes)
            for k in range(n_new):
                for i in range(n_lanes):
                    learnt[k, i] += units[n_units - n_new + k, i]
        for k in range(n_new):
            low, high = system.bounds[0, k], system.bounds[1, k]
            for i in range(n_lanes):
                f = based[k, i] + system.scales[k] * learnt[k, i]
                states[k, i] = outputs[t, k, i] = (f if f < high else high) if f > low else low
        for k in range(n_new, n_states):
            for i in range(n_lanes):
                states[k, i] = r[system.sources[k - n_new], i]
        for i in range(n_lanes):
            if corrections[t, i] != FREE:
                for o in range(n_outputs):
                    innovation = measured[t, o, i] - outputs[t, o, i]
                    if innovation == innovation:
                        for k in range(n_states):
                            states[k, i] += system.gains[corrections[t, i], k, o] * innovation
        for k in range(size if t < len(whitened) else 0):
            for i in range(n_lanes):
                whitened[t, k, i] = z[k, i]
        for k in range(n_states if t < len(trajectory) else 0):
            for i in range(n_lanes):
                trajectory[t, k, i] = states[k, i]


@kernel
def partials(
    system: Dynamics, z: Array, n_states: int, by_weights: Array, by_states: Array
) -> None:
    """At (regressors, steps), set ∂(L z + net)/∂θ for the net as (new, its weights, steps), and
    ∂f/∂x before the clip as (new, states, steps)."""
    (size, n), n_new, n_units = z.shape, len(system.base), _count_units(system.plan)
    units, slopes, deltas = np.empty((n_units, n)), np.empty((n_units, n)), np.empty((n_units, n))
    by_z, n_read = np.empty((size, n)), system.plan[0, FAN_IN] - 1 if n_units else 0
    if n_units:
        for k in range(n_read):
            for t in range(n):
                units[k, t] = z[k, t]
        forward(system.plan, 0.0, system.weights, units, slopes)
    for o in range(n_new):
        for k in range(size):
            for t in range(n):
                by_z[k, t] = system.linear[o, k]
        if n_units:
            for k in range(n_new):
                for t in range(n):
                    deltas[n_units - n_new + k, t] = 1.0 if k == o else 0.0
            backward(system.plan, 0.0, system.weights, units, slopes, deltas, _NO)
            fill_jacobian(system.plan, units, deltas, by_weights[o])
            first, width = deltas[system.plan[0, TARGET] :].reshape(-1), system.plan[0, WIDTH]
            combine(
                by_z.reshape(-1), system.weights, first, n_read, width, n, _ONE, n_read + 1, not _NO
            )
        by_state, whitening = by_states[o], system.whitening.reshape(-1)
        combine(
            by_state.reshape(-1), whitening, by_z.reshape(-1), n_states, size, n, _ONE, size, _NO
        )
        for k in range(n_states):
            for t in range(n):
                by_state[k, t] = system.base[o, k] + system.scales[o] * by_state[k, t]


@kernel
def sensitivities(
    system: Dynamics,
    measured: Array,
    corrections: Array,
    outputs: Array,
    whitened: Array,
    scores: Array,
    jacobian: Array,
) -> None:
    """For each cell with a score, by lane, step and output: a row of score × ∂f/∂θ."""
    (n_steps, size, n_lanes), n_states = whitened.shape, len(system.start)
    n_new, n_outputs, n_weights = len(system.base), measured.shape[1], jacobian.shape[1]
    n_linear, row = n_new * size, 0
    z, by_states = np.zeros((size, _BLOCK)), np.empty((n_new, n_states, _BLOCK))
    by_weights = np.empty((n_new, n_weights - n_linear, _BLOCK))
    s, new = np.empty((n_states, n_weights)), np.empty((n_new, n_weights))
    for i in range(n_lanes):
        s[:] = 0.0
        for first in range(0, n_steps, _BLOCK):
            count = min(_BLOCK, n_steps - first)
            for t in range(count):
                for k in range(size):
                    z[k, t] = whitened[first + t, k, i]
            partials(system, z, n_states, by_weights, by_states)
            for t in range(count):
                for o in range(n_new):
                    for p in range(n_weights):
                        new[o, p] = 0.0
                    if system.bounds[0, o] < outputs[first + t, o, i] < system.bounds[1, o]:
                        scale = system.scales[o]
                        for k in range(size):
                            new[o, o * size + k] = scale * z[k, t]
                        for p in range(n_weights - n_linear):
                            new[o, n_linear + p] = scale * by_weights[o, p, t]
                        for k in range(n_states):
                            slope = by_states[o, k, t]
                            for p in range(n_weights):
                                new[o, p] += slope * s[k, p]
                for k in range(n_states - 1, n_new - 1, -1):
                    source = system.sources[k - n_new]
                    for p in range(n_weights):
                        s[k, p] = s[source, p]
                for k in range(n_new):
                    for p in range(n_weights):
                        s[k, p] = new[k, p]
                for o in range(n_outputs):
                    score = scores[first + t, o, i]
                    if score > 0:
                        for p in range(n_weights):
                            jacobian[row, p] = score * new[o, p]
                        row += 1
                    number = corrections[first + t, i]
                    if number != FREE and not np.isnan(measured[first + t, o, i]):
                        for k in range(n_states):
                            gain = system.gains[number, k, o]
                            for p in range(n_weights):
                                s[k, p] -= gain * new[o, p]
