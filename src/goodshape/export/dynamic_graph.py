"""A dynamic model as recorded functions and tables, which each export steps through time.

A system is put in delta form (Middleton and Goodwin 1990). Its state keeps the last outputs and the
hidden states, but each older output gives way to the difference from its successor. With r that
state and the lagged inputs, a step is

    δ = clip(A r + b + net(r), low − x, high − x),    x ← x + δ,

and δ becomes the newest difference. The whitening and the scales are folded into A and the net.
Rounding a level then leaves its rate alone, so a finely sampled system survives single precision.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.ensemble import MIN_TRIMMED, SystemBag
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.system import Lags, System
from goodshape.export.graph import run_layers, run_without_codes
from goodshape.export.recorder import Step, record_function
from goodshape.model.columns import Columns


def _differencing(lags: Lags) -> Array:
    """The matrix that takes a state to delta form. Its inverse has only whole numbers too."""
    matrix, places = np.eye(lags.n_states), lags.output_places
    matrix[places[1:], places[1:]], matrix[places[1:], places[:-1]] = -1.0, 1.0
    return matrix


def _folded(system: System) -> list[tuple[Array, Array]]:
    """A and b, then any layers of the net. Their terms nearly cancel, hence the long doubles."""
    lags, dynamics = system.lags, system.dynamics()
    whitening, scales = system.whitening.astype(np.longdouble), system.scales[:, None]
    inverse = np.linalg.inv(_differencing(lags)).round()

    def of_delta_form(matrix: Array) -> tuple[Array, Array]:
        states, inputs, bias = np.split(matrix, [lags.n_states, -1], axis=1)
        return np.hstack([states @ inverse, inputs]).astype(float), bias[:, 0].astype(float)

    learnt = scales * (dynamics.linear @ whitening)
    layers = [of_delta_form(system.base + learnt - np.eye(*system.base.shape))]
    if network := system.network:
        first, last = network.layers(dynamics.weights)
        hidden = first[:, :-1] @ whitening[: network.sizes[0]]
        hidden[:, -1] += first[:, -1]
        weights, bias = np.split(scales * last, [network.sizes[1]], axis=1)
        layers += [of_delta_form(hidden), (weights, bias.sum(axis=1))]  # 0 if it has none
    return layers


@dataclass(frozen=True)
class DeltaBag:
    """Arrays have the members first."""

    lags: Lags
    shares: Array  # (outputs,): of the sum that the bag's trimmed mean takes
    layers: list[tuple[Array, Array]]
    activations: tuple[str, ...]
    low: Array
    high: Array
    start: Array
    gains: Array  # (members, measurements so far, states, outputs)

    @classmethod
    def of(cls, bag: SystemBag, weights: Array, n_gains: int) -> "DeltaBag":
        members = bag.members
        lags, network = members[0].lags, members[0].network
        activations = network.activations if network else ()
        if any(each.network != network for each in members) or {*activations[1:]} - {"identity"}:
            raise ValueError(f"The members of {bag.name!r} are not of one kind that exports.")
        differencing = _differencing(lags)
        layers = [
            (np.array([matrix for matrix, _ in layer]), np.array([bias for _, bias in layer]))
            for layer in zip(*map(_folded, members), strict=True)
        ]
        low, high = np.stack([each.bounds for each in members], axis=1)
        start = np.array([differencing @ each.start for each in members])
        gains = np.array([each.gains.take(range(n_gains), 0, mode="clip") for each in members])
        shares = weights / (len(members) - 2 * (len(members) >= MIN_TRIMMED))
        return cls(lags, shares, layers, activations, low, high, start, differencing @ gains)

    @property
    def n_members(self) -> int:
        return len(self.start)

    @property
    def is_trimmed(self) -> bool:
        return self.n_members >= MIN_TRIMMED

    @property
    def n_weights(self) -> int:
        return sum(matrix.size + bias.size for matrix, bias in self.layers)

    @property
    def places(self) -> Array:
        """Of the lagged inputs, among rows of features laid end to end with the newest first."""
        n_features = len(self.lags.dead_times)
        return np.asarray(self.lags.input_delays * n_features + np.arange(n_features)).ravel()

    def increment(self) -> list[Step]:
        """From one member's r to its δ, before the clip."""

        def run(ops: Any, r: Any) -> dict[str, Step]:
            y = ops.linear(r, *self.layers[0])
            if self.activations:
                y = y + run_layers(ops, r, self.layers[1:], self.activations, 0.0)
            return {"y": y}

        return record_function(run, {"x": self.lags.n_regressors - 1})


def delta_bags(model: DynamicModel) -> list[DeltaBag]:
    """Their tables of gains are all of one length."""
    n_gains = max(len(member.gains) for bag in model.bags for member in bag.members)
    pairs = zip(model.bags, model.ensemble_weights, strict=True)
    return [DeltaBag.of(bag, weights, n_gains) for bag, weights in pairs]


def conversions(model: DynamicModel) -> dict[str, list[Step]]:
    """Functions from a row x to a row y, between raw and standardised units."""
    inputs, outputs = model.inputs, model.outputs

    def readings(ops: Any, columns: Columns, x: Any) -> Any:
        """NaN for a code, and for infinity, which would stay in the state for ever."""
        return run_without_codes(ops, columns.codes, x + x * 0.0)

    def recorded(columns: Columns, function: Any) -> list[Step]:
        return record_function(lambda ops, x: {"y": function(ops, x)}, {"x": len(columns.names)})

    return {
        "clean_inputs": recorded(inputs, lambda ops, x: readings(ops, inputs, x)),
        "clean_outputs": recorded(outputs, lambda ops, x: readings(ops, outputs, x)),
        "encode_inputs": recorded(inputs, inputs.encoding.graph),
        "encode_outputs": recorded(
            outputs, lambda ops, x: ops.where(ops.isnan(x), x, outputs.encoding.graph(ops, x))
        ),
        "decode": recorded(outputs, outputs.decoding.graph),
    }
