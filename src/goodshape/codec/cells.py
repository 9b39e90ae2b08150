"""Lossy coding: 16 × 16 cells of cosines, whose codes a network predicts from their neighbours.

The cells' means are coded first, as a small image. Then each frequency, from low to high, is coded
across all cells in two passes, like the colours of a chessboard. No code depends on its own pass,
so the trellis sees exact rates. One traversal serves encoder, decoder and trainer.
"""

import struct

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.context import N_RELATIVE, describe, note
from goodshape.codec.cosines import SIDE, from_cosines, grid, to_cosines
from goodshape.codec.entropy import (
    DECODING,
    N_ODDS,
    code_symbol,
    finish,
    load_mixture,
    new_state,
)
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.nets import CELL_NET, LANES, N_PARAMETERS, Nets, feature, run_net
from goodshape.codec.pixels import decode_pixels, encode_pixels
from goodshape.codec.trellis import choose_symbols, level, next_state
from goodshape.runtime.compiler import exact_kernel, integer

LEAST_STEP = 0.1
_MEAN_STEP = 1.5  # in steps
_BIT_WORTH = 0.33  # in squared steps; less at low frequencies, whose codes inform the later ones
MAX_SYMBOL = 1 << 23
_ORDER = np.array(sorted(np.ndindex(SIDE, SIDE), key=lambda f: (f[0] ** 2 + f[1] ** 2, f)))
_N_UNITS, _N_INPUTS = CELL_NET.n_units, CELL_NET.sizes[0]
_HEADER = struct.Struct("<HH")  # frequencies coded, and bytes of the means


@exact_kernel
def _walk(
    values: Array,
    means: Array,
    n_frequencies: int,
    plan: Array,
    weights: Array,
    state: Array,
    buffer: Array,
    examples: Array,
    tally: Array,
) -> Array:
    """Code (SIDE, SIDE, cells) `values`, in steps, and return the decoder's with a margin.

    Cell 0 of each working array stands for those outside the image, and stays zero.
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
    units, odds = np.zeros((_N_UNITS, LANES), np.float32), np.ones(N_ODDS)
    scales = np.ones(LANES)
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
            cells = passes[colour]
            for first in range(0, len(cells), LANES):
                lanes = min(LANES, len(cells) - first)
                for i in range(lanes):
                    at = cells[first + i]
                    scales[i] = describe(
                        codes, edges, activity, typical, u, v, colour, at, around[at], context
                    )
                    steps[first + i] = 2 / scales[i]
                    for k in range(_N_INPUTS):
                        units[k, i] = context[k]
                for k in range(_N_INPUTS):
                    for i in range(LANES):
                        units[k, i] = feature(units[k, i], scales[i] if k < N_RELATIVE else 1.0)
                outputs = run_net(plan, weights, units)
                for i in range(lanes):
                    for layout in range(2):
                        load_mixture(outputs, layout * N_PARAMETERS, i, mixtures[first + i, layout])
                    for k in range(_N_INPUTS if len(examples) else 0):
                        inputs[k, first + i] = units[k, i]
            if not state[DECODING]:
                for i in range(len(cells)):
                    wanted[i] = values[u, v, cells[i] - 1]
                worth = _BIT_WORTH * (frequency / 30) ** 0.08
                choose_symbols(wanted[: len(cells)], mixtures, steps, worth, symbols)
            path = 0
            for i in range(len(cells)):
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
                codes[u + 2, v + 2, cells[i]] = value
                typical[u + 2, v + 2] += abs(value) / n
                note(edges, activity, u, v, cells[i], value)
                path = next_state(path, symbol)
    return codes


def _most_mean(top: int, step: float) -> int:
    return int(top * SIDE / (step * _MEAN_STEP)) + 1


def _rebuild(codes: Array, means: Array, step: float, shape: tuple[int, ...]) -> Array:
    return from_cosines(codes[2:-1, 2:-1, 1:], means * (_MEAN_STEP / SIDE), step, shape)


def encode_cells(
    pixels: Array, top: int, step: float, nets: Nets, examples: Examples | None = None
) -> tuple[bytes | None, Array]:
    """The bytes, or None if they would be far more than the pixels', and the decoder's image."""
    values = to_cosines(pixels / step)
    # A frequency with hardly a value that could round away from zero is not worth its passes.
    worth = (np.maximum(np.abs(values) - 1.6, 0) ** 2).sum(axis=2)[tuple(_ORDER.T)]
    n_frequencies = 1 + int(np.count_nonzero(np.cumsum(worth[:0:-1]) > 2.0))

    most = _most_mean(top, step)
    means = np.clip(np.round(values[0, 0] / _MEAN_STEP), 0, most).reshape(grid(pixels.shape))
    front, means = encode_pixels(means, most, 0, nets.pixel)
    state, buffer = new_state(), np.empty(4 * values.size, np.uint8)
    examples = examples or Examples(CELL_NET)
    codes = _walk(
        values,
        means,
        n_frequencies,
        CELL_NET.plan,
        nets.cell,
        state,
        buffer,
        examples.store,
        examples.tally,
    )
    back, image = finish(state, buffer), _rebuild(codes, means, step, pixels.shape)
    return front and back and _HEADER.pack(n_frequencies, len(front)) + front + back, image


def decode_cells(
    content: bytes, shape: tuple[int, ...], top: int, step: float, nets: Nets
) -> Array:
    n_frequencies, size = _HEADER.unpack_from(content)
    front, back = content[_HEADER.size :][:size], content[_HEADER.size + size :]
    means = decode_pixels(front, grid(shape), _most_mean(top, step), 0, nets.pixel)
    buffer, none, count = (
        np.frombuffer(back, np.uint8).copy(),
        Examples(CELL_NET),
        min(n_frequencies, SIDE**2),
    )
    codes = _walk(
        np.empty((0, 0, 0)),
        means,
        count,
        CELL_NET.plan,
        nets.cell,
        new_state(buffer),
        buffer,
        none.store,
        none.tally,
    )
    return _rebuild(codes, means, step, shape)
