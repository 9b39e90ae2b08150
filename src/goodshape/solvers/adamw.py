"""Many steps of AdamW (Loshchilov and Hutter 2019) in one call, in single precision.

It trains SiLU layers with dropout. The first layer's weights are products W_hi × s_g(i), where
features of one group g share a learnt scale. The result is a running average of the weights.

Rows come in tiles of `TILE`, each (features + targets + weights, TILE), so that a batch is gathered
by whole vectors.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from goodshape.arrays import Array
from goodshape.network.architecture import FAN_IN, OFFSET, SOURCE, TARGET, WIDTH
from goodshape.network.kernels import add_gradient, backward, evaluate_loss
from goodshape.network.products import combine
from goodshape.runtime.compiler import integer, summing_kernel

TILE = 16
single: Any = np.float32
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.98
_EXP_SERIES = tuple(single(math.log(2) ** k / math.factorial(k)) for k in range(5, -1, -1))
# As literals, these would each compile another copy of the kernel that takes them.
_ONE, _NO = integer(1), cast(bool, np.False_)


class State(NamedTuple):
    """The first three hold the network's weights and then the groups' scales."""

    parameters: Array
    mean: Array
    square: Array
    average: Array  # of the plain network's weights


class Schedule(NamedTuple):
    tiles: Array  # (steps, tiles in a batch)
    rates: Array  # for each step, with Adam's correction of its bias
    shrinkage: Array  # what the decay leaves of a weight
    forgetting: Array  # the new weights' part in the average
    masks: Array  # dropout's factors; each step reads them from its place in `offsets`
    offsets: Array


def bias_corrections(steps: Array) -> Array:
    return np.asarray(np.sqrt(1 - _SQUARE_DECAY**steps) / (1 - _MEAN_DECAY**steps))


@intrinsic
def _power_of_two(_: Any, k: Any) -> Any:
    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(32)
        exponent = builder.add(builder.fptosi(arguments[0], whole), whole(127))
        return builder.bitcast(builder.shl(exponent, whole(23)), ir.FloatType())

    return types.float32(types.float32), generate


@intrinsic
def _copy_tile(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """`TILE` numbers between flat places, as one vector: Numba would check for an overlap first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, pointers = ir.VectorType(ir.FloatType(), TILE).as_pointer(), []
        for place in (0, 2):
            data = context.make_array(signature.args[place])(
                context, builder, arguments[place]
            ).data
            pointers.append(builder.bitcast(builder.gep(data, [arguments[place + 1]]), vector))
        builder.store(builder.load(pointers[1], align=4), pointers[0], align=4)

    return types.void(target, types.intp, source, types.intp), generate


@summing_kernel
def _silu(z: Array, a: Array, mask: Array) -> None:
    """Set a = mask × silu(z), and replace z by its derivative."""
    one, limit = single(1), single(30)
    for i in range(len(z)):
        power = z[i] * single(-1 / math.log(2))
        power = limit if power > limit else power
        power = power if power > -limit else -limit
        k, series = np.rint(power), single(0)
        for coefficient in _EXP_SERIES:
            series = series * (power - k) + coefficient
        s = one / (one + series * _power_of_two(k))
        value = z[i] * s
        a[i], z[i] = mask[i] * value, mask[i] * (s + value * (one - s))


@summing_kernel
def _move(state: State, gradient: Array, start: int, stop: int, rate: Any, shrinkage: Any) -> None:
    w, mean, square = state.parameters[start:], state.mean[start:], state.square[start:]
    gradient = gradient[start:]
    for i in range(stop - start):
        g = gradient[i] + single(1e-12)  # keeps an idle weight's moments out of slow subnormals
        mean[i] += single(1 - _MEAN_DECAY) * (g - mean[i])
        square[i] += single(1 - _SQUARE_DECAY) * (g * g - square[i])
        w[i] = shrinkage * w[i] - rate * mean[i] / (math.sqrt(square[i]) + single(1e-6))
        gradient[i] = 0


@summing_kernel
def adamw(
    plan: Array,
    loss: Any,
    data: Array,
    groups: Array,
    scale_rate: Any,
    state: State,
    schedule: Schedule,
    storage: Array,
    rest: Array,
    work: Array,
) -> float:
    """Take the schedule's steps, and return their summed loss.

    `storage` is (3, units, batch), `rest` (targets + weights, batch), and `work` holds four
    vectors as long as the parameters. All start as zeros.
    """
    units, slopes, deltas, n = storage[0], storage[1], storage[2], storage.shape[2]
    values, sums, n_weights = units.reshape(-1), slopes.reshape(-1), len(state.average)
    weights, gradient, scales, scale_gradient = work[0], work[1], work[2], work[3]
    fan_in, first, n_outputs = plan[0, FAN_IN], plan[-1, TARGET], plan[-1, WIDTH]
    n_inputs, n_first, total = fan_in - 1, plan[1, OFFSET], 0.0
    for layer in range(len(plan)):
        for i in range(n):
            units[plan[layer, TARGET] - 1, i] = 1
    scales[n_inputs] = 1
    for step in range(len(schedule.rates)):
        for j in range(n_inputs):
            scales[j] = state.parameters[n_weights + groups[j]]
        for start in range(0, n_first, fan_in):
            source, target = state.parameters[start:], weights[start:]
            for j in range(fan_in):
                target[j] = source[j] * scales[j]
        source, target = state.parameters[n_first:], weights[n_first:]
        for i in range(n_weights - n_first):
            target[i] = source[i]
        forgetting = schedule.forgetting[step]
        for i in range(n_weights):
            state.average[i] += forgetting * (weights[i] - state.average[i])

        for place in range(n // TILE):
            tile = data[schedule.tiles[step, place]]
            for j in range(n_inputs):
                _copy_tile(units, j * n + place * TILE, tile, j * TILE)
            for j in range(len(rest)):
                _copy_tile(rest, j * n + place * TILE, tile, (n_inputs + j) * TILE)
        for layer in range(len(plan)):
            at, width, size = plan[layer, TARGET] * n, plan[layer, WIDTH], plan[layer, FAN_IN]
            z, below = sums[at : at + width * n], values[plan[layer, SOURCE] * n :]
            combine(z, weights[plan[layer, OFFSET] :], below, width, size, n, size, _ONE, _NO)
            if layer < len(plan) - 1:
                _silu(z, values[at:], schedule.masks[schedule.offsets[step] + at - fan_in * n :])
        targets, row_weights = rest[:n_outputs], rest[n_outputs:]
        total += evaluate_loss(loss, slopes[first:], targets, row_weights, 0 * n, deltas[first:])
        for i in range(first * n, len(sums)):
            sums[i] = 1
        backward(plan, 0.0, weights, units, slopes, deltas, _NO)
        add_gradient(plan, units, deltas, gradient)

        for start in range(0, n_first, fan_in):
            source, target = state.parameters[start:], gradient[start:]
            for j in range(fan_in):
                scale_gradient[j] += target[j] * source[j]
                target[j] *= scales[j]
        for j in range(n_inputs):
            gradient[n_weights + groups[j]] += scale_gradient[j]
            scale_gradient[j] = 0
        rate = schedule.rates[step]
        _move(state, gradient, 0 * n, n_weights, rate, schedule.shrinkage[step])
        _move(state, gradient, n_weights, len(gradient), scale_rate * rate, single(1))
    return total
