import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from goodshape import load

FIT = ("fit", "t.csv", "--target", "y", "-o", "m.npz")
QUICK = (*FIT, "--hidden", "6", "--members", "1", "--max-iter", "30")
PROGRAM = (sys.executable, "-m", "goodshape")


@pytest.fixture(autouse=True)
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)


def test_fit_scores_beside_a_linear_model_and_predict_keeps_the_rows(run, frame):
    done = run(*FIT)
    assert done.code == 0
    assert "5-fold cross-validation" in done.out
    line = next(each for each in done.out.splitlines() if "RMSE" in each)
    network, linear, mean = map(float, line.split()[-3:])
    assert mean == pytest.approx(frame.y.std(ddof=0), rel=1e-3)
    assert 0.025 < network < 0.06
    assert 0.4 < linear < 0.6

    frame.iloc[::-1, ::-1].to_csv("reversed.csv", index=False)
    printed = pd.read_csv(io.StringIO(run("predict", "m.npz", "reversed.csv").out))
    assert_allclose(printed.y, load("m.npz").predict(frame)[::-1])
    assert run("predict", "m.npz", "reversed.csv", "-o", "out.csv").out == ""
    assert pd.read_csv("out.csv").y.equals(printed.y)


def test_the_same_command_gives_the_same_file_with_or_without_scoring(run):
    run(*QUICK)
    first = Path("m.npz").read_bytes()
    assert json.loads(run(*QUICK, "--no-score", "--json").out)["scores"] == []
    assert Path("m.npz").read_bytes() == first


def test_a_test_table_replaces_the_scheme(run, frame):
    test = frame[:30].assign(y=frame.y + 1)
    test.to_csv("test.csv", index=False)
    (score,) = json.loads(run(*QUICK, "--test", "test.csv", "--json").out)["scores"]
    assert score["network"] == pytest.approx(
        np.sqrt(np.mean((load("m.npz").predict(test) - test.y) ** 2))
    )
    linear = LinearRegression().fit(frame[["a", "b", "c"]], frame.y).predict(test[["a", "b", "c"]])
    assert score["linear"] == pytest.approx(np.sqrt(np.mean((linear - test.y) ** 2)), rel=0.02)


def test_groups_stop_a_score_from_flattering(run):
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.repeat(range(20), 8))
    x = rng.normal(size=(20, 2))[batch] + rng.normal(0, 1e-3, (160, 2))
    pd.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "batch": batch, "y": rng.normal(size=20)[batch]}
    ).to_csv("t.csv", index=False)
    result = json.loads(run(*QUICK, "--group", "batch", "--json").out)
    assert result["inputs"] == ["a", "b"]
    assert result["scores"][0]["network"] > 0.6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "t.csv", "-t", "z", "-o", "m.npz"), "the columns are a, b, c, y"),
        (("fit", "t.csv", "-t", "y", "-o", "./t.csv"), "overwrite"),
        (("fit", "t.csv", "-t", "y", "-o", "no/m.npz"), "folder does not exist"),
        (("fit", "none.csv", "-t", "y", "-o", "m.npz"), "none.csv"),
        (("fit", "empty.csv", "-t", "y", "-o", "m.npz"), "empty"),
        (("fit", "header.csv", "-t", "y", "-o", "m.npz"), "empty"),
        (("fit", "inf.csv", "-t", "y", "-o", "m.npz"), "infinity in column 'a', row 3"),
        ((*FIT, "--solver", "newton"), "solver must be"),
        (("predict", "t.csv", "t.csv"), "not a goodshape model"),
    ],
)
def test_bad_input_gets_one_sentence(run, arguments, cause):
    for name, text in {"empty": "", "header": "a,y\n", "inf": "a,y\n1,2\ninf,3\n"}.items():
        Path(f"{name}.csv").write_text(text)
    done = run(*arguments)
    assert done.code == 1
    assert cause in done.err
    assert len(done.err.splitlines()) == 1
    assert not Path("m.npz").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_best_model_so_far(tmp_path, frame, number):
    endless = ("--solver", "adam", "--hidden", "8", "--members", "3", "--max-iter", "99999999")
    with subprocess.Popen(
        [*PROGRAM, *FIT, *endless], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("Training on" in line for line in process.stderr)
        time.sleep(1)
        process.send_signal(number)
        assert "saved the best model so far" in process.communicate(timeout=60)[1]
    model = load(tmp_path / "m.npz")
    assert model.stop_reason_ == "interrupted"
    assert np.isfinite(model.predict(frame)).all()


def test_predict_does_not_import_scikit_learn(run):
    run(*QUICK, "--no-score")
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "predict", "m.npz", "t.csv"]
    assert b"sklearn" not in subprocess.run(command, capture_output=True, check=True).stderr
