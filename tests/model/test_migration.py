"""Files that the release of format 1 wrote give the results that it gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from goodshape import load

FOLDER = Path(__file__).parent / "format1"
with np.load(FOLDER / "expected.npz") as file:
    EXPECTED = dict(file)
ROWS = pd.read_csv(FOLDER / "rows.csv")


def result(estimator, key, X):
    if key == "std":
        return estimator.predict(X, return_std=True)[1]
    if key.startswith("interval_"):
        return estimator.predict_interval(X, int(key.removeprefix("interval_")) / 100)
    if key == "inverse_transform":
        return estimator.inverse_transform(estimator.transform(X))
    if key == "loss":
        return estimator.history_["loss"]
    return getattr(estimator, key) if key.endswith("_") else getattr(estimator, key)(X)


@pytest.mark.parametrize("name", sorted({key.split(".")[0] for key in EXPECTED}))
@pytest.mark.parametrize("saved_again", [False, True])
def test_every_result_is_reproduced(name, saved_again, tmp_path):
    estimator = load(FOLDER / f"{name}.npz")
    if saved_again:
        estimator.save(tmp_path / "model")
        estimator = load(tmp_path / "model")
    X = ROWS[["x", "rate", "fixed"]].to_numpy() if name == "unnamed" else ROWS
    for key in (key for key in EXPECTED if key.startswith(f"{name}.")):
        found, expected = np.asarray(result(estimator, key.split(".")[1], X)), EXPECTED[key]
        assert found.shape == expected.shape, key
        if expected.dtype.kind == "f":
            rounding = 1e-13 * np.abs(np.nan_to_num(expected)).max(initial=0)
            assert_allclose(found, expected, rtol=1e-12, atol=rounding, err_msg=key)
        else:
            assert_array_equal(found, expected, key)
