"""Error bars, in the network's units: noise, plus what the curvature and the members leave open.

    variance(x) = (floor + slope × doubt(x)) × (1 + overshoot(x)²)

`doubt` is the members' mean Laplace variance plus their variance about their mean, and
`overshoot` is how many deviations x lies outside the training range.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.network.trace import output_changes, outputs_of


@dataclass(frozen=True)
class ErrorBars:
    draws: Array  # (members, draws, weights), from each member's posterior, less its mean
    floor: Array  # for each output, like the rest
    slope: Array
    freedom: Array  # errors over their deviation follow width × Student's t with these degrees
    width: Array

    def deviation(
        self, network: Network, members: Array, shares: Array, features: Array, overshoot: Array
    ) -> Array:
        """(outputs, rows)."""
        outputs = np.array([outputs_of(network, weights, features) for weights in members])
        doubt = (outputs - np.tensordot(shares, outputs, 1)) ** 2
        for mine, weights, draws in zip(doubt, members, self.draws, strict=True):
            mine += (output_changes(network, weights, draws, features) ** 2).mean(axis=0)
        variance = self.floor[:, None] + self.slope[:, None] * np.tensordot(shares, doubt, 1)
        return np.asarray(np.sqrt(variance) * np.hypot(1.0, overshoot))

    def multiplier(self, level: float) -> Array:
        """How many deviations each way hold this share of the errors."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise ValueError(f"The interval's level must lie between 0 and 1, not {level}.")
        return np.asarray(self.width * stdtrit(self.freedom, 0.5 + level / 2))
