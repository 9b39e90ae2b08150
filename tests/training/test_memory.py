import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from goodshape import Regressor
from goodshape.data.dataset import make_dataset, numeric_targets
from goodshape.training.memory import describe_memory

RNG = np.random.default_rng(0)
U, OTHER = RNG.normal(size=(2, 400))
GRID = np.indices((20, 20)).reshape(2, -1).T / 20
MIXED = RNG.permutation(400)
DAYS = pd.date_range("2024-01-01", periods=400)


def lagged(u):
    return lfilter([0, 1], [1, -0.9], u)


@pytest.mark.parametrize(
    ("X", "y", "speaks"),
    [
        (U, lagged(U), True),
        (np.sign(U), lagged(np.sign(U)), True),
        (np.c_[np.arange(400), U], lagged(U), True),
        (pd.DataFrame({"day": DAYS, "u": U}).iloc[MIXED], lagged(U)[MIXED], True),
        (U[MIXED], lagged(U)[MIXED], False),
        (U, np.sort(OTHER), False),
        (np.sort(U), np.sin(3 * np.sort(U)), False),
        (GRID, np.sin(5 * GRID).sum(axis=1), False),
        (np.c_[GRID, U], np.sin(5 * GRID).sum(axis=1), False),
        (U, 2 * U[:8].repeat(50) + OTHER, False),  # sorted by a key that is no input
        (U[:80].repeat(5), OTHER[:80].repeat(5) + 0.1 * U, False),  # replicates
    ],
)
def test_only_a_system_with_memory_gets_the_hint(X, y, speaks):
    dataset = make_dataset(pd.DataFrame(X), numeric_targets(y))
    assert bool(describe_memory(dataset, np.arange(400), np.full((400, 1), y.mean()))) == speaks


@pytest.mark.filterwarnings("ignore:The (model|network)")
def test_a_fit_notes_it():
    model = Regressor(random_state=0).fit(U[:150, None], lagged(U)[:150])
    assert "DynamicRegressor" in " ".join(model.notes_)
