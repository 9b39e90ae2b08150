"""Trial runs of a dynamic model, for its self test and to see whether a float can simulate it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.runs import N_START
from goodshape.dynamics.signals import Signals, order_by_record
from goodshape.export.dynamic_graph import DeltaBag, conversions, delta_bags
from goodshape.export.recorder import ELEMENTWISE, Step

MAX_FLOAT_ERROR = 1e-3  # of an output's deviation
_NUDGE = 1e-6  # of an input's range: far below any sensor's noise
_NUDGE_MARGIN = 10.0
_N_ROWS = 2000
_HOLDS = (1, 8, 64, 512)  # rows for which each part of a trial input stays the same


@dataclass(frozen=True)
class Trial:
    """(rows, columns) in raw units."""

    inputs: Array
    measured: Array  # NaN after the first rows
    outputs: Array  # of `predict`

    @classmethod
    def of(cls, model: DynamicModel, inputs: Array, measured: Array) -> "Trial":
        table = replace(model.inputs.layout, values=inputs)
        order = order_by_record(None, len(inputs))
        signals = Signals.of((model.inputs, model.outputs), table, measured, *order)
        return cls(inputs, measured, model.simulate(signals, n_jobs=1).outputs)

    def distance(self, model: DynamicModel, outputs: Array) -> Array:
        """Each output's greatest difference from the simulated rows, over its deviation."""
        scale = model.outputs.decoding.derivative_at(self.outputs.T).T
        errors = np.where(np.isnan(self.measured), np.abs(outputs - self.outputs) / scale, 0.0)
        return np.asarray(np.nan_to_num(errors, nan=np.inf).max(axis=0))


def trials(model: DynamicModel, n_rows: int, n_start: int) -> tuple[Trial, Trial]:
    """Random steps in the middle half of each input's range: from rest, and from measurements."""
    rng, columns = np.random.default_rng(0), model.inputs
    parts = [rng.random((n_rows, len(columns.names)))[np.arange(n_rows) // n] for n in _HOLDS]
    numbers = columns.ranges[0] + np.ptp(columns.ranges, axis=0) * (2 + sum(parts)) / 8
    categories = np.floor(parts[1] * [len(known) for known in columns.categories])
    inputs = np.where(columns.is_text, categories, numbers)
    rest = Trial.of(model, inputs, np.full((n_rows, len(model.outputs.names)), np.nan))
    measured = np.where(np.arange(n_rows)[:, None] < n_start, rest.outputs, np.nan)
    return rest, Trial.of(model, inputs, measured)


class _SingleFunction:
    """Recorded steps on (rows, places) floats. Members with their own matrices are the rows."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        self._constants = {x: np.float32(x.data) for x in steps if x.operation == "constant"}
        self._layers = {
            x: [np.float32(each) for each in x.data] for x in steps if x.operation == "linear"
        }

    def __call__(self, x: Array) -> Array:
        values: dict[Step, Array] = {self._steps[0]: x.astype(np.float32)}
        for step in self._steps[1:-1]:
            arguments = [values[each] for each in step.arguments]
            if step.operation == "constant":
                values[step] = np.asarray(self._constants[step])
            elif step.operation == "columns":
                values[step] = arguments[0][:, step.data]
            elif step.operation == "linear":
                matrices, biases = self._layers[step]
                values[step] = (matrices * arguments[0][:, None]).sum(axis=2) + biases
            else:
                values[step] = ELEMENTWISE[step.operation](*arguments)
        return values[self._steps[-1].arguments[0]]


def _run_bag(bag: DeltaBag, features: Array, measured: Array, n_settling: int) -> Array:
    """As `dynamic.c.jinja` does, for measurements that fill the first rows."""
    n_new, n_outputs, n_states = bag.lags.n_new, bag.lags.n_outputs, bag.lags.n_states
    low, high, gains = (each.astype(np.float32) for each in (bag.low, bag.high, bag.gains))
    rows = np.arange(-n_settling, len(features))
    earlier = np.maximum(rows[:, None, None] - bag.lags.input_delays, 0)
    lagged = features[earlier, np.arange(features.shape[1])].reshape(len(rows), -1)
    r = np.pad(bag.start, [(0, 0), (0, lagged.shape[1])]).astype(np.float32)
    x, carry, increment = r[:, :n_new], np.zeros_like(low), _SingleFunction(bag.increment())
    differences, outputs = r[:, n_new:n_states], []
    for row, inputs in zip(rows, lagged, strict=True):
        r[:, n_states:] = inputs
        delta = np.fmin(np.fmax(increment(r), low - x), high - x)
        differences[:] = np.hstack([delta[:, :n_outputs], differences])[:, : n_states - n_new]
        moved = x + (delta + carry)
        carry, x[:] = delta + carry - (moved - x), moved
        outputs.append(moved[:, :n_outputs])
        if row >= 0 and not np.isnan(measured[row]).all():
            innovations = np.nan_to_num(measured[row] - outputs[-1])[:, None]
            r[:, :n_states] += (gains[:, min(row, gains.shape[1] - 1)] * innovations).sum(axis=2)
    ranked = np.sort(outputs[n_settling:], axis=1)
    kept = ranked[:, 1:-1] if bag.is_trimmed else ranked
    return np.asarray(kept.sum(axis=1) * bag.shares.astype(np.float32))


def _run_in_single(model: DynamicModel, trial: Trial) -> Array:
    functions = {name: _SingleFunction(steps) for name, steps in conversions(model).items()}
    n_settling = model.settling_steps if np.isnan(trial.measured).all() else 0
    with np.errstate(all="ignore"):
        features = functions["encode_inputs"](trial.inputs)
        measured = functions["encode_outputs"](trial.measured)
        shares = [_run_bag(bag, features, measured, n_settling) for bag in delta_bags(model)]
        return functions["decode"](np.sum(shares, axis=0))


def _run_nudged(model: DynamicModel, trial: Trial) -> Array:
    spans = np.ptp(model.inputs.ranges, axis=0) * ~model.inputs.is_text
    noise = np.random.default_rng(0).normal(size=trial.inputs.shape)
    return Trial.of(model, trial.inputs + _NUDGE * spans * noise, trial.measured).outputs


def check_single_precision(model: DynamicModel) -> None:
    """Raise if a float changes the runs, or only warn if any slight noise does so too."""
    runs = trials(model, _N_ROWS, N_START)
    errors, nudged = (
        np.max([each.distance(model, run(model, each)) for each in runs], axis=0)
        for run in (_run_in_single, _run_nudged)
    )

    def moved(place: np.intp) -> str:
        name, error = model.outputs.names[place], errors[place]
        return f"in a trial run, rounding moved {name!r} by {error:.2g} of its standard deviation"

    excess = errors - np.maximum(MAX_FLOAT_ERROR, _NUDGE_MARGIN * nudged)
    if excess.max() > 0:
        raise ValueError(
            f"A float is too coarse for this model: {moved(excess.argmax())}, where "
            f"{MAX_FLOAT_ERROR:g} is allowed. Export it as double."
        )
    if errors.max() > MAX_FLOAT_ERROR:
        warnings.warn(
            f"The export can drift from predict: {moved(errors.argmax())}. The model is unstable "
            "or chaotic there, as noise of a millionth on its inputs has a like effect in double.",
            stacklevel=6,
        )
