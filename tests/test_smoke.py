"""One use of each dependency. .ci/run runs this file on their lowest versions too."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars
from numpy.testing import assert_allclose
from scipy.io import savemat
from specimens import dicom

from goodshape import load


def succeeds(outcome):
    assert outcome.code == 0, outcome.err
    return outcome.out


def test_a_table_from_a_workbook_to_the_exports(run, frame):
    frame.to_excel("t.xlsx", index=False)
    assert "--max-iter" in succeeds(run("fit", "--help"))
    assert run("fit", "t.xlsx").code == 2
    succeeds(run("fit", "t.xlsx", "-t", "y", "-o", "m.npz", "--report", "r.html"))
    assert b"<img" in Path("r.html").read_bytes()
    rows = frame[["a", "b", "c"]]
    expected = load("m.npz").predict(rows)
    assert np.std(expected - frame.y) < 0.1
    assert_allclose(load("m.npz").predict(polars.from_pandas(rows)), expected)

    frame.to_parquet("t.parquet")
    succeeds(run("predict", "m.npz", "t.parquet", "-o", "p.xlsx"))
    assert_allclose(pd.read_excel("p.xlsx").y, expected)

    succeeds(run("export", "m.npz", "-o", "net.c"))
    succeeds(run("export", "m.npz", "-o", "net.onnx"))
    (found,) = onnxruntime.InferenceSession("net.onnx").run(None, {"inputs": rows.to_numpy()})
    assert_allclose(found[:, 0], expected, atol=1e-8)


def test_a_dicom_file_comes_back(run):
    pixels = np.add.outer(np.arange(40), np.arange(48) ** 2).astype(np.uint16)
    dicom("a.dcm", pixels)
    succeeds(run("compress", "a.dcm", "-o", "a.gsi"))
    for name in ("b.dcm", "b.tif", "b.png"):
        succeeds(run("decompress", "a.gsi", "-o", name))
    assert Path("b.dcm").read_bytes() == Path("a.dcm").read_bytes()


def test_a_mat_file_is_read(run, frame):
    savemat("t.mat", {name: cells.to_numpy()[:, None] for name, cells in frame.items()})
    succeeds(run("fit", "t.mat", "-t", "y", "-o", "m.npz", "--hidden", "3", "--max-iter", "3"))
