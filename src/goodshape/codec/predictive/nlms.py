"""A second, far more local prediction from the neighbours' misses m, by normalised LMS.

Each lane has its own weights. They start as the mean of its own and the lane's above, with a leak,
and learn by w ← w + μ e m / (|m|² + e² + scale²), where e is the pixel's miss.
"""

from goodshape.arrays import Array
from goodshape.codec.lanes import LANES, Lanes, load, spread, store
from goodshape.codec.predictive.features import NEAR
from goodshape.runtime.compiler import exact_kernel

_N_WEIGHTS, _RATE, _KEPT = 12, 0.4, 0.98
N_WEIGHT_ROWS = 2 * _N_WEIGHTS  # each follows a row of zeros, for the lane above the first
_TINY = 1e-20  # keeps the weights from decaying to subnormal numbers


@exact_kernel
def blend_with_lane_above(rows: Array, at: int) -> Lanes:
    """A running mean in two dimensions. A row of zeros lies before `at`."""
    blended = 0.5 * _KEPT * (load(rows, at) + load(rows, at - 1)) + _TINY
    store(rows, at, blended)
    return blended


@exact_kernel
def predict_miss(weights: Array, planes: Array, misses: int) -> Lanes:
    miss = spread(0.0)
    for k in range(_N_WEIGHTS):
        weight = blend_with_lane_above(weights, (2 * k + 1) * LANES)
        miss += weight * load(planes, misses + NEAR[k])
    return miss


@exact_kernel
def learn_miss(weights: Array, planes: Array, misses: int, scale: Lanes) -> None:
    miss = load(planes, misses)
    energy = scale * scale + miss * miss
    for k in range(_N_WEIGHTS):
        energy += load(planes, misses + NEAR[k]) * load(planes, misses + NEAR[k])
    rate = _RATE * miss / energy
    for k in range(_N_WEIGHTS):
        at = (2 * k + 1) * LANES
        store(weights, at, load(weights, at) + rate * load(planes, misses + NEAR[k]))
