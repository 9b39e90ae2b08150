"""Fitting an autoencoder so that its code cannot collapse to one dimension.

The 1996 paper's Fig. 1 is a network that found the first principal component and no other, since
the rest are far smaller. Two things prevent that here: the leading components are given equal
variance before the network sees them, and training starts from PCA's solution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from goodshape.arrays import Array
from goodshape.model.columns import Columns
from goodshape.model.model import Model
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.network.workers import serial_blas
from goodshape.objectives.rows import Block, Rows
from goodshape.training.dataset import Dataset
from goodshape.training.evidence import PRECISE
from goodshape.training.fit import train_model
from goodshape.training.lesson import Course
from goodshape.training.plan import make_plan
from goodshape.training.settings import Settings
from goodshape.training.team import Team
from goodshape.training.watch import Watch

MOST_COLUMNS = 5000
_SAMPLE_ROWS = 10_000
_CARRIED = 0.5  # the deviation at which a unit carries a component: nearly linear
_ADAM_STEPS = 20_000


@dataclass(frozen=True)
class _Whitened:
    read: Callable[[Array], Block]
    matrix: Array

    def __call__(self, rows: Array) -> Block:
        block = self.read(rows)
        return replace(block, inputs=self.matrix @ block.inputs)


def _on_one_scale(columns: Columns) -> Columns:
    """Centred, and all divided by one number, so that errors keep their own units' weight."""
    scales = np.array([column.scale for column in columns.columns])
    common = float(np.hypot.reduce(scales) / np.sqrt(len(scales)))
    return replace(
        columns, columns=tuple(replace(c, scale=common * bool(c.scale)) for c in columns.columns)
    )


def _network(n_columns: int, n_components: int, settings: Settings) -> Network:
    widths = settings.widths
    if widths is None:
        widths = (max(2 * n_components, min(n_columns + 8, 96)),)
    activation = settings.activation
    gain = 0.0 if isinstance(settings.augmentation, str) else settings.augmentation
    if gain and not widths:
        raise ValueError("augmentation needs a hidden layer after the codes.")
    if activation == "auto":
        activation = "tanh" if gain or settings.repulsion_layers is not None else "silu"
    side = (activation,) * len(widths)
    sizes = (n_columns, *widths, n_components, *widths[::-1], n_columns)
    return Network(sizes, (*side, "logistic", *side, "identity"), gain)


def _readout(values: Array, wanted: Array) -> Array:
    """The layer whose sums come closest to `wanted`, without huge weights."""
    ones = np.vstack([values, np.ones(values.shape[1])])
    gram = ones @ ones.T
    return np.linalg.solve(gram + 1e-6 * values.shape[1] * np.eye(len(gram)), ones @ wanted.T).T


def _start_from_pca(network: Network, sample: Block, count: int, rng: np.random.Generator) -> Array:
    """Some units of each layer pass on the leading components, and the rest are random."""
    weights, values = network.initial_weights(rng), sample.inputs
    components = sample.inputs[:count] / (sample.inputs[:count].std(axis=1, keepdims=True) + 1e-12)
    for layer, matrix in enumerate(network.layers(weights)[:-1]):
        carriers = _CARRIED * _readout(values, components)
        if layer > len(network.sizes) // 2 - 1:  # past the codes, whose spread is small
            matrix[:] = (
                0.5 * (matrix[:, : len(carriers)] @ carriers) / _CARRIED
                + np.eye(matrix.shape[1])[-1] * matrix[:, -1:]
            )
        if network.activations[layer] in ("silu", "relu"):
            carriers = np.vstack([carriers, -carriers])  # s(z) − s(−z) = z
        matrix[: len(carriers)] = carriers[: len(matrix)]
        values = outputs_of(network.up_to(layer), weights, sample.inputs)
    network.layers(weights)[-1][:] = 0.0
    rest = sample.targets - outputs_of(network, weights, sample.inputs)
    network.layers(weights)[-1][:] = _readout(values, rest)
    return weights


def _with_first_layer(network: Network, weights: Array, matrix: Array) -> Array:
    """Weights that take x where these took `matrix` @ x."""
    weights = weights.copy()
    first = network.layers(weights)[0][:, :-1]
    first[:] = first @ matrix
    return weights


def fit_autoencoder(
    dataset: Dataset, settings: Settings, n_components: int, watch: Watch, previous: Model | None
) -> Model:
    n_columns = len(dataset.inputs.names)
    if not isinstance(n_components, Integral) or n_components < 1:
        raise ValueError(f"n_components must be a whole number above 0, not {n_components!r}.")
    if n_columns > MOST_COLUMNS:
        raise ValueError(
            f"There are {n_columns:,} columns, and an autoencoder takes {MOST_COLUMNS:,}."
        )
    network, team = _network(n_columns, int(n_components), settings), Team.of(settings, watch)
    if previous and previous.network != network:
        raise ValueError("warm_start cannot change the network; turn it off.")
    code_layer = len(network.sizes) // 2 - 1

    with serial_blas:
        course, linear = Course(dataset), np.zeros(n_columns)
        columns = previous.inputs if previous else _on_one_scale(course.columns(linear, linear)[0])
        lesson = course.lesson(columns, columns)
        sample = lesson.rows.sample(_SAMPLE_ROWS).whole()
        moments = (sample.inputs * sample.weights.mean(axis=0)) @ sample.inputs.T / len(sample)
        variances, axes = np.linalg.eigh(moments)
        variances, axes = np.maximum(variances[::-1], 0.0), axes[:, ::-1]
        # Components past the codes' number stay small, or noise would be blown up with them.
        floor = variances[:n_components][-1] + 1e-8 * variances[0] + 1e-30
        whitening = axes.T / np.sqrt(variances + floor)[:, None]
        lesson = replace(
            lesson,
            rows=Rows(_Whitened(lesson.rows.read, whitening), lesson.rows.numbers),
            reconstructs=True,
            unexplained=float(variances[n_components:].sum() / n_columns + 1e-6),
        )

        layers = code_layer if settings.repulsion_layers is None else settings.repulsion_layers
        chosen = replace(settings, n_members=1, repulsion_layers=layers)
        plan = make_plan(lesson, chosen, network=network)
        if plan.solver == "adam" and settings.max_iter is None:
            epochs = max(plan.max_iter // 10, _ADAM_STEPS * plan.batch_size // len(lesson.rows))
            plan = replace(plan, max_iter=min(epochs, 1000), patience=1000)
        rng, sample = (
            np.random.default_rng(settings.random_state),
            lesson.rows.sample(_SAMPLE_ROWS).whole(),
        )
        starts = [
            _start_from_pca(network, sample, n_components, rng) for _ in range(settings.n_restarts)
        ]
        if previous:
            starts[0] = _with_first_layer(network, previous.members[0], np.linalg.inv(whitening))
        model = train_model(dataset, lesson, plan, chosen, team, [PRECISE], starts)
    return replace(
        model,
        members=_with_first_layer(network, model.members[0], whitening)[None],
        code_layer=code_layer,
        record=replace(model.record, settings=settings.to_plain(), relevance=None),
    )
