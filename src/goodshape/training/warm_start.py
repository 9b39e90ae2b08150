"""Going on from an earlier model, without forgetting what its rows taught.

A model keeps no rows, so invented ones stand in for them, with its own predictions as their targets
(pseudo-rehearsal; Robins 1995). Within their own range, new rows replace as many of those.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.training_set import TrainingSet
from goodshape.model.columns import Columns
from goodshape.model.model import Model
from goodshape.runtime.executor import Executor
from goodshape.selection.portfolio import DESCRIBED
from goodshape.selection.stacking import PRIOR_ROWS
from goodshape.selection.trial import Ensemble, OutOfFold, Training, Trial
from goodshape.training.described import fit_described
from goodshape.training.design import Design, Preprocessor, Scales
from goodshape.training.scaling import fit_columns
from goodshape.training.settings import Settings
from goodshape.training.stack import stack_trials
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import CENTRE, SCALE, SOFTNESS, Encoding

_MAX_REMEMBERED, _MAX_REMEMBERED_CELLS = 5000, 1 << 22
_COPIES = 3  # invented rows for each that they stand for, since they are spread less well
_REFUSAL = "warm_start cannot change the network, the targets or the classes; turn it off."


def check_targets(previous: Model, dataset: Dataset) -> None:
    names, known = dataset.targets.names, previous.outputs.names
    if len(names) != len(known) or (dataset.labels is not None and names != known):
        raise ValueError(_REFUSAL)


def scales_of(previous: Model, settings: Settings) -> Scales:
    def softness(columns: Columns) -> Array:
        values = np.zeros(len(columns.names))
        values[columns.encoding.sources] = columns.encoding.recipe[:, SOFTNESS]
        return values

    fixed = (not isinstance(each, str) for each in (settings.log_inputs, settings.log_targets))
    return Scales(softness(previous.inputs), softness(previous.outputs), *fixed)


def _typical_rows(columns: Columns, count: int, rng: np.random.Generator) -> Array:
    """Each column by itself: categories by frequency, and numbers by their mean and spread."""
    encoding, values = columns.encoding, np.empty((len(columns.names), count))
    numbers = (
        Encoding(encoding.n_inputs, encoding.recipe[encoding.is_numeric])
        if not columns.is_text.all()
        else None
    )
    if numbers:
        even = rng.uniform(-np.sqrt(3), np.sqrt(3), (numbers.n_outputs, count))
        low, high = numbers.forward(columns.ranges.T).T[:, :, None]  # and a quarter for the tails
        even[:, ::4] = rng.uniform(low, high, even[:, ::4].shape)
        values[numbers.sources] = Decoding.inverting(numbers).forward(even)
    values = np.clip(values.T, *columns.ranges)
    for column in np.flatnonzero(columns.is_text):
        frequencies = encoding.recipe[encoding.sources == column, CENTRE].clip(1e-12)
        values[:, column] = rng.choice(len(frequencies), count, p=frequencies / frequencies.sum())
    return np.asarray(values)


def with_rehearsal(data: TrainingSet, previous: Model, rng: np.random.Generator) -> TrainingSet:
    count = min(
        _COPIES * previous.record.n_rows, _MAX_REMEMBERED, _MAX_REMEMBERED_CELLS // data.width
    )
    values, new = _typical_rows(previous.inputs, count, rng), fit_columns(data.inputs, None)
    # A sample of n rows leaves about 1 / n of a range out at each end.
    margin = np.ptp(new.ranges, axis=0) * 3 / len(data)
    is_covered = ~replace(new, ranges=new.ranges + np.outer([-1, 1], margin)).is_outside(
        values
    ).any(axis=1)
    replaced = np.flatnonzero(is_covered)[: count * len(data) // previous.record.n_rows]
    values = np.delete(values, replaced, axis=0)
    return data.extended(values, previous.mean(values.T).T, 1 / _COPIES) if len(values) else data


def _revived(old: Encoding, new: Encoding) -> tuple[Encoding, Array]:
    """`old` with a scale for each column that was constant and now varies, and which those are."""
    scale = np.pad(new.recipe[:, SCALE], (0, old.n_outputs - new.n_outputs))  # for dates' waves
    recipe, is_revived = old.recipe.copy(), (old.recipe[:, SCALE] == 0) & (scale > 0)
    recipe[is_revived, SCALE] = scale[is_revived]
    return Encoding(old.n_inputs, recipe), is_revived


def continues_weights(previous: Model, settings: Settings) -> bool:
    """Whether the same network trains on. Otherwise the earlier model joins a new stack."""
    network = previous.leading.network
    is_plain = len(previous.bags) == 1 and previous.leading.name == DESCRIBED
    if (
        settings.widths not in (None, is_plain and network.sizes[1:-1])
        or settings.activation not in ("auto", is_plain and network.activations[0])
        or settings.augmentation not in ("auto", network.gain)
    ):
        raise ValueError(_REFUSAL)
    return is_plain and settings.describes_network


def continue_network(
    previous: Model, preprocessor: Preprocessor, settings: Settings, executor: Executor
) -> tuple[Ensemble, Columns]:
    """The ensemble, and the columns of its targets."""
    bag, data, starts = previous.leading, preprocessor.data, previous.leading.members.copy()
    inputs, is_new_input = _revived(bag.encoding, preprocessor.inputs().encoding)
    targets, is_new_target = _revived(previous.outputs.encoding, preprocessor.targets().encoding)
    for layers in map(bag.network.layers, starts):  # so that they start with no effect
        layers[0][:, :-1][:, is_new_input], layers[-1][is_new_target] = 0.0, 0.0
    columns = replace(preprocessor.targets(), encoding=targets)
    old, new = bag.dates, preprocessor.dates
    front = (replace(old, low=new.low, high=new.high),) if old and new else ()
    design = Design(data, (*front, inputs), (targets,), (columns.decoding,) if bag.outputs else ())
    noise: Array | float = 0.0
    if (
        previous.record.noise is not None
    ):  # invented rows have none, and would hide that of the rest
        unit = columns.decoding.derivative_at(
            columns.decoding.forward(np.zeros((len(is_new_target), 1)))
        )
        noise = np.mean(data.folds < 0) * (previous.record.noise / (unit[:, 0] + 1e-300)) ** 2
    if settings.n_members == "auto":
        settings = replace(settings, n_members=len(starts))
    return fit_described(
        preprocessor, design, settings, executor, bag.network, list(starts), noise
    ), columns


def stack_with(
    previous: Model, trials: Sequence[Trial], preprocessor: Preprocessor, executor: Executor
) -> Ensemble:
    """The earlier model is one more candidate, and its rows are the prior in its favour."""
    data, record = preprocessor.data, previous.record
    x = np.asarray(data.inputs.values[data.held], np.float64).T
    training = Training(
        record.solver, record.stop_reason, record.history, record.effective_parameters, record.noise
    )
    earlier = [
        Trial(
            bag,
            OutOfFold(data.held, bag.predict(previous.likelihood, x), bag.deviation(x)),
            training,
        )
        for bag in previous.bags
    ]
    whole = replace(
        earlier[0], out_of_fold=replace(earlier[0].out_of_fold, predicted=previous.mean(x))
    )
    prior = np.append(np.full(len(trials), len(data.held) / len(trials)), record.n_rows)
    stacked = stack_trials(
        [*trials, whole],
        preprocessor,
        executor,
        prior=prior,
        prior_rows=PRIOR_ROWS + record.n_rows,
        sharpens=False,
    )
    if stacked.trials[-1].bag.network != whole.bag.network or not np.array_equal(
        stacked.trials[-1].bag.members, whole.bag.members
    ):
        return stacked
    weights = np.vstack([stacked.weights[:-1], stacked.weights[-1] * previous.ensemble_weights])
    # There are no scores, since the earlier model may have seen the held-out rows.
    return Ensemble([*stacked.trials[:-1], *(each.on(stacked.rows) for each in earlier)], weights)
