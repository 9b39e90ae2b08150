"""The exact Hessian of the mean loss (Eq. 6 of the 1998 paper), for any depth.

For one row, let z_l be layer l's sums, x_l its inputs with a 1, δ_l = ∂E/∂z_l and
T_l = ∂z_{l+1}/∂z_l. The second derivatives by the sums follow a recursion from the outputs down,

    M_l = T_lᵀ M_{l+1} T_l + diag(δ_{l+1} · ∂²z_{l+1}/∂z_l²),

and the block for weights (h, i) of layer m and (g, j) of a layer l ≤ m is

    (M_m ∂z_m/∂z_l)_hg x_mi x_lj  +  δ_mh (∂x_mi/∂z_lg) x_lj.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.network.architecture import FAN_IN, OFFSET, SOURCE, Network
from goodshape.network.trace import Trace

_BLOCK_VALUES = 150_000


def _bend(kind: str, z: Array, a: Array, slope: Array) -> Array:
    """s″(z)."""
    if kind == "tanh":
        return -2 * a * slope
    if kind == "logistic":
        return (1 - 2 * a) * slope
    if kind == "silu":
        t = np.tanh(z / 2)
        return np.asarray((1 - t * t) / 4 * (2 - z * t))
    return -a if kind == "sine" else np.zeros_like(z)


def _pairs(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def _times(left: Array, right: Array) -> Array:
    """A product for each row. `matmul` is slow on one output's inner dimension of 1."""
    return np.asarray(left * right if left.shape[2] == 1 else left @ right)


def _add_block(
    total: Array, network: Network, weights: Array, loss: Likelihood, block: Block
) -> None:
    plan, last, n = network.plan, len(network.plan) - 1, len(block)
    trace, matrices = Trace(network, n), network.layers(weights)
    outputs = trace.forward(weights, block.inputs)
    loss.evaluate(loss, outputs, block.targets, block.weights, 0, trace.output_gradient)
    by_values = trace.output_gradient.T.copy()
    factors = np.zeros((loss.n_factors, *outputs.shape))
    loss.factors(outputs, block, factors)
    trace.backward()

    # From here on, rows come first.
    x = [trace.units[row[SOURCE] : row[SOURCE] + row[FAN_IN]].T.copy() for row in plan]
    a, slope, delta = (
        [part[network.units(layer)].T.copy() for layer in range(last + 1)]
        for part in (trace.units, trace.slopes, trace.deltas)
    )
    steps, middles = [], []  # T_l and M_l, from the top down
    for layer in range(last, -1, -1):
        if layer == last:
            scaled = factors.transpose(2, 0, 1) * slope[last][:, None]
            middle, extra = scaled.transpose(0, 2, 1) @ scaled, np.zeros(1)
        else:
            above = matrices[layer + 1][:, : network.sizes[layer + 1]]
            gain = network.gain * (layer == last - 1)
            steps.append(above * slope[layer][:, None] + gain * a[layer][:, None])
            middle = _times(steps[-1].transpose(0, 2, 1), _times(middle, steps[-1]))
            by_values = delta[layer + 1] @ above
            extra = gain * slope[layer] * delta[last].sum(axis=1, keepdims=True)
        bend = _bend(
            network.activations[layer], x[layer] @ matrices[layer].T, a[layer], slope[layer]
        )
        np.einsum("rhh->rh", middle)[...] += by_values * bend + extra
        middles.append(middle)
    steps, middles = steps[::-1], middles[::-1]

    for low in range(last + 1):
        reach = None  # ∂z/∂z_low of the layer below `high`; None is the identity
        for high in range(low, last + 1):
            (h, i), (g, j) = matrices[high].shape, matrices[low].shape
            part = total[plan[high, OFFSET] :, plan[low, OFFSET] :][: h * i, : g * j]
            sums, through = np.zeros((h, i, g, j)), middles[high]
            if high > low:
                spread, below = _pairs(delta[high], x[low]), slope[high - 1]
                if reach is None:
                    np.einsum("hggj->ghj", sums[:, :g])[...] = (below.T @ spread).reshape(g, h, j)
                else:
                    moved = (below[:, :, None] * reach).reshape(n, -1).T @ spread
                    sums[:, : below.shape[1]] = moved.reshape(-1, g, h, j).transpose(2, 0, 1, 3)
                reach = steps[high - 1] if reach is None else steps[high - 1] @ reach
                through = _times(middles[high], reach)
            direct = through.reshape(n, -1).T @ _pairs(x[high], x[low])
            sums += direct.reshape(h, g, i, j).transpose(0, 2, 1, 3)
            part += sums.reshape(part.shape)


def hessian(network: Network, weights: Array, rows: Rows, loss: Likelihood) -> Array:
    total = np.zeros((len(weights), len(weights)))
    for block in rows.blocks(max(64, _BLOCK_VALUES // max(network.sizes) ** 2)):
        _add_block(total, network, weights, loss, block)
    return (np.tril(total) + np.tril(total, -1).T) / len(rows)
