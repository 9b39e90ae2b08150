import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from goodshape import DynamicRegressor, diagnose, load
from goodshape.diagnosis.step_plots import step_responses

FIT = ("fit", "t.csv", "-t", "y", "-o", "m.npz", "--dynamic", "--lags", "1,2")


def record(seed=0, n=200, start=0.0, bend=lambda u: u):
    u = np.random.default_rng(seed).uniform(-1, 1, n // 4).repeat(4)
    y = lfilter([0, 1], [1, -0.8], bend(u), zi=[start])[0]
    return pd.DataFrame({"u": u, "y": y + np.random.default_rng(seed).normal(0, 1e-3, n)})


def write(frame, name="t.csv"):
    frame.to_csv(name, index=False)


def table(done):
    assert done.code == 0, done.err
    return pd.read_csv(io.StringIO(done.out))


def fitted(run, *options):
    done = run(*FIT, "--json", *options)
    assert done.code == 0, done.err
    return json.loads(done.out)


@pytest.fixture(scope="module")
def plant():
    return DynamicRegressor((1, 2), random_state=0).fit(record()[["u"]], record().y)


@pytest.fixture
def saved(plant, run):
    plant.save("m.npz")


def test_a_test_table_is_scored_as_predict_runs_it_and_beside_a_linear_model(run):
    write(record(0, 400, bend=np.abs))
    write(new := record(1, bend=np.abs), "new.csv")
    done = run(*FIT, "--test", "new.csv", "--report", "r.html")
    lines = [each.split()[-3:] for each in done.out.splitlines() if "RMSE" in each]
    (_, held_linear, _), (own, linear, mean) = np.array(lines, float)
    errors = (table(run("predict", "m.npz", "new.csv")).y - new.y)[50:]
    assert own == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert mean == pytest.approx(new.y[50:].std(ddof=0), rel=1e-3)
    assert 3 * own < min(linear, held_linear)
    assert "Step responses" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "clock",
    [
        lambda k: {"n": k},
        lambda k: {"row": np.arange(len(k)), "time": np.where(k == 9, np.nan, k / 10)},
        lambda k: {"row": np.arange(len(k)), "at": pd.to_datetime(1.7e9 + 60 * k, unit="s")},
    ],
)
@pytest.mark.parametrize("options", [("--report", "r.html"), ("--inputs", "u")])
def test_a_clock_breaks_the_record_at_a_gap_and_is_no_input(run, clock, options):
    rows = pd.concat([record(), record(1, start=9.0)], ignore_index=True)
    rows.loc[70:75, "y"] = np.nan
    write(rows.assign(**clock(np.arange(400) + 30 * (np.arange(400) >= 200))))
    found = fitted(run, *options)
    assert (found["inputs"], found["rows"]) == (["u"], 400)
    assert "gap in time, at rows 202." in " ".join(found["notes"])
    assert found["scores"][0]["network"] < 0.01


@pytest.mark.parametrize("blank", [",", ""])
def test_empty_rows_keep_their_time(run, blank):
    lines = record().to_csv(index=False).splitlines()
    lines[102:104] = [blank] * 2  # while the input is held
    Path("t.csv").write_text("\n".join(lines))
    found = fitted(run)
    assert "skipped rows 103, 104 as steps of time" in " ".join(found["notes"])
    assert found["scores"][0]["network"] < 0.01
    predicted = table(run("predict", "m.npz", "t.csv"))
    assert_allclose(predicted.y, record().y, atol=0.01)
    assert predicted["flags"][101] == "held from the row before: u"


def test_double_spacing_takes_no_time(run, saved):
    Path("t.csv").write_text(record().to_csv(index=False, lineterminator="\n\n"))
    assert_allclose(table(run("predict", "m.npz", "t.csv")).y, record().y, atol=0.01)


def test_each_record_starts_from_its_own_leading_cells(run):
    rows = pd.concat([record(k, 100, 3.0 * k).assign(batch=f"b{k}") for k in range(3)])
    lines = rows.to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join([*lines[:101], "", *lines[101:]]))
    assert fitted(run, "--group", "batch")["rows"] == 300
    write(rows.assign(y=rows.y.where(rows.index < np.repeat([4, 9, 6], 100))))
    done = run("predict", "m.npz", "t.csv", "--interval", "0.9")
    assert "first 4 to 9 rows of each record" in done.err
    predicted = table(done)
    assert_allclose(predicted.y, rows.y, atol=0.05)
    assert (predicted.y_low == predicted.y_high).sum() == 19


@pytest.mark.filterwarnings("ignore:The run leaves")
@pytest.mark.parametrize(
    ("change", "n_given", "said"),
    [
        (lambda rows: rows, 50, "after the first 50 rows"),
        (lambda rows: rows[:30], 15, "after the first 15 rows"),
        (lambda rows: rows[["u"]], 0, "from rest"),
        (lambda rows: rows.assign(y=np.nan), 0, "from rest"),
        (lambda rows: rows.assign(y=rows.y.mask(rows.index == 70)), 70, "Did not use 129 later"),
    ],
)
def test_predict_says_how_it_starts(run, saved, change, n_given, said):
    write(rows := change(record(2, start=1.0)))
    done = run("predict", "m.npz", "t.csv")
    assert said in done.err
    assert_allclose(table(done).y, load("m.npz").predict(rows, record(2, start=1.0).y[:n_given]))


@pytest.mark.filterwarnings("ignore:The run leaves")
def test_a_horizon(run, saved, plant):
    write(rows := record(3))
    ahead = table(run("predict", "m.npz", "t.csv", "--horizon", "3"))
    assert_allclose(ahead.y, plant.predict(rows, rows.y, horizon=3))
    write(rows[["u"]])
    assert "table has none" in run("predict", "m.npz", "t.csv", "--horizon", "3").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*FIT, "--hidden", "4"), "--hidden does not apply"),
        ((*FIT, "--no-score"), "--no-score does not apply"),
        ((*FIT, "--classify"), "--classify does not apply"),
        ((*FIT, "--log-inputs", "u"), "--log-inputs does not apply"),
        ((*FIT, "--max-time", "0"), "--max-time does not apply"),
        ((*FIT, "--lags", "a"), "--lags takes"),
        ((*FIT, "--lags", "0,2"), "lags must be"),
        ((*FIT, "--categorical", "y"), "holds classes"),
        ((*FIT[:6], "--lags", "2"), "--lags applies only"),
    ],
)
def test_options_that_do_not_apply_are_refused(run, arguments, cause):
    write(record())
    done = run(*arguments)
    assert (done.code, cause in done.err, Path("m.npz").exists()) == (1, True, False)


def test_an_interrupt_saves_what_there_is(run, monkeypatch):
    def showing(self, *_):
        self.advance = lambda share: setattr(self, "interrupted", True)
        return io.StringIO()

    monkeypatch.setattr("goodshape.cli.fit_dynamic.progress", showing)
    write(record())
    assert run(*FIT, "--test", "t.csv").code == 130
    assert load("m.npz").model_.record.stop_reason == "interrupted"


def test_diagnose(run, saved, plant):
    rows = record()
    assert [each.is_from_fit for each in diagnose(plant, rows, rows.y).assessments] == [True]
    write(record(4))
    assert json.loads(run("diagnose", "m.npz", "t.csv", "--json").out)["healthy"]
    write(record(4, bend=np.negative))
    done = run("diagnose", "m.npz", "t.csv", "--report", "r.html")
    assert "no better than its mean" in done.out
    assert Path("r.html").exists()
    with pytest.raises(ValueError, match="needs y"):
        diagnose(plant, rows)


def test_step_responses_are_the_plants(plant):
    _, responses = step_responses(plant.model_, 0)
    unit = lfilter([0, 0, 1], [1, -0.8], np.ones(responses.shape[1]))
    sizes = np.ptp(record().u) * np.array([0.4, 0.1, -0.1, -0.4])
    assert_allclose(responses[:, :, 0], np.outer(sizes, unit), atol=0.01)


def test_a_plant_with_a_category_comes_to_rest(run):
    rows, is_on = record(), record(1).u > 0
    y = rows.y + lfilter([0, 1], [1, -0.8], is_on)
    write(rows.assign(fan=np.where(is_on, "on", "off"), y=y))
    assert fitted(run, "--report", "r.html")["cautions"] == []
