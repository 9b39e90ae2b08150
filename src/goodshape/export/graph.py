"""A model as whole-array operations, which ONNX records and PyTorch runs.

`ops` names its functions as PyTorch does, and its tensors have Python's arithmetic.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.model.columns import CATEGORY, CENTRE, NUMERIC, SCALE, SOFTNESS
from goodshape.model.model import Model


def _activate(ops: Any, kind: str, z: Any) -> Any:
    if kind == "silu":
        return z * ops.sigmoid(z)
    return z if kind == "identity" else getattr(ops, kind.replace("logistic", "sigmoid"))(z)


def run_layers(
    ops: Any, x: Any, layers: Sequence[tuple[Any, Any]], activations: Sequence[str], gain: float
) -> Any:
    """`layers` are (inputs, units) matrices with their biases. The gain adds Eq. 9's term."""
    extra = None
    for place, ((matrix, bias), kind) in enumerate(zip(layers, activations, strict=True)):
        z = x @ matrix + bias if extra is None else x @ matrix + bias + extra
        if gain and place == len(layers) - 2:
            integral = (
                ops.softplus(z * 2.0) - z - math.log(2) if kind == "tanh" else ops.softplus(z)
            )
            extra = ops.row_sum(integral) * float(gain)
        x = _activate(ops, kind, z)
    return x


def constants_of(model: Model) -> dict[str, Array]:
    inputs, outputs = model.inputs.recipe, model.outputs.recipe
    constants = {"source": model.inputs.sources, "category": inputs[:, CATEGORY]}
    for side, recipe in (("input", inputs), ("output", outputs)):
        constants |= {f"{side}_softness": recipe[:, SOFTNESS], f"{side}_centre": recipe[:, CENTRE]}
    scale = inputs[:, SCALE]
    constants |= {
        "input_gain": 1 / np.where(scale > 0, scale, np.inf),
        "output_scale": outputs[:, SCALE],
    }
    for member, weights in enumerate(model.members):
        for layer, matrix in enumerate(model.network.layers(weights)):
            before = model.network.sizes[layer]
            constants[f"weight_{member}_{layer}"] = matrix[:, :before].T
            constants[f"bias_{member}_{layer}"] = matrix[:, before:].sum(axis=1)
    return {name: np.array(values, order="C") for name, values in constants.items()}


def run_model(ops: Any, model: Model, c: Any, x: Any) -> Any:
    """`Model.predict`, given `constants_of` as tensors in `c`."""
    x = ops.columns(x, c["source"])
    empty = ops.isnan(x)
    x = ops.where(empty, 0.0, x)
    if model.inputs.recipe[:, SOFTNESS].any():
        is_log = c["input_softness"] > 0.0
        x = ops.where(is_log, ops.asinh(x / ops.where(is_log, c["input_softness"], 1.0)), x)
    if model.inputs.layout.text_names:
        # An unseen category, like an empty cell, takes the mean.
        indicator = ops.where(ops.abs(x - c["category"]) > 0.5, 0.0, x * 0.0 + 1.0)
        x = ops.where(c["category"] > NUMERIC, ops.where(x > -0.5, indicator, c["input_centre"]), x)
    x = ops.where(empty, 0.0, (x - c["input_centre"]) * c["input_gain"])

    network, total = model.network, None
    for member, share in enumerate(model.shares):
        layers = [
            (c[f"weight_{member}_{k}"], c[f"bias_{member}_{k}"]) for k in range(len(network.plan))
        ]
        y = run_layers(ops, x, layers, network.activations, network.gain)
        y = (y if model.labels is None else ops.softmax(y)) * float(share)
        total = y if total is None else total + y
    y = total * c["output_scale"] + c["output_centre"]
    if model.outputs.recipe[:, SOFTNESS].any():
        is_log = c["output_softness"] > 0.0
        y = ops.where(is_log, ops.sinh(ops.where(is_log, y, 0.0)) * c["output_softness"], y)
    return y
