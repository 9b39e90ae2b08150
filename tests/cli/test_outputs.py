"""An output's name is true, and is checked before any work."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from goodshape import Regressor, diagnose, load


@pytest.fixture
def model(run, frame):
    frame.to_csv("t.csv", index=False)
    (model := Regressor((), random_state=0).fit(frame[["a", "b"]], frame.y)).save("m.npz")
    return model


@pytest.mark.parametrize(
    ("name", "read"),
    [("p.xlsx", pd.read_excel), ("p.parquet", pd.read_parquet), ("p.tsv", pd.read_table)],
)
def test_predict_writes_what_the_suffix_says(run, model, frame, name, read):
    assert run("predict", "m.npz", "t.csv", "-o", name).code == 0
    assert_allclose(read(name).y, model.predict(frame[["a", "b"]]))


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("fit absent.csv -t y -o net.c", ".npz"),
        ("fit absent.csv -t y -o m.npz --report r.PDF", ".html"),
        ("diagnose absent.npz absent.csv --report r.png", ".html"),
        ("predict absent.npz absent.csv -o p.csv.gz", ".parquet"),
        ("compress absent.png -o a.zip", ".gsi"),
        ("decompress absent.gsi -o a.jpg", ".png"),
        ("train-codec absent.png -o codec.onnx", ".npz"),
        ("reproduce conditioning -o figure.png", "folder"),
    ],
)
def test_a_false_suffix_is_refused_before_anything_is_read(run, command, advice):
    outcome = run(*command.split())
    assert outcome.code == 1 and "cannot be named" in outcome.err and advice in outcome.err
    assert not any(Path().iterdir())


def test_save_takes_any_name_that_promises_no_other_format(model):
    for name in ("model", "model.bin", "model.v2", "alpha0.01"):
        model.save(name)
        assert load(name).n_weights_ == model.n_weights_
    with pytest.raises(ValueError, match=r"saved as \.npz"):
        model.save("x.mat")


@pytest.mark.parametrize("output", ["loop", "loop/inside", "loop/inside.x"])
@pytest.mark.parametrize(
    "command",
    [
        "fit t.csv -t y",
        "predict m.npz t.csv",
        "export m.npz",
        "compress a.npy",
        "decompress a.gsi",
        "train-codec a.npy",
        "reproduce conditioning",
    ],
)
def test_a_loop_of_links_gets_a_sentence(run, command, output):
    Path("loop").symlink_to("loop")
    outcome = run(*command.split(), "-o", output)
    assert outcome.code == 1 and "loop of symbolic links" in outcome.err


@pytest.mark.parametrize(
    "command",
    ["fit loop -t y -o m", "compress loop -o a", "decompress loop -o a", "verify loop"],
)
def test_a_loop_as_input_is_no_traceback(run, command):
    Path("loop").symlink_to("loop")
    assert run(*command.split()).code in (0, 1)


def test_a_foreign_header_gets_a_sentence(run, frame, tmp_path):
    frame.assign(y=(frame.a > 0).astype("boolean").mask(frame.c > 0.8)).to_csv("t.csv", index=False)
    fit = run("fit", "t.csv", "-t", "y", "-o", "m.npz", "--hidden", "2", "--no-score")
    assert "classification of y into 2 classes" in fit.out  # truth values with gaps
    (tmp_path / "net.h").write_text("mine")
    outcome = run("export", "m.npz", "-o", "net.c")
    assert outcome.code == 0 and outcome.err.startswith("net.h was not written by goodshape")


def test_a_report_is_not_written_under_a_false_suffix(frame, tmp_path):
    X, y = frame[["a", "b"]], frame.y
    report = diagnose(Regressor((2,), max_iter=3, random_state=0).fit(X, y), X, y)
    with pytest.raises(ValueError, match="a report is written as"):
        report.to_html(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())


def test_a_matrix_is_named_whole(run, frame):
    savemat("d.mat", {"x": frame[["a", "b", "c"]].T.values, "t": frame[["y", "a"]].T.values})
    out = run("fit", "d.mat", "-t", "t", "--inputs", "x", "-o", "m.npz", "--hidden", "2").out
    assert "regression of t_1, t_2" in out and "x_1, x_2, x_3" in out and "Skipped" not in out
