"""Training a model in rounds, as what a network must predict depends on how it has coded so far."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import Examples
from goodshape.codec.lossy.blocks import encode_blocks
from goodshape.codec.lossy.dct import SIDE
from goodshape.codec.lossy.smoothing import smooth
from goodshape.codec.model_file import ROLES, Nets, shipped_nets
from goodshape.codec.nets import Net
from goodshape.codec.predictive.slices import SliceCoder
from goodshape.codec.training.learning import learn
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import count_threads, workers

_CROP, _CROP_SLICES = 384, 5
_BOUNDS = (0, 1, 0, 2, 0, 4, 0)  # in turn, for lossless and bounded coding
MAX_EXAMPLES = 4_000_000
# Each round's share of the steps, and its rate. Bounded coding feeds on its own predictions, so
# the last rounds change little and let it settle.
_ROUNDS = ((0.08, 0.004), (0.22, 0.003), (0.5, 0.0015), (0.1, 0.0004), (0.1, 0.0001))

Train = Callable[..., Net]


def _untrained(like: Net) -> Net:
    weights = like.network.initial_weights(np.random.default_rng(0))
    last = like.network.layers(weights)[-1]
    last *= 0.02
    if len(last) > 1:  # components that start alike would stay alike
        last[:, -1] = np.resize([0, 0, -1, 0, 0, 0, -1.2, -0.5, 0.5], len(last))
    return like.with_real_weights(weights)


def _crop(
    scans: Sequence[Array], n_slices: int, rng: np.random.Generator, size: float = _CROP**2
) -> Array:
    """A random box. Some are shrunk, which stands for sharper and for deeper images."""
    scan, shrink = scans[int(rng.integers(len(scans)))], rng.choice([1, 2, 3], p=[0.8, 0.12, 0.08])
    shrink = shrink if min(scan.shape[1:]) >= 32 * shrink else 1
    depth = min(len(scan), n_slices)
    height, width = (
        min(each // shrink, math.ceil((size / depth) ** 0.5)) for each in scan.shape[1:]
    )
    sides = np.array([depth, shrink * height, shrink * width])
    corner = rng.integers(scan.shape - sides + 1)
    piece = scan[tuple(map(slice, corner, corner + sides))].astype(np.int64) - int(scan.min())
    piece = piece.reshape(depth, height, shrink, width, shrink).sum(axis=(2, 4))
    piece = piece // shrink**2 if rng.random() < 0.5 or piece.max() > 65535 else piece
    return np.asarray(piece[:: rng.choice([1, -1]), :, :: rng.choice([1, -1])])


def _means(scans: Sequence[Array], rng: np.random.Generator) -> Array:
    """Like the plane of block means that lossy coding passes to the pixels' network."""
    image = (scan := scans[int(rng.integers(len(scans)))])[rng.integers(len(scan))]
    rows, columns = (min(length // SIDE, _CROP) for length in image.shape)
    blocks = image[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE)
    sums = blocks.sum(axis=(1, 3), dtype=np.int64) - SIDE**2 * int(image.min())
    return np.asarray(sums * 2 ** rng.uniform(8, 11) // max(1, sums.max(initial=0)), np.int64)


def _lossless_round(
    scans: Sequence[Array], nets: Nets, count: int, train: Train, seed: int
) -> Nets:
    rng, examples = np.random.default_rng([seed, 0]), Examples(nets.pixel, count, 7)
    bounds, size = cycle(_BOUNDS), min(_CROP**2, max(7 * count / (2 * len(_BOUNDS)), 48**2))
    for _ in range(math.ceil(7 * count / size)):
        piece, bound = _crop(scans, _CROP_SLICES, rng, size), next(bounds)
        coder = SliceCoder(piece.shape[1:], max(255, int(piece.max())), bound, nets.pixel)
        for image in piece:
            coder.encode(image, examples)
        for means in (_means(scans, rng) for _ in range(2)):
            if means.size:
                SliceCoder(means.shape, int(means.max()) + 1, 0, nets.pixel).encode(means, examples)
    return replace(nets, pixel=train(nets.pixel, examples.rows))


def _lossy_round(scans: Sequence[Array], nets: Nets, count: int, train: Train, seed: int) -> Nets:
    rng = np.random.default_rng([seed, 1])
    codes, smoothed = Examples(nets.block, count, 5), Examples(nets.filter, count // 2, 17)
    means_coder = partial(SliceCoder, bound=0, net=nets.pixel)
    for _ in range(1 + 8 * count // _CROP**2):
        (piece,) = _crop(scans, 1, rng)
        roughness = float(np.abs(np.diff(piece.ravel())).mean()) if piece.size > 1 else 0.0
        top, step = max(255, int(piece.max())), (0.5 + roughness) * 2 ** rng.uniform(-1.7, 1.5)
        image = encode_blocks(piece, top, step, nets.block, means_coder, codes)[1]
        smooth(image, top, step, nets.filter, piece, smoothed)
    return replace(
        nets, block=train(nets.block, codes.rows), filter=train(nets.filter, smoothed.rows, 0.4)
    )


def _train(
    n_examples: float,
    share: float,
    rate: float,
    monitor: Monitor,
    net: Net,
    rows: Array,
    part: float = 1.0,
) -> Net:
    count = part * share * n_examples
    learnt = learn(net.network, net.real_weights, rows, count, rate, monitor, share / len(ROLES))
    return net.with_real_weights(learnt)


def train_nets(
    scans: Sequence[Array],
    n_examples: float,
    is_fresh: bool,
    monitor: Monitor,
    n_jobs: int | None = None,
) -> Nets:
    """From the shipped model, or afresh in its shape. A scan is (slices, rows, columns)."""
    first = shipped_nets()
    if is_fresh:
        first = Nets(*(_untrained(getattr(first, role)) for role in ROLES))

    def run(one_round: Callable[..., Nets]) -> Nets:
        nets = first
        for seed, (share, rate) in enumerate(_ROUNDS):
            count = int(min(MAX_EXAMPLES, share * n_examples / 10))
            nets = one_round(
                scans, nets, count, partial(_train, n_examples, share, rate, monitor), seed
            )
        return nets

    with workers(min(2, count_threads(n_jobs))) as pool:
        lossless, lossy = pool.map(run, [_lossless_round, _lossy_round])
    return replace(lossy, pixel=lossless.pixel)
