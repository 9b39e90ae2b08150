import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from goodshape import Autoencoder, Classifier, Regressor, diagnose
from goodshape.data.table import find_columns, to_table
from goodshape.tables.roles import Roles

QUICK = {"hidden_layer_sizes": 2, "alpha": 0.01, "max_iter": 10, "random_state": 0}
CELLS = {
    "x": [float(k % 7) for k in range(40)],
    "text": ["a", "b", "c", "a"] * 10,
    "flag": [True, False, None, True, False] * 8,
    "price": [Decimal(k) / 4 for k in range(40)],
    "day": [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(40)],
    "clock": [dt.time(k % 24) for k in range(40)],
}
TARGETS = {"u": [k % 7 + k / 9 for k in range(40)], "v": [k % 4 * 10.0 for k in range(40)]}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def backwards(cells):
    return dict(reversed(cells.items()))


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_frames_are_matched_by_name(frame):
    table = to_table(frame(CELLS))
    assert table.values[1].tolist() == [1, 1, 0, 0.25, 1704153600, 3600] and table.named
    ours = Regressor(**QUICK).fit(pd.DataFrame(CELLS), pd.DataFrame(TARGETS))
    model = Regressor(**QUICK).fit(frame(CELLS), frame(TARGETS))
    X, y = frame(backwards(CELLS)), frame(backwards(TARGETS))
    np.testing.assert_array_equal(model.predict(X), ours.predict(pd.DataFrame(CELLS)))
    assert model.score(X, y) == ours.score(pd.DataFrame(CELLS), pd.DataFrame(TARGETS))
    assert str(diagnose(model, X, y)) == str(diagnose(ours, X, pd.DataFrame(TARGETS)))
    coder = Autoencoder(1, max_iter=3, random_state=0).fit(frame(TARGETS))
    np.testing.assert_array_equal(coder.transform(y), coder.transform(pd.DataFrame(TARGETS)))


@pytest.mark.parametrize("column", [pl.Series, pa.array, lambda cells: pa.chunked_array([cells])])
def test_columns(column):
    X, weights, groups = pd.DataFrame(TARGETS), [1.0, 2.0] * 20, list("abcdefgh") * 5
    for estimator, y in ((Regressor, CELLS["x"]), (Classifier, CELLS["text"])):
        ours = estimator(**QUICK).fit(X, y, weights, groups)
        model = estimator(**QUICK).fit(X, column(y), column(weights), column(groups))
        assert model.score(X, column(y), column(weights)) == ours.score(X, y, weights)


def test_categorical_columns():
    for frame in (
        pl.DataFrame({"k": pl.Series(["2", "1"], dtype=pl.Categorical)}),
        pa.table({"k": pa.array([2, 1]).dictionary_encode()}),
    ):
        assert to_table(frame).categories == (("1", "2"),)


@pytest.mark.parametrize("dtype", ["boolean", object, "bool[pyarrow]"])
def test_a_nullable_boolean_target_is_a_class(dtype):
    frame = pd.DataFrame({"x": CELLS["x"], "y": pd.Series(CELLS["flag"], dtype=dtype)})
    dataset = Roles.of(frame, ["y"]).dataset(frame)
    assert dataset.targets.names == ("False", "True") and len(dataset) == 32
    frame = frame.dropna()
    assert Classifier(**QUICK).fit(frame[["x"]], frame["y"]).classes_.dtype == bool


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, np.ones(2), 1j])
def test_an_unusable_column_is_named(cell):
    frame = pd.DataFrame({"odd": [cell] * 40, **TARGETS})
    with pytest.raises(ValueError, match="Column 'odd' holds"):
        to_table(frame)
    assert list(Roles.of(frame, ["v"]).left_out) == ["odd"]
    with pytest.raises(ValueError, match="Column 'odd' holds"):
        Roles.of(frame, ["odd"]).dataset(frame)


def test_an_error_lists_a_dozen_names_nearest_first():
    with pytest.raises(ValueError, match=r"are Pressure(, c\d+){11} and 489 more\.$"):
        find_columns(["presure"], [*(f"c{k}" for k in range(500)), "Pressure"])
