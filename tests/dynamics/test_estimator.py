import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone

from goodshape import DynamicRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore:The run leaves")


def steps(n, seed, hold=8):
    return np.random.default_rng(seed).uniform(-1, 1, n // hold + 1).repeat(hold)[:n]


def plant(u):
    """It saturates, waits 6 rows, and rings."""
    return 20 + lfilter([0] * 6 + [0.3], [1, -1.5, 0.7], np.tanh(2 * u))


def noisy(y, seed=0, noise=0.02):
    return y + np.random.default_rng(seed).normal(0, noise, y.shape)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


U, NEW = steps(700, 0), steps(400, 1)
LINE = lfilter([0, 1], [1, -0.8], U)


@pytest.fixture(scope="module")
def fitted():
    return DynamicRegressor(random_state=0).fit(U, noisy(plant(U)))


def test_a_free_run_is_near_the_noise_and_far_below_a_linear_models(fitted):
    run = fitted.predict(NEW, y_start=(start := noisy(plant(NEW), 1)[:30]))
    assert_array_equal(run[:30], start)
    assert rmse(run, plant(NEW)) < 0.02
    scores = fitted.cv_scores_.loc[("y0", "RMSE")]
    assert 0.018 < scores["network"] < 0.03 < 0.1 < scores["linear"]
    assert 4 <= fitted.dead_times_[0] <= 6
    assert fitted.score(NEW, plant(NEW)) > 0.999


def test_without_a_start_it_is_at_rest_under_the_first_input(fitted):
    assert_allclose(fitted.predict(np.full(50, 0.4)), 20 + 1.5 * np.tanh(0.8), atol=0.02)


def test_intervals_hold_new_measurements(fitted):
    y = noisy(plant(NEW), 2)
    low, high = fitted.predict_interval(NEW, y[:30], level=0.9)
    assert 0.85 < ((low <= y) & (y <= high))[30:].mean() < 0.98


@pytest.mark.parametrize("horizon", [1, 7, 1000])
def test_a_horizon_never_sees_later_outputs(fitted, horizon):
    y = noisy(plant(NEW), 3)
    changed = np.where(np.arange(400) >= 200, y + 1, y)
    before, after = (fitted.predict(NEW, each, horizon) for each in (y, changed))
    assert_array_equal(before[: 200 + horizon], after[: 200 + horizon])
    assert horizon > 200 or before[200 + horizon] != after[200 + horizon]
    assert rmse(before[40:], plant(NEW)[40:]) < 0.04


def test_one_step_follows_a_disturbance_that_a_free_run_cannot():
    y = LINE + lfilter([1], [1, -0.98], np.random.default_rng(0).normal(0, 0.1, len(U)))
    model = DynamicRegressor(2, random_state=0).fit(U[:500], y[:500])
    free, ahead = model.predict(U[500:], y[500:520]), model.predict(U[500:], y[500:], horizon=1)
    assert rmse(ahead[20:], y[520:]) < 0.13 < 0.25 < rmse(free[20:], y[520:])


def test_a_saved_model_is_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "plant.npz")
    loaded = load(tmp_path / "plant.npz")
    assert_array_equal(loaded.predict_interval(NEW), fitted.predict_interval(NEW))
    assert loaded.lags_ == fitted.lags_
    assert loaded.cv_scores_.equals(fitted.cv_scores_)


def test_wild_inputs_are_flagged_and_stay_finite(fitted):
    u = np.concatenate([NEW[:50], [np.nan], 1e300 * NEW[:50]])
    with pytest.warns(UserWarning, match="Held 1 empty"), pytest.warns(match="leaves the training"):
        run = fitted.predict(u)
    assert np.isfinite(run).all()
    assert run[50] == fitted.predict(np.append(NEW[:50], NEW[49]))[50]
    flags = fitted.flags(u)
    assert flags[50] == "held from the row before: x0"
    assert "outside the data: x0" in flags[60]
    with pytest.raises(ValueError, match="infinity"):
        fitted.predict([0.0, np.inf])


def test_one_lag_finds_a_dead_time_of_one_row():
    model = DynamicRegressor(1, random_state=0).fit(U, noisy(LINE, noise=1e-3))
    assert model.cv_scores_.iloc[0]["network"] < 2e-3


def test_an_even_response_is_learnt_though_no_linear_model_sees_it():
    y = lfilter([0, 1], [1, -0.6], U[:300] ** 2)
    assert DynamicRegressor(random_state=0).fit(U[:300], y).cv_scores_.iloc[0]["network"] < 0.02


def test_spikes_are_left_out_and_named_but_the_answer_to_a_pulse_is_not():
    y = noisy(LINE)
    y[[100, 400, 650]] += 55, -31, 80
    with pytest.warns(UserWarning, match="spikes.* 100, 400, 650"):
        model = DynamicRegressor(1, random_state=0).fit(U, y)
    assert model.cv_scores_.iloc[0]["network"] < 0.025
    pulses = 0.02 * U + np.isin(np.arange(700), [100, 300, 500])
    model = DynamicRegressor(1, random_state=0).fit(pulses, noisy(3 * pulses, noise=1e-3))
    assert "spike" not in " ".join(model.notes_)


def test_the_threads_do_not_matter():
    model = DynamicRegressor(1, random_state=0, n_jobs=1)
    runs = [
        each.fit(U[:200], noisy(LINE[:200])).predict(NEW)
        for each in (model, clone(model).set_params(n_jobs=2))
    ]
    assert_array_equal(*runs)


def test_records_with_two_inputs_two_outputs_and_gaps_in_the_outputs():
    def run(u):
        first = lfilter([0, 0.5], [1, -0.7], u["flow"]) + (u["valve"] == "open")
        return pd.DataFrame({"a": first, "b": 1e4 * lfilter([0, 0.2], [1, -0.9], first)})

    def inputs(seed):
        valve = np.where(steps(150, seed + 9, 11) > 0, "open", "shut")
        return pd.DataFrame({"flow": steps(150, seed, 3), "valve": valve})

    u = pd.concat([inputs(seed) for seed in range(4)], keys=range(4))
    y = pd.concat([run(inputs(seed)) for seed in range(4)], keys=range(4))
    y = y.mask(np.random.default_rng(0).random(y.shape) < 0.3)
    mixed = np.argsort(np.arange(600) % 150, kind="stable")  # the records' rows take turns
    model = DynamicRegressor(random_state=0).fit(u.iloc[mixed], y.iloc[mixed], groups=mixed // 150)
    new = run(inputs(7))
    predicted = model.predict(inputs(7)[["valve", "flow"]], new[["b", "a"]][:20])
    assert ((predicted - new).std() < 0.005 * new.std()).all()


def test_an_integrator_is_said_to_be_one_and_its_intervals_grow():
    y = np.cumsum(noisy(LINE, noise=0.05))
    with pytest.warns(UserWarning, match="does not come to rest"):
        model = DynamicRegressor(2, random_state=0).fit(U, y)
    low, high = model.predict_interval(U, y[:20])
    assert (high - low)[600] > 3 * (high - low)[22]


def timed(times):
    return pd.DataFrame({"time": times, "u": U[: len(times)]})


@pytest.mark.parametrize("clock", [lambda s: s, lambda s: pd.to_datetime(s + 1.7e9, unit="s")])
def test_a_gap_in_time_starts_a_record(clock):
    times = 0.5 * np.arange(300) + 99 * (np.arange(300) >= 160)
    y = np.concatenate([LINE[:160], lfilter([0, 1], [1, -0.8], U[160:300], zi=[9.0])[0]])
    model = DynamicRegressor(1, random_state=0).fit(timed(clock(times)), y)
    assert list(model.feature_names_in_) == ["u"]
    assert "at rows 160" in " ".join(model.notes_)
    assert model.cv_scores_.iloc[0]["network"] < 1e-3
    with pytest.raises(ValueError, match=r"every 1.* learnt from rows every 0.5"):
        model.predict(timed(clock(2 * times)))


@pytest.mark.parametrize(
    ("u", "y", "settings", "cause"),
    [
        (U[:30], LINE[:30], {}, "too few"),
        (U, LINE[:-1], {}, "700 rows"),
        (U * 0, LINE, {}, "No input ever changes"),
        (U, LINE * 0, {}, "never changes"),
        (U, LINE, {"lags": 0}, "lags must be"),
        (timed(np.cumsum(np.abs(steps(700, 5, 1)))), LINE, {}, "uneven"),
        (timed(-np.arange(700)), LINE, {}, "backwards"),
    ],
)
def test_bad_input_gets_a_sentence(u, y, settings, cause):
    with pytest.raises(ValueError, match=cause):
        DynamicRegressor(**settings).fit(u, y)


def test_a_constant_input_and_a_useless_fit_are_said():
    u, y = np.column_stack([U, U * 0])[:200], noisy(U * 0)[:200]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        DynamicRegressor(1, random_state=0).fit(u, y)
    said = " ".join(str(each.message) for each in caught)
    assert "'x1' never changes" in said
    assert "no better than its mean" in said
