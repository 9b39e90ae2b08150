"""Lossy coding: 16 × 16 cells of cosines, whose codes a network predicts from their neighbours.

The cells' means are coded first, as a small image. Then each frequency, from low to high, is coded
across all cells in two passes, like the colours of a chessboard. No code depends on its own pass,
so the trellis sees exact rates. One traversal serves encoder, decoder and trainer.
"""

import struct

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.entropy import (
    DECODING,
    N_ODDS,
    code_symbol,
    finish,
    load_mixture,
    new_state,
    rough_log,
)
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.nets import CELL_NET, LANES, N_PARAMETERS, Nets, feature, run_net
from goodshape.codec.pixels import decode_pixels, encode_pixels
from goodshape.codec.trellis import choose_symbols, level, next_state
from goodshape.network.compiler import exact_kernel, whole

SIDE = 16
LEAST_STEP = 0.1
_MEAN_STEP = 1.5  # in steps
_MOST_SYMBOL = 1 << 23
_UNIT = 2.0**14
_ANGLES = np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) * np.pi / SIDE
# (frequency, position), in whole numbers, so that the inverse transform is exact.
_BASIS = np.round(_UNIT * np.cos(_ANGLES) * np.sqrt(np.where(_ANGLES[:, :1], 2, 1) / SIDE))
_ANALYSIS = np.linalg.inv(_BASIS.T / _UNIT)
_ORDER = np.array(sorted(np.ndindex(SIDE, SIDE), key=lambda f: (f[0] ** 2 + f[1] ** 2, f)))
_N_UNITS = CELL_NET.n_units
_HEADER = struct.Struct("<HH")  # frequencies coded, and bytes of the means


@exact_kernel
def _note(edges: Array, activity: Array, u: int, v: int, at: int, value: float) -> None:
    """Add a decoded code to its cell's values at its four edges, and to its running sizes."""
    edges[0, u, at] += value * _BASIS[v, 0] / _UNIT
    edges[1, u, at] += value * _BASIS[v, SIDE - 1] / _UNIT
    edges[2, v, at] += value * _BASIS[u, 0] / _UNIT
    edges[3, v, at] += value * _BASIS[u, SIDE - 1] / _UNIT
    if u + v:
        size = abs(value)
        activity[0, at] += (size - activity[0, at]) * 0.2
        activity[1, at] += (size - activity[1, at]) * 0.04
        activity[2 + u, at] += (size - activity[2 + u, at]) * 0.35
        activity[2 + SIDE + v, at] += (size - activity[2 + SIDE + v, at]) * 0.35


@exact_kernel
def _describe(
    codes: Array,
    edges: Array,
    activity: Array,
    typical: Array,
    u: int,
    v: int,
    colour: int,
    at: int,
    around: Array,
    x: Array,
) -> float:
    """Set `x` to a code's context, relative to the local scale, which is returned."""
    left, right, above, under = around[0], around[1], around[2], around[3]
    p, q = u + 2, v + 2
    x[0], x[1] = abs(codes[p - 1, q, at]), abs(codes[p, q - 1, at])
    x[2], x[3], x[4] = (
        abs(codes[p - 1, q - 1, at]),
        abs(codes[p - 2, q, at]),
        abs(codes[p, q - 2, at]),
    )
    x[5], x[6] = abs(codes[p - 1, q + 1, at]), abs(codes[p + 1, q - 1, at])
    x[7] = 0.5 * (abs(codes[p - 2, q - 1, at]) + abs(codes[p - 1, q - 2, at]))
    for k in range(2):
        one, other = (left, right) if k == 0 else (above, under)
        x[8 + k] = 0.5 * (abs(codes[p, q, one]) + abs(codes[p, q, other]))
        x[10 + k] = 0.5 * (abs(codes[p - 1, q, one]) + abs(codes[p - 1, q, other]))
        x[12 + k] = 0.5 * (abs(codes[p, q - 1, one]) + abs(codes[p, q - 1, other]))
        x[14 + k] = activity[k, at]
        x[16 + k] = 0.25 * (
            activity[k, left] + activity[k, right] + activity[k, above] + activity[k, under]
        )
        x[18 + k] = codes[p, q, one] * 0.5 + codes[p, q, other] * 0.5
        # The jumps across two opposite edges, which this code's cosine could close.
        line, wave = (u, v) if k == 0 else (v, u)
        before = edges[2 * k + 1, line, one] - edges[2 * k, line, at] if one else 0.0
        after = edges[2 * k, line, other] - edges[2 * k + 1, line, at] if other else 0.0
        after = -after if wave & 1 else after
        x[20 + k], x[22 + k] = (before + after) * 2 / (1 + wave), abs(before - after) / (1 + wave)
    x[24], x[25] = activity[2 + u, at], activity[2 + SIDE + v, at]
    x[26], x[27] = codes[p - 2, q, at], codes[p, q - 2, at]
    x[28] = 0.5 * (typical[p - 1, q] + typical[p, q - 1])
    scale = 0.4 + 0.15 * (x[0] + x[1] + x[14] + x[16]) + 0.1 * (x[8] + x[9] + x[28] + x[2])
    scale += 0.1 * (abs(x[20]) + abs(x[21])) / (u + v)
    for k in range(29):
        x[k] /= scale
    x[29], x[30], x[31], x[32], x[33] = (
        min(rough_log(scale), 4.0),
        u / 8,
        v / 8,
        2 / (1 + u),
        2 / (1 + v),
    )
    x[34], x[35] = colour, (left == 0) + (right == 0) + (above == 0) + (under == 0)
    return scale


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
        _note(edges, activity, whole(0), whole(0), at, means[y, x] * _MEAN_STEP)
    passes = np.flatnonzero(colours == 0), np.flatnonzero(colours == 1)
    units, odds = np.zeros((_N_UNITS, LANES)), np.ones(N_ODDS)
    inputs, mixtures = np.zeros((36, n if len(examples) else 0)), np.zeros((n, 2, N_PARAMETERS))
    context, steps, wanted, symbols = np.zeros(36), np.zeros(n), np.zeros(n), np.zeros(n, np.int64)

    for frequency in range(1, n_frequencies):
        u, v = _ORDER[frequency, 0], _ORDER[frequency, 1]
        for colour in range(2):
            cells = passes[colour]
            for first in range(0, len(cells), LANES):
                lanes = min(LANES, len(cells) - first)
                for i in range(lanes):
                    at = cells[first + i]
                    steps[first + i] = 2 / _describe(
                        codes, edges, activity, typical, u, v, colour, at, around[at], context
                    )
                    for k in range(36):
                        units[k, i] = context[k]
                for k in range(36):
                    for i in range(LANES):
                        units[k, i] = feature(units[k, i])
                outputs = run_net(plan, weights, units)
                for i in range(lanes):
                    for layout in range(2):
                        load_mixture(outputs, layout * N_PARAMETERS, i, mixtures[first + i, layout])
                    for k in range(36 if len(examples) else 0):
                        inputs[k, first + i] = units[k, i]
            if not state[DECODING]:
                for i in range(len(cells)):
                    wanted[i] = values[u, v, cells[i] - 1]
                choose_symbols(wanted[: len(cells)], mixtures, steps, symbols)
            path = 0
            for i in range(len(cells)):
                layout = path & 1
                symbol = code_symbol(
                    state, buffer, odds, mixtures[i, layout], 0.0, steps[i], layout,
                    whole(-_MOST_SYMBOL), whole(_MOST_SYMBOL), symbols[i],
                )  # fmt: skip
                value = float(level(layout, symbol))
                if len(examples):
                    low = (value + level(layout, symbol - 1)) * steps[i] / 4
                    high = (value + level(layout, symbol + 1)) * steps[i] / 4
                    keep_example(examples, tally, inputs, i, low, high, float(layout))
                codes[u + 2, v + 2, cells[i]] = value
                typical[u + 2, v + 2] += abs(value) / n
                _note(edges, activity, u, v, cells[i], value)
                path = next_state(path, symbol)
    return codes


def _grid(shape: tuple[int, ...]) -> tuple[int, int]:
    return -(-shape[0] // SIDE), -(-shape[1] // SIDE)


def _most_mean(top: int, step: float) -> int:
    return int(top * SIDE / (step * _MEAN_STEP)) + 1


def _rebuild(codes: Array, means: Array, step: float, shape: tuple[int, ...]) -> Array:
    """The pixels, unrounded. Each product is of whole numbers, and so exact."""
    rows, columns = means.shape
    cells = np.array(codes[2:-1, 2:-1, 1:], np.float64).reshape(SIDE, -1)
    half = np.floor(_BASIS.T @ cells / 256 + 0.5).reshape(SIDE, SIDE, -1)
    waves = (_BASIS.T @ half) * (256 / _UNIT**2) + means.ravel() * (_MEAN_STEP / SIDE)
    image = (waves * step).reshape(SIDE, SIDE, rows, columns).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(image.reshape(rows * SIDE, -1)[: shape[0], : shape[1]])


def encode_cells(
    pixels: Array, top: int, step: float, nets: Nets, examples: Examples | None = None
) -> tuple[bytes | None, Array]:
    """The bytes, or None if they would be far more than the pixels', and the decoder's image."""
    rows, columns = _grid(pixels.shape)
    padded = np.pad(
        pixels / step, [(0, -length % SIDE) for length in pixels.shape], mode="symmetric"
    )
    cells = padded.reshape(rows, SIDE, columns, SIDE).transpose(1, 3, 0, 2).reshape(SIDE, -1)
    values = _ANALYSIS @ (_ANALYSIS @ cells).reshape(SIDE, SIDE, -1)
    # A frequency with hardly a value that could round away from zero is not worth its passes.
    worth = (np.maximum(np.abs(values) - 1.6, 0) ** 2).sum(axis=2)[tuple(_ORDER.T)]
    n_frequencies = 1 + int(np.count_nonzero(np.cumsum(worth[:0:-1]) > 2.0))

    most = _most_mean(top, step)
    means = np.clip(np.round(values[0, 0] / _MEAN_STEP), 0, most).reshape(rows, columns)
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
    means = decode_pixels(front, _grid(shape), _most_mean(top, step), 0, nets.pixel)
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
