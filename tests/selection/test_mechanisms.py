"""Each part of the selection has a test that fails without it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from goodshape import Classifier, Regressor
from goodshape.data.dataset import class_targets, make_dataset, numeric_targets
from goodshape.data.training_set import make_training_set
from goodshape.inference.gaussian_process import GaussianProcess
from goodshape.runtime.executor import Executor
from goodshape.runtime.workers import serial_blas
from goodshape.selection.portfolio import LINEAR, PORTFOLIO
from goodshape.selection.trial import relative_error
from goodshape.training import stack
from goodshape.training.design import Preprocessor, Scales
from goodshape.training.member import Job
from goodshape.training.scales import choose_scales
from goodshape.training.settings import Settings
from goodshape.training.stack import stack_trials, try_candidate, try_portfolio

NAMED = {each.name: each for each in reversed(PORTFOLIO)}


@pytest.fixture
def rng():
    with serial_blas:
        yield np.random.default_rng(0)


def prepared(X, y, labels=None):
    targets = numeric_targets(y) if labels is None else class_targets(y, labels)
    data = make_training_set(make_dataset(X, targets, labels=labels), np.random.default_rng(0))
    return Preprocessor(data, Scales(np.zeros(X.shape[1]), np.zeros(len(targets.names))))


def tried(candidate, preprocessor, **options):
    return try_candidate(preprocessor, 0, candidate, Executor(), **options)


def predicted(trial, preprocessor, X):
    return trial.bag.predict(preprocessor.design(LINEAR.features).likelihood, X.T)


def ridge_function(rng, n_rows, noise):
    X = rng.uniform(-1, 1, (n_rows, 4))
    return X, np.tanh(2 * X.sum(axis=1)) + rng.normal(0, noise, n_rows)


@pytest.mark.parametrize("log_inputs", [False, True])
def test_the_probe_finds_the_scale_of_the_inputs_and_of_each_target(rng, log_inputs):
    X = 10 ** rng.uniform(0, 2, (80, 3))
    u = np.log(X) if log_inputs else X / 20
    Y = np.column_stack([np.exp(u @ [1, -1, 0.5]), 1 + u.sum(axis=1)])
    Y *= [1, 0] * rng.lognormal(0, 0.01, Y.shape) + [0, 1]
    scales = choose_scales(prepared(X, Y).data, Settings(), Executor())
    assert (scales.inputs > 0).tolist() == [log_inputs] * 3
    assert (scales.targets > 0).tolist() == [True, False]


def test_iterations_double_while_that_pays(rng):
    small = NAMED["small"]
    exact, noisy = (prepared(*ridge_function(rng, 150, noise)) for noise in (0.0, 1.0))
    long, short = (
        tried(small, exact),
        tried(replace(small, max_iterations=small.first_iterations), exact),
    )
    assert len(long.training.history) > 2 * small.first_iterations
    assert relative_error(exact.data, [long]) < relative_error(exact.data, [short]) / 3
    assert len(tried(small, noisy).training.history) <= 2 * small.first_iterations


def test_a_long_run_passes_probation_only_if_its_error_falls_fast(rng):
    deep = replace(NAMED["deep"], max_iterations=24)
    assert tried(deep, prepared(*ridge_function(rng, 150, 0.0))) is not None
    assert tried(deep, prepared(*ridge_function(rng, 150, 0.5))) is None


def test_a_run_ends_when_it_cannot_hope_to_catch_its_rival(rng):
    small, exact = NAMED["small"], prepared(*ridge_function(rng, 150, 0.0))
    hopeless, hopeful = (tried(small, exact, rival=rival) for rival in (1e-9, 0.05))
    assert len(hopeless.training.history) <= small.first_iterations
    assert len(hopeful.training.history) > 2 * small.first_iterations


@pytest.mark.parametrize(("noise", "count"), [(1.0, 2), (0.3, 3), (0.1, 4)])
def test_later_stages_wait_for_a_small_enough_error(rng, noise, count):
    X = rng.normal(size=(200, 1))
    portfolio = [
        LINEAR,
        NAMED["additive"],
        replace(LINEAR, name="precise", max_error=0.4),
        replace(LINEAR, name="exact", max_error=0.2),
    ]
    trials = try_portfolio(
        portfolio, prepared(X, 1.66 * np.abs(X[:, 0]) + rng.normal(0, noise, 200)), 0, Executor()
    )
    assert {each.bag.name for each in trials} == {each.name for each in portfolio[:count]}


def test_later_stages_are_skipped_where_nothing_beats_the_linear_model(rng):
    X = rng.normal(size=(200, 2))
    portfolio = [LINEAR, NAMED["wide"], replace(LINEAR, name="precise", max_error=0.4)]
    trials = try_portfolio(
        portfolio, prepared(X, X[:, 0] + rng.normal(0, 0.01, 200)), 0, Executor()
    )
    assert [each.bag.name for each in trials] == ["linear", "wide"]


def test_a_later_stage_is_told_the_error_to_beat(rng, monkeypatch):
    X, rivals = rng.normal(size=(200, 1)), []
    preprocessor = prepared(X, X[:, 0] + rng.normal(0, 0.1, 200))
    monkeypatch.setattr(stack, "fit_small_network", lambda *_, rival: rivals.append(rival))
    try_portfolio([LINEAR, NAMED["deep"]], preprocessor, 0, Executor())
    assert_allclose(rivals, [0.1], rtol=0.15)


def test_only_chosen_networks_go_on_with_all_rows(rng, monkeypatch):
    preprocessor, sizes, train = prepared(*ridge_function(rng, 100, 0.05)), [], Job.train
    linear, small = tried(LINEAR, preprocessor), tried(NAMED["small"], preprocessor)
    useless = replace(
        small, out_of_fold=replace(small.out_of_fold, predicted=9 + small.out_of_fold.predicted)
    )
    monkeypatch.setattr(
        Job, "train", lambda job, on: sizes.append(len(job.task.rows)) or train(job, on)
    )
    chosen = stack_trials([linear, useless, small], preprocessor, Executor()).trials[-1]
    assert sizes == [100] * len(small.bag.members)
    assert not np.allclose(chosen.bag.members, small.bag.members)
    assert_allclose(chosen.out_of_fold.predicted, small.out_of_fold.predicted)


def test_a_process_corrects_for_the_hyperparameters_that_its_rows_chose(rng, monkeypatch):
    def log_ratios():
        """Of left-out errors to those on new rows."""
        for X, y in tables:
            preprocessor = prepared(X[:40], y[:40])
            trial = tried(NAMED["smooth"], preprocessor)
            held = trial.out_of_fold.predicted - preprocessor.data.targets_of(
                trial.out_of_fold.rows
            )
            yield np.log(held.std() / (predicted(trial, preprocessor, X[40:]) - y[40:]).std())

    inputs = rng.uniform(-1, 1, (10, 400, 6))
    tables = [
        (X, np.sin(2 * X).sum(axis=1) + X[:, 0] * X[:, 1] + rng.normal(0, 0.2, 400)) for X in inputs
    ]
    corrected = np.mean(list(log_ratios()))
    monkeypatch.setattr(GaussianProcess, "optimism", lambda *_: 1.0)
    assert abs(corrected) < abs(np.mean(list(log_ratios()))) - 0.05


def test_a_sine_layer_with_too_few_units_raises_its_penalty(rng):
    X = rng.uniform(-1, 1, (1200, 3))
    y = np.sin(4 * X).prod(axis=1) + X[:, 0]
    preprocessor = prepared(X[:200], y[:200])
    trial = tried(replace(NAMED["smooth"], units=190), preprocessor)
    assert (predicted(trial, preprocessor, X[200:]) - y[200:]).std() < 0.35


@pytest.mark.parametrize(
    ("signal", "noise", "bounds"), [(0.0, 1.0, (1, 8)), (1.0, 1e-6, (30.9, 31))]
)
def test_the_linear_penalty_follows_the_noise(rng, signal, noise, bounds):
    X = rng.normal(size=(50, 30))
    trial = tried(LINEAR, prepared(X, signal * X.sum(axis=1) + rng.normal(0, noise, 50)))
    assert bounds[0] <= trial.training.effective_parameters <= bounds[1]


def test_the_linear_model_alone_serves_where_others_gain_only_by_luck(rng):
    X = rng.normal(size=(200, 2))
    preprocessor = prepared(X, X.sum(axis=1) + rng.normal(size=200))
    linear = tried(LINEAR, preprocessor)
    held = linear.out_of_fold
    errors = held.predicted - preprocessor.data.targets_of(held.rows)
    lucky = replace(held, predicted=held.predicted - 0.015 * errors + 0.15 * np.roll(errors, 1))
    trials = [linear, replace(linear, out_of_fold=lucky, bag=replace(linear.bag, name="lucky"))]
    ensemble = stack_trials(trials, preprocessor, Executor())
    assert [each.bag.name for each in ensemble.trials] == ["linear"]


def test_an_average_of_classifiers_is_sharpened(rng):
    y = np.arange(3600) % 2
    X = rng.normal(size=(3600, 2)) + 1.5 * y[:, None]
    preprocessor = prepared(X[:600], y[:600], np.arange(2))
    whole, halves = tried(LINEAR, preprocessor), []
    for unseen in range(2):
        members = whole.bag.members.copy()
        layer = whole.bag.network.layers(members[0])[0]
        layer[:, unseen] = 0.0
        half = replace(whole, bag=replace(whole.bag, members=members))
        held = predicted(half, preprocessor, preprocessor.data.inputs.values)
        halves.append(replace(half, out_of_fold=replace(whole.out_of_fold, predicted=held)))

    def new_loss(**options):
        ensemble = stack_trials(halves, preprocessor, Executor(), **options)
        each = [predicted(trial, preprocessor, X) for trial in ensemble.trials]
        probabilities = np.tensordot(ensemble.weights[:, 0], each, 1)
        own = [
            predicted(trial, preprocessor, preprocessor.data.inputs.values)
            for trial in ensemble.trials
        ]
        assert_allclose(np.tensordot(ensemble.weights[:, 0], own, 1), ensemble.predicted)
        return log_loss(y[600:], probabilities.T[600:])

    assert new_loss() < 0.95 * new_loss(sharpens=False)


@pytest.mark.parametrize("n_bits", [2, 3])
def test_a_tiny_table_is_taken_at_its_word(n_bits):
    X = np.arange(2**n_bits)[:, None] >> np.arange(n_bits) & 1
    parity = X.sum(axis=1) % 2
    assert_allclose(Regressor(random_state=0).fit(X, parity).predict(X), parity, atol=0.1)
    assert_allclose(
        Classifier(random_state=0).fit(X, parity).predict_proba(X)[:, 1], parity, atol=0.1
    )
