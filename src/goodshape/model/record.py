"""What a model remembers of its training."""

import math
from dataclasses import dataclass, field
from typing import Any

from goodshape.arrays import Array
from goodshape.solvers.protocol import StopReason


@dataclass(frozen=True)
class Record:
    """The solver, the history and the stop reason are those of the leading bag's best member."""

    solver: str
    stop_reason: StopReason
    history: Array
    n_rows: int  # distinct ones
    notes: tuple[str, ...] = ()  # what training decided by itself, in sentences
    settings: dict[str, Any] = field(default_factory=dict)
    effective_parameters: float = math.nan  # of a member
    relevance: Array | None = None  # of each input; they sum to 1
    noise: Array | None = None  # each target's deviation, in its own units
    # What held-out rows showed, as JSON can hold it: scores, row numbers, and never a row's values.
    validation: dict[str, Any] = field(default_factory=dict)
