import numpy as np
import pandas as pd
import pytest

from goodshape import Regressor, sensitivity


def test_the_indices_of_a_product_and_a_category():
    """Var(a) = 1/3, Var(3ab) = 1 and Var(±1) = 1, of 7/3 in all."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (200, 3)), columns=["a", "b", "idle"])
    X["kind"] = rng.choice(["p", "q"], 200, p=[0.7, 0.3])
    y = X.a + 3 * X.a * X.b + np.where(X.kind == "p", 1, -1)
    model = Regressor(random_state=0).fit(X, y)
    indices = sensitivity(model, {"a": (-1, 1), "b": (-1, 1)})
    assert list(indices) == ["first", "total"] and list(indices.index) == list(X)
    assert indices.T.to_numpy() == pytest.approx(
        np.array([[1, 0, 0, 3], [4, 3, 0, 3]]) / 7, abs=0.01
    )
    alone = sensitivity(model, {"b": 0.5, "idle": 0, "kind": "p"})
    assert alone.T.to_numpy() == pytest.approx(np.array([[1, 0, 0, 0]] * 2), abs=0.01)
    assert not sensitivity(model, {0: 0, 1: 0, 2: 0, 3: "p"}).to_numpy().any()


def test_several_outputs_and_inputs_that_are_uniform_in_the_users_units(mixed):
    fixed = {"b": 0, "kind": "p", "on": 0}
    indices = sensitivity(mixed, fixed | {"a": (-0.9, 0.9), "dose": (0.002, 9)})
    a, dose = np.linspace(-0.9, 0.9, 10**5), np.linspace(0.002, 9, 10**5)
    variances = np.array([np.var((a - 0.3) ** 2), np.var(0.2 * (np.log10(dose) + 2) ** 2)])
    found = indices.loc["cost", "total"][["a", "dose"]].to_numpy()
    assert found == pytest.approx(variances / variances.sum(), abs=0.015)
    assert indices.loc[("sum", "a"), "first"] == pytest.approx(1, abs=0.01)
