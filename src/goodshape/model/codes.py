"""An autoencoder's two halves: f_c and f_d of the 1996 paper."""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import Table, to_table
from goodshape.model.model import Model
from goodshape.network.trace import outputs_of
from goodshape.transforms.transform import forward


def to_codes(model: Model, table: Table, n_jobs: int | None = None) -> Array:
    bag = model.bags[0]
    front = bag.network.up_to(model.code_layer or 0)
    return model.by_block(
        table, lambda x: outputs_of(front, bag.members[0], forward(bag.inputs, x)).T, n_jobs
    )


def from_codes(model: Model, codes: Any) -> Array:
    bag = model.bags[0]
    back, weights = bag.network.after(model.code_layer or 0, bag.members[0])
    table = to_table(codes, "code")
    if len(table.names) != back.sizes[0]:
        raise ValueError(
            f"There are {len(table.names)} codes in a row, but the model has {back.sizes[0]}."
        )
    table.refuse(~np.isfinite(table.values), "NaN or infinity")
    outputs = outputs_of(back, weights, np.array(table.values.T, np.float64, order="C"))
    return forward(bag.outputs, outputs).T
