"""Models with raw rows and their predictions, for the exports that another program runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from export import handmade

from goodshape import Autoencoder, Regressor


def predict(model, rows):
    return model.predict(model.table(replace(model.inputs.layout, values=rows)))


@cache
def cases():
    """By name, a model and rows for it. The last row saturates the units."""
    rows = np.vstack([handmade.rows(), [-3000, 1e6, 1, 3]])
    X = np.random.default_rng(0).uniform(1, 2, (40, 3))
    quick = {"max_iter": 3, "random_state": 0}
    single = Regressor((1,), "logistic", **quick).fit(X[:, :1], X[:, 0] ** 2)
    return {
        "regressor": (handmade.regressor(), rows[:-1]),
        "classifier": (handmade.classifier(), rows),
        "linear": (handmade.alone(handmade.regressor(), 0), rows[:-1]),
        "autoencoder": (Autoencoder(**quick).fit(pd.DataFrame(X)).model_, X),
        "one_input": (single.model_, np.array([[1.5], [np.nan], [1e6], [-1e6]])),
    }


def with_texts(model, name, categories):
    """A handmade model whose first input, first output and categories have other names."""
    inputs = replace(
        model.inputs, names=(name, *model.inputs.names[1:]), categories=((), (), categories, ())
    )
    outputs = replace(model.outputs, names=(name, *model.outputs.names[1:]))
    return replace(model, inputs=inputs, outputs=outputs)
