import numpy as np
import pandas as pd
import pytest
from export.runtimes import run_c, run_onnx

from goodshape import Autoencoder, Regressor, diagnose, load
from goodshape.data.table import to_table
from goodshape.tables.roles import Roles
from goodshape.training.cycles import describe_dates, fit_dates

pytestmark = pytest.mark.filterwarnings("ignore:Imputed")


def demand(start, days):
    """A daily peak, lower at weekends, in rows three hours apart."""
    when = pd.date_range(start, periods=8 * days, freq="3h")
    x = np.random.default_rng(days).normal(size=len(when))
    y = 10 + 3 * np.exp(np.cos((when.hour - 15) * np.pi / 12)) - 2 * (when.day_of_week > 4) + x
    return pd.DataFrame({"when": when, "x": x}), np.asarray(y)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture(scope="module")
def fitted():
    X, y = demand("2024-01-01", 35)
    y = y + np.random.default_rng(0).normal(0, 0.2, len(y))
    return Regressor(random_state=0).fit(X, y), X, y


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("min", 600, ""),
        ("h", 100, " and the phase of day"),
        ("h", 20_000, " and the phase of day, week, year"),
        ("D", 200, " and the phase of week"),
        ("B", 800, " and the phase of week, year"),
        ("W", 200, " and the phase of year"),
        ("MS", 60, " and the phase of year"),
        ("YS", 60, ""),
    ],
)
def test_span_and_sampling_choose_the_cycles(step, count, cycles):
    table = to_table(pd.DataFrame({"t": pd.date_range("2001-01-01", periods=count, freq=step)}))
    assert describe_dates(table, fit_dates(table))[0].endswith(f"elapsed time{cycles}.")


@pytest.mark.parametrize("start", ["2024-02-05", "2031-06-01"])
def test_cycles_go_on_beyond_the_span(fitted, start):
    X, y = demand(start, 14)
    assert rmse(fitted[0], X, y) < 0.3 < y.std() / 8
    flag = "outside the data: when (2024-01-01 to 2024-02-04 21:00:00)"
    assert fitted[0].flags(X.assign(x=0.0))[0] == flag


def test_a_linear_trend_goes_on():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60).strftime("%d.%m.%Y")})
    y = np.arange(60) + np.random.default_rng(0).normal(0, 0.5, 60)
    model = Regressor(random_state=0).fit(days[:40], y[:40])
    assert rmse(model, days[40:], y[40:]) < 1.5


def test_the_jacobian_is_by_the_second(fitted):
    model, rows = fitted[0], np.array([[1.7050e9, 0.3], [1.8e9 + 777, -1.0]])
    step = np.array([0.5, 0])
    slopes = model.predict(rows + step) - model.predict(rows - step)
    np.testing.assert_allclose(model.jacobian(rows)[:, 0, 0], slopes, rtol=1e-4)


def test_files_and_exports(fitted, tmp_path, tmp_path_factory):
    model, X, _ = fitted
    model.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(load(tmp_path / "m.npz").predict(X), model.predict(X))
    rows = np.vstack([model.model_.table(X).values[::9], [[np.nan, 1], [1.8e9, np.nan]]])
    expected = model.predict(rows)[:, None]
    for run in (run_c, run_onnx):
        for dtype, error in (("double", 1e-8), ("float", 0.05)):
            found = run(model.model_, rows, dtype, tmp_path_factory.mktemp(dtype))
            np.testing.assert_allclose(found, expected, atol=error)
    model.model_.inputs.check_single_precision()
    brief = Regressor(2, alpha=0.1, max_iter=2).fit(X[:6], np.arange(6.0))
    with pytest.raises(ValueError, match="'when' only to 128 seconds"):
        brief.model_.inputs.check_single_precision()


@pytest.mark.parametrize("settings", [{}, {"hidden_layer_sizes": 6, "alpha": 0.1}])
def test_a_warm_start_keeps_the_cycles(fitted, settings):
    model = Regressor(random_state=0, warm_start=True, **settings)
    model = model.fit(*fitted[1:]) if settings else model._adopt(fitted[0].model_)
    model.fit(*demand("2024-02-05", 3))
    assert rmse(model, *demand("2024-02-08", 14)) < 0.6


def test_a_report_shows_dates(fitted, tmp_path):
    diagnose(*fitted).to_html(tmp_path / "page.html")
    assert "from 2024-01-01 to" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_an_autoencoder_names_a_date(fitted):
    with pytest.raises(ValueError, match="'when' holds dates"):
        Autoencoder(1).fit(fitted[1])


def test_a_date_column_and_a_time_column_are_inputs():
    X, y = demand("2024-01-01", 21)
    frame = pd.DataFrame(
        {"Date": X.when.dt.strftime("%d/%m/%Y"), "Time": X.when.dt.strftime("%H.%M.%S"), "y": y}
    ).assign(stamp=X.when.astype(str))
    roles = Roles.of(frame, ["y"])
    lines = roles.describe(frame, roles.dataset(frame))
    assert "Inputs (numbers unless marked): Date (dates), Time (times), stamp (dates)." in lines
