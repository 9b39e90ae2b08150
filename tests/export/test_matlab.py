import shutil
import subprocess

import numpy as np
import pytest
from export import handmade
from export.cases import cases, predict, with_texts
from numpy.testing import assert_allclose
from scipy.io import loadmat, savemat

from goodshape.export import export_model
from goodshape.export.matlab_body import WHERE, Body
from goodshape.export.recorder import ELEMENTWISE, _Recorder
from goodshape.model.file import save_model

needs_octave = pytest.mark.skipif(not shutil.which("octave"), reason="needs GNU Octave")


def octave(folder, script, **variables):
    """The variables after the script. Operators that only Octave has are errors."""
    savemat(folder / "in.mat", variables)
    # Only while net.m is parsed, since Octave also counts implicit expansion as its own.
    extensions = "warning('{}', 'Octave:language-extension')".format
    parse = f"{extensions('error')}; nargin('net'); {extensions('off')}"
    script = f"{parse}; load in.mat; {script}; save -v6 out.mat"
    command = ["octave", "--norc", "--no-history", "--quiet", "--eval", script]
    subprocess.run(command, cwd=folder, check=True, timeout=120)
    return loadmat(folder / "out.mat")


@needs_octave
@pytest.mark.parametrize("name", ["regressor", "classifier", "linear", "autoencoder", "one_input"])
def test_octave_matches_predict(name, tmp_path):
    model, rows = cases()[name]
    export_model(model, tmp_path / "net.m")
    script = "Y = net(X); one = net(X(1, :)); none = net(X([], :))"
    found, expected = octave(tmp_path, script, X=rows), predict(model, rows)
    assert_allclose(found["Y"], expected, rtol=1e-11, atol=1e-11)
    assert_allclose(found["one"], expected[:1], rtol=1e-11, atol=1e-11)
    assert found["none"].shape == (0, expected.shape[1])


@needs_octave
def test_a_wide_model_runs_in_blocks_and_takes_integers(tmp_path):
    model, rows = handmade.regressor(n_sines=2048, width=64), handmade.rows(600)
    whole = np.array([[1, 20, 1, 3]], np.int16)
    export_model(model, tmp_path / "net.m")
    found = octave(tmp_path, "Y = net(X); Z = net(whole)", X=rows, whole=whole)
    assert_allclose(found["Y"], predict(model, rows), rtol=1e-9, atol=1e-9)
    assert_allclose(found["Z"], predict(model, whole * 1.0), rtol=1e-9, atol=1e-9)


@needs_octave
def test_bad_input_is_explained(tmp_path):
    export_model(handmade.regressor(), tmp_path / "net.m")
    messages = {
        "zeros(4, 9)": "4 column(s), with one sample in each row, but it is 4-by-9",
        "'text'": "real numbers",
        "[0 1i 0 0]": "real numbers",
        "[0 Inf 0 0]": "infinity in X(1, 2)",
        "[0 0 2 0]": "X(1, 3) is 2, but its categories are numbered 0 to 1",
        "[0 0 0.5 0]": "X(1, 3) is 0.5",
    }
    tries = [f"try, net({x}); catch, e{k} = lasterr(); end" for k, x in enumerate(messages)]
    found = octave(tmp_path, "; ".join(tries))
    for k, message in enumerate(messages.values()):
        assert message in found[f"e{k}"][0]


@needs_octave
def test_names_stay_in_the_help_text(tmp_path):
    model = with_texts(handmade.regressor(), "σ\nerror('x')\r%{", ("%}", "it's\u2028..."))
    export_model(model, tmp_path / "net.m")
    script = "Y = net(X); text = get_help_text('net')"
    found = octave(tmp_path, script, X=handmade.rows())
    assert_allclose(found["Y"], predict(model, handmade.rows()), rtol=1e-11, atol=1e-11)
    for line in (r"\nerror('x')\r%{", "2  'rate', trained on 0 to 100", "0  '%}'", "3  'w'"):
        assert line in found["text"][0]


@needs_octave
def test_any_recorded_function_can_be_written(tmp_path):
    recorder, arities = _Recorder(), {"where": 3}
    x, other = recorder.add("input", 2), recorder.add("input", 1)
    total = recorder.row_sum(x) * recorder.constant(np.full(2, 0.5))  # the constant gives the width
    rows = np.array([[0.3, 1.2], [2.0, 0.7], [1.1, 1.1]])
    expected = np.repeat(rows.sum(axis=1, keepdims=True) / 2, 2, axis=1)
    for operation, function in ELEMENTWISE.items():
        count = arities.get(operation) or function.nin
        total = total + recorder.plain(operation, *(x, 1.1, x)[:count])
        expected = expected + function(*(rows, 1.1, rows)[:count])
    recorder.add("output", 1, other * 2.0)
    recorder.add("output", 2, total)
    body = Body(recorder.steps, "f")
    main = "function [a, b] = net(x, other)\n[a, b] = f(x, other, f_constants());\nend"
    (tmp_path / "net.m").write_text("\n".join([main, body.code, body.constants, WHERE]))
    found = octave(tmp_path, "[A, B] = net(X, X(:, 1))", X=rows)
    assert_allclose(found["A"], 2 * rows[:, :1])
    assert_allclose(found["B"], expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "cannot call") for name in ("my-net.m", "2net.m", "_a.m", "é.m", "a.b.m", "a.M")),
        ("a" * 64 + ".m", "at most 62"),
        ("end.m", "keyword"),
        ("until.m", "keyword"),
        ("tanh.m", "itself uses"),
        ("size.m", "itself uses"),
    ],
)
def test_a_name_that_matlab_cannot_call_is_refused(name, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        export_model(handmade.regressor(), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.m", "net.xlsx"])
def test_the_command_writes_double_only(name, run, tmp_path):
    save_model(handmade.regressor(), "m.npz")
    assert "computes in double" in run("export", "m.npz", "-o", name, "--float").err
    assert run("export", "m.npz", "-o", name).code == 0 and (tmp_path / name).exists()
