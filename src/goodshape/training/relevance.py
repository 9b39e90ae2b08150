"""How much each input matters: the root mean square change of the outputs for a deviation of it."""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table
from goodshape.model.model import Model
from goodshape.transforms.transform import forward

_ROWS = 128
_PROBES = 4  # more outputs are combined with random signs, which has the same expectation


def relevance(model: Model, table: Table) -> Array:
    """Fractions that sum to 1."""
    x = np.array(table.values[spread_positions(len(table), _ROWS)], np.float64, order="C").T
    n_outputs, size = len(model.outputs.names), model.pullback_rows(_PROBES)
    probes = np.eye(n_outputs)[:, :, None] * np.ones(x.shape[1])
    if n_outputs > _PROBES:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, n_outputs, x.shape[1]))
    unit = model.outputs.decoding.derivative_at(model.mean(x))
    probes, total = probes / np.where(unit > 0, unit, np.inf), np.zeros(len(x))
    for bag, weights in zip(model.bags, model.ensemble_weights, strict=True):
        squares = np.zeros(bag.encoding.n_outputs)
        for part in (slice(start, start + size) for start in range(0, x.shape[1], size)):
            cotangent = probes[:, :, part] * weights[:, None]
            _, backward = bag.linearised(model.likelihood, x[:, part])
            squares += (backward(cotangent) ** 2).sum((0, 2))
        squares *= forward(bag.to_encoded, x).var(axis=1)
        total += np.sqrt(np.bincount(bag.sources, squares, len(x)))
    total = np.nan_to_num(total, posinf=0.0)
    return np.asarray(total / (total.sum() + 1e-300))
