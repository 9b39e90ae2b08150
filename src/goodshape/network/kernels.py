"""The forward and backward pass over one block of rows.

Blocks are feature-major, (units, rows), so that every inner loop runs along contiguous rows and
vectorises.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from goodshape.arrays import Array
from goodshape.network.architecture import (
    ACTIVATION,
    ACTIVATIONS,
    FAN_IN,
    OFFSET,
    SOURCE,
    TARGET,
    WIDTH,
)
from goodshape.network.products import add_dots, combine
from goodshape.runtime.compiler import kernel

IDENTITY, TANH, LOGISTIC, SILU, RELU, SINE = range(len(ACTIVATIONS))

_STRIP_VALUES = 16_000
# As literals, these would each compile another copy of the kernel that takes them.
_ONE: Any = np.int64(1)
_NO: Any = np.False_

# Numba leaves libm's functions scalar. Polynomials vectorise, and run about ten times faster.
_EXPM1_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH_SERIES = tuple(1 / k for k in range(33, 0, -2))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))
_PI_HIGH, _PI_LOW = 3.141592651605606, 1.984187159361081e-09
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # a sum with this holds round(x) + 1023 in its lowest bits


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    """2ᵏ from k + _ROUNDER, by moving its lowest bits into the exponent."""

    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), ir.DoubleType())

    return types.float64(types.float64), generate


@kernel
def _exp_parts(x: float) -> tuple[float, float]:
    """2ᵏ and p with exp(x) = 2ᵏ (1 + p). The comparisons let NaN through."""
    x = 700.0 if x > 700.0 else x
    x = -700.0 if x < -700.0 else x
    rounded = x * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    c = _EXPM1_SERIES
    # Two interleaved Horner chains, because one would wait on its own latency.
    s = r * r
    odd = ((((c[0] * s + c[2]) * s + c[4]) * s + c[6]) * s + c[8]) * s + c[10]
    even = ((((c[1] * s + c[3]) * s + c[5]) * s + c[7]) * s + c[9]) * s + c[11]
    return _power_of_two(rounded), r + s * (even + r * odd)


@kernel
def exp(x: float) -> float:
    scale, p = _exp_parts(x)
    return scale + scale * p


@kernel
def _tanh(z: float) -> float:
    scale, p = _exp_parts(2.0 * z)
    expm1 = scale * p + (scale - 1.0)
    return expm1 / (expm1 + 2.0)


@kernel
def _log1p(u: float) -> float:
    """log(1 + u) = 2 atanh(u / (2 + u)), for u in [-½, 1]."""
    s = u / (2.0 + u)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (s * s) + coefficient
    return 2.0 * s * total


@kernel
def _sine_and_cosine(z: float) -> tuple[float, float]:
    """From z = kπ + r. The bounds on r matter only where z is too large to have a phase."""
    k = np.rint(z * (1 / math.pi))
    r = z - k * _PI_HIGH - k * _PI_LOW
    r = 1.6 if r > 1.6 else r
    r = -1.6 if r < -1.6 else r
    sign, sine, cosine = 1.0 - 2.0 * (k - 2.0 * np.floor(0.5 * k)), 0.0, 0.0
    for coefficient in _SINE_SERIES:
        sine = sine * (r * r) + coefficient
    for coefficient in _COSINE_SERIES:
        cosine = cosine * (r * r) + coefficient
    return sign * r * sine, sign * cosine


@kernel
def activate(kind: int, z: Array, a: Array) -> None:
    """Set a = s(z), and replace z by s′(z)."""
    if kind == TANH:
        for i in range(len(z)):
            t = _tanh(z[i])
            a[i], z[i] = t, 1.0 - t * t
    elif kind == LOGISTIC:
        for i in range(len(z)):
            s = 1.0 / (1.0 + exp(-z[i]))
            a[i], z[i] = s, s * (1.0 - s)
    elif kind == SILU:
        for i in range(len(z)):
            s = 1.0 / (1.0 + exp(-z[i]))
            value = z[i] * s
            a[i], z[i] = value, s + value * (1.0 - s)
    elif kind == RELU:
        for i in range(len(z)):
            a[i], z[i] = (0.0 if z[i] < 0.0 else z[i]), (1.0 if z[i] > 0.0 else 0.0)
    elif kind == SINE:
        for i in range(len(z)):
            a[i], z[i] = _sine_and_cosine(z[i])
    else:
        for i in range(len(z)):
            a[i], z[i] = z[i], 1.0


@kernel
def _add_integral(kind: int, gain: float, z: Array, total: Array) -> None:
    """Add gain × S(z), where S′ = s: log cosh for tanh, softplus for the logistic."""
    if kind == TANH:
        for i in range(len(z)):
            # |z| − log(1 + |t|) cannot overflow, and −½ log(1 − t²) keeps the digits near 0.
            t = abs(_tanh(z[i]))
            small = t < 0.7
            logarithm = _log1p(-t * t if small else t)
            total[i] += gain * (-0.5 * logarithm if small else abs(z[i]) - logarithm)
    else:
        for i in range(len(z)):
            total[i] += gain * (0.5 * (z[i] + abs(z[i])) + _log1p(exp(-abs(z[i]))))


@kernel
def forward(plan: Array, gain: float, weights: Array, units: Array, slopes: Array) -> None:
    """From the inputs in the first rows of `units`, fill in every unit's value and slope."""
    n, last = units.shape[1], len(plan) - 1
    values, sums = units.reshape(-1), slopes.reshape(-1)
    for layer in range(last + 1):
        source, target = plan[layer, SOURCE] * n, plan[layer, TARGET] * n
        fan_in, width, kind = plan[layer, FAN_IN], plan[layer, WIDTH], plan[layer, ACTIVATION]
        ones = values[target - n : target]
        for i in range(n):
            ones[i] = 1.0
        w, z = weights[plan[layer, OFFSET] :], sums[target : target + width * n]
        keep = gain != 0.0 and layer == last
        combine(z, w, values[source:], width, fan_in, n, fan_in, _ONE, keep)
        if gain != 0.0 and layer == last - 1:
            # Eq. 9 of the 1998 paper. It waits in the outputs' sums for the last product.
            outputs = sums[plan[last, TARGET] * n :]
            for i in range(n):
                outputs[i] = 0.0
            for unit in range(width):
                _add_integral(kind, gain, z[unit * n : (unit + 1) * n], outputs)
            for i in range(n, len(outputs)):
                outputs[i] = outputs[i - n]
        activate(kind, z, values[target:])


@kernel
def backward(
    plan: Array,
    gain: float,
    weights: Array,
    units: Array,
    slopes: Array,
    deltas: Array,
    injected: bool,
) -> None:
    """Turn derivatives by the outputs into derivatives δ by every unit's summed input.

    `deltas` starts with the derivatives by the outputs' values and, if `injected`, by the
    hidden units' values.
    """
    n, last, flat = units.shape[1], len(plan) - 1, deltas.reshape(-1)
    for layer in range(last, -1, -1):
        target, width = plan[layer, TARGET], plan[layer, WIDTH]
        if layer < last:
            above, w = plan[layer + 1], weights[plan[layer + 1, OFFSET] :]
            mine, theirs = flat[target * n :], flat[above[TARGET] * n :]
            combine(mine, w, theirs, width, above[WIDTH], n, _ONE, above[FAN_IN], injected)
        for unit in range(target, target + width):
            for i in range(n):
                deltas[unit, i] *= slopes[unit, i]
        if gain != 0.0 and layer == last - 1:
            # Eq. 8 of the 1998 paper: δ_h gains a_h Σ_o δ_o. The row of ones has no δ of its
            # own, so its place holds the sum.
            total = deltas[target + width]
            for i in range(n):
                total[i] = 0.0
            for output in range(plan[last, TARGET], len(deltas)):
                for i in range(n):
                    total[i] += gain * deltas[output, i]
            for unit in range(target, target + width):
                for i in range(n):
                    deltas[unit, i] += units[unit, i] * total[i]


@kernel
def add_gradient(plan: Array, units: Array, deltas: Array, gradient: Array) -> None:
    """Add Σ_rows δ aᵀ for each layer."""
    n, values, flat = units.shape[1], units.reshape(-1), deltas.reshape(-1)
    for layer in range(len(plan)):
        fan_in, width = plan[layer, FAN_IN], plan[layer, WIDTH]
        a, delta = values[plan[layer, SOURCE] * n :], flat[plan[layer, TARGET] * n :]
        add_dots(gradient[plan[layer, OFFSET] :], delta, a, width, fan_in, n, _NO)


@kernel
def _storage(plan: Array) -> tuple[int, Array]:
    """How many rows make a strip that stays in cache, and aligned room for its three arrays."""
    n_units = plan[-1, TARGET] + plan[-1, WIDTH]
    strip = 32 * (min(max(_STRIP_VALUES // (32 * n_units), 2), 16) | 1)
    raw = np.empty(3 * n_units * strip + 8)
    return strip, raw[(64 - np.int64(raw.ctypes.data) % 64) // 8 :]


@kernel
def _run_strip(
    plan: Array, gain: float, weights: Array, inputs: Array, start: int, n: int, storage: Array
) -> Array:
    """The units, slopes and room for δ of `n` rows from `start`, after a forward pass."""
    n_units = plan[-1, TARGET] + plan[-1, WIDTH]
    state = storage[: 3 * n_units * n].reshape(3, n_units, n)
    for unit in range(len(inputs)):
        source, target = inputs[unit, start:], state[0, unit]
        for i in range(n):
            target[i] = source[i]
    forward(plan, gain, weights, state[0], state[1])
    return state


@kernel
def mix(plan: Array, gain: float, members: Array, shares: Array, inputs: Array) -> Array:
    """Σ_m shares[m] × (the outputs of the network with weights members[m])."""
    n_rows, first = inputs.shape[1], plan[-1, TARGET]
    strip, storage = _storage(plan)
    total = np.zeros((plan[-1, WIDTH], n_rows))
    for start in range(0, n_rows, strip):
        n = min(strip, n_rows - start)
        for member in range(len(members)):
            units = _run_strip(plan, gain, members[member], inputs, start, n, storage)[0]
            for output in range(len(total)):
                row, share = total[output, start:], shares[member]
                for i in range(n):
                    row[i] += share * units[first + output, i]
    return total


def evaluate_loss(
    loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
) -> float:
    """Stands for the kernel `type(loss).evaluate`, since passing a function defeats the cache."""
    raise NotImplementedError


@overload(evaluate_loss)
def _choose_loss(loss, outputs, targets, weights, start, gradient):  # type: ignore[no-untyped-def]
    evaluate = loss.instance_class.evaluate
    return lambda loss, outputs, targets, weights, start, gradient: evaluate(
        loss, outputs, targets, weights, start, gradient
    )


@kernel
def add_loss(
    plan: Array,
    gain: float,
    weights: Array,
    loss: Any,
    inputs: Array,
    targets: Array,
    row_weights: Array,
    penalised_units: Array,
    penalty_slopes: Array,
    gradient: Array,
) -> float:
    """A block's summed loss. Its gradient is added to `gradient`, unless that is empty.

    `penalty_slopes` are a penalty's derivatives by the values of `penalised_units`. The
    whole block is one call, because threads that take the GIL between strips do not scale.
    """
    n_rows, first = inputs.shape[1], plan[-1, TARGET]
    strip, storage = _storage(plan)
    total = 0.0
    for start in range(0, n_rows, strip):
        n = min(strip, n_rows - start)
        state = _run_strip(plan, gain, weights, inputs, start, n, storage)
        units, slopes, deltas = state[0], state[1], state[2]
        total += evaluate_loss(loss, units[first:], targets, row_weights, start, deltas[first:])
        if len(gradient):
            if len(penalised_units):
                deltas[:first] = 0.0
                for k in range(len(penalised_units)):
                    for i in range(n):
                        deltas[penalised_units[k], i] = penalty_slopes[k, start + i]
            backward(plan, gain, weights, units, slopes, deltas, len(penalised_units) > 0)
            add_gradient(plan, units, deltas, gradient)
    return total
