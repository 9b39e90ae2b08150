"""Polak-Ribière conjugate gradient with Powell's restarts: the 1998 paper's solver.

    d ← −g + β d,    β = g · (g − g_old) / ‖g_old‖²

The old direction is dropped when |g · g_old| ≥ 0.2 ‖g‖², since successive gradients of a
quadratic would be orthogonal (Powell 1977).
"""

import math

from goodshape.arrays import Array
from goodshape.solvers.line_search import Point, strong_wolfe
from goodshape.solvers.protocol import Problem, Report, Step, StopReason

_FLATNESS = 0.4
_POWELL = 0.2


def conjugate_gradient(problem: Problem, start: Array, report: Report) -> StopReason:
    weights = start
    value, gradient = problem.value_and_gradient(weights)
    square = float(gradient @ gradient)
    direction, steepest = -gradient, True
    expected_change = -min(math.sqrt(square), square)
    while square > 0:
        slope = float(gradient @ direction)
        if not slope < 0:
            direction, slope, steepest = -gradient, -square, True
        origin = Point(0.0, weights, value, gradient, slope)
        point = strong_wolfe(problem, origin, direction, expected_change / slope, _FLATNESS)
        if point is origin:
            if steepest:
                return StopReason.NO_PROGRESS
            direction, steepest = -gradient, True
            continue

        weights, value, gradient = point.weights, point.value, point.gradient
        expected_change = point.length * slope
        if changed := report(Step(weights, value)):
            problem = changed
            value, gradient = problem.value_and_gradient(weights)
        old_square, square = square, float(gradient @ gradient)
        overlap = float(gradient @ origin.gradient)
        steepest = abs(overlap) >= _POWELL * square
        direction = (
            -gradient if steepest else (square - overlap) / old_square * direction - gradient
        )
    return StopReason.CONVERGED
