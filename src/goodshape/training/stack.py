"""The default fit: train the portfolio's candidates, and stack them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.training_set import TrainingSet
from goodshape.likelihoods.categorical import Categorical, softmax
from goodshape.runtime.executor import Executor
from goodshape.selection.budget import applies
from goodshape.selection.candidates import Candidate, Linear, SineLayer, SmallNetwork, WideNetwork
from goodshape.selection.portfolio import LINEAR
from goodshape.selection.stacking import CLEAR_GAIN, beats_the_first, log_mean_square, stack
from goodshape.selection.trial import Ensemble, Trial, on_common_rows, relative_error
from goodshape.training.design import Preprocessor
from goodshape.training.linear import fit_linear
from goodshape.training.sine_layer import fit_sine_layer
from goodshape.training.small_network import fit_small_network
from goodshape.training.wide_network import fit_wide_network

_FITTERS: dict[type, Callable[..., Trial | None]] = {
    Linear: fit_linear,
    SineLayer: fit_sine_layer,
    WideNetwork: fit_wide_network,
}


_SHARPENINGS = np.linspace(1.0, 1.5, 11)


def try_candidate(
    preprocessor: Preprocessor,
    seed: int,
    candidate: Candidate,
    executor: Executor,
    rival: float = np.inf,
) -> Trial | None:
    """`rival` is the best `relative_error` so far. The candidate's name sets its own seed."""
    if executor.must_stop and candidate != LINEAR:
        return None
    own = np.random.SeedSequence([seed, *candidate.name.encode()])
    design = preprocessor.design(candidate.features, extrapolates=candidate == LINEAR)
    fitter = (
        partial(fit_small_network, rival=rival)
        if isinstance(candidate, SmallNetwork)
        else _FITTERS[type(candidate)]
    )
    trial = fitter(candidate, design, own, executor.part(1.0, 0.0))
    executor.monitor.advance(executor.progress)
    return trial


def scaled_errors(preprocessor: Preprocessor, rows: Array, predictions: Array) -> Array:
    """(candidates, outputs, held-out rows) errors, whose squares the stack is to minimise.

    They are in users' units, so that the stack gives the mean. On a log-like scale a row's squared
    error counts in inverse proportion to its size: otherwise the largest few would decide alone.
    """
    data, decoding = preprocessor.data, preprocessor.targets().decoding
    targets, weights = np.nan_to_num(data.targets_of(rows)), data.weights_of(rows)
    # No row may count for more than a quarter of the others, or it would decide alone.
    weights = np.minimum(
        weights, np.maximum((weights.sum(axis=1, keepdims=True) - weights) / 4, np.median(weights))
    )
    unit = np.abs(targets).max(axis=1, keepdims=True) + 1e-300
    sizes = np.maximum(
        np.abs(np.median(np.nan_to_num(predictions), axis=0)),
        np.quantile(np.abs(targets), 0.05, axis=1, keepdims=True),
    )
    slopes = decoding.derivative_at(np.minimum(sizes, unit)) + 1e-300
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.clip(np.nan_to_num(predictions / unit - targets / unit, nan=1e30), -1e30, 1e30)
        return np.asarray(errors * np.sqrt(weights * slopes.min(axis=1, keepdims=True) / slopes))


def _distinct(candidates: Sequence[Candidate], preprocessor: Preprocessor) -> list[Candidate]:
    """Those that apply, less any that differs from an earlier one only by logarithms not in use."""
    scales = preprocessor.scales
    found: dict[Candidate, Candidate] = {}
    for each in candidates:
        features = replace(
            each.features,
            log_inputs=each.features.log_inputs and bool(scales.inputs.any()),
            log_targets=each.features.log_targets and bool(scales.targets.any()),
        )
        if applies(each, preprocessor.data):
            found.setdefault(replace(each, name="", features=features), each)
    return list(found.values())


def try_portfolio(
    portfolio: Sequence[Candidate], preprocessor: Preprocessor, seed: int, executor: Executor
) -> list[Trial]:
    candidates = _distinct(portfolio, preprocessor)
    trials: list[Trial] = []
    for limit in sorted({each.max_error or 0.0 for each in candidates}):
        error = relative_error(preprocessor.data, trials) if limit else np.inf
        # Where nothing has beaten the linear model, more work will not.
        linear = relative_error(preprocessor.data, trials[:1]) if trials[1:] else np.inf
        if not limit or error < min(limit, linear):
            stage = [each for each in candidates if (each.max_error or 0.0) == limit]
            attempt = partial(try_candidate, preprocessor, seed, rival=error)
            part = executor.part(0.7, len(stage) / len(candidates))
            trials += filter(None, part.map(attempt, stage, is_shared=False))
    return trials


def _sharpened(ensemble: Ensemble, data: TrainingSet) -> Ensemble:
    """An average of calibrated classifiers is too timid, so all get one gain on their logits."""
    targets, weights = data.targets_of(ensemble.rows), data.weights_of(ensemble.rows)

    def by(gain: float) -> Ensemble:
        trials = []
        for trial in ensemble.trials:
            held, bag = trial.out_of_fold, trial.bag
            predicted = softmax(gain * np.log(held.predicted + 1e-300))
            members = bag.members.copy()
            members[:, -bag.network.layers(members[0])[-1].size :] *= gain
            trials.append(
                Trial(
                    replace(bag, members=members),
                    replace(held, predicted=predicted),
                    trial.training,
                )
            )
        return replace(ensemble, trials=trials)

    likelihood = Categorical(len(targets))
    return min(
        map(by, _SHARPENINGS), key=lambda each: likelihood.misfit(each.predicted, targets, weights)
    )


def stack_trials(
    trials: Sequence[Trial],
    preprocessor: Preprocessor,
    executor: Executor,
    sharpens: bool = True,
    **options: Any,
) -> Ensemble:
    """The first trial is the linear one. `options` are those of `stack`."""
    data, sizes = preprocessor.data, np.array([trial.bag.n_weights for trial in trials])
    held, is_pooled = [each.out_of_fold for each in on_common_rows(trials)], data.labels is not None
    rows = held[0].rows
    errors = scaled_errors(preprocessor, rows, np.array([each.predicted for each in held]))
    weights = stack(errors, sizes, len(rows), is_pooled, **options)
    if "prior" not in options:
        is_better = beats_the_first(errors, weights, is_pooled)
        weights = np.where(is_better, weights, np.eye(len(trials), 1))
    # A trial that has held out fewer rows must gain clearly, or the rest are stacked on all theirs.
    is_whole = np.array([len(trial.out_of_fold.rows) == len(data.held) for trial in trials])
    if is_whole.any() and not is_whole.all():
        others = stack(errors[is_whole], sizes[is_whole], len(rows), is_pooled)
        if (
            log_mean_square(errors[is_whole], others, is_pooled)
            - log_mean_square(errors, weights, is_pooled)
            < CLEAR_GAIN
        ):
            whole = [trial for trial, kept in zip(trials, is_whole, strict=True) if kept]
            options |= {"prior": options["prior"][is_whole]} if "prior" in options else {}
            return stack_trials(whole, preprocessor, executor, sharpens, **options)
    kept = np.flatnonzero(weights.any(axis=1)).tolist()
    chosen = executor.map(Trial.completed, [trials[each] for each in kept], is_shared=False)
    ensemble = Ensemble([trial.on(rows) for trial in chosen], weights[kept], held[0].predicted)
    return _sharpened(ensemble, data) if is_pooled and sharpens else ensemble
