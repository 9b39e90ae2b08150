"""A model with a date and a time of day, through each export."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from export.runtimes import run_c
from export.test_excel import needs_soffice, recalculated
from export.test_matlab import needs_octave, octave
from numpy.testing import assert_allclose

from goodshape import Regressor
from goodshape.export import export_model

WHEN, CLOCK = datetime(2024, 3, 10, 14, 30), timedelta(hours=6, minutes=15)
SECONDS = [1_710_081_000.0, 22_500.0]


@cache
def fitted(start="2024-01-01", zone=None):
    """The target levels off near 0, so that a line through it ends below 0."""
    rng = np.random.default_rng(0)
    when = pd.date_range(start, periods=100, freq="D", tz=zone)
    clock = pd.to_timedelta(rng.permutation(100) * 10, "min")
    X = pd.DataFrame({"when */": when, "clock": clock, "x": rng.uniform(size=100)})
    y = np.maximum(80.0 - np.arange(100), 0) + clock.seconds / 1e4 + X.x
    return Regressor((), log_targets=False, random_state=0).fit(X, y).model_


def expected(when=WHEN, x=0.5):
    return fitted().predict(pd.DataFrame({"when */": [when], "clock": [CLOCK], "x": [x]}))


def test_c_takes_seconds_and_its_header_says_so(tmp_path):
    found = run_c(fitted(), np.array([[*SECONDS, 0.5]]), "double", tmp_path)
    assert_allclose(found, expected(), rtol=1e-9)
    header = (tmp_path / "2 nets.h").read_text()
    for words in ("since 1970", "2024-01-01 to 2024-04-09", "since midnight", "to 16:30:00"):
        assert words in header


def test_a_future_date_does_not_lift_the_floor(tmp_path):
    future = datetime(2025, 1, 1)
    assert expected(future) == 0 and expected(future, x=2.0) < 0
    rows = np.array([[1_735_689_600, SECONDS[1], x] for x in (0.5, 2.0)])
    found = run_c(fitted(), rows, "double", tmp_path)
    assert_allclose(found[:, 0], [0, expected(future, 2.0).item()], rtol=1e-9)
    assert "outside" in fitted().flags(replace(fitted().inputs.layout, values=rows))[0]


@needs_octave
def test_the_conversions_in_the_help_work_in_octave(tmp_path):
    export_model(fitted(), tmp_path / "net.m")
    source = (tmp_path / "net.m").read_text()
    date, time = re.findall(r"(?m)^% +(X\(:, \d\) = .*?;)", source)
    script = f"y=2024; mo=3; d=10; h=14; m=30; s=0; {date} h=6; m=15; {time} Y = net([X 0.5])"
    assert_allclose(octave(tmp_path, script)["Y"], expected(), rtol=1e-8)
    assert "trained on 2024-01-01 to 2024-04-09" in source


@needs_soffice
def test_a_workbook_takes_dates_and_times(tmp_path):
    cells = [WHEN, CLOCK, 0.5], ["2024-03-10 14:30", "6:15:00", 0.5], [datetime(2025, 1, 1), 0, 0.5]
    typed, text, future = recalculated(tmp_path, [(fitted(), each) for each in cells])
    assert_allclose([typed[3], text[3]], np.tile(expected(), (2, 1)), rtol=1e-9)
    assert (typed[2], future[1][0], future[3]) == ("yes", "outside the data", [0])


@pytest.mark.parametrize(
    ("start", "zone", "first", "note"),
    [
        ("2024-01-01", None, datetime(2024, 1, 1), None),
        ("2024-01-01", "Europe/Berlin", datetime(2023, 12, 31, 23), "In UTC"),
        ("1899-01-01", None, -2_240_524_800, "In seconds since 1970"),
    ],
)
def test_a_workbook_shows_the_range(start, zone, first, note, tmp_path):
    export_model(fitted(start, zone), tmp_path / "net.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "net.xlsx")["Model"]
    assert (sheet["C5"].value, sheet["B5"].value) == (first, sheet["D5"].value)
    assert sheet["F5"].value is note or sheet["F5"].value.startswith(note)
    assert sheet["B6"].value == timedelta(hours=16, minutes=30)
