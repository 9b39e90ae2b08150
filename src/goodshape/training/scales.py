"""Choosing between linear and log-like scales, by the leave-one-out errors of a quick process."""

from dataclasses import replace
from itertools import product

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.data.training_set import TrainingSet
from goodshape.runtime.executor import Executor
from goodshape.selection.portfolio import SCALE_PROBE
from goodshape.selection.trial import OutOfFold
from goodshape.training.design import Preprocessor, Scales
from goodshape.training.logarithms import log_softness
from goodshape.training.settings import Settings
from goodshape.training.sine_layer import fit_process
from goodshape.training.stack import scaled_errors
from goodshape.transforms.transform import forward

_MAX_FACTORS = 64  # inputs that are looked at as factors in a power law


def _left_out(preprocessor: Preprocessor, logs: tuple[bool, ...], executor: Executor) -> Array:
    features = replace(SCALE_PROBE.features, log_inputs=logs[0], log_targets=logs[1])
    design, rng = preprocessor.design(features), np.random.default_rng(0)
    block = replace(design.held, weights=design.held.weights.max(axis=0)[None])
    outputs = fit_process(SCALE_PROBE, design, block, rng, executor)[0].left_out(block)
    return forward(design.giving_means(OutOfFold(design.data.held, outputs, 0 * outputs)), outputs)


def choose_scales(data: TrainingSet, settings: Settings, executor: Executor) -> Scales:
    """A described network gets logarithms only for columns that span decades, and so no delay."""
    power_laws = not settings.describes_network and len(data.inputs.names) <= _MAX_FACTORS
    scales = Scales(
        log_softness(data.inputs, settings.log_inputs, power_laws),
        log_softness(data.targets, data.labels is None and settings.log_targets, power_laws),
        not isinstance(settings.log_inputs, str),
        not isinstance(settings.log_targets, str),
    )
    sides = (scales.inputs, scales.fixes_inputs), (scales.targets, scales.fixes_targets)
    options = list(product(*([True, False][: 1 + (s.any() and not fixed)] for s, fixed in sides)))
    if len(options) == 1:
        return scales
    sample = Preprocessor(
        data.take(data.held[spread_positions(len(data.held), SCALE_PROBE.block_rows)]), scales
    )
    predictions = executor.workers.map(lambda logs: _left_out(sample, logs, executor), options)
    misfits = np.log(
        (scaled_errors(sample, sample.data.held, np.array(predictions)) ** 2).mean(axis=2) + 1e-40
    )
    shaped = np.reshape(misfits, (1 + (not options[-1][0]), -1, len(scales.targets)))
    best = int(shaped.min(axis=1).sum(axis=1).argmin())
    targets = scales.targets * (shaped[best].argmin(axis=0) == 0)
    return replace(scales, inputs=scales.inputs * (best == 0), targets=targets)
