"""Training the codec's networks with the ordinary engine: only the loss is the codec's own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.cells import encode_cells
from goodshape.codec.cosines import SIDE
from goodshape.codec.entropy import LOG_SCALE_LIMIT
from goodshape.codec.examples import N_TARGETS, Examples
from goodshape.codec.nets import (
    CELL_NET,
    FILTER_NET,
    N_PARAMETERS,
    PIXEL_NET,
    Nets,
    to_real,
    to_whole,
)
from goodshape.codec.pixels import encode_pixels
from goodshape.codec.smoothing import smooth
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.likelihoods.likelihood import Loss
from goodshape.network.architecture import Network
from goodshape.network.kernels import exp
from goodshape.objectives.objective import Objective
from goodshape.runtime.compiler import kernel
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import count_threads, workers
from goodshape.solvers.adam import adam
from goodshape.solvers.driver import Driver, Limits
from goodshape.solvers.stochastic import Epochs

_CROP = 384
MAX_EXAMPLES = 4_000_000
# Each round's share of the steps, and its rate. Bounded coding feeds on its own predictions, so
# the last rounds change little and let it settle.
_ROUNDS = ((0.08, 0.004), (0.22, 0.003), (0.5, 0.0015), (0.1, 0.0004), (0.1, 0.0001))


class CodeLength(NamedTuple):
    """−log of a mixture's mass between two targets. The third target picks the mixture."""

    typical_value: float = 4.0

    @staticmethod
    @kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        total, parts = 0.0, np.empty((4, 3))
        gradient[:] = 0.0
        for i in range(outputs.shape[1]):
            first, norm, mass = N_PARAMETERS * int(targets[2, start + i]), 0.0, 0.0
            for j in range(3):
                share, log_scale = exp(min(outputs[first + j, i], 50.0)), outputs[first + 6 + j, i]
                inverse = exp(-min(max(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT))
                a = (targets[0, start + i] - outputs[first + 3 + j, i]) * inverse
                b = (targets[1, start + i] - outputs[first + 3 + j, i]) * inverse
                low, high = 1 / (1 + exp(-max(a, -60.0))), 1 / (1 + exp(-max(b, -60.0)))
                low_slope, high_slope = low * (1 - low), high * (1 - high)
                parts[0, j], parts[1, j] = share, share * (high - low)
                parts[2, j] = share * inverse * (high_slope - low_slope)
                parts[3, j] = (
                    share * (b * high_slope - a * low_slope) * (abs(log_scale) < LOG_SCALE_LIMIT)
                )
                norm, mass = norm + share, mass + parts[1, j]
            floored = mass + 1e-9 * norm
            total -= math.log(floored / norm)
            for j in range(3):
                gradient[first + j, i] = (parts[0, j] * mass / norm - parts[1, j]) / floored
                gradient[first + 3 + j, i] = parts[2, j] / floored
                gradient[first + 6 + j, i] = parts[3, j] / floored
        return total


def objective_on(network: Network, examples: Array) -> Objective:
    inputs, targets = examples[:, :-N_TARGETS], examples[:, -N_TARGETS:]
    loss: Loss = Gaussian(np.ones(1)) if network is FILTER_NET else CodeLength()
    return Objective(network, Rows.of(inputs, targets), loss)


def learn(
    network: Network,
    whole: Array,
    examples: Array,
    n_examples: float,
    rate: float,
    monitor: Monitor | None = None,
    share: float = 0.0,
) -> Array:
    """Whole-number weights, after Adam has seen about `n_examples` from `whole` on."""
    if not len(examples):
        return whole
    objective, count = (
        objective_on(network, examples),
        max(1, min(30, round(n_examples / len(examples)))),
    )
    batch = 1024 if n_examples > 1e7 else 256
    epochs = Epochs(count, len(examples), batch, rate, np.random.default_rng(0))
    driver = Driver(objective, Limits(count), monitor or Monitor(), share)
    return to_whole(driver.run(partial(adam, epochs=epochs), to_real(whole)).weights)


def _untrained(network: Network) -> Array:
    weights = network.initial_weights(np.random.default_rng(0))
    last = network.layers(weights)[-1]
    last *= 0.02
    if network is not FILTER_NET:  # components that start alike would stay alike
        last[:, -1] = np.resize([0, 0, -1, 0, 0, 0, -1.2, -0.5, 0.5], len(last))
    return to_whole(weights)


def _crop(images: Sequence[Array], rng: np.random.Generator) -> Array:
    """A random piece. Some are shrunk, which stands for sharper and for deeper images."""
    image, shrink = (
        images[int(rng.integers(len(images)))],
        rng.choice([1, 2, 3], p=[0.8, 0.12, 0.08]),
    )
    shrink = shrink if min(image.shape) >= 32 * shrink else 1
    height, width = (min(length // shrink, _CROP) for length in image.shape)
    y, x = (
        rng.integers(length - shrink * side + 1)
        for length, side in zip(image.shape, (height, width), strict=True)
    )
    piece = image[y : y + shrink * height, x : x + shrink * width].astype(np.int64) - int(
        image.min()
    )
    piece = piece.reshape(height, shrink, width, shrink).sum(axis=(1, 3))
    piece = piece // shrink**2 if rng.random() < 0.5 or piece.max() > 65535 else piece
    return np.asarray(piece[:, ::-1] if rng.random() < 0.5 else piece)


def _means(images: Sequence[Array], rng: np.random.Generator) -> Array:
    """Like the plane of cell means that lossy coding passes to the pixels' network."""
    image = images[int(rng.integers(len(images)))]
    rows, columns = (min(length // SIDE, _CROP) for length in image.shape)
    cells = image[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE)
    sums = cells.sum(axis=(1, 3), dtype=np.int64) - SIDE**2 * int(image.min())
    return np.asarray(sums * 2 ** rng.uniform(8, 11) // max(1, sums.max(initial=0)), np.int64)


def _lossless_round(
    images: Sequence[Array], nets: Nets, count: int, train: Callable[..., Array], seed: int
) -> Nets:
    rng, examples = np.random.default_rng([seed, 0]), Examples(PIXEL_NET, count, 7)
    for _ in range(1 + 7 * count // _CROP**2):
        piece = _crop(images, rng)
        encode_pixels(
            piece,
            max(255, int(piece.max())),
            int(rng.choice([0, 0, 0, 1, 2, 4])),
            nets.pixel,
            examples,
        )
        for means in (_means(images, rng) for _ in range(2)):
            encode_pixels(means, int(means.max(initial=0)) + 1, 0, nets.pixel, examples)
    return replace(nets, pixel=train(PIXEL_NET, nets.pixel, examples.rows))


def _lossy_round(
    images: Sequence[Array], nets: Nets, count: int, train: Callable[..., Array], seed: int
) -> Nets:
    rng, cells, smoothed = (
        np.random.default_rng([seed, 1]),
        Examples(CELL_NET, count, 5),
        Examples(FILTER_NET, count // 2, 17),
    )
    for _ in range(1 + 8 * count // _CROP**2):
        piece = _crop(images, rng)
        roughness = float(np.abs(np.diff(piece.ravel())).mean()) if piece.size > 1 else 0.0
        top, step = max(255, int(piece.max())), (0.5 + roughness) * 2 ** rng.uniform(-1.7, 1.5)
        smooth(
            encode_cells(piece, top, step, nets, cells)[1], top, step, nets.filter, piece, smoothed
        )
    return replace(
        nets,
        cell=train(CELL_NET, nets.cell, cells.rows),
        filter=train(FILTER_NET, nets.filter, smoothed.rows, 0.4),
    )


def train_nets(
    images: Sequence[Array],
    n_examples: float,
    start: Nets | None,
    monitor: Monitor,
    n_jobs: int | None = None,
) -> Nets:
    """Train in rounds, because what a network must predict depends on how it has coded so far."""
    first = start or Nets(*map(_untrained, (PIXEL_NET, CELL_NET, FILTER_NET)))

    def run(one_round: Callable[..., Nets]) -> Nets:
        nets = first
        for seed, (share, rate) in enumerate(_ROUNDS):

            def train(
                network: Network,
                whole: Array,
                rows: Array,
                part: float = 1.0,
                share: float = share,
                rate: float = rate,
            ) -> Array:
                return learn(
                    network, whole, rows, part * share * n_examples, rate, monitor, share / 3
                )

            nets = one_round(
                images, nets, int(min(MAX_EXAMPLES, share * n_examples / 10)), train, seed
            )
        return nets

    with workers(min(2, count_threads(n_jobs))) as pool:
        lossless, lossy = pool.map(run, [_lossless_round, _lossy_round])
    return replace(lossy, pixel=lossless.pixel)
