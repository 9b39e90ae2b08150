import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from goodshape import Autoencoder, DynamicRegressor, Regressor, optimize, sensitivity
from goodshape.explore.space import make_space


def test_the_cube_covers_levels_and_decades_evenly(mixed):
    space = make_space(mixed.model_, {"dose": (1e-3, 10), "kind": ["p", "r"], 0: 0.25})
    points = space.sobol(256)
    frame = space.frame(rows := space.rows(points))
    assert (frame.a == 0.25).all()
    assert frame.kind.value_counts().to_dict() == {"p": 128, "r": 128}
    assert frame.on.value_counts().to_dict() == {0: 128, 1: 128}
    assert (frame.dose < 0.01).mean() == pytest.approx(0.25, abs=0.01)
    assert (space.linear().rows(points)[:, 4] < 5).mean() == pytest.approx(0.5, abs=0.01)
    assert space.rows(space.points(rows)) == pytest.approx(rows)
    assert space.rows(np.array([[0.0] * 4, [1.0] * 4]))[:, 4].tolist() == [1e-3, 10]


@pytest.mark.parametrize("ask", [lambda m, b: optimize(m, 0, bounds=b), sensitivity])
@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"dse": 1}, "no input named 'dse'; the inputs are dose"),
        ({7: 1}, "no input at position 7"),
        ({"kind": ["p", "z"]}, "no category 'z'"),
        ({"kind": []}, "allow no value"),
        ({"a": (1, 0)}, "crossed"),
        ({"a": (5, None)}, "crossed"),
        ({"a": (0, np.inf)}, "must be finite"),
        ({"a": np.nan}, "must be finite"),
        ({"a": "hot"}, "must be a number"),
        ({"a": [1, 2, 3]}, "a set of values"),
        ({"a": 0, 0: 1}, "bounded twice"),
    ],
)
def test_bad_bounds(mixed, ask, bounds, message):
    with pytest.raises(ValueError, match=message):
        ask(mixed, bounds)


@pytest.mark.parametrize("ask", [optimize, sensitivity])
def test_models_of_the_wrong_kind(ask):
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.raises(NotFittedError):
        ask(Regressor())
    with pytest.raises(TypeError, match="not a Ridge"):
        ask(Ridge().fit(X, X[:, 0]))
    with pytest.raises(ValueError, match="autoencoder"):
        ask(Autoencoder(1, max_iter=2, random_state=0).fit(X))
    with pytest.raises(ValueError, match="dynamic"):
        ask(DynamicRegressor(lags=1, random_state=0).fit(X, X[:, 0].cumsum()))


def test_dates_are_bounded_and_returned_as_dates():
    days = pd.date_range("2024-01-01", periods=80, tz="Europe/Paris")
    X = pd.DataFrame({"day": days, "a": np.random.default_rng(0).random(80)})
    model = Regressor(random_state=0).fit(X, np.arange(80) + X.a)
    best = optimize(model, bounds={"day": ("2024-02-01", None)})
    assert abs(best.x["day"] - days[31]) < pd.Timedelta(days=1)
    assert model.predict([best.x])[0] == pytest.approx(best.y)
    with pytest.raises(ValueError, match="must be a date"):
        optimize(model, bounds={"day": "soon"})
