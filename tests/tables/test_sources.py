import datetime
import decimal
import shutil
import subprocess
from functools import partial

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from odf.table import TableRow
from scipy.io import savemat

from goodshape.tables.read import read_table

X = np.random.default_rng(0).normal(size=(20, 3))


@pytest.mark.parametrize("word", ["Δp", "σ", "€", "µm", "größe", "温度"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_guessed_at(word, encoding, tmp_path):
    (tmp_path / "t.csv").write_text(f"a,{word}\n1,{word}\n", encoding)
    assert read_table(tmp_path / "t.csv").to_dict("list") == {"a": [1], word: [word]}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "ods", "parquet"])
def test_every_source_reads_cells_alike(suffix, tmp_path):
    path = tmp_path / f"t.{suffix}"
    table = pd.DataFrame({
        "tiny": [1.2345678e-19, 2.5e-300, 1.0],
        "spelt": ["0.000000000000000012345678", "NAN", "#DIV/0!"],
        "code": [-999.0, 1.5, 2.5],
        "passed": pd.array([True, None, False]),
        "day": ["01.02.2024", "02.02.2024", "13.02.2024"],
    })  # fmt: skip
    writers = {"xlsx": table.to_excel, "ods": partial(table.to_excel, engine="odf")}
    (writers.get(suffix) or getattr(table, f"to_{suffix}"))(path, index=False)
    expected = table.assign(spelt=[1.2345678e-17, np.nan, np.nan], code=[np.nan, 1.5, 2.5])
    frame = read_table(path, ["-999"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7, name="b"), pd.Index([5, 6], name="b")])
def test_parquet_gives_its_index_and_dates_and_names_what_it_cannot(index, tmp_path):
    columns = {
        "day": [datetime.date(2024, 2, 1), None],
        "time": [datetime.time(10, 30), None],
        "price": [decimal.Decimal("1.10"), None],
        "lists": [[1], [2, 3]],
    }
    pd.DataFrame(columns, index).to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet")
    assert [dtype.kind for dtype in frame.dtypes] == list("Mmfi")
    assert list(frame.loc[1]) == [pd.Timestamp("2024-02-01"), pd.Timedelta("10:30:00"), 1.1, 5]
    assert "the column lists" in frame.attrs["skipped"][0]


def test_a_workbook_gives_merged_cells_dates_and_times(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Trial 3"])
    book.active.append(["oven", "when", "time", "y"])
    moments = [datetime.datetime(2024, 2, 1, hour) for hour in range(4)]
    for moment, oven in zip(moments, [100, None, 120, None], strict=True):
        book.active.append([oven, moment, moment.time(), 0.5])
    for cells in ("A1:D1", "A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx")
    assert frame.oven.to_dict() == {3: 100, 4: 100, 5: 120, 6: 120}
    assert list(frame.when) == moments
    assert list(frame.time) == [pd.Timedelta(hours=hour) for hour in range(4)]


def test_merged_cells_in_ods(tmp_path):
    path = tmp_path / "t.ods"
    table = pd.DataFrame({"y": [0.5, 1.5, 2.5], "oven": [90, 100, None]})
    with pd.ExcelWriter(path, engine="odf") as writer:
        table.to_excel(writer, index=False, startrow=1)
        row = writer.book.getElementsByType(TableRow)[3]
        row.childNodes[1].setAttribute("numberrowsspanned", 2)
    assert list(read_table(path).oven) == [90, 100, 100]


def test_xls(tmp_path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("Data")
    sheet.write_merge(1, 2, 0, 0, 100)
    for row, column, cell in [(0, 0, "oven"), (0, 1, "y"), (1, 1, 0.1), (2, 1, 1e-30)]:
        sheet.write(row, column, cell)
    book.save(tmp_path / "t.xls")
    assert read_table(tmp_path / "t.xls").to_dict("list") == {"oven": [100] * 2, "y": [0.1, 1e-30]}


def save_v73(path, variables):
    """HDF5 after a block of 512 bytes, with each matrix transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            file.create_dataset(name, data=np.atleast_2d(value).T).attrs["MATLAB_class"] = (
                np.bytes_("double")
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [savemat, save_v73])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize("n", [20, 2])
def test_matlab_samples_in_rows_or_columns(save, turn, n, tmp_path):
    save(tmp_path / "t.mat", {"x": turn(X[:n]), "t": turn(X[:n, :1] ** 2), "gain": 2.0})
    frame = read_table(tmp_path / "t.mat")
    assert list(frame) == ["t", "x_1", "x_2", "x_3"]
    np.testing.assert_array_equal(frame, np.c_[X[:n, 0] ** 2, X[:n]])
    assert "gain" in frame.attrs["skipped"][0]
    assert len(read_table(tmp_path / "t.mat", table=2)) == 3


@pytest.mark.skipif(not shutil.which("octave"), reason="needs GNU Octave")
def test_structs_and_cell_arrays_from_octave(tmp_path):
    script = "s.x = [1 2 3]; s.coat = {'zinc'; ''; 'bare'}; z = [1i 2 3]; save -v7 t.mat s z"
    subprocess.run(["octave", "--eval", script], cwd=tmp_path, check=True)
    frame = read_table(tmp_path / "t.mat")
    assert frame.fillna("").to_dict("list") == {"s.coat": ["zinc", "", "bare"], "s.x": [1, 2, 3]}
    assert frame.attrs["skipped"][0].startswith("z:")


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "parquet", "mat"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4" + bytes(range(200))])
def test_a_damaged_file_is_called_so(suffix, content, tmp_path):
    (tmp_path / f"t.{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        read_table(tmp_path / f"t.{suffix}")
