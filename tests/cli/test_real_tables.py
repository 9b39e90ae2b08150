import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from goodshape import load

FIT = ("fit", "t.csv", "-o", "m.npz", "--members", "2", "--max-iter", "20")


def predictions(run, *options):
    return pd.read_csv(io.StringIO(run("predict", "m.npz", "t.csv", *options).out))


def test_a_text_target_is_classified_and_cannot_run_as_a_formula(run, frame):
    frame.assign(y=np.where(frame.y > 0.3, "=1+1", "low")).to_csv("t.csv", index=False)
    out = run(*FIT, "-t", "y").out
    assert "classification of y into 2 classes" in out
    assert "log loss" in out
    predicted = predictions(run)
    assert list(predicted) == ["y", "p_=1+1", "p_low", "flags"]
    assert ((predicted.y == "'=1+1") == (frame.y > 0.3)).mean() > 0.9


def test_numbers_are_classes_only_when_asked(run, frame):
    frame.assign(y=(frame.y > 0.3) * 5).to_csv("t.csv", index=False)
    assert "regression of y" in run(*FIT, "-t", "y", "--no-score").out
    assert run(*FIT, "-t", "y", "--classify", "--test", "t.csv").code == 0
    assert set(predictions(run).y) == {0, 5}


def test_an_empty_target_is_left_out_for_that_output_alone(run, frame):
    holed = frame.assign(
        y=frame.y.mask(frame.index % 2 == 0), c=(frame.a * frame.b).mask(frame.index % 2 == 1)
    )
    holed.to_csv("t.csv", index=False)
    out = run(*FIT, "-t", "y", "-t", "c", "--no-score").out
    assert "60 empty cells of the target y" in out
    errors = predictions(run)[["y", "c"]] - np.c_[frame.y, frame.a * frame.b]
    assert errors.std().max() < 0.15


@pytest.mark.parametrize("column", ["a", "y"])
@pytest.mark.parametrize(("stray", "count"), [("n.d.", 1), ("<0.05", 80)])
def test_stray_text_among_numbers_is_an_error_that_offers_missing(run, frame, column, stray, count):
    cells = frame[column].astype(object)
    cells[3 : 3 + count] = stray
    frame.assign(**{column: cells}).to_csv("t.csv", index=False)
    error = run(*FIT, "-t", "y").err
    assert all(part in error for part in (f"'{column}'", "row 5", stray, "--missing"))
    assert "regression" in run(*FIT, "-t", "y", "--missing", stray, "--no-score").out


def test_identifiers_and_counters_are_left_out_unless_asked_for(run, frame):
    extra = {
        "n": range(1, 121),
        "name": [f"s{i}" for i in range(120)],
        "part_id": np.arange(120)[::-1] * 7,
    }
    frame.assign(**extra).to_csv("t.csv")

    def fit(*options):
        return json.loads(run(*FIT, "-t", "y", "--no-score", "--json", *options).out)

    assert fit()["inputs"] == ["a", "b", "c"]
    assert set(extra) < set(fit()["left_out"])
    assert fit("--inputs", "a,n")["inputs"] == ["a", "n"]
    assert fit("--ignore", "c")["inputs"] == ["a", "b"]
    frame.assign(**extra)[["n", "y"]].to_csv("t.csv", index=False)
    assert fit()["inputs"] == ["n"]


def test_it_says_when_a_line_is_as_good(run, frame):
    frame.assign(y=frame.a + np.random.default_rng(1).normal(0, 0.3, 120)).to_csv(
        "t.csv", index=False
    )
    assert "does not beat the linear model on y" in run(*FIT, "-t", "y").out


def test_predict_gives_intervals_and_flags(run, frame):
    frame.assign(c=np.where(frame.c > 0, "01", "None")).to_csv("t.csv", index=False)
    run(*FIT, "-t", "y", "--no-score", "--categorical", "c", "--max-weights", "100")
    assert load("m.npz").n_weights_ <= 100
    pd.DataFrame({"a": [0, None, 9, 0], "b": 0, "c": ["01", "01", "01", "7"]}).to_csv(
        "t.csv", index=False
    )
    rows = predictions(run, "--interval", "0.9")
    assert ((rows.y_low < rows.y) & (rows.y < rows.y_high)).all()
    assert list(rows["flags"].fillna("")) == [
        "",
        "imputed: a",
        "outside the data: a",
        "unseen category: c",
    ]


def test_a_row_of_missing_values_keeps_its_place_and_an_empty_row_is_named(run, frame):
    frame.to_csv("t.csv", index=False)
    run(*FIT, "-t", "y", "--no-score")
    Path("t.csv").write_text("a,b,c\n0,0,0\nNA,NA,NA\n\n0,0,0\n")
    assert list(predictions(run)["flags"].notna()) == [False, True, False]
    assert "Skipped 1 empty row" in run("predict", "m.npz", "t.csv").err


def test_every_command_can_choose_among_tables(run, frame):
    other = frame.rename(columns=str.upper).add_prefix("other ")
    Path("t.csv").write_text(f"{frame[:60].to_csv(index=False)}\n{other.to_csv(index=False)}")
    out = run(*FIT, "-t", "y", "--no-score", "--table", "1").out
    assert "Read 60 rows" in out
    assert "Skipped table 2 (120 row(s) of other A" in out
    assert len(predictions(run, "--table", "1")) == 60
    assert run("diagnose", "m.npz", "t.csv", "--table", "1").code == 0
