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
from goodshape.data.dataset import Dataset
from goodshape.data.rows import Block, Rows
from goodshape.data.training_set import make_training_set
from goodshape.inference.priors import VAGUE
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.model.bag import Bag
from goodshape.model.columns import Columns
from goodshape.model.model import Model
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.least_squares import LeastSquares
from goodshape.runtime.executor import Executor, executing
from goodshape.runtime.monitor import Monitor
from goodshape.selection.portfolio import DESCRIBED
from goodshape.selection.trial import Ensemble, OutOfFold, Trial
from goodshape.solvers.driver import Driver, Limits
from goodshape.solvers.lbfgs import lbfgs
from goodshape.solvers.levenberg_marquardt import levenberg_marquardt
from goodshape.training.described import Members
from goodshape.training.design import Design, Preprocessor, Scales
from goodshape.training.member import training_of
from goodshape.training.plan import make_plan
from goodshape.training.settings import Settings
from goodshape.training.single_fit import assemble
from goodshape.training.small_network import task_of
from goodshape.transforms.encoding import SCALE, Encoding

MAX_COLUMNS = 5000
_SAMPLE_ROWS = 20_000
_CARRIED = 0.5  # the deviation at which a unit carries a component: nearly linear

_ANCHOR_WEIGHT = 0.01
_HEAVY_TAIL, _TAILED = 12, 4  # deviations, among so many leading components
_REACH = 2.5  # deviations
_ADAM_STEPS = 20_000
_LM_ITERATIONS = 30, 60  # below and above 2,500 rows, with the evidence


@dataclass(frozen=True)
class _Whitened:
    """Reads whitened rows. Those numbered past the data's are the anchors."""

    read: Callable[[Array], Block]
    matrix: Array
    n_rows: int
    anchors: Array  # (columns, anchors)

    def __call__(self, rows: Array) -> Block:
        block, is_anchor = self.read(np.minimum(rows, self.n_rows - 1)), rows >= self.n_rows
        if is_anchor.any():
            anchors = self.anchors[:, rows[is_anchor] - self.n_rows]
            block.inputs[:, is_anchor] = block.targets[:, is_anchor] = anchors
            block.weights[:, is_anchor] = _ANCHOR_WEIGHT
        return replace(block, inputs=self.matrix @ block.inputs)


def _anchors(values: Array, axes: Array, count: int, rng: np.random.Generator) -> Array:
    """Gaussian rows as far out as the data's outliers, if it has such heavy tails.

    A few outliers rule a squared error, and a network would learn them by heart and then do far
    worse than PCA on the next ones. On Gaussian rows PCA is best, so these keep it near PCA there.
    """
    components = axes.T @ values
    deviations, reach = components.std(axis=1), np.abs(components).max(axis=1)
    if not (reach[:_TAILED] > _HEAVY_TAIL * deviations[:_TAILED]).any():
        count = 0
    sizes = np.maximum(deviations[:, None], reach[:, None] * rng.uniform(0.1, 0.8, count))
    sizes[reach < _HEAVY_TAIL * deviations] = deviations[reach < _HEAVY_TAIL * deviations, None]
    return np.asarray(axes @ (sizes * rng.normal(size=sizes.shape)))


def _on_one_scale(columns: Columns) -> Columns:
    """Centred, and all divided by one number, so that errors keep their own units' weight."""
    recipe = columns.encoding.recipe.copy()
    common = float(np.hypot.reduce(recipe[:, SCALE]) / np.sqrt(len(recipe)))
    recipe[:, SCALE] = common * (recipe[:, SCALE] > 0)
    return replace(columns, encoding=Encoding(len(recipe), recipe))


def _network(n_columns: int, n_components: int, settings: Settings) -> Network:
    widths = settings.widths
    if widths is None:
        width = max(2 * n_components, min(n_columns + 8, 96))
        # Many columns through very few codes take several steps.
        widths = (3 * width // 2, width, width // 2) if n_columns >= 24 * n_components else (width,)
    activation = settings.activation
    gain = 0.0 if isinstance(settings.augmentation, str) else settings.augmentation
    if gain and not widths:
        raise ValueError("augmentation needs a hidden layer after the codes.")
    if activation == "auto":
        activation = "tanh" if gain or settings.repulsion else "silu"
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
        else:  # a heavy tail must not saturate its carrier
            carriers /= np.maximum(1.0, np.abs(components).max(axis=1, keepdims=True) / _REACH)
        matrix[: len(carriers)] = carriers[: len(matrix)]
        values = outputs_of(network.up_to(layer), weights, sample.inputs)
    network.layers(weights)[-1][:] = 0.0
    rest = sample.targets - outputs_of(network, weights, sample.inputs)
    network.layers(weights)[-1][:] = _readout(values, rest)
    return weights


def _spread_out(network: Network, weights: Array, sample: Block, executor: Executor) -> Array:
    """Teach the encoder each component's rank, and then the decoder to undo that.

    From crowded codes, a repulsion spreads them along the first component and stops there.
    """

    def train(half: Network, start: Array, inputs: Array, targets: Array) -> Array:
        loss = Gaussian(np.ones(len(targets)))
        rows = Rows.of(inputs.T, targets.T)
        objective = LeastSquares(half, rows, loss, 1e-7 * half.connections, unexplained=0.0)
        solver, limit = (levenberg_marquardt, 25) if half.n_weights < 1500 else (lbfgs, 200)
        limits = Limits(limit, deadline=executor.part(0.5, 0.0).deadline)
        return Driver(objective, limits, executor.monitor, 0.0).run(solver, start).weights

    layer = len(network.sizes) // 2 - 1
    front, back = network.up_to(layer), network.after(layer, weights)[0]
    codes = outputs_of(front, weights, sample.inputs)
    # The ends of the range are left to the tails, which need room to be told apart.
    ranks = 0.96 * (codes.argsort().argsort() + 0.5) / len(sample) + 0.04 * codes
    front_weights = train(front, weights[: front.n_weights], sample.inputs, ranks)
    codes = outputs_of(front, front_weights, sample.inputs)
    fresh = back.initial_weights(np.random.default_rng(0))
    return np.concatenate([front_weights, train(back, fresh, codes, sample.targets)])


def _with_first_layer(network: Network, weights: Array, matrix: Array) -> Array:
    """Weights that take x where these took `matrix` @ x."""
    weights = weights.copy()
    first = network.layers(weights)[0][:, :-1]
    first[:] = first @ matrix
    return weights


def fit_autoencoder(
    dataset: Dataset,
    settings: Settings,
    n_components: int,
    monitor: Monitor,
    previous: Model | None,
) -> Model:
    n_columns = len(dataset.inputs.names)
    if not isinstance(n_components, Integral) or n_components < 1:
        raise ValueError(f"n_components must be a whole number above 0, not {n_components!r}.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"There are {n_columns:,} columns, and an autoencoder takes {MAX_COLUMNS:,}."
        )
    network = _network(n_columns, int(n_components), settings)
    if previous and previous.leading.network != network:
        raise ValueError("warm_start cannot change the network; turn it off.")
    code_layer = len(network.sizes) // 2 - 1

    with executing(settings.n_jobs, settings.max_time, monitor) as executor:
        rng = np.random.default_rng(settings.random_state)
        data, linear = make_training_set(dataset, rng), np.zeros(n_columns)
        preprocessor = Preprocessor(data, Scales(linear, linear))
        columns = previous.inputs if previous else _on_one_scale(preprocessor.inputs())
        task = task_of(Design(data, (columns.encoding,), (columns.encoding,), ()))
        sample = task.rows.sample(_SAMPLE_ROWS).whole()
        moments = (sample.inputs * sample.weights.mean(axis=0)) @ sample.inputs.T / len(sample)
        variances, axes = np.linalg.eigh(moments)
        variances, axes = np.maximum(variances[::-1], 0.0), axes[:, ::-1]
        # Components past the codes' number stay small, or noise would be blown up with them.
        floor = variances[:n_components][-1] + 1e-8 * variances[0] + 1e-30
        whitening = axes.T / np.sqrt(variances + floor)[:, None]
        n_rows = len(data)
        anchors = _anchors(sample.inputs, axes, n_rows // 8 * (not settings.repulsion), rng)
        reader = _Whitened(task.rows.read, whitening, n_rows, anchors)
        task = replace(
            task,
            rows=Rows(reader, range(n_rows + anchors.shape[1])),
            shares_noise=True,
            unexplained=float(variances[n_components:].sum() / n_columns + 1e-6),
        )
        clusters = np.append(data.clusters, data.n_clusters + np.arange(anchors.shape[1]))

        layers = code_layer if settings.repulsion_layers is None else settings.repulsion_layers
        chosen = replace(settings, n_members=1, repulsion_layers=layers)
        iterations = _LM_ITERATIONS[n_rows >= 2500] if settings.alpha == "bayes" else 400
        plan = make_plan(network, len(task.rows), n_columns, chosen, iterations)
        if plan.solver == "adam" and settings.max_iter is None:
            epochs = max(plan.max_iter // 10, _ADAM_STEPS * plan.batch_size // len(task.rows))
            plan = replace(plan, max_iter=min(epochs, 1000), patience=1000)
        sample, starts = task.rows.sample(_SAMPLE_ROWS).whole(), []
        preparing = executor.part(0.5, 0.0)
        while len(starts) < settings.n_restarts and not (starts and preparing.must_stop):
            start = _start_from_pca(network, sample, n_components, rng)
            is_spread = settings.repulsion and not previous
            starts.append(_spread_out(network, start, sample, preparing) if is_spread else start)
        if previous:
            starts[0] = _with_first_layer(
                network, previous.leading.members[0], np.linalg.inv(whitening)
            )
        members = Members.train(task, clusters, plan, chosen, VAGUE, starts, executor).members

        weights = _with_first_layer(network, members[0].weights, whitening)[None]
        bag = Bag(DESCRIBED, (columns.encoding,), network, weights, np.ones(1), (columns.decoding,))
        held = OutOfFold(np.empty(0, np.intp), *np.empty((2, n_columns, 0)))
        trial = Trial(bag, held, training_of(members, plan.solver, False))
        ensemble = Ensemble([trial], np.ones((1, n_columns)))
        model = assemble(dataset, ensemble, (columns, columns), settings, executor, n_rows)
    return replace(model, code_layer=code_layer)
