"""The linear candidate: ridge regression for numbers, and softmax regression for classes."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows
from goodshape.data.training_set import TrainingSet
from goodshape.inference.ridge import RidgePath
from goodshape.likelihoods.gaussian import mean_squares
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.objective import Objective
from goodshape.runtime.executor import Executor
from goodshape.runtime.workers import serial_blas
from goodshape.selection.budget import MAX_VALUES
from goodshape.selection.candidates import Linear
from goodshape.selection.portfolio import LINEAR
from goodshape.selection.trial import OutOfFold, Training, Trial
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.protocol import Step, StopReason
from goodshape.training.design import Design, Preprocessor, Scales
from goodshape.training.readout import count_draws, one_step, sharing_rows

_MAX_ROWS = 100_000
# Over the rows' total variance. The largest gives the mean, and the smallest least squares.
_PENALTIES = np.concatenate([np.logspace(2, -6, 25), np.logspace(-7, -13, 4)])
_CLASS_PENALTIES = 4.0 ** np.arange(-1, -15, -1)
_CLASS_STEPS = 12  # for each of those


def _left_out(
    path: RidgePath, folds: Array, data: TrainingSet, count: int
) -> list[tuple[Array, Callable[[Array], tuple[Array, Array]]]]:
    """Parts of the first `count` rows, each with a function from penalties to its predictions."""
    if data.is_independent:
        return [(np.arange(count), partial(path.left_out, count))]
    parts: list[tuple[Array, Callable[[Array], tuple[Array, Array]]]] = []
    for fold in np.unique(folds[:count]):
        rest, rows = folds != fold, np.flatnonzero(folds[:count] == fold)
        if rest.any():
            part = RidgePath(path.own_scores[:, rest], path.targets[:, rest], path.weights[rest])
            parts.append((rows, partial(part.predict, part.scores(path.own_scores[:, rows]))))
    return parts


def _ridge(
    candidate: Linear, design: Design, positions: Array, block: Block, rng: np.random.Generator
) -> Trial:
    data, n_outputs = design.data, len(block.targets)
    layer, n_held = np.zeros((n_outputs, design.n_features + 1)), len(data.held)
    draws = np.zeros((count_draws(layer.size), *layer.shape))
    (predicted, deviation), (noise, gammas) = (
        np.zeros((2, n_outputs, n_held)),
        np.zeros((2, n_outputs)),
    )
    for outputs, rows, weights in sharing_rows(block):
        path = RidgePath(block.inputs[:, rows], block.targets[outputs][:, rows], weights)
        held = rows[rows < n_held]
        parts = _left_out(path, data.folds[positions[rows]], data, len(held))
        grid = _PENALTIES * path.spectrum[0].sum()
        losses = np.full((len(grid), len(outputs)), 1e-30)
        for loss, penalty in zip(losses, grid, strict=True):
            for at, predict in parts:
                loss += (predict(np.array([penalty]))[0] - path.targets[:, at]) ** 2 @ weights[at]
        # Each output leans to the penalty that suits all, since its own choice is noisy.
        scores = np.log(losses) + np.log(losses).mean(axis=1, keepdims=True)
        penalties = grid[scores.argmin(axis=0)]

        layer[outputs], gammas[outputs] = (
            path.layer(penalties),
            path.effective_parameters(penalties),
        )
        errors = mean_squares(path.predict(path.own_scores, penalties)[0] - path.targets, weights)
        noise[outputs] = np.sqrt(
            errors / np.maximum(1 - gammas[outputs] / len(rows), 1 / len(rows))
        )
        draws[:, outputs] = path.draw(penalties, len(draws), rng) * noise[outputs, None]
        for at, predict in parts:
            means, variances = predict(penalties)
            predicted[np.ix_(outputs, held[at])] = means
            deviation[np.ix_(outputs, held[at])] = noise[outputs, None] * np.sqrt(variances)
    history = one_step(float(noise**2 @ (1 - gammas / len(block)).clip(0)) / 2)
    return design.trial(
        candidate.name,
        Network.uniform((design.n_features, n_outputs), "identity"),
        layer.reshape(1, -1),
        OutOfFold(data.held, predicted, deviation * bool(len(draws))),
        Training("ridge", StopReason.CONVERGED, history, float(gammas.sum()), noise),
        draws.reshape(1, len(draws), -1) if len(draws) else None,
    )


class _Enough(Exception):
    pass


@dataclass(frozen=True)
class _Preconditioned:
    objective: Objective
    scale: Array

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        value, gradient = self.objective.value_and_gradient(point * self.scale)
        return value, gradient * self.scale

    def descend(self, start: Array, count: int) -> Array:
        points = [start / self.scale]

        def report(step: Step) -> None:
            points.append(step.weights)
            if len(points) > count:
                raise _Enough

        with contextlib.suppress(_Enough):
            conjugate_gradient(self, points[0], report)
        return points[-1] * self.scale


def _softmax(
    candidate: Linear, design: Design, positions: Array, block: Block, executor: Executor
) -> Trial:
    """Along the principal axes, where curvature is nearly diagonal, from heavy decay to light."""
    data, likelihood = design.data, design.likelihood
    path = RidgePath(block.inputs, block.targets, block.weights[0])
    scores, variances = path.own_scores, path.spectrum[0] / len(block)
    network = Network.uniform((len(scores), likelihood.n_outputs), "identity")
    rows, folds = Rows.of(scores.T, block.targets.T, block.weights[0]), data.folds[positions]
    held = [np.flatnonzero(folds[: len(data.held)] == fold) for fold in range(data.n_folds)]
    objectives = [
        Objective(network, rows.subset(np.flatnonzero(folds != fold)), likelihood)
        for fold in range(data.n_folds)
    ]

    def trained(penalty: float, task: tuple[Objective, Array]) -> Array:
        objective, start = task
        decay, typical = (
            np.append(variances * 0 + penalty, 1e-3 / len(block)),
            0.3 / len(path.targets),
        )
        scale = np.tile((typical * np.append(variances, 1.0) + decay) ** -0.5, likelihood.n_outputs)
        retuned = objective.retuned(decay=np.tile(decay, likelihood.n_outputs))
        return _Preconditioned(retuned, scale).descend(start, _CLASS_STEPS)

    members, results = [np.zeros(network.n_weights)] * len(objectives), []
    for penalty in _CLASS_PENALTIES * variances.sum():
        members = executor.workers.map(
            partial(trained, penalty),
            list(zip(objectives, members, strict=True)),
        )
        outputs = np.empty(design.held.targets.shape)
        for weights, at in zip(members, held, strict=True):
            outputs[:, at] = outputs_of(network, weights, np.ascontiguousarray(scores[:, at]))
        results.append((design.misfit(outputs), penalty, outputs, np.mean(members, axis=0)))
        if executor.must_stop or np.argmin([each[0] for each in results]) < len(results) - 2:
            break
    _, penalty, outputs, start = min(results, key=lambda each: each[0])
    objective = Objective(network, rows, likelihood)
    weights = trained(penalty, (objective, start))
    (layer,) = network.layers(weights)
    slopes = layer[:, :-1] @ path.spectrum[1]
    return design.trial(
        candidate.name,
        Network.uniform((design.n_features, likelihood.n_outputs), "identity"),
        np.column_stack([slopes, layer[:, -1] - slopes @ path.centre]).reshape(1, -1),
        OutOfFold(data.held, outputs, 0 * outputs),
        Training("cg", StopReason.CONVERGED, one_step(objective.mean_loss(weights))),
    )


def plain_linear(data: TrainingSet, candidate: Linear = LINEAR) -> Trial:
    """A linear candidate by itself, with every column on a linear scale."""
    scales = Scales(np.zeros(len(data.inputs.names)), np.zeros(len(data.targets.names)))
    design = Preprocessor(data, scales).design(candidate.features, candidate == LINEAR)
    with serial_blas:
        return fit_linear(candidate, design, np.random.SeedSequence(0), Executor())


def fit_linear(
    candidate: Linear, design: Design, seed: np.random.SeedSequence, executor: Executor
) -> Trial:
    widest = max(design.n_features, design.likelihood.n_outputs)
    positions = design.data.with_held(min(_MAX_ROWS, MAX_VALUES // widest))
    block = design.read(positions)
    if design.likelihood.has_noise:
        return _ridge(candidate, design, positions, block, np.random.default_rng(seed))
    return _softmax(candidate, design, positions, block, executor)
