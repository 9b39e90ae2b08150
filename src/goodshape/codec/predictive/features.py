"""What predicts a pixel: the taps of the least-squares fit, and the network's features.

A place is (up, right) from the pixel. A miss is a pixel less its linear prediction.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import (
    LANES,
    Lanes,
    at_most,
    is_equal,
    load,
    rough_log2,
    spread,
    store,
)
from goodshape.codec.nets import feature
from goodshape.codec.predictive.wavefront import LAG, ROW, neighbour
from goodshape.runtime.compiler import exact_kernel

# The planes: the values and the misses of this slice, and of the two before it.
VALUES, MISSES, LAST_VALUES, LAST_MISSES, OLDER_VALUES, OLDER_MISSES = range(6)
N_PLANES = 6

NEIGHBOURS = (
    (0, -1), (1, 0), (1, -1), (1, 1), (0, -2), (2, 0), (1, -2), (2, -1), (2, 1), (1, 2), (2, -2),
    (2, 2), (0, -3), (3, 0), (1, -3), (3, -1), (3, 1), (2, -3), (3, -2), (3, 2), (2, 3), (0, -4),
    (4, 0), (3, 3),
)  # fmt: skip
_AROUND = ((0, 0), (0, -1), (1, 0), (0, 1), (-1, 0), (1, -1), (1, 1), (-1, -1), (-1, 1))
_N_MISSES, _N_SCALED_MISSES = 8, 12

_CAUSAL = sorted(
    ((up, right) for up in range(5) for right in range(-4, 5) if right < LAG * up),
    key=lambda place: (place[0] ** 2 + place[1] ** 2, place),
)
# Differences from the origin, the mean of the two nearest values, make the nearest one redundant.
FIRST_SLICE_TAPS = [(VALUES, place) for place in _CAUSAL[1:32]]
LATER_SLICE_TAPS = [
    *FIRST_SLICE_TAPS[:21],
    *((LAST_VALUES, place) for place in ((0, 0), *_CAUSAL[1:6], (0, 1), (-1, 0))),
    (LAST_MISSES, (0, 0)),
    (OLDER_MISSES, (0, 0)),
]


def _named(kind: str, places: tuple[tuple[int, int], ...]) -> list[str]:
    return [f"{kind} {up},{right}" for up, right in places]


IN_SLICE_FEATURES = (  # those of format 1
    *_named("value", NEIGHBOURS),
    *_named("miss", NEIGHBOURS[:_N_MISSES]),
    *("log scale", "is bounded", "equal corner", "equal sides", "near bottom", "near top"),
    *("bin width", "mean miss"),
)
FEATURES = (
    *IN_SLICE_FEATURES,
    *("correction", "long fit", "long fit's miss west", "lasting miss", "lasting long miss"),
    *_named("miss", NEIGHBOURS[_N_MISSES:_N_SCALED_MISSES]),
    *_named("last miss", _AROUND[:5]),
    *_named("last slope", _AROUND[1:7]),
    *("last value", "last mean miss", "older miss", "older value", "has last"),
)


def _row(name: str) -> int:
    return FEATURES.index(name) * LANES


_VALUE, _MISS, _MEAN_MISS = _row("value 0,-1"), _row("miss 0,-1"), _row("mean miss")
_LOG_SCALE, _IS_BOUNDED, _BIN_WIDTH = _row("log scale"), _row("is bounded"), _row("bin width")
_EQUAL_CORNER, _EQUAL_SIDES = _row("equal corner"), _row("equal sides")
_NEAR_BOTTOM, _NEAR_TOP = _row("near bottom"), _row("near top")
CORRECTION, LONG_FIT, LONG_MISS = _row("correction"), _row("long fit"), _row("long fit's miss west")
LASTING_MISS, LASTING_LONG_MISS = _row("lasting miss"), _row("lasting long miss")
_FAR_MISS = _row("miss 2,1") - _N_MISSES * LANES
_LAST_MISS, _LAST_SLOPE = _row("last miss 0,0"), _row("last slope 0,-1")
_LAST_VALUE, _LAST_MEAN_MISS = _row("last value"), _row("last mean miss")
_OLDER_MISS, _OLDER_VALUE, _HAS_LAST = _row("older miss"), _row("older value"), _row("has last")

_offset = neighbour.py_func  # type: ignore[attr-defined]
NEAR = np.array([_offset(*place) for place in NEIGHBOURS])
_AROUND_OFFSETS = np.array([_offset(*place) for place in _AROUND])
WEST, NORTH, NORTH_WEST, NORTH_EAST = -ROW, _offset(1, 0), _offset(1, -1), _offset(1, 1)


def tap_table(taps: list[tuple[int, tuple[int, int]]]) -> Array:
    """A row for each tap: its plane, and its offset there."""
    return np.array([(plane, _offset(*place)) for plane, place in taps])


@exact_kernel
def origin_of(planes: Array, at: int) -> Lanes:
    """Values enter the fit as differences from this."""
    return 0.5 * (load(planes, at + WEST) + load(planes, at + NORTH))


@exact_kernel
def local_scale(planes: Array, values: int, misses: int, width: float) -> Lanes:
    scale = 0.05 * abs(load(planes, values + WEST) - load(planes, values + NORTH))
    for k in range(_N_SCALED_MISSES):
        weight = 0.15 if k < 2 else 0.1 if k < 4 else 0.0625
        scale += weight * abs(load(planes, misses + NEAR[k]))
    return scale + (0.1 + 0.15 * width)


@exact_kernel
def describe_slice(
    planes: Array, at: Array, guess: Lanes, scale: Lanes, top: int, width: float, units: Array
) -> None:
    """Set the features within the slice. `at` is the pixels' place in each plane."""
    values, misses, summed = at[VALUES], at[MISSES], spread(0.0)
    for k in range(len(NEAR)):
        difference = load(planes, values + NEAR[k]) - guess
        store(units, _VALUE + k * LANES, feature(difference, 2.0 * scale))
        summed += abs(load(planes, misses + NEAR[k]))
    for k in range(_N_SCALED_MISSES):
        store(
            units,
            (_MISS if k < _N_MISSES else _FAR_MISS) + k * LANES,
            feature(load(planes, misses + NEAR[k]), scale),
        )
    west, north = load(planes, values + WEST), load(planes, values + NORTH)
    corner, ahead = load(planes, values + NORTH_WEST), load(planes, values + NORTH_EAST)
    store(units, _LOG_SCALE, feature(at_most(rough_log2(scale / width), 3.0), 1.0))
    store(units, _IS_BOUNDED, feature(width - 1.0, width))
    store(units, _EQUAL_CORNER, feature(is_equal(west, corner) - is_equal(north, corner), 1.0))
    store(units, _EQUAL_SIDES, feature(is_equal(west, north) + is_equal(north, ahead), 1.0))
    store(units, _NEAR_BOTTOM, feature(scale, scale + guess))
    store(units, _NEAR_TOP, feature(scale, scale + (top - guess)))
    store(units, _BIN_WIDTH, feature(min(width, 16.0), 8.0))
    store(units, _MEAN_MISS, feature(summed, len(NEAR) * scale))


@exact_kernel
def describe_earlier(planes: Array, at: Array, guess: Lanes, scale: Lanes, units: Array) -> None:
    """Set the features of the two slices before."""
    last, summed = load(planes, at[LAST_VALUES]), spread(0.0)
    for k in range(len(_AROUND_OFFSETS)):
        miss = load(planes, at[LAST_MISSES] + _AROUND_OFFSETS[k])
        summed += abs(miss)
        if k < 5:
            store(units, _LAST_MISS + k * LANES, feature(miss, scale))
        if 0 < k < 7:
            slope = load(planes, at[LAST_VALUES] + _AROUND_OFFSETS[k]) - last
            store(units, _LAST_SLOPE + (k - 1) * LANES, feature(slope, 2.0 * scale))
    store(units, _LAST_VALUE, feature(last - guess, 2.0 * scale))
    store(units, _LAST_MEAN_MISS, feature(summed, len(_AROUND_OFFSETS) * scale))
    store(units, _OLDER_MISS, feature(load(planes, at[OLDER_MISSES]), scale))
    store(units, _OLDER_VALUE, feature(load(planes, at[OLDER_VALUES]) - guess, 2.0 * scale))
    store(units, _HAS_LAST, feature(1.0, 1.0))
