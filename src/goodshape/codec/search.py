"""Finding the quantiser's step at which a measure just reaches its goal."""

import math
from collections.abc import Callable
from typing import TypeVar

from goodshape.codec.lossy.blocks import MIN_STEP

Result = TypeVar("Result")

MAX_TRIES = 24
MAX_STEP = 2e6


def find_step(
    attempt: Callable[[float], tuple[float, Result]], step: float, slope: float, tolerance: float
) -> Result | None:
    """The result whose margin is least but not negative, or None if there is none.

    `attempt` gives a step's margin and result. `slope` guesses the margin's change for each unit
    of log step. The search is a secant method that bisects when it strays from its bracket.
    """
    low, high = math.log(MIN_STEP) - 1e-6, math.log(MAX_STEP)
    x, last, best, least = min(max(math.log(step), low), high), None, None, math.inf
    tried_low = tried_high = False
    for _ in range(MAX_TRIES):
        margin, result = attempt(math.exp(x))
        if 0 <= margin <= least:
            best, least = result, margin
        if 0 <= margin <= tolerance:
            break
        miss = min(margin, 1e3) - tolerance / 2
        if miss * slope > 0:
            high, tried_high = x, True
        else:
            low, tried_low = x, True
        if high - low < 1e-5:
            break
        if last and (secant := (miss - last[1]) / (x - last[0])) * slope > 0:
            slope = math.copysign(min(max(abs(secant), abs(slope) / 4), 4 * abs(slope)), slope)
        last, x = (x, miss), min(max(x - min(max(miss / slope, -2.0), 2.0), low), high)
        if (x == low and tried_low) or (x == high and tried_high):
            x = (low + high) / 2
    return best
