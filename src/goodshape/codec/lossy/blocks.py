"""Lossy coding: 16 × 16 blocks of the DCT, whose codes a network predicts from their neighbours.

The blocks' means are coded first, as a small image. Then each frequency, from low to high, is coded
across all blocks in two passes, like the colours of a chessboard. No code depends on its own pass,
so the trellis sees exact rates. One traversal serves encoder, decoder and trainer.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.lanes import LANES, rows_of_lanes
from goodshape.codec.lossy.context import FEATURES, N_RELATIVE, describe, note
from goodshape.codec.lossy.dct import SIDE, forward_dct, grid, inverse_dct
from goodshape.codec.lossy.entropy import (
    DECODING,
    N_ODDS,
    code_symbol,
    finish,
    load_mixture,
    new_state,
)
from goodshape.codec.lossy.trellis import choose_symbols, level, next_state
from goodshape.codec.nets import N_PARAMETERS, Net, count_units, feature, run_net
from goodshape.runtime.compiler import exact_kernel, integer

MIN_STEP = 0.1
_MEAN_STEP = 1.5  # in steps
_BIT_WORTH = 0.33  # in squared steps; less at low frequencies, whose codes inform the later ones
MAX_SYMBOL = 1 << 23
_ORDER = np.array(sorted(np.ndindex(SIDE, SIDE), key=lambda f: (f[0] ** 2 + f[1] ** 2, f)))
_N_INPUTS = len(FEATURES)
_HEADER = struct.Struct("<HH")  # frequencies coded, and bytes of the means

# From a shape and a greatest value, a lossless coder with `encode` and `decode`.
MeansCoder = Callable[[tuple[int, ...], int], Any]


@exact_kernel
def _walk(
    values: Array,
    means: Array,
    n_frequencies: int,
    sizes: Array,
    weights: Array,
    units: Array,
    state: Array,
    buffer: Array,
    examples: Array,
    tally: Array,
) -> Array:
    """Code (SIDE, SIDE, blocks) `values`, in steps, and return the decoder's with a margin.

    Block 0 of each working array stands for those outside the image, and stays zero.
    """
    n_rows, n_columns = means.shape
    n = means.size
    codes, edges = np.zeros((SIDE + 3, SIDE + 3, n + 1), np.float32), np.zeros((4, SIDE, n + 1))
    activity, typical = np.zeros((2 + 2 * SIDE, n + 1)), np.zeros((SIDE + 3, SIDE + 3))
    around, colours = np.zeros((n + 1, 4), np.int64), np.full(n + 1, -1)
    for at in range(1, n + 1):
        y, x = divmod(at - 1, n_columns)
        around[at, 0], around[at, 1] = (at - 1) * (x > 0), (at + 1) * (x < n_columns - 1)
        around[at, 2], around[at, 3] = (
            (at - n_columns) * (y > 0),
            (at + n_columns) * (y < n_rows - 1),
        )
        colours[at] = (x + y) & 1
        note(edges, activity, integer(0), integer(0), at, means[y, x] * _MEAN_STEP)
    passes = np.flatnonzero(colours == 0), np.flatnonzero(colours == 1)
    odds, scales = np.ones(N_ODDS), np.ones(LANES)
    inputs, mixtures = (
        np.zeros((_N_INPUTS, n if len(examples) else 0)),
        np.zeros((n, 2, N_PARAMETERS)),
    )
    context, steps, wanted, symbols = (
        np.zeros(_N_INPUTS),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n, np.int64),
    )

    for frequency in range(1, n_frequencies):
        u, v = _ORDER[frequency, 0], _ORDER[frequency, 1]
        for colour in range(2):
            blocks = passes[colour]
            for first in range(0, len(blocks), LANES):
                lanes = min(LANES, len(blocks) - first)
                for i in range(lanes):
                    at = blocks[first + i]
                    scales[i] = describe(
                        codes, edges, activity, typical, u, v, colour, at, around[at], context
                    )
                    steps[first + i] = 2 / scales[i]
                    for k in range(_N_INPUTS):
                        units[k, i] = context[k]
                for k in range(_N_INPUTS):
                    for i in range(LANES):
                        units[k, i] = feature(units[k, i], scales[i] if k < N_RELATIVE else 1.0)
                outputs = units[run_net(sizes, weights, units) :]
                for i in range(lanes):
                    for layout in range(2):
                        load_mixture(outputs, layout * N_PARAMETERS, i, mixtures[first + i, layout])
                    for k in range(_N_INPUTS if len(examples) else 0):
                        inputs[k, first + i] = units[k, i]
            if not state[DECODING]:
                for i in range(len(blocks)):
                    wanted[i] = values[u, v, blocks[i] - 1]
                worth = _BIT_WORTH * (frequency / 30) ** 0.08
                choose_symbols(wanted[: len(blocks)], mixtures, steps, worth, symbols)
            path = 0
            for i in range(len(blocks)):
                layout = path & 1
                symbol = code_symbol(
                    state, buffer, odds, mixtures[i, layout], 0.0, steps[i], layout,
                    integer(-MAX_SYMBOL), integer(MAX_SYMBOL), symbols[i],
                )  # fmt: skip
                value = float(level(layout, symbol))
                if len(examples):
                    low = (value + level(layout, symbol - 1)) * steps[i] / 4
                    high = (value + level(layout, symbol + 1)) * steps[i] / 4
                    keep_example(examples, tally, inputs, i, low, high, float(layout))
                codes[u + 2, v + 2, blocks[i]] = value
                typical[u + 2, v + 2] += abs(value) / n
                note(edges, activity, u, v, blocks[i], value)
                path = next_state(path, symbol)
    return codes


def _codes(
    values: Array,
    means: Array,
    n_frequencies: int,
    net: Net,
    coder: tuple[Array, Array],
    examples: Examples | None = None,
) -> Array:
    net = net.reading(FEATURES)
    units, kept = rows_of_lanes(count_units(net.sizes)), examples or Examples(net)
    return _walk(
        values, means, n_frequencies, net.sizes, net.weights, units, *coder, kept.store, kept.tally
    )


def _max_mean(top: int, step: float) -> int:
    return int(top * SIDE / (step * _MEAN_STEP)) + 1


def _rebuild(codes: Array, means: Array, step: float, shape: tuple[int, ...]) -> Array:
    return inverse_dct(codes[2:-1, 2:-1, 1:], means * (_MEAN_STEP / SIDE), step, shape)


def encode_blocks(
    pixels: Array,
    top: int,
    step: float,
    net: Net,
    means_coder: MeansCoder,
    examples: Examples | None = None,
) -> tuple[bytes | None, Array]:
    """The bytes, or None if they would be far more than the pixels', and the decoder's image."""
    values = forward_dct(pixels / step)
    # A frequency with hardly a value that could round away from zero is not worth its passes.
    worth = (np.maximum(np.abs(values) - 1.6, 0) ** 2).sum(axis=2)[tuple(_ORDER.T)]
    n_frequencies = 1 + int(np.count_nonzero(np.cumsum(worth[:0:-1]) > 2.0))

    most = _max_mean(top, step)
    means = np.clip(np.round(values[0, 0] / _MEAN_STEP), 0, most).reshape(grid(pixels.shape))
    front, means = means_coder(means.shape, most).encode(means)
    state, buffer = new_state(), np.empty(4 * values.size, np.uint8)
    codes = _codes(values, means, n_frequencies, net, (state, buffer), examples)
    back, image = finish(state, buffer), _rebuild(codes, means, step, pixels.shape)
    if front is None or back is None:
        return None, image
    return _HEADER.pack(n_frequencies, len(front)) + front + back, image


def decode_blocks(
    content: bytes, shape: tuple[int, ...], top: int, step: float, net: Net, means_coder: MeansCoder
) -> Array:
    n_frequencies, size = _HEADER.unpack_from(content)
    front, back = content[_HEADER.size :][:size], content[_HEADER.size + size :]
    means = means_coder(grid(shape), _max_mean(top, step)).decode(front)
    buffer, count = np.frombuffer(back, np.uint8).copy(), min(n_frequencies, SIDE**2)
    codes = _codes(np.empty((0, 0, 0)), means, count, net, (new_state(buffer), buffer))
    return _rebuild(codes, means, step, shape)
