"""An autoencoder's two halves: f_c and f_d of the 1996 paper."""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import Table, to_table
from goodshape.model.model import Model
from goodshape.network.trace import outputs_of


def to_codes(model: Model, table: Table, n_jobs: int | None = None) -> Array:
    front = model.network.up_to(model.code_layer or 0)
    return model.by_block(table, lambda x: outputs_of(front, model.members[0], x).T, n_jobs)


def from_codes(model: Model, codes: Any) -> Array:
    back, weights = model.network.after(model.code_layer or 0, model.members[0])
    table = to_table(codes, "code")
    if len(table.names) != back.sizes[0]:
        raise ValueError(
            f"There are {len(table.names)} codes in a row, but the model has {back.sizes[0]}."
        )
    table.refuse(~np.isfinite(table.values), "NaN or infinity")
    return model.outputs.decode(
        outputs_of(back, weights, np.array(table.values.T, np.float64, order="C"))
    )
