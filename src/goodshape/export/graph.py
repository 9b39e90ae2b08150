"""A model as operations on (rows, features) tensors: the one definition that every export runs.

An export implements `ops`. Its tensors have + − × / < >, with a number allowed on the right, and
its functions are named as in PyTorch:

    abs asinh clip eq isnan linear matmul relu sigmoid sin sinh softmax softplus sqrt tanh where

It also has:

    constant(values)                  an array as a tensor
    parameter(name, values)           one layer's matrices or biases, with the members first
    columns(x, places)                x[:, places]
    row_sum(x)                        as (rows, 1)
    average(member, layers, shares)   what `unrolled_average` gives; an export may use a loop
    section(title)                    says what the following operations compute
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.model.bag import Bag
from goodshape.model.model import Model

Layers = Sequence[tuple[Any, Any]]  # (units, inputs) matrices, with their biases

_ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "identity": lambda ops, z: z,
    "tanh": lambda ops, z: ops.tanh(z),
    "logistic": lambda ops, z: ops.sigmoid(z),
    "silu": lambda ops, z: z * ops.sigmoid(z),
    "relu": lambda ops, z: ops.relu(z),
    "sine": lambda ops, z: ops.sin(z),
}


def run_layers(ops: Any, x: Any, layers: Layers, activations: Sequence[str], gain: float) -> Any:
    """One network. The gain adds the term of the 1998 paper's Eq. 9."""
    extra = None
    for place, ((matrix, bias), kind) in enumerate(zip(layers, activations, strict=True)):
        z = ops.linear(x, matrix, bias)
        z = z if extra is None else z + extra
        if gain and place == len(layers) - 2:
            integral = (
                ops.softplus(z * 2.0) - z - math.log(2) if kind == "tanh" else ops.softplus(z)
            )
            extra = ops.row_sum(integral) * float(gain)
        x = _ACTIVATIONS[kind](ops, z)
    return x


def unrolled_average(member: Callable[[Layers], Any], layers: Layers, shares: Array) -> Any:
    """Σ_m shares[m] × member(the layers of member m)."""
    terms = [
        member([(matrices[m], biases[m]) for matrices, biases in layers]) * float(share)
        for m, share in enumerate(shares)
    ]
    return sum(terms[1:], terms[0])


def _run_bag(ops: Any, bag: Bag, place: int, likelihood: Likelihood, x: Any) -> Any:
    """`Bag.predict`."""
    network, layers = bag.network, []
    ops.section(f"{bag.name}: {len(bag.members)} network(s) of {':'.join(map(str, network.sizes))}")
    for transform in bag.inputs:
        x = transform.graph(ops, x)
    for layer, matrices in enumerate(zip(*map(network.layers, bag.members), strict=True)):
        weights, biases = np.split(np.array(matrices), [network.sizes[layer]], axis=2)
        layers.append(
            (
                ops.parameter(f"weight_{place}_{layer}", weights),
                ops.parameter(f"bias_{place}_{layer}", biases.sum(axis=2)),  # 0 if it has none
            )
        )

    def member(own: Layers) -> Any:
        outputs = run_layers(ops, x, own, network.activations, network.gain)
        return likelihood.link_graph(ops, outputs)

    y = ops.average(member, layers, bag.shares)
    for transform in bag.outputs:
        y = transform.graph(ops, y)
    return y


def run_without_codes(ops: Any, codes: Array, x: Any) -> Any:
    """`data.table.without_codes`."""
    ops.section("Codes that stand for no reading")
    for row in codes:
        blanked = ops.where(ops.eq(x, ops.constant(row)), math.nan, x)
        x = ops.where(ops.constant(np.abs(np.sign(row))) > 0.0, blanked, x)
    return x


def _held(ops: Any, model: Model, x: Any, y: Any) -> Any:
    """`Model._held`. An empty cell compares as false, and so is inside the range."""
    ops.section("Nonnegative outputs stay so inside the range of the training data")
    low, high = map(ops.constant, model.inputs.undated_bounds)
    n_outside = ops.row_sum(ops.where(x < low, 1.0, ops.where(x > high, 1.0, 0.0)))
    is_held = ops.constant(np.isin(np.arange(len(model.outputs.names)), model.nonnegative) * 1.0)
    return ops.where(n_outside > 0.0, y, ops.where(is_held > 0.0, ops.relu(y), y))


def run_flags(ops: Any, model: Model, x: Any) -> Any:
    """`Model.flags`, for each cell: 1 if imputed, 2 if unseen, 3 if outside the data, or else 0."""
    inputs = model.inputs
    x = run_without_codes(ops, inputs.codes, x)
    ops.section("Cells unlike the training data")
    positions = np.array([[-0.5, len(known) - 0.5] for known in inputs.categories]).T
    low, high = map(ops.constant, np.where(inputs.is_text, positions, inputs.bounds))
    flag = ops.constant(np.where(inputs.is_text, 2.0, 3.0))
    return ops.where(ops.isnan(x), 1.0, ops.where(x < low, flag, ops.where(x > high, flag, 0.0)))


def run_model(ops: Any, model: Model, x: Any) -> Any:
    """`Model.predict`, for categories given by their numbers."""
    x, total = run_without_codes(ops, model.inputs.codes, x), None
    for place, (bag, weights) in enumerate(zip(model.bags, model.ensemble_weights, strict=True)):
        y = _run_bag(ops, bag, place, model.likelihood, x)
        y = y * ops.constant(weights) if len(model.bags) > 1 else y
        total = y if total is None else total + y
    return _held(ops, model, x, total) if model.nonnegative else total
