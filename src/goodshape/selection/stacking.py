"""Stacking (Breiman 1996): non-negative weights, summing to 1, that minimise out-of-fold error.

With E the (candidates, rows) errors, the weights minimise

    ‖Eᵀw‖² + PRIOR_ROWS × s × ‖w − w₀‖²,

where s is the best candidate's mean square. So the prior w₀ settles near ties, as if it had been
seen on so many rows, and never saves a candidate that is far worse. Numbers get weights for each
output, whose prior is the weights of all outputs together. Classes get one set, by the Brier score.
"""

import numpy as np

from goodshape.arrays import Array

PRIOR_ROWS = 40
MIN_WEIGHT = 0.02
# A candidate must lower the loss by this fraction, times its fraction of the model's weights.
MIN_EARNING = 0.001
# A gain below this fraction may be luck, and saves neither a slight weight nor a whole stack.
CLEAR_GAIN = 0.05
_ROUNDING = 1e-13  # errors are fractions of the targets, and all below this are as good


def _simplex_minimum(matrix: Array) -> Array:
    """The w on the simplex with the least wᵀMw. It is v / Σv for the v ≥ 0 that minimises
    vᵀMv + (Σv − 1)²."""
    from scipy.optimize import nnls

    sizes = np.sqrt(matrix.diagonal() + 1e-300)
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    system = np.vstack([(vectors * np.sqrt(np.maximum(values, 1e-12))).T, sizes.min() / sizes])
    found = nnls(system, np.eye(len(system))[-1], maxiter=1000)[0] / sizes
    return np.asarray(found / found.sum())


def _blend(moments: Array, prior: Array, strength: float) -> tuple[Array, float]:
    """The weights and their loss. On the simplex, w − w₀ = (I − w₀1ᵀ) w."""
    shift = np.eye(len(prior)) - prior[:, None]
    weights = _simplex_minimum(moments + strength * shift.T @ shift)
    return weights, float(weights @ moments @ weights)


def _weights(moments: Array, prior: Array, strength: float) -> tuple[Array, float]:
    """(candidates, outputs) weights, and the mean log loss, from each output's moments."""
    pooled = _blend(moments.mean(axis=0), prior / prior.sum(), strength)
    each = [pooled] if len(moments) == 1 else [_blend(m, pooled[0], strength) for m in moments]
    weights, losses = zip(*each, strict=True)
    return np.transpose(weights), float(np.log(np.abs(losses) + 1e-30).mean())


def log_mean_square(errors: Array, weights: Array, is_pooled: bool) -> float:
    """Of a stack, as a mean over the outputs."""
    squares = (np.einsum("co,cor->or", weights, errors) ** 2).mean(axis=1)
    return float(np.log((squares.sum() if is_pooled else squares) + _ROUNDING**2).mean())


def beats_the_first(errors: Array, weights: Array, is_pooled: bool) -> Array:
    """For each output, whether the stack beats the first candidate clearly or by a standard error.

    Otherwise the simplest model serves, which is also the safest outside the data (Breiman's rule).
    """
    first, stacked = errors[0] ** 2, np.einsum("co,cor->or", weights, errors) ** 2
    if is_pooled:
        first, stacked = first.sum(axis=0, keepdims=True), stacked.sum(axis=0, keepdims=True)
    gains = first - stacked
    luck = np.minimum(gains.std(axis=1) / np.sqrt(gains.shape[1]), CLEAR_GAIN * first.mean(axis=1))
    return np.asarray(gains.mean(axis=1) > luck)


def stack(
    errors: Array,
    sizes: Array,
    n_rows: float,
    is_pooled: bool,
    prior: Array | None = None,
    prior_rows: float = PRIOR_ROWS,
    capacity: float = np.inf,
) -> Array:
    """(candidates, outputs) weights for (candidates, outputs, rows) errors on `n_rows` independent
    rows. A candidate that does not earn its `sizes` gets none, and nor do the least useful for
    their size while the others exceed the `capacity`."""
    errors = errors.transpose(1, 0, 2)
    moments = errors @ errors.transpose(0, 2, 1) / errors.shape[2]
    moments = moments.sum(axis=0, keepdims=True) if is_pooled else moments
    moments += _ROUNDING**2 * np.eye(len(sizes))
    moments /= np.einsum("occ->oc", moments).min(axis=1)[:, None, None]
    prior = np.ones(len(sizes)) if prior is None else prior

    def solve(kept: list[int]) -> tuple[Array, float]:
        return _weights(moments[:, kept][:, :, kept], prior[kept], prior_rows / n_rows)

    kept = list(range(len(sizes)))
    weights, loss = solve(kept)
    for candidate in np.argsort(-sizes, kind="stable"):
        if len(kept) > 1:
            others = [each for each in kept if each != candidate]
            without, higher = solve(others)
            is_slight = weights[kept.index(candidate)].max() < MIN_WEIGHT
            due = CLEAR_GAIN if is_slight else MIN_EARNING * sizes[candidate] / sizes.sum()
            if higher - loss <= due and (is_slight or prior[candidate] <= prior.sum() / 2):
                kept, weights, loss = others, without, higher
    while len(kept) > 1 and sizes[kept].sum() > capacity:
        rests = [[each for each in kept if each != candidate] for candidate in kept]
        kept = rests[np.argmin(([solve(rest)[1] for rest in rests] - np.array(loss)) / sizes[kept])]
        weights, loss = solve(kept)
    result = np.zeros((len(sizes), len(errors)))
    result[kept] = weights
    return result
