"""One model of a system over time, in standardised units.

The state x holds the last outputs, then any hidden states, then older outputs. With v the lagged
inputs, r = (x, v, 1), and z = W r the whitened regressors, a step gives the new outputs and hidden
states

    f = clip(B r + s ⊙ (L z + net(z))),

where B is a least-squares start, s the size of what that leaves, and L and the net are learnt.
A measurement y corrects the new state by K (y − f), with the gains K of `observer.py`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.transforms.transform import require

MAX_DEAD_TIME = 200


class Dynamics(NamedTuple):
    """A system as kernels take it."""

    sources: Array  # for each older output in the state, its place one step before
    whitening: Array
    base: Array
    scales: Array
    bounds: Array
    start: Array
    gains: Array
    plan: Array  # empty without a network
    linear: Array
    weights: Array


@dataclass(frozen=True)
class Lags:
    outputs: int
    inputs: int  # of each input, from its dead time on
    dead_times: tuple[int, ...]
    n_outputs: int
    n_hidden: int = 0

    def __post_init__(self) -> None:
        require(min(self.outputs, self.inputs, self.n_outputs) > 0)
        require(self.n_hidden >= 0 and all(0 <= n <= MAX_DEAD_TIME for n in self.dead_times))

    @property
    def n_new(self) -> int:
        return self.n_outputs + self.n_hidden

    @property
    def n_states(self) -> int:
        return self.outputs * self.n_outputs + self.n_hidden

    @property
    def n_regressors(self) -> int:
        return self.n_states + self.inputs * len(self.dead_times) + 1

    @property
    def memory(self) -> int:
        """Rows of inputs that a step reads."""
        return max(self.dead_times) + self.inputs

    @cached_property
    def output_places(self) -> Array:
        """(lags, outputs) places in the state."""
        places = np.arange(self.outputs * self.n_outputs).reshape(self.outputs, -1)
        return np.asarray(places + self.n_hidden * (places >= self.n_outputs))

    @cached_property
    def input_delays(self) -> Array:
        """(lags, inputs) rows before the present one."""
        return np.add.outer(np.arange(self.inputs), self.dead_times)


@dataclass(frozen=True)
class System:
    lags: Lags
    whitening: Array  # W: (regressors, regressors)
    base: Array  # B: (new states, regressors)
    scales: Array  # s
    bounds: Array  # (2, new states)
    start: Array  # the state before any measurement
    gains: Array  # (measurements so far, states, outputs); the last goes on serving
    network: Network | None  # reads the first whitened regressors
    weights: Array  # L by rows, and then the network's

    def __post_init__(self) -> None:
        lags, network, size = self.lags, self.network, self.lags.n_regressors
        require(self.whitening.shape == (size, size) and self.base.shape == (lags.n_new, size))
        require(self.scales.shape == (lags.n_new,) and self.bounds.shape == (2, lags.n_new))
        require(self.start.shape == (lags.n_states,) and len(self.gains) > 0)
        require(self.gains.shape[1:] == (lags.n_states, lags.n_outputs))
        require(not network or (network.sizes[0] <= size and network.sizes[-1] == lags.n_new))
        require(not network or (len(network.sizes) == 3 and not network.gain))
        require(self.weights.shape == (self.base.size + (network.n_weights if network else 0),))

    def dynamics(self, weights: Array | None = None) -> Dynamics:
        weights = self.weights if weights is None else weights
        return Dynamics(
            self.lags.output_places[:-1].ravel(),
            self.whitening,
            self.base,
            self.scales,
            self.bounds,
            self.start,
            self.gains,
            self.network.plan if self.network else np.empty((0, 6), np.int64),
            weights[: self.base.size].reshape(self.base.shape),
            weights[self.base.size :],
        )
