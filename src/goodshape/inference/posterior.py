"""One member's Laplace posterior, and its errors on rows that it is made to forget.

The posterior's covariance is (T/n) A⁻¹, with A the Gauss-Newton matrix plus the decay. It is
kept as a few draws, and not as a matrix, so that the model's file stays small.

At a minimum the gradient is zero, so without one fold of the rows it is minus that fold's own
gradient g. One Newton step, δ = A_rest⁻¹ g, then forgets the fold, to first order. That gives
cross-validated errors for about the cost of two iterations.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows, spread_positions
from goodshape.inference.evidence import Hyperparameters, squared_errors
from goodshape.network.trace import output_changes, outputs_of
from goodshape.objectives.curvature import ResidualSpace, WeightSpace
from goodshape.objectives.least_squares import LeastSquares, in_residual_space
from goodshape.objectives.objective import Objective

_DRAWS = 32  # for all members together
MAX_DRAWN_VALUES = 100_000
MAX_MATRIX = 2500
MAX_JACOBIAN_VALUES = 2e7
MAX_CHECKED = 4000  # residuals


@dataclass(frozen=True)
class HeldOut:
    """Errors on rows that the member has not seen, with its own variance at each."""

    positions: Array
    errors: Array  # (outputs, rows); 0 where the target is missing
    variances: Array


@dataclass(frozen=True)
class Posterior:
    draws: Array  # (draws, weights), as offsets from the weights
    noise: Array  # each output's variance
    held_out: list[HeldOut]


def posterior_draws(
    objective: LeastSquares,
    weights: Array,
    temperature: float,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """(count, weights), as offsets from the weights."""
    draws = objective.posterior_precision(weights).draw(count, rng)[0]
    return np.asarray(np.sqrt(temperature / len(objective.rows)) * draws)


def _held_out(
    objective: Objective, weights: Array, step: Array, draws: Array, positions: Array, rows: Rows
) -> HeldOut:
    block = rows.whole()
    changes = output_changes(objective.network, weights, np.vstack([step, draws]), block.inputs)
    errors = outputs_of(objective.network, weights, block.inputs) + changes[0] - block.targets
    return HeldOut(positions, errors * (block.weights > 0), (changes[1:] ** 2).mean(0))


def laplace(
    objective: LeastSquares,
    folds: Array,
    weights: Array,
    hyper: Hyperparameters | None,
    n_members: int,
    rng: np.random.Generator,
    outside: tuple[Array, Rows] | None,
) -> Posterior:
    """`outside` is the member's validation rows and their positions, which need no forgetting."""
    network, size = objective.network, len(weights)
    n_rows, n_outputs = len(objective.rows), network.sizes[-1]
    is_wide = size > MAX_MATRIX or in_residual_space(size, n_rows * n_outputs)
    if is_wide:
        most_rows = int(max(2, min(1000, MAX_JACOBIAN_VALUES / size) / n_outputs))
    else:
        most_rows = max(2000, 20 * size) if hyper else max(1000, 3 * size)
    sample = spread_positions(n_rows, most_rows)
    folds = folds[sample]
    parts = [sample[folds == fold] for fold in np.unique(folds)]
    part_rows = [objective.rows.subset(part) for part in parts]

    errors = squared_errors(network, weights, objective.curvature_rows) + 1e-30
    decay, noise, temperature = objective.decay, errors, float(errors.mean())
    if hyper:
        noise, temperature = hyper.noise, hyper.temperature
    else:  # take the prior under which these weights are typical
        decay = np.maximum(decay, temperature / n_rows / (np.mean(weights**2) + 1e-12))

    pieces = []
    for rows in part_rows:
        share = len(rows) / len(sample)
        piece = (
            objective.jacobian(weights, rows) if is_wide else objective.gauss_newton(weights, rows)
        )
        piece *= np.sqrt(share) if is_wide else share
        pieces.append(piece)
    total = np.vstack(pieces) if is_wide else sum(pieces[1:], pieces[0])

    count = max(2, min(_DRAWS, MAX_DRAWN_VALUES // size) // n_members)
    width = np.sqrt(temperature / n_rows)
    draws = width * (ResidualSpace if is_wide else WeightSpace)(total, decay).draw(count, rng)[0]

    most_checked = max(500, MAX_CHECKED // n_outputs) if hyper else 400
    if outside or len(parts) == 1:
        positions, rows = outside or (parts[0], part_rows[0])
        few = spread_positions(len(rows), most_checked)
        held = _held_out(objective, weights, 0 * weights, draws, positions[few], rows.subset(few))
        return Posterior(draws, noise, [held])

    held_out = []  # each fold costs a factorisation, so only as many as have rows enough
    n_folds = min(len(parts), -(-most_checked * len(parts) // len(sample)))
    for fold, (part, rows) in enumerate(zip(parts[:n_folds], part_rows, strict=False)):
        rest = (
            ResidualSpace(np.vstack(pieces[:fold] + pieces[fold + 1 :]), decay)
            if is_wide
            else WeightSpace(total - pieces[fold], decay)
        )
        offsets, damping = rest.draw(count, rng)
        gradient = Objective(network, rows, objective.loss).value_and_gradient(weights)[1]
        step = rest.solve(damping, gradient * len(rows) / n_rows)
        few = spread_positions(len(rows), most_checked // n_folds)
        held_out.append(
            _held_out(objective, weights, step, width * offsets, part[few], rows.subset(few))
        )
    return Posterior(draws, noise, held_out)


def pooled_errors(posteriors: list[Posterior], shares: Array) -> tuple[Array, Array, Array]:
    """The rows that any member held out, and the average's (outputs, rows) errors and variances."""
    pieces = [
        (share, held)
        for share, each in zip(shares, posteriors, strict=True)
        for held in each.held_out
    ]
    positions = np.unique(np.concatenate([held.positions for _, held in pieces]))
    total, first, second = np.zeros((3, len(posteriors[0].noise), len(positions)))
    for share, held in pieces:
        at = np.searchsorted(positions, held.positions)
        total[:, at] += share
        first[:, at] += share * held.errors
        second[:, at] += share * (held.errors**2 + held.variances)
    errors = first / total
    return positions, errors, np.maximum(second / total - errors**2, 0.0)
