"""A line search for the strong Wolfe conditions (Nocedal and Wright, Algorithms 3.5 and 3.6).

With φ(t) = f(w + t d), it seeks φ(t) ≤ φ(0) + c₁ t φ′(0) and |φ′(t)| ≤ c₂ |φ′(0)|.
"""

import math
from dataclasses import dataclass

from goodshape.arrays import Array
from goodshape.solvers.protocol import Problem

_DECREASE = 1e-4  # c₁
MAX_TRIALS = 30


@dataclass(slots=True)
class Point:
    length: float
    weights: Array
    value: float
    gradient: Array
    slope: float


def _cubic_minimum(a: Point, b: Point) -> float:
    """Where the cubic through two points' values and slopes is least; NaN if nowhere."""
    d1 = a.slope + b.slope - 3 * (a.value - b.value) / (a.length - b.length)
    square = d1 * d1 - a.slope * b.slope
    if not 0 <= square < math.inf:
        return math.nan
    d2 = math.copysign(math.sqrt(square), b.length - a.length)
    divisor = b.slope - a.slope + 2 * d2
    return b.length - (b.length - a.length) * (b.slope + d2 - d1) / divisor if divisor else math.nan


def _clamp(guess: float, one: float, other: float, default: float) -> float:
    return default if math.isnan(guess) else min(max(guess, min(one, other)), max(one, other))


def strong_wolfe(
    problem: Problem, origin: Point, direction: Array, length: float, flatness: float
) -> Point:
    """A point that meets both conditions with c₂ = `flatness`, or else the lowest one found."""
    low, high = origin, None
    for _ in range(MAX_TRIALS):
        weights = origin.weights + length * direction
        value, gradient = problem.value_and_gradient(weights)
        point = Point(length, weights, value, gradient, float(gradient.dot(direction)))
        before = low
        if not (value <= origin.value + _DECREASE * length * origin.slope and value < low.value):
            high = point
        elif abs(point.slope) <= -flatness * origin.slope:
            return point
        else:
            if point.slope * (length - low.length) >= 0:
                high = low
            low = point

        if high is None:
            guess = _cubic_minimum(before, low)
            length = _clamp(
                guess if guess > length else math.nan, 1.1 * length, 10 * length, 4 * length
            )
        else:
            span = high.length - low.length
            if abs(span) <= 1e-12 * low.length:
                break
            inner, outer = low.length + 0.02 * span, high.length - 0.02 * span
            length = _clamp(_cubic_minimum(low, high), inner, outer, low.length + 0.3 * span)
    return low
