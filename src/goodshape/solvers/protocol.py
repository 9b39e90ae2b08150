"""What solvers ask of an objective, and what they tell their caller.

A solver is a function `(problem, start, report) -> StopReason`. It calls `report` after each
step, and its caller stops it by raising from there. That is a callback and not a generator
because SciPy's L-BFGS owns its loop. A problem never changes: `report` may hand over a new one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from goodshape.arrays import Array


class StopReason(StrEnum):
    CONVERGED = "converged"
    NO_PROGRESS = "no_progress"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    EARLY_STOPPING = "early_stopping"
    INTERRUPTED = "interrupted"
    DIVERGED = "diverged"

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    StopReason.CONVERGED: "the loss stopped falling; lower tol to go further",
    StopReason.NO_PROGRESS: "no step lowers the loss within rounding error",
    StopReason.MAX_ITER: "the iterations ran out; raise max_iter to go further",
    StopReason.MAX_TIME: "the time ran out; raise max_time to go further",
    StopReason.EARLY_STOPPING: "the error on the validation rows stopped falling",
    StopReason.INTERRUPTED: "it was interrupted, and kept the best model so far",
    StopReason.DIVERGED: "it diverged, and kept the best weights seen; lower learning_rate_init",
}


class Curvature(Protocol):
    """A positive semi-definite matrix A that approximates the Hessian."""

    largest: float  # the largest diagonal entry
    rounding: float  # a damping that outweighs the matrix's rounding errors

    def solve(self, damping: float, rhs: Array) -> Array:
        """(A + damping I)⁻¹ rhs. Raises `LinAlgError` if that is singular."""


class Problem(Protocol):
    def value_and_gradient(self, weights: Array) -> tuple[float, Array]: ...


class SampledProblem(Problem, Protocol):
    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Any]: ...

    def on_batch(self, weights: Array, batch: Any) -> tuple[float, Array]: ...


class LeastSquaresProblem(Problem, Protocol):
    @property
    def typical_value(self) -> float:
        """About the value before any learning."""

    def sketch(
        self, weights: Array, damping: float, last: Curvature | None, output_damping: float
    ) -> Curvature:
        """A rough curvature that costs about as much as a few gradients."""

    def linearise(self, weights: Array, damping: float, last: Curvature | None) -> Curvature:
        """The curvature, precise enough to be used with this damping."""

    def second_derivative(self, weights: Array, direction: Array) -> Array:
        """Jᵀ r″, where r″ is the residuals' second derivative along `direction`."""


@dataclass(frozen=True)
class Step:
    """A solver's new position. The solver never changes `weights` afterwards."""

    weights: Array
    value: float
    ends_iteration: bool = True  # False within an iteration, where only the clock is checked


# Returns the problem to go on with, if that has changed, so that values from before no longer hold.
Report = Callable[[Step], Any]
Solver = Callable[[Any, Array, Report], StopReason]
