"""A bag: members that share their transforms and their architecture, and are averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.network.architecture import Network
from goodshape.network.trace import Trace, output_changes, outputs_of
from goodshape.transforms.dates import Dates
from goodshape.transforms.encoding import Encoding
from goodshape.transforms.transform import (
    OutputTransform,
    Transform,
    forward,
    pullback,
    require,
    stages,
)

Pullback = Callable[[Array], Array]


@dataclass(frozen=True)
class Bag:
    """Its methods take `x` as (columns, rows) in users' units, and give (outputs, rows)."""

    name: str  # of the candidate that it came from
    inputs: tuple[Transform, ...]  # perhaps `Dates`, then an `Encoding`, then any others
    network: Network
    members: Array  # (members, weights)
    shares: Array  # each member's share of the average
    outputs: tuple[OutputTransform, ...] = ()  # applied to the average
    # (members, draws, weights) from each member's posterior, less its mean. They may cover the
    # last layer alone.
    draws: Array | None = None

    def __post_init__(self) -> None:
        network, n_members = self.network, len(self.shares)
        require(
            self.inputs[len(self.front) :] and isinstance(self.encoding, Encoding) and n_members
        )
        require(self.shares.ndim == 1 and self.members.shape == (n_members, network.n_weights))
        require(self.inputs[-1].n_outputs == network.sizes[0])
        require(not self.outputs or self.outputs[0].n_inputs == network.sizes[-1])
        for chain in (self.inputs, self.outputs):
            require(all(a.n_outputs == b.n_inputs for a, b in pairwise(chain)))
        if self.draws is not None:
            require(self.draws.ndim == 3 and self.draws.size and len(self.draws) == n_members)
            last = network.layers(self.members[0])[-1]
            require(self.draws.shape[2] in (network.n_weights, last.size) and network.output_bias)

    @property
    def n_inputs(self) -> int:
        return self.inputs[0].n_inputs

    @property
    def dates(self) -> Dates | None:
        return self.inputs[0] if self.inputs and isinstance(self.inputs[0], Dates) else None

    @property
    def front(self) -> tuple[Transform, ...]:
        """The transforms before `encoding`."""
        return self.inputs[: bool(self.dates)]

    @property
    def encoding(self) -> Encoding:
        encoding: Any = self.inputs[len(self.front)]
        return encoding

    @property
    def to_encoded(self) -> tuple[Transform, ...]:
        """From the columns to the outputs of `encoding`."""
        return *self.front, self.encoding

    @property
    def sources(self) -> Array:
        """The column that each output of `encoding` comes from."""
        return self.dates.sources[self.encoding.sources] if self.dates else self.encoding.sources

    @property
    def log_outputs(self) -> Array:
        """The outputs that it learnt on a log-like scale."""
        return np.flatnonzero(getattr(self.outputs[-1], "amplitude", ()) if self.outputs else ())

    @property
    def n_outputs(self) -> int:
        return self.outputs[-1].n_outputs if self.outputs else self.network.sizes[-1]

    @property
    def n_weights(self) -> int:
        return self.members.size + sum(each.n_weights for each in (*self.inputs, *self.outputs))

    def _average(self, likelihood: Likelihood, features: Array) -> Array:
        return likelihood.average(self.network, self.members, self.shares, features)

    def predict(self, likelihood: Likelihood, x: Array) -> Array:
        return forward(self.outputs, self._average(likelihood, forward(self.inputs, x)))

    def deviation(self, x: Array) -> Array:
        """The root of the members' mean posterior variance plus their variance about their mean.

        It is 0 without a posterior.
        """
        if self.draws is None:
            return np.zeros((self.n_outputs, x.shape[1]))
        features = forward(self.inputs, x)
        outputs = np.array([outputs_of(self.network, each, features) for each in self.members])
        mean = np.tensordot(self.shares, outputs, 1)
        variances = (outputs - mean) ** 2
        for variance, weights, draws in zip(variances, self.members, self.draws, strict=True):
            variance += (output_changes(self.network, weights, draws, features) ** 2).mean(axis=0)
        deviation = np.sqrt(np.tensordot(self.shares, variances, 1))
        for transform, values in zip(self.outputs, stages(self.outputs, mean), strict=False):
            deviation = transform.deviation(values, deviation)
        return np.asarray(deviation)

    def linearised(self, likelihood: Likelihood, x: Array) -> tuple[Array, Pullback]:
        """The outputs, and their pullback from (count, outputs, rows) to `encoding`'s outputs."""
        before, first = stages(self.inputs, x), len(self.to_encoded)
        members = [(share, Trace(self.network, x.shape[1])) for share in self.shares]
        for (_, trace), weights in zip(members, self.members, strict=True):
            trace.forward(weights, before[-1])
        mean = sum(share * likelihood.link(trace.outputs) for share, trace in members)
        after = stages(self.outputs, np.asarray(mean))

        def backward(cotangent: Array) -> Array:
            cotangent = pullback(self.outputs, after, cotangent)
            total = np.zeros((len(cotangent), *before[-1].shape))
            for share, trace in members:
                at_outputs = likelihood.link_pullback(trace.outputs, cotangent)
                for part, each in zip(total, at_outputs, strict=True):
                    part += trace.input_gradient(share * each)
            return pullback(self.inputs[first:], before[first:], total)

        return after[-1], backward

    def to_columns(self, x: Array, encoded: Array) -> Array:
        """From derivatives by `encoding`'s outputs to those by the columns."""
        return pullback(self.to_encoded, stages(self.front, x), encoded)
