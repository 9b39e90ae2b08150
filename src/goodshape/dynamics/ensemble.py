"""Systems that are simulated side by side, each on its own state, and averaged."""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.system import System
from goodshape.transforms.transform import require

MIN_TRIMMED = 4


@dataclass(frozen=True)
class SystemBag:
    """One candidate's systems, one from each fold."""

    name: str
    members: tuple[System, ...]
    tracking_gains: Array  # (members, ...): gains for following a record, to predict a few steps

    def __post_init__(self) -> None:
        require(self.members and all(each.lags == self.members[0].lags for each in self.members))
        require(self.tracking_gains.shape == (len(self.members), *self.members[0].gains.shape))

    @property
    def is_linear(self) -> bool:
        return self.members[0].network is None


def trimmed_mean(runs: Array) -> Array:
    """Over the first axis, less the highest and the lowest, so that a runaway does not count."""
    if len(runs) < MIN_TRIMMED:
        return np.asarray(runs.mean(axis=0))
    return np.asarray((runs.sum(axis=0) - runs.max(axis=0) - runs.min(axis=0)) / (len(runs) - 2))
