"""Running a system through time, and carrying its sensitivities along.

Runs go side by side as lanes, so arrays are (steps, rows, lanes). With S = ∂x/∂θ, a step gives

    ∂f/∂θ (total) = ∂f/∂θ + (∂f/∂x) S,

and the new S is shifted and corrected as the state is (Williams and Zipser 1989).
"""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.system import Dynamics
from goodshape.network.architecture import ACTIVATION, FAN_IN, OFFSET, TARGET, WIDTH
from goodshape.network.kernels import activate, backward, forward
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
def _folded(system: Dynamics) -> tuple[Array, Array]:
    """With the whitening folded in: (regressors, hidden units and then new states), which gives
    the units' sums and the linear path at once, and (new states, hidden units)."""
    (n_new, size), has_network = system.base.shape, len(system.plan) > 0
    width, fan_in = (system.plan[0, WIDTH], system.plan[0, FAN_IN]) if has_network else (0, 1)
    first, last = np.zeros((size, width + n_new)), np.zeros((n_new, width))
    for j in range(width):
        first[size - 1, j] = system.weights[(j + 1) * fan_in - 1]
        for q in range(fan_in - 1):
            for k in range(size):
                first[k, j] += system.weights[j * fan_in + q] * system.whitening[q, k]
    for o in range(n_new):
        for k in range(size):
            for q in range(size):
                first[k, width + o] += system.linear[o, q] * system.whitening[q, k]
            first[k, width + o] = system.base[o, k] + system.scales[o] * first[k, width + o]
        if has_network and system.plan[1, FAN_IN] > width:  # the outputs have biases
            bias = system.weights[system.plan[1, OFFSET] + o * (width + 1) + width]
            first[size - 1, width + o] += system.scales[o] * bias
        for j in range(width):
            last[o, j] = (
                system.scales[o]
                * system.weights[system.plan[1, OFFSET] + o * system.plan[1, FAN_IN] + j]
            )
    return first, last


@kernel
def simulate(
    system: Dynamics,
    states: Array,
    inputs: Array,
    measured: Array,
    corrections: Array,
    outputs: Array,
    regressors: Array,
    trajectory: Array,
) -> None:
    """Advance (states, lanes) through the lagged `inputs`, and fill `outputs` with each step's f.

    `corrections` picks each step's gain. `regressors` and `trajectory` get r and the corrected
    state, for as many steps as they have room for.
    """
    (n_states, n_lanes), (n_new, size) = states.shape, system.base.shape
    first, last = _folded(system)
    low, high, gains, sources = system.bounds[0], system.bounds[1], system.gains, system.sources
    width, kind = last.shape[1], system.plan[0, ACTIVATION] if len(system.plan) else 0
    r = np.ones((n_lanes, size))
    hidden, units = np.empty(n_lanes * width), np.empty(n_lanes * width)
    for t in range(len(inputs)):
        for i in range(n_lanes):
            for k in range(size - 1):
                r[i, k] = states[k, i] if k < n_states else inputs[t, k - n_states, i]
            for j in range(width + n_new):
                total = 0.0
                for k in range(size):
                    total += first[k, j] * r[i, k]
                if j < width:
                    hidden[i * width + j] = total
                else:
                    states[j - width, i] = total
        if width:
            activate(kind, hidden, units)
        for i in range(n_lanes):
            for k in range(n_new):
                f = states[k, i]
                for j in range(width):
                    f += last[k, j] * units[i * width + j]
                states[k, i] = outputs[t, k, i] = (
                    (f if f < high[k] else high[k]) if f > low[k] else low[k]
                )
            for k in range(n_new, n_states):
                states[k, i] = r[i, sources[k - n_new]]
            for o in range(measured.shape[1] if corrections[t, i] != FREE else 0):
                innovation = measured[t, o, i] - outputs[t, o, i]
                for k in range(n_states if innovation == innovation else 0):
                    states[k, i] += gains[corrections[t, i], k, o] * innovation
            for k in range(size if t < len(regressors) else 0):
                regressors[t, k, i] = r[i, k]
            for k in range(n_states if t < len(trajectory) else 0):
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
    regressors: Array,
    scores: Array,
    jacobian: Array,
) -> None:
    """For each cell with a score, by lane, step and output: a row of score × ∂f/∂θ."""
    (n_steps, size, n_lanes), n_states = regressors.shape, len(system.start)
    n_new, n_outputs, n_weights = len(system.base), measured.shape[1], jacobian.shape[1]
    n_linear, row = n_new * size, 0
    r = np.zeros((size, _BLOCK))
    z, by_states = np.empty((size, _BLOCK)), np.empty((n_new, n_states, _BLOCK))
    by_weights = np.empty((n_new, n_weights - n_linear, _BLOCK))
    s, new = np.empty((n_states, n_weights)), np.empty((n_new, n_weights))
    for i in range(n_lanes):
        s[:] = 0.0
        for first in range(0, n_steps, _BLOCK):
            count = min(_BLOCK, n_steps - first)
            for t in range(count):
                for k in range(size):
                    r[k, t] = regressors[first + t, k, i]
            _times(system.whitening, r, z)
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
