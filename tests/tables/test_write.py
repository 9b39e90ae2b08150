import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from goodshape.tables.write import write_table

TEXTS = ["=1+1", "{=A1}", "<r><t>x</t></r>", "<r>&</r>", "mailto:a", "007", "σ €", "a,b\tc"]


def test_a_workbooks_text_stays_text(tmp_path):
    numbers = [1.5, np.nan, np.inf, 1e-300, 0, -2, 3, 4]
    days = pd.date_range("2020-01-01", periods=8, tz="UTC")
    frame = pd.DataFrame({"=name": TEXTS, "x": numbers, "is": True, "day": days})
    write_table(frame, tmp_path / "t.XLSX")
    texts, values, flags, dates = openpyxl.load_workbook(tmp_path / "t.XLSX").active.columns
    assert [(cell.value, cell.data_type) for cell in texts] == [(t, "s") for t in ["=name", *TEXTS]]
    assert [cell.value for cell in values[1:5]] == [1.5, None, "inf", 1e-300]
    assert flags[1].value is True and dates[2].value == pd.Timestamp("2020-01-02")


@pytest.mark.parametrize(
    "frame", [pd.DataFrame({"x": np.zeros(2**20)}), pd.DataFrame({"x": ["a" * 2**15]})]
)
def test_what_a_workbook_cannot_hold_is_refused(frame, tmp_path):
    with pytest.raises(ValueError, match=r"use \.csv or \.parquet"):
        write_table(frame, tmp_path / "t.xlsx")
    assert not any(tmp_path.iterdir())


def test_parquet_is_exact(tmp_path):
    frame = pd.DataFrame({"=name": TEXTS, "x": np.arange(8) / 7})
    write_table(frame, tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), frame)


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t"), ("t", ",")])
def test_text_files_keep_their_cells_apart(name, separator, tmp_path):
    texts = ["=1+1", "σ,\t€", "a\r=1+1"]
    write_table(pd.DataFrame({"name": texts, "x": [1, -2, 3]}), tmp_path / name)
    with (tmp_path / name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    assert rows == [["name", "x"], ["'=1+1", "1"], ["σ,\t€", "-2"], ["a\r=1+1", "3"]]


def test_another_formats_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.tsv, \.xlsx or \.parquet"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "t.xls")
