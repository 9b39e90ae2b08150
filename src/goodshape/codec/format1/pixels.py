"""Decoding format 1's lossless and bounded-error tiles, each pixel from those before it.

A running least-squares fit gives a first prediction, and a network turns the neighbours, relative
to that prediction and to the local size of its errors, into the pixel's distribution. Rows go in
strips, each row three pixels behind the one above, so that a strip's pixels do not depend on each
other and pass through the network together.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import LANES, rows_of_lanes
from goodshape.codec.lossy.entropy import (
    EVEN,
    N_ODDS,
    code_symbol,
    load_mixture,
    new_state,
    rough_log,
)
from goodshape.codec.nets import N_PARAMETERS, Net, count_units, feature, run_net
from goodshape.codec.predictive.features import IN_SLICE_FEATURES
from goodshape.runtime.compiler import exact_kernel, integer

# As (up, right), nearest first. The first is the origin of the least-squares fit.
_NEIGHBOURS = np.array([
    (0, -1), (1, 0), (1, -1), (1, 1), (0, -2), (2, 0), (1, -2), (2, -1), (2, 1), (1, 2), (2, -2),
    (2, 2), (0, -3), (3, 0), (1, -3), (3, -1), (3, 1), (2, -3), (3, -2), (3, 2), (2, 3), (0, -4),
    (4, 0), (3, 3),
])  # fmt: skip
_N_NEIGHBOURS, _TAPS, _MARGIN, _LAG = len(_NEIGHBOURS), 15, 4, 3
_REFIT_EVERY, _FORGETTING = 4, 0.92
_DRIFT_RATE, _DRIFT_DECAY = 0.005, 0.003


@exact_kernel
def _refit(moments: Array, taps: Array) -> None:
    """Solve for the taps by elimination. The last row and column of `moments` are the target's."""
    a = moments.copy()
    for i in range(_TAPS):
        a[i, i] = a[i, i] * 1.0002 + 600.0
    for i in range(_TAPS):
        for j in range(i + 1, _TAPS):
            ratio = a[i, j] / a[i, i]
            for k in range(j, _TAPS + 1):
                a[j, k] -= ratio * a[i, k]
    for i in range(_TAPS - 1, -1, -1):
        total = a[i, _TAPS]
        for k in range(i + 1, _TAPS):
            total -= a[i, k] * taps[k]
        taps[i] = min(max(total / a[i, i], -4.0), 4.0)


@exact_kernel
def _describe(
    near: Array,
    misses: Array,
    taps: Array,
    top: float,
    width: float,
    guess: Array,
    scale: Array,
    units: Array,
) -> None:
    """For all lanes: the first prediction, the local scale, and IN_SLICE_FEATURES in order."""
    for i in range(LANES):
        guess[i], scale[i], units[39, i] = 0.5 * (near[0, i] + near[1, i]), 0.0, 0.0
    for k in range(_TAPS):
        for i in range(LANES):
            guess[i] += taps[k] * (near[k + 1, i] - 0.5 * (near[0, i] + near[1, i]))
    for k in range(12):
        for i in range(LANES):
            scale[i] += abs(misses[k, i]) * (0.15 if k < 2 else 0.1 if k < 4 else 0.0625)
    for i in range(LANES):
        guess[i] = min(max(guess[i], 0.0), top)
        scale[i] += 0.1 + 0.15 * width + 0.05 * abs(near[0, i] - near[1, i])
    for k in range(_N_NEIGHBOURS):
        for i in range(LANES):
            units[k, i] = feature(near[k, i] - guess[i], 2 * scale[i])
            units[39, i] += abs(misses[k, i])
    for k in range(8):
        for i in range(LANES):
            units[_N_NEIGHBOURS + k, i] = feature(misses[k, i], scale[i])
    for i in range(LANES):
        units[32, i] = feature(min(rough_log(scale[i] / width), 3.0), 1.0)
        units[33, i] = feature(width - 1.0, width)
        units[34, i] = feature(
            1.0 * (near[0, i] == near[2, i]) - 1.0 * (near[1, i] == near[2, i]), 1.0
        )
        units[35, i] = feature(
            1.0 * (near[0, i] == near[1, i]) + 1.0 * (near[1, i] == near[3, i]), 1.0
        )
        units[36, i] = feature(scale[i], scale[i] + guess[i])
        units[37, i] = feature(scale[i], scale[i] + top - guess[i])
        units[38, i] = feature(min(width, 16.0), 8.0)
        units[39, i] = feature(units[39, i], _N_NEIGHBOURS * scale[i])


@exact_kernel
def _walk(
    pixels: Array,
    top: int,
    bound: int,
    sizes: Array,
    weights: Array,
    units: Array,
    state: Array,
    buffer: Array,
) -> None:
    """Fill `pixels`, which are from 0 to `top`."""
    n_rows, n_columns = pixels.shape
    width, stride = 2 * bound + 1, n_columns + 2 * _MARGIN + 1
    seen = np.zeros((n_rows + _MARGIN) * stride, np.float32)
    missed = np.zeros_like(seen)
    offsets = _NEIGHBOURS[:, 1] - stride * _NEIGHBOURS[:, 0]
    near, misses = np.zeros((_N_NEIGHBOURS, LANES)), np.zeros((_N_NEIGHBOURS, LANES))
    guess, scale = np.zeros(LANES), np.zeros(LANES)
    mixture, odds = np.zeros(N_PARAMETERS), np.ones(N_ODDS)
    # Integers, so that their products are summed exactly.
    recent = np.zeros((_TAPS + 1, _REFIT_EVERY * LANES), np.int32)
    moments = np.zeros((_TAPS + 1, _TAPS + 1))
    taps, drift = np.zeros(_TAPS), 0.0

    for first in range(0, n_rows, LANES):
        lanes = min(LANES, n_rows - first)
        for time in range(n_columns + _LAG * (lanes - 1)):
            active = range(max(0, (time - n_columns) // _LAG + 1), min(lanes, time // _LAG + 1))
            for i in active:
                at = (first + i + _MARGIN) * stride + time - _LAG * i + _MARGIN
                for k in range(_N_NEIGHBOURS):
                    near[k, i], misses[k, i] = seen[at + offsets[k]], missed[at + offsets[k]]
            _describe(near, misses, taps, float(top), float(width), guess, scale, units)
            outputs = units[run_net(sizes, weights, units) :]
            for i in active:
                y, x = first + i, time - _LAG * i
                mean = guess[i] + scale[i] * load_mixture(outputs, integer(0), i, mixture)
                centre = int(min(max(mean + drift, 0.0), top) + 0.5)
                symbol = code_symbol(
                    state, buffer, odds, mixture, (centre - guess[i]) / scale[i], width / scale[i],
                    integer(EVEN), (bound - centre) // width, (top - centre + bound) // width,
                    integer(0),
                )  # fmt: skip
                # Under a bound, predictions feed on predictions, and a small bias would add up.
                drift += _DRIFT_RATE * bound * min(max(symbol, -1), 1) - _DRIFT_DECAY * drift
                value = pixels[y, x] = min(max(centre + symbol * width, 0), top)
                at = (y + _MARGIN) * stride + x + _MARGIN
                seen[at], missed[at] = value, value - guess[i]
                # Margins copy the nearest pixel, once it is known.
                if x == n_columns - 1:
                    seen[at : at + _MARGIN + 1] = value
                if x == 0:
                    seen[at - _MARGIN : at] = value
                    if y + 1 < n_rows:
                        seen[at + stride - _MARGIN : at + stride] = value
                if y == 0:
                    for up in range(1, _MARGIN + 1):
                        seen[
                            at - up * stride - (x == 0) * _MARGIN : at - up * stride + _MARGIN + 1
                        ] = value
                origin, gain = 0.5 * (near[0, i] + near[1, i]), 16.0 / scale[i]
                for k in range(_TAPS + 1):
                    offset = gain * ((near[k + 1, i] if k < _TAPS else value) - origin)
                    recent[k, time % _REFIT_EVERY * LANES + i] = np.floor(
                        min(max(offset, -1e3), 1e3) + 0.5
                    )
            if time % _REFIT_EVERY == _REFIT_EVERY - 1:
                for j in range(_TAPS):
                    for k in range(j, _TAPS + 1):
                        fresh = np.int32(0)
                        for i in range(_REFIT_EVERY * LANES):
                            fresh = np.int32(fresh + recent[j, i] * recent[k, i])
                        moments[j, k] = _FORGETTING * moments[j, k] + fresh + 1e-9
                recent[:] = 0
                _refit(moments, taps)


@dataclass(frozen=True)
class PixelDecoder:
    shape: tuple[int, ...]
    top: int
    bound: int
    net: Net

    def decode(self, content: bytes) -> Array:
        pixels, buffer = np.zeros(self.shape, np.int64), np.frombuffer(content, np.uint8).copy()
        net, state = self.net.reading(IN_SLICE_FEATURES), new_state(buffer)
        units = rows_of_lanes(count_units(net.sizes))
        _walk(pixels, self.top, self.bound, net.sizes, net.weights, units, state, buffer)
        return pixels
