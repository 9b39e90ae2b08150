import numpy as np
import pandas as pd
import pytest

from goodshape import Regressor


@pytest.fixture(scope="session")
def mixed():
    """Two outputs of two numbers, a category, a switch and an amount that spans decades."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (200, 2)), columns=["a", "b"]).assign(
        kind=rng.choice(["p", "q", "r"], 200),
        on=rng.random(200) < 0.4,
        dose=10 ** rng.uniform(-3, 1, 200),
    )
    offset = X.kind.map({"p": 0.5, "q": 0.0, "r": 1.0}) - 0.3 * X.on
    cost = (X.a - 0.3) ** 2 + (X.b + 0.2) ** 2 + 0.2 * (np.log10(X.dose) + 2) ** 2 + offset
    y = pd.DataFrame({"cost": cost, "sum": X.a + X.b})
    return Regressor(log_inputs=["dose"], random_state=0).fit(X, y)
