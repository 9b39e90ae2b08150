import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from goodshape import Classifier, Regressor, optimize
from goodshape.explore.space import make_space


def test_the_known_minimum(mixed):
    best = optimize(mixed, "cost")
    assert [best.x["a"], best.x[1]] == pytest.approx([0.3, -0.2], abs=0.03)
    assert (best.x["kind"], best.x["on"]) == ("q", 1)
    assert best.x["dose"] == pytest.approx(0.01, rel=0.2)
    assert best.interval[0] <= best.y <= best.interval[1]
    assert best.success and best.notes == ()
    for rows in ([best.x], best.x[None], pd.DataFrame([best.x.to_dict()])):
        assert mixed.predict(rows)[0] == pytest.approx([best.y, best.outputs["sum"]])
    for twin in (pickle.loads(pickle.dumps(best)).x, copy.deepcopy(best.x), best.x.copy()):
        assert twin.to_dict() == optimize(mixed, 0).x.to_dict()


def test_no_point_of_a_fine_grid_is_better_on_a_rough_model():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (500, 2))
    y = np.sin(3 * X).sum(1) + 0.1 * (X**2).sum(1) + np.sign(X[:, 0]) + rng.normal(0, 0.2, 500)
    model = Regressor(random_state=0).fit(X, y)
    grid = np.stack(np.meshgrid(*np.linspace(X.min(0), X.max(0), 120).T), -1).reshape(-1, 2)
    values = model.predict(grid)
    assert optimize(model).y <= values.min() + 1e-6
    assert optimize(model, maximize=True).y >= values.max() - 1e-6


def test_the_pullback_is_that_of_finite_differences(mixed):
    space = make_space(mixed.model_, {"a": (-0.5, 0.5)})
    rows, cotangent = space.rows(space.sobol(4)), np.array([[1.0, -2.0]] * 4)
    mean, backward = mixed.model_.linearised(rows.T)
    outputs, slopes = mean.T, backward(cotangent.T[None])[0]
    moved = mixed.model_.predict(space.table(rows + np.eye(5)[0] * 1e-6))
    assert outputs == pytest.approx(mixed.predict(space.frame(rows)))
    assert slopes[0] == pytest.approx((moved - outputs) @ [1e6, -2e6], abs=1e-3)


@pytest.mark.parametrize("limits", [(1, None), (1, np.inf), (1, 1.5), (1, 1), 1])
def test_a_constraint_gives_the_projection_onto_it(mixed, limits):
    best = optimize(mixed, "cost", constraints={"sum": limits})
    assert list(best.x[:2]) == pytest.approx([0.75, 0.25], abs=0.03)
    assert best.success and best.outputs["sum"] == pytest.approx(1, abs=1e-5)
    assert limits in (1, (1, 1)) or best.outputs["sum"] >= 1


def test_a_target_is_hit_under_a_constraint(mixed):
    best = optimize(mixed, "cost", target=1.25, constraints={"sum": (None, -1)})
    assert best.success and best.y == pytest.approx(1.25, abs=1e-5)
    assert best.outputs["sum"] <= -1


@pytest.mark.parametrize(
    "wish", [{"output": "sum", "target": 5}, {"output": "cost", "constraints": {1: (5, 6)}}]
)
def test_what_cannot_be_met_warns_and_comes_as_near_as_it_can(mixed, wish):
    with pytest.warns(UserWarning, match="sum >?= 5 cannot be met"):
        best = optimize(mixed, **wish)
    assert not best.success and "cannot be met" in best.notes[0]
    assert best.outputs["sum"] == pytest.approx(2, abs=0.05)


def test_bounds_are_kept_and_reported(mixed):
    bounds = {"a": (0.6, 0.9), "b": {-1, 0, 0.5}, "kind": ["p", "r"], "on": False, "dose": 2}
    best = optimize(mixed, "cost", bounds=bounds)
    assert best.x.tolist() == [0.6, 0, "p", 0, 2]
    assert "a = 0.6 (low)" in best.notes[0]
    assert optimize(mixed, "cost", bounds=best.x.to_dict()).y == best.y
    assert optimize(mixed, "cost", bounds=bounds | {"a": 0.6}).y == best.y
    beyond = optimize(mixed, "sum", True, bounds={"a": (0, 3)})
    assert any("outside the training range of a" in note for note in beyond.notes)


def test_a_corner_without_data_is_called_unsure():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (80, 1)) + rng.normal(0, 0.05, (80, 2))
    model = Regressor(random_state=0).fit(X, np.sin(3 * X[:, 0]) + rng.normal(0, 0.02, 80))
    for b, is_unsure in ((-0.5, False), (0.9, True)):
        notes = optimize(model, bounds={0: (-0.6, -0.4), 1: b}).notes
        assert any("unsure" in note for note in notes) == is_unsure


def test_a_class_is_made_most_probable():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    model = Classifier(random_state=0).fit(X, np.where(np.hypot(*(X - 0.3).T) < 0.5, "in", "out"))
    best = optimize(model, "in", maximize=True)
    assert np.hypot(*(best.x - 0.3)) < 0.35 and best.interval is None
    assert model.predict_proba([best.x])[0, 0] == pytest.approx(best.y)


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"output": None}, "2 outputs; name one of cost, sum"),
        ({"output": "cots"}, "no output named 'cots'"),
        ({"maximize": True, "target": 1}, "not for both"),
        ({"target": np.nan}, "must be a number"),
        ({"target": np.inf}, "must be finite"),
        ({"constraints": {"a": (0, 1)}}, "no output named 'a'"),
        ({"constraints": {"sum": (1, 0)}}, "crossed"),
    ],
)
def test_bad_goals(mixed, wish, message):
    with pytest.raises(ValueError, match=message):
        optimize(mixed, **{"output": 0} | wish)
