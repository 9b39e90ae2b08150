"""The wide network: a member for each fold, all stopped at their least pooled held-out loss."""

import time
from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.network.trace import aligned, outputs_of
from goodshape.runtime.executor import Executor
from goodshape.selection.budget import MAX_VALUES
from goodshape.selection.candidates import WideNetwork
from goodshape.selection.trial import OutOfFold, Training, Trial
from goodshape.solvers.adamw import TILE, Schedule, State, adamw, bias_corrections, single
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason
from goodshape.training.design import Design

_CHECKS = np.array([0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0])
_PATIENCE = 3  # checks
_WARM_UP = 0.03  # of the steps
_MEMORY = 0.15  # of the steps so far, that the average reaches back
_READ_ROWS = 256 * TILE
_LARGE_TABLE = 10_000  # rows from which `max_steps` grows with their root


def _tiles(design: Design, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shuffled rows in tiles, and each tile's fold. Repeats fill a fold's last."""
    folds = design.data.folds[positions]
    parts = [rng.permutation(positions[folds == fold]) for fold in np.unique(folds)]
    rows = np.concatenate([np.resize(part, -(-len(part) // TILE) * TILE) for part in parts])
    repeats, tiles = np.bincount(rows)[rows], None
    for start in range(0, len(rows), _READ_ROWS):
        block = design.read(rows[start : start + _READ_ROWS])
        weights = block.weights / repeats[start : start + _READ_ROWS]
        values = np.vstack([block.inputs, block.targets, weights]).clip(-1e6, 1e6)
        if tiles is None:
            tiles = aligned((len(rows) // TILE, len(values), TILE), single)
        tiles[start // TILE :][: len(block) // TILE] = values.reshape(
            len(values), -1, TILE
        ).swapaxes(0, 1)
    assert tiles is not None
    return tiles, design.data.folds[rows[::TILE]]


def _start(network: Network, n_groups: int, rng: np.random.Generator) -> State:
    weights = rng.uniform(-1.0, 1.0, network.n_weights)
    for matrix in network.layers(weights):
        matrix /= np.sqrt(matrix.shape[1])
    parameters = np.append(weights, np.ones(n_groups)).astype(single)
    return State(parameters, 0 * parameters, 0 * parameters, weights.astype(single))


@dataclass(frozen=True)
class _Fold:
    state: State
    schedule: Schedule
    held: Array  # among the held-out rows
    features: Array  # of those


def _schedule(
    candidate: WideNetwork,
    tiles: Array,
    shape: tuple[int, int],
    masks: Array,
    rng: np.random.Generator,
) -> Schedule:
    """For (steps, tiles in a batch) of the tiles with these numbers."""
    steps = np.arange(1.0, shape[0] + 1)
    rates = np.minimum(steps / (_WARM_UP * len(steps)), 1.0) * (1 - steps / (len(steps) + 1))
    rates *= candidate.learning_rate
    laps = rng.permuted(np.tile(tiles, (-(-shape[0] * shape[1] // len(tiles)), 1)), axis=1)
    return Schedule(
        np.resize(laps, shape),
        single(rates * bias_corrections(steps)),
        single(1 - rates * candidate.decay),
        single(1 / (1 + _MEMORY * steps)),
        masks,
        rng.integers(len(masks) // 2, size=len(steps)),
    )


def fit_wide_network(
    candidate: WideNetwork, design: Design, seed: np.random.SeedSequence, executor: Executor
) -> Trial:
    data, likelihood, rng = design.data, design.likelihood, np.random.default_rng(seed)
    network = Network.uniform((design.n_features, *candidate.widths, likelihood.n_outputs), "silu")
    positions = data.with_held(2 * MAX_VALUES // (design.n_features + 2 * likelihood.n_outputs))
    (tiles, tile_folds), groups = _tiles(design, positions, rng), design.feature_columns
    per_batch = int(np.clip(len(tiles) // 4, 2, candidate.batch_size // TILE))
    most = candidate.max_steps * max(1.0, len(positions) / _LARGE_TABLE) ** 0.5
    n_steps = int(np.clip(candidate.epochs * len(tiles) / per_batch, candidate.min_steps, most))
    n_masks, kept = 2 * per_batch * TILE * (sum(candidate.widths) + 8), 1 - candidate.dropout
    masks = single((rng.random(n_masks) < kept) / kept)

    def prepared(fold: int) -> _Fold:
        held, mine = (
            np.flatnonzero(data.folds[data.held] == fold),
            np.flatnonzero(tile_folds != fold),
        )
        schedule = _schedule(candidate, mine, (n_steps, per_batch), masks, rng)
        features = np.ascontiguousarray(design.held.inputs[:, held])
        return _Fold(_start(network, groups.max() + 1, rng), schedule, held, features)

    folds, outputs = (
        [prepared(fold) for fold in range(data.n_folds)],
        np.empty(design.held.targets.shape),
    )

    def advance(task: tuple[_Fold, slice]) -> float:
        (fold, steps), size = task, per_batch * TILE
        schedule = Schedule(*(each if each is masks else each[steps] for each in fold.schedule))
        shapes = (3, network.n_units, size), (tiles.shape[1] - design.n_features, size)
        storage = [aligned(each, single) for each in (*shapes, (4, len(fold.state.parameters)))]
        scale_rate = single(candidate.scale_rate)
        total = adamw(
            network.plan, likelihood, tiles, groups, scale_rate, fold.state, schedule, *storage
        )
        outputs[:, fold.held] = outputs_of(network, fold.state.average.astype(float), fold.features)
        return float(total / (size * len(schedule.rates)))

    history: list[tuple[int, float, float, float]] = []
    began, best, since = time.perf_counter(), None, 0
    ends, reason = (_CHECKS * n_steps).astype(int), StopReason.MAX_ITER
    for start, end in zip([0, *ends], ends, strict=False):
        losses = executor.workers.map(advance, [(fold, slice(start, end)) for fold in folds])
        history.append(
            (len(history) + 1, time.perf_counter() - began, float(np.mean(losses)), np.nan)
        )
        misfit, since = design.misfit(outputs), since + 1
        if best is None or misfit < best[0]:
            best, since = (
                (misfit, outputs.copy(), np.array([f.state.average for f in folds], float)),
                0,
            )
        if since >= _PATIENCE or executor.must_stop:
            reason = StopReason.EARLY_STOPPING
            break
    assert best is not None
    held = OutOfFold(data.held, best[1], 0 * best[1])
    return design.trial(
        candidate.name, network, best[2], held, Training("adam", reason, np.array(history, HISTORY))
    )
