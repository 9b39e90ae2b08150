"""Dynamic models with random weights that hold every kind of part, and runs of them."""

from dataclasses import replace

import numpy as np
from export import handmade

from goodshape.dynamics.ensemble import SystemBag
from goodshape.dynamics.error_growth import ErrorGrowth
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.system import Lags, System
from goodshape.network.architecture import ACTIVATIONS, Network
from goodshape.transforms.encoding import NUMERIC, Encoding


def _system(rng, lags, activation, output_bias):
    size, new = lags.n_regressors, lags.n_new
    network = activation and Network((3, 4, new), (activation, "identity"), 0.0, output_bias)
    base = rng.normal(0, 0.4, (new, size))
    base[:, : lags.n_states] /= lags.n_states
    return System(
        lags,
        rng.normal(0, 1 / size, (size, size)),
        base,
        rng.uniform(0.1, 0.3, new),
        np.outer([-0.9, 1.1], rng.uniform(1, 2, new)),
        rng.normal(size=lags.n_states),
        rng.normal(0, 0.2, (rng.integers(1, 6), lags.n_states, lags.n_outputs)),
        network,
        rng.normal(0, 0.5, base.size + (network.n_weights if network else 0)),
    )


def _model(inputs, outputs, groups, settling_steps):
    bags = tuple(
        SystemBag(handmade.NASTY, tuple(own), np.zeros((len(own), *own[0].gains.shape)))
        for own in groups
    )
    count, record = len(outputs.names), handmade.regressor().record
    record = replace(record, validation={"scheme": "none", "scores": [], "cautions": []})
    weights = np.random.default_rng(0).dirichlet([2] * len(bags), count).T
    growth = ErrorGrowth(np.ones(1), np.ones((1, count)), 5.0)
    return DynamicModel(inputs, outputs, bags, weights, growth, settling_steps, record)


def full(kinds=(None, *ACTIVATIONS)):
    """Four inputs, with a category and codes, and three outputs, of which one is on a log scale."""
    rng, static, groups = np.random.default_rng(0), handmade.regressor(), []
    for k, kind in enumerate(kinds):
        lags = Lags(1 + k % 4, 1 + k % 3, tuple(rng.integers(5, size=6).tolist()), 3, k % 3)
        groups.append([_system(rng, lags, kind, k % 2 == 0) for _ in range([4, 1, 3, 8][k % 4])])
    outputs = replace(static.outputs, codes=np.array([[0, -999.0, 0]]))
    return _model(static.inputs, outputs, groups, 16)


def linear(poles, centre=0.0, gain=None):
    """One input and one output. Unless a `gain` is given, the steady gain is 1."""
    order, polynomial = len(poles), np.poly(poles)
    encoding = Encoding(1, np.array([[0, NUMERIC, 0, centre, 1.0]]))
    columns = replace(
        handmade.scalar().inputs, ranges=centre + np.array([[-2.0], [2]]), encoding=encoding
    )
    system = System(
        Lags(order, 1, (0,), 1),
        np.eye(order + 2),
        np.array([[*-polynomial[1:], gain or polynomial.sum(), 0.0]]),
        np.ones(1),
        np.array([[-20.0], [20]]),
        np.zeros(order),
        np.ones((1, order, 1)),
        None,
        np.zeros(order + 2),
    )
    return _model(columns, replace(columns, names=("y",)), [[system]], 0)


def chaotic():
    """y ← 3 sin(y) + u / 100."""
    model = linear([0.0], gain=0.01)
    network = Network((1, 1, 1), ("sine", "identity"), output_bias=False)
    system = replace(model.leading.members[0], network=network, weights=np.r_[0.0, 0, 0, 1, 0, 3])
    return _model(model.inputs, model.outputs, [[system]], 0)


def runs():
    """For `full`: inputs, and measured outputs that start in the first row, later or never."""
    inputs = handmade.rows(80)
    inputs[30:34, 1], inputs[40, 2] = np.nan, np.nan
    measured = np.random.default_rng(1).normal(1, 0.5, (80, 3))
    measured[0, 1], measured[2], measured[3, 1], measured[12:50], measured[51:] = (
        np.nan, np.nan, -999, np.nan, np.nan,
    )  # fmt: skip
    late = np.vstack([[np.nan, -999, np.nan], measured[1:]])
    return inputs, {"first": measured, "late": late, "never": measured * np.nan}


def predict(model, inputs, measured=None):
    table = replace(model.inputs.layout, values=inputs)
    return model.simulate(model.signals(table, measured)).outputs
