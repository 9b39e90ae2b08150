"""Limited-memory BFGS, through SciPy."""

from typing import Any

from goodshape.arrays import Array
from goodshape.solvers.protocol import Problem, Report, Step, StopReason

_MEMORY = 20
_NEVER = 2**31 - 1


def lbfgs(problem: Problem, start: Array, report: Report) -> StopReason:
    from scipy.optimize import minimize  # slow to import, and no other solver needs it

    changed: Problem | None = problem

    def callback(intermediate_result: Any) -> None:
        nonlocal changed
        changed = report(Step(intermediate_result.x.copy(), float(intermediate_result.fun)))
        if changed:
            raise StopIteration

    options = {"maxcor": _MEMORY, "maxiter": _NEVER, "maxfun": _NEVER, "ftol": 0.0, "gtol": 0.0}
    while changed:
        problem, changed = changed, None
        start = minimize(
            problem.value_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            callback=callback,
            options=options,
        ).x
    return StopReason.NO_PROGRESS
