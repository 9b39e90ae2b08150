from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from goodshape.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(stop.value.code or 0, out, err)

    return run


@pytest.fixture
def frame():
    """A small table of measurements, where y depends on a and b alone."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (120, 3)), columns=["a", "b", "c"])
    return frame.assign(y=np.sin(3 * frame.a) + frame.b**2 + rng.normal(0, 0.03, 120))
