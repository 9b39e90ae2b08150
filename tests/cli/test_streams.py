"""What reaches a terminal, a pipe or a file, on any system."""

import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from goodshape import Classifier, __version__
from goodshape.cli import app, main
from goodshape.cli.common import say
from goodshape.cli.streams import progress, safe_streams
from goodshape.runtime.monitor import Monitor

NAME = "σ\x1b[2J\x07\x9b\u202e"
SHOWN = r"\x1b[2J\x07\x9b\u202e"
COMMANDS = [each.callback.__name__.replace("_", "-") for each in app.registered_commands]


class Stream(io.TextIOWrapper):
    """A standard stream as Windows opens it."""

    def __init__(self, is_terminal):
        super().__init__(io.BytesIO(), "cp1252", newline="\r\n", write_through=True)
        self.is_terminal = is_terminal

    def isatty(self):
        return self.is_terminal


@pytest.fixture
def printed(monkeypatch, tmp_path):
    """The bytes of a command's output and error streams together."""
    monkeypatch.chdir(tmp_path)

    def printed(*arguments, is_terminal=False, code=0):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(os, "linesep", "\r\n")
            patch.setattr(sys, "stdout", stream := Stream(is_terminal))
            patch.setattr(sys, "stderr", stream)
            main(list(arguments))
        assert stop.value.code == code, stream.buffer.getvalue()
        return stream.buffer.getvalue()

    return printed


def test_help_redirected_under_cp1252():
    command = [sys.executable, "-m", "goodshape", "fit", "--help"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "λ" in output.decode()


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize("command", ["", *COMMANDS, "reproduce", "reproduce saturation"])
def test_every_help(printed, command, is_terminal):
    assert b"Usage" in printed(*command.split(), "--help", is_terminal=is_terminal)


def test_version(run):
    assert run("--version").out == f"goodshape {__version__}\n"


def test_names_are_shown_and_not_obeyed(printed, frame):
    frame.rename(columns={"y": NAME}).to_csv("t.csv", index=False)
    for output in (
        printed("fit", "t.csv", "-t", NAME, "-o", "m.npz", "--hidden", "3", "--max-iter", "3"),
        printed("diagnose", "m.npz", "t.csv"),
        printed("predict", "m.npz", "t.csv", is_terminal=True),
        printed("predict", NAME, "t.csv", code=1),
        printed("predict", "m.npz", "t.csv", NAME, code=2),
        printed("compress", NAME + "\udcff", "-o", "a.gsi", code=1),
    ):
        assert b"[2J" in output and b"\r\r" not in output
        assert output.decode().replace("\r\n", "").isprintable()
    assert f"σ{SHOWN}" in printed("diagnose", "m.npz", "t.csv").decode()


def test_redirected_data_loses_nothing(printed, frame):
    X, labels = frame[["a", "b"]], frame.a.gt(0).map({True: NAME, False: "高"})
    (model := Classifier((), random_state=0).fit(X, labels)).save("m.npz")
    X.to_csv("t.csv", index=False)
    content, expected = printed("predict", "m.npz", "t.csv"), list(model.predict(X))
    assert content.count(b"\r") == content.count(b"\r\n") == 1 + len(X)
    assert list(pd.read_csv(io.BytesIO(content)).iloc[:, 0]) == expected
    records = json.loads(printed("predict", "m.npz", "t.csv", "--json"))
    assert [next(iter(each.values())) for each in records] == expected


def test_only_the_progress_bar_moves_the_cursor(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := Stream(is_terminal=True))
    with safe_streams(), progress(Monitor(), "Training"):
        say(NAME)
    output = stream.buffer.getvalue().decode("cp1252")
    assert "\x1b[?25l" in output and SHOWN in output and r"\x1b[?25l" not in output
