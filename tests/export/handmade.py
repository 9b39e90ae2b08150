"""Models with random weights that hold every kind of part, whatever a fit would choose."""

from dataclasses import replace

import numpy as np

from goodshape.model.bag import Bag
from goodshape.model.columns import Columns
from goodshape.model.error_bars import ErrorBars
from goodshape.model.model import Model
from goodshape.model.record import Record
from goodshape.network.architecture import Network
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason
from goodshape.transforms.bins import UNBOUNDED, Bins
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import EMPTY, NUMERIC, Encoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.smooth_clip import SmoothClip

NASTY = '*/ x <b> "\\ ??/ é\n#error'
ENCODING = Encoding(4, np.array([
    [0, NUMERIC, 0, 0.1, 1.2],
    [0, EMPTY, 0, 0, 1],
    [1, NUMERIC, 0.01, 5.0, 2.5],
    [2, 0, 0, 0.3, 1],
    [2, 1, 0, 0.7, 1],
    [3, NUMERIC, 0, 3.0, 0],
]))  # fmt: skip
BINS = Bins(
    6,
    np.array([0, 0, 0, 2, 2, 1, 3, 4]),
    np.array([-2.0, 0.0, 0.5, -1.0, 0.2, *[-UNBOUNDED] * 3]),
    np.array([0.0, 0.5, 2.0, 0.2, 1.0, *[UNBOUNDED] * 3]),
    np.linspace(-0.5, 0.5, 8),
    np.linspace(0.5, 2.0, 8),
)
CLIP = SmoothClip(np.array([1, 0, 1, 0, 0, 1]) / 3)
DECODING = Decoding(np.array([0.6, 0, 0]), np.array([1.0, -0.6, 2]), np.array([0.5, 2.0, 1.5]))


def rows(count=60):
    """With an empty cell, an unseen category, codes, a 0, a knot, and a value outside the range."""
    rng = np.random.default_rng(0)
    columns = rng.normal(size=count), 10 ** rng.uniform(-2, 2, count), rng.integers(2, size=count)
    X = np.column_stack([*columns, np.full(count, 3.0)])
    X[0, 0], X[1, 2], X[2, 2], X[3, 1], X[4, 1] = np.nan, -1, np.nan, -1.0, np.nan
    X[5, 0], X[6, 0], X[7, 1], X[8, 1], X[9, 0] = -999, 9999, -999, 0.0, 0.1
    X[10:20, 3] = 4.0
    return X


def _numbers(names, encoding):
    count = len(names)
    ranges = np.array([[-3.0] * count, [30.0] * count])
    return Columns(names, ((),) * count, True, ranges, encoding, np.zeros((0, count)))


def _standard(count):
    return Encoding(count, np.array([[k, NUMERIC, 0, 0, 1] for k in range(count)]))


def bag(name, inputs, widths, activation, n_members=1, outputs=(), gain=0.0, n_outputs=3):
    rng = np.random.default_rng(len(name))
    n_outputs = outputs[0].n_inputs if outputs else n_outputs
    network = Network.uniform((inputs[-1].n_outputs, *widths, n_outputs), activation, gain)
    members = np.array([network.initial_weights(rng) for _ in range(n_members)])
    return Bag(name, inputs, network, members, rng.dirichlet([5] * n_members), outputs)


def _bags(outputs, expanded, n_sines, width):
    project = Projection(np.random.default_rng(0).normal(size=(3, 6)))
    return (
        bag("linear", (ENCODING,), (), "tanh", 1, outputs),
        bag("sine", (ENCODING, CLIP), (n_sines,), "sine", 1, expanded),
        bag("wide", (ENCODING, CLIP, BINS), (width, width), "silu", 5, outputs),
        bag(NASTY, (ENCODING, project), (5, 4), "tanh", 2, expanded, gain=0.5),
        bag("logistic", (ENCODING,), (1,), "logistic", 2, outputs, gain=1.0),
        bag("relu", (ENCODING,), (2, 7, 2), "relu", 3, outputs),
    )


def _model(bags, outputs, **parts):
    inputs = Columns(
        (NASTY, "rate", "kind", "fixed"),
        ((), (), ("*/", "a"), ()),
        True,
        np.array([[-4, 0, 0, 3.0], [4, 100, 0, 3.0]]),
        ENCODING,
        np.array([[-999.0, -999, 0, 0], [9999, 0, 0, 0]]),
    )
    record = Record(
        "lm",
        StopReason.MAX_ITER,
        np.array([(10, 0.1, 0.5, np.nan), (20, 0.2, 0.4, 0.3)], HISTORY),
        60,
        ("A note.",),
        {"random_state": np.int64(3)},
        relevance=np.full(4, 0.25),
        validation={"score": np.nan, "rows": [3, 4], "groups": None},
    )
    weights = np.random.default_rng(0).dirichlet([2] * len(bags), 3).T.copy()
    return Model(inputs, outputs, bags, weights, record, **parts)


def regressor(n_sines=20, width=6):
    rng = np.random.default_rng(0)
    bags = list(_bags((DECODING,), (Projection(rng.normal(size=(3, 2))), DECODING), n_sines, width))
    for place, size in ((1, 2 * n_sines + 2), (3, bags[3].network.n_weights)):
        draws = rng.normal(0, 0.01, (len(bags[place].members), 4, size)).astype(np.float32)
        bags[place] = replace(bags[place], draws=draws.astype(np.float64))
    noise = bag("noise", (_standard(7),), (2,), "tanh")
    bars = ErrorBars(*rng.uniform(0.1, 1, (3, 3)), *rng.uniform(1, 5, (2, 2, 3)), noise)
    recipe = np.column_stack(
        [range(3), [NUMERIC] * 3, [0.5, 0, 0], DECODING.centre, DECODING.scale]
    )
    outputs = _numbers(("u", "v", "w"), Encoding(3, recipe))
    return _model(tuple(bags), outputs, error_bars=bars, nonnegative=(0, 1))


def classifier(n_sines=20, width=6):
    outputs = _numbers(("a", "b", "c"), _standard(3))
    return _model(_bags((), (), n_sines, width), outputs, labels=np.array(outputs.names))


def alone(model, place):
    """The model with just one of its bags."""
    return replace(model, bags=(model.bags[place],), ensemble_weights=np.ones((1, 3)))


def table(model, values):
    return model.table(replace(model.inputs.layout, values=values))


def shuffled(seed):
    """A model whose widths, transforms and activations are drawn, down to widths of 1."""
    rng, bags = np.random.default_rng(seed), []
    for _ in range(3):
        first, last, *widths = rng.integers(1, 9, rng.integers(2, 6)).tolist()
        inputs = (ENCODING, [CLIP, BINS, Projection(rng.normal(size=(first, 6)))][rng.integers(3)])
        outputs = () if seed % 2 else (Projection(rng.normal(size=(3, last))), DECODING)
        kind = str(rng.choice(["tanh", "logistic", "silu", "relu", "sine"]))
        gain = rng.choice([0, 0.2]) if widths and kind in ("tanh", "logistic") else 0.0
        bags.append(bag("", inputs, widths, kind, rng.integers(1, 3), outputs, gain))
    model = classifier() if seed % 2 else regressor()
    return replace(model, bags=tuple(bags), ensemble_weights=rng.dirichlet([2] * 3, 3).T)


def scalar(activation="silu", share=1.0, scale=0.7, centre=0.3):
    """One input, one component and one output, so that each constant is a single number."""
    encoding = Encoding(1, np.array([[0, NUMERIC, 0, centre, 1 / scale]]))
    outputs = Projection(np.array([[1.1]])), Decoding(*np.array([[0.0], [centre], [scale]]))
    one = bag("one", (encoding, Projection(np.array([[0.9]]))), (3,), activation, 1, outputs)
    sides = _numbers(("x",), encoding), _numbers(("y",), _standard(1))
    return Model(
        *sides, (replace(one, shares=np.array([share])),), np.ones((1, 1)), regressor().record
    )
