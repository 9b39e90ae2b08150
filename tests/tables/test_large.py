"""The quick way with large files gives what the search of the whole text gives, or declines."""

import numpy as np
import pandas as pd
import pytest

from goodshape.tables.columns import Reading
from goodshape.tables.large import read_large
from goodshape.tables.read import read_table

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({
    "coat": RNG.choice(["zinc ", "NA", "bare, steel", ""], 4000),
    "count": RNG.integers(0, 9, 4000),
    "load": RNG.choice([1.5, np.nan, -999, 2.25], 4000),
    "passed": RNG.random(4000) < 0.5,
})  # fmt: skip


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"lineterminator": "\r\n"}])
def test_a_plain_table(options, tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(f"\ufeffRig 3\n\n{TABLE.to_csv(index=False, **options)}".encode())
    quick, searched = read_large(path, Reading(["-999"])), read_table(path, ["-999"])
    pd.testing.assert_frame_equal(quick, searched)
    assert quick.attrs == searched.attrs
    np.testing.assert_array_equal(quick.load, TABLE.load.replace(-999, np.nan))


@pytest.mark.parametrize("place", [2000, 4001])
@pytest.mark.parametrize("line", ["", "restarted", "p,q,r,s", "zinc,1,2,True,5", "zinc,off,1,True"])
def test_anything_else_is_left_to_the_search(line, place, tmp_path):
    lines = TABLE.to_csv(index=False).splitlines()
    lines.insert(place, line)
    (tmp_path / "t.csv").write_text("\n".join([*lines, ""]))
    quick = read_large(tmp_path / "t.csv", Reading())
    if quick is not None:
        pd.testing.assert_frame_equal(quick, read_table(tmp_path / "t.csv"))
