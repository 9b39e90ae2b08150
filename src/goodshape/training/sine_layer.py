"""The sine layer: a Gaussian process as a plain network, which holds no training row.

The process's hyperparameters are fitted on a few blocks of rows. Frequencies are then drawn from
its spectrum, and thinned to those with the most leverage (Avron et al. 2017), since the lowest all
say much the same. The output layer is solved exactly, which also gives leave-one-out predictions.
"""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.inference.gaussian_process import GaussianProcess, MarginalLikelihood
from goodshape.inference.ridge import RidgePosterior, RidgeProblem
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.runtime.executor import Executor
from goodshape.selection.budget import MAX_SINE_ROWS
from goodshape.selection.candidates import SineLayer
from goodshape.selection.trial import OutOfFold, Training, Trial
from goodshape.solvers.protocol import StopReason
from goodshape.training.design import Design
from goodshape.training.readout import count_draws, one_step, sharing_rows

_MAX_PROCESSES = 4  # more outputs share one
_POOL = 3  # frequencies drawn for each that is kept
_SLOW = 1e-3  # a unit of this frequency is linear
_UNITS_PER_ROW = 16


def _part(block: Block, rows: Array) -> Block:
    parts = (each[:, rows] for each in (block.inputs, block.targets, block.weights))
    x, y, w = map(np.ascontiguousarray, parts)
    return Block(x, y, w)


def _blocks(candidate: SineLayer, block: Block, rng: np.random.Generator) -> list[Block]:
    """One from all over, which shows the trend, and others of near neighbours, for the detail."""
    order = rng.permutation(np.flatnonzero(block.weights[0]))
    count = min(candidate.n_blocks, max(1, round(len(order) / candidate.block_rows)))
    size = min(-(-len(order) // count), candidate.block_rows * (3 if count == 1 else 2) // 2)
    parts, rest = [order[:size]], order[size:]
    while len(parts) < count:
        x = block.inputs[:, rest]
        nearest = np.argsort(((x - x[:, :1]) ** 2).sum(axis=0))
        parts, rest = [*parts, rest[nearest[:size]]], rest[np.sort(nearest[size:])]
    return [_part(block, rows) for rows in parts]


def fit_process(
    candidate: SineLayer, design: Design, block: Block, rng: np.random.Generator, executor: Executor
) -> tuple[GaussianProcess, Block]:
    """The process for the block's targets, and the first of the blocks that it was fitted on."""
    blocks = _blocks(candidate, replace(block, weights=block.weights.max(axis=0)[None]), rng)
    n_outputs = min(len(block.targets), design.likelihood.n_factors, _MAX_PROCESSES)
    evidence = MarginalLikelihood(
        candidate.covariance, blocks, design.feature_columns, n_outputs, candidate.spread
    )
    return evidence.maximise(candidate.steps, lambda: executor.must_stop), blocks[0]


def _sines(layer: Array, x: Array) -> Array:
    return outputs_of(Network((len(x), len(layer)), ("sine",)), layer.ravel(), x)


def _in_pairs(frequencies: Array) -> Array:
    """A layer with a sine and a cosine of each frequency."""
    phases = np.tile([0.0, np.pi / 2], len(frequencies))
    return np.column_stack([frequencies.repeat(2, axis=0), phases])


def _units(
    process: GaussianProcess, block: Block, n_rows: int, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A layer of about `count` units, and the prior deviation of each one's outgoing weight."""
    frequencies, variances = process.covariance.spectrum(
        process.parameters, _POOL * count // 2, rng
    )
    leverages = process.leverages(block, _sines(_in_pairs(frequencies), block.inputs), n_rows)
    scores = variances * (leverages[::2] + leverages[1::2]) + 1e-300
    chances = scores * count / 2 / scores.sum()
    for _ in range(8):  # what the surest cannot use goes to the others
        chances = np.minimum(chances * count / 2 / np.minimum(chances, 1.0).sum(), 1.0)
    # Systematic sampling, which takes its due from every stretch of the spectrum.
    kept = np.diff(np.floor(np.cumsum(np.append(rng.random(), chances)))) > 0
    n_features = len(block.inputs)
    layer = np.vstack([_in_pairs(frequencies[kept]), _SLOW * np.eye(n_features, n_features + 1)])
    linear = np.full(n_features, np.sqrt(process.linear) / _SLOW)
    return layer, np.append(np.sqrt(variances[kept] / chances[kept]).repeat(2), linear)


@dataclass(frozen=True)
class _Readout:
    """Some outputs' units, and what was solved for them."""

    layer: Array
    weights: Array  # (outputs, units + 1)
    draws: Array  # (draws, outputs, units + 1)
    predicted: Array  # (outputs, held-out rows)
    deviation: Array
    noise: Array
    effective_parameters: float


def _solve(
    design: Design,
    block: Block,
    folds: Array,
    units: tuple[Array, Array],
    expected: float,
    n_draws: int,
    rng: np.random.Generator,
) -> _Readout:
    layer, scale, n_held = units[0], np.append(units[1], 1.0), len(design.data.held)
    constant = np.append(np.zeros(len(block.inputs)), np.pi / 2)
    features = _sines(np.vstack([layer, constant]), block.inputs)
    features *= scale[:, None]
    n_outputs, gamma = len(block.targets), 0.0
    weights, draws = np.zeros((n_outputs, len(scale))), np.zeros((n_draws, n_outputs, len(scale)))
    (predicted, variances), amplitude = np.zeros((2, n_outputs, n_held)), np.zeros(n_outputs)
    for outputs, rows, w in sharing_rows(block):
        x = features if len(rows) == len(block) else features[:, rows]
        y, held = block.targets[outputs][:, rows], rows[rows < n_held]
        posterior = RidgeProblem(x, y, w).best_posterior(expected)
        penalty = posterior.penalty
        weights[outputs], amplitude[outputs] = posterior.coefficients, posterior.amplitude
        draws[:, outputs] = posterior.draw(n_draws, rng)[:, None] if n_draws else 0.0
        gamma += len(outputs) * posterior.effective_parameters()
        if design.data.is_independent:
            at = np.ix_(outputs, held)
            predicted[at], variances[at] = posterior.left_out(np.arange(len(held)))
            continue
        for fold in np.unique(folds[held]):
            if (rest := folds[rows] != fold).any():
                unseen = held[folds[held] == fold]
                at, part = (
                    np.ix_(outputs, unseen),
                    RidgePosterior(RidgeProblem(x[:, rest], y[:, rest], w[rest]), penalty),
                )
                predicted[at], variances[at] = part.predict(features[:, unseen])
    root = np.sqrt(amplitude)[:, None]
    deviation = root * np.sqrt(variances) * bool(n_draws)
    noise = np.sqrt(amplitude * penalty)
    return _Readout(
        layer, weights * scale, draws * root * scale, predicted, deviation, noise, gamma
    )


def _side_by_side(parts: list[Array]) -> Array:
    """One output layer from the (..., outputs, units + 1) layers of separate sets of units."""
    ends = np.cumsum([(0, 0), *((p.shape[-2], p.shape[-1] - 1) for p in parts)], axis=0)
    layer = np.zeros((*parts[0].shape[:-2], ends[-1, 0], ends[-1, 1] + 1))
    for part, (top, left), (bottom, right) in zip(parts, ends, ends[1:], strict=False):
        layer[..., top:bottom, left:right], layer[..., top:bottom, -1] = (
            part[..., :-1],
            part[..., -1],
        )
    return layer


def fit_sine_layer(
    candidate: SineLayer, design: Design, seed: np.random.SeedSequence, executor: Executor
) -> Trial:
    data, likelihood = design.data, design.likelihood
    positions = data.with_held(MAX_SINE_ROWS)
    whole, n_outputs = design.read(positions), likelihood.n_outputs
    is_apart = likelihood.has_noise and n_outputs <= _MAX_PROCESSES
    sets = np.arange(n_outputs).reshape(n_outputs if is_apart else 1, -1)
    count = min(candidate.units, max(256, _UNITS_PER_ROW * len(whole)))
    n_draws = count_draws(n_outputs * len(sets) * count) * likelihood.has_noise

    def fit(task: tuple[Array, np.random.SeedSequence]) -> _Readout:
        outputs, rng = task[0], np.random.default_rng(task[1])
        weights = whole.weights[outputs] if len(whole.weights) > 1 else whole.weights
        block = Block(whole.inputs, whole.targets[outputs], weights)
        process, sample = fit_process(candidate, design, block, rng, executor)
        units = _units(process, sample, len(block), count, rng)
        part = _solve(design, block, data.folds[positions], units, process.noise, n_draws, rng)
        targets, optimism = block.targets[:, : len(data.held)], process.optimism(len(block))
        return replace(part, predicted=targets + optimism * (part.predicted - targets))

    parts = executor.workers.map(fit, list(zip(sets, seed.spawn(len(sets)), strict=True)))
    layer, noise = np.vstack([p.layer for p in parts]), np.concatenate([p.noise for p in parts])
    network = Network.uniform((design.n_features, len(layer), n_outputs), "sine")
    weights = np.append(layer, _side_by_side([p.weights for p in parts]))
    held = OutOfFold(
        data.held, np.vstack([p.predicted for p in parts]), np.vstack([p.deviation for p in parts])
    )
    gamma = sum(p.effective_parameters for p in parts)
    loss = float(noise @ noise) * max(0.0, 1 - gamma / whole.targets.size) / 2
    training = Training(
        "ridge",
        StopReason.CONVERGED,
        one_step(loss),
        gamma,
        noise if likelihood.has_noise else None,
    )
    draws = _side_by_side([p.draws for p in parts]).reshape(1, n_draws, -1) if n_draws else None
    return design.trial(candidate.name, network, weights[None], held, training, draws)
