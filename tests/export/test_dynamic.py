"""Dynamic models in C and Octave, against `predict`."""

import ctypes
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from export.handmade_dynamic import chaotic, full, linear, predict, runs
from export.runtimes import STRICT, TYPES, build_c
from export.test_c import AVR, FIRMWARE, needs, shell
from export.test_matlab import needs_octave, octave
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from goodshape import DynamicRegressor
from goodshape.export import export_model

INPUTS, MEASURED = runs()


def run_c(library, dtype, inputs, measured=None, first=None, n_outputs=3):
    def pointer(row):
        return None if row is None else np.array(row, TYPES[dtype]).ctypes

    state = ctypes.create_string_buffer(b"\xff" * 100_000)  # as NaN, unless init sets it
    outputs = np.empty((len(inputs), n_outputs), TYPES[dtype])
    library.net_2_nets_init(state, pointer(first))
    for t, row in enumerate(inputs):
        given = None if measured is None else measured[t]
        library.net_2_nets_step(state, pointer(row), pointer(given), outputs[t].ctypes)
    return outputs


@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-11), ("float", 1e-4)])
def test_c_matches_predict(dtype, tolerance, tmp_path):
    library = build_c(model := full(), dtype, tmp_path)
    for measured in MEASURED.values():
        found = run_c(library, dtype, INPUTS, measured)
        assert_allclose(found, predict(model, INPUTS, measured), tolerance, tolerance)
    assert_array_equal(run_c(library, dtype, INPUTS, first=INPUTS[0]), found)
    infinite = (np.where(np.isnan(each), np.inf, each) for each in (INPUTS, MEASURED["never"]))
    assert_array_equal(run_c(library, dtype, *infinite), found)


@pytest.mark.parametrize(
    ("poles", "gain"), [([0.999, 0.998], None), ([1, 0.99], 1e-5), ([1 - 1e-6], None)]
)
def test_a_float_follows_a_finely_sampled_or_integrating_system(poles, gain, tmp_path):
    library = build_c(linear(poles, gain=gain), "float", tmp_path)
    inputs = np.random.default_rng(0).uniform(-1, 1, (20, 1)).repeat(1000, axis=0)
    expected = lfilter([gain or np.poly(poles).sum()], np.poly(poles), inputs, axis=0)
    error = run_c(library, "float", inputs, n_outputs=1) - expected
    assert np.abs(error).max() < 2e-5 * np.abs(expected).max()


@pytest.mark.parametrize("model", [linear([0.999] * 4), linear([0.5], centre=1e6)])
def test_a_float_that_would_be_wrong_is_refused(model, tmp_path):
    with pytest.raises(ValueError, match=r"too coarse.*moved 'y' by"):
        export_model(model, tmp_path / "net.c", "float")
    assert not list(tmp_path.iterdir())


def test_a_model_that_magnifies_any_noise_exports_as_float_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="unstable or chaotic"):
        build_c(chaotic(), "float", tmp_path)


def test_the_self_test_sees_a_wrong_weight(tmp_path):
    export_model(linear([0.5]), source := tmp_path / "net.c")
    text = source.read_text().replace("-0.5, 0.5", "-0.5, 0.50001")
    source.write_text(text + "int main(void) { return net_self_test(); }\n")
    shell(tmp_path, "cc", "net.c", "-lm")
    shell(tmp_path, "./a.out")


@needs("g++")
@pytest.mark.parametrize("compiler", ["cc", "g++"])
def test_the_header_serves_cpp_and_no_access_is_out_of_bounds(compiler, tmp_path):
    export_model(full((None, "tanh", "silu")), tmp_path / "net.c")
    (tmp_path / "main.cpp").write_text(
        '#include "net.h"\nint main() { net_state s; double u[NET_N_INPUTS] = {}, y[3];\n'
        "net_init(&s, u); net_step(&s, u, nullptr, y); return !net_self_test(); }\n"
    )
    checks = [*STRICT, "-fsanitize=undefined", "-fno-sanitize-recover"]
    shell(tmp_path, compiler, *checks, "-c", "net.c")
    shell(tmp_path, "g++", *checks, "main.cpp", "net.o")
    shell(tmp_path, "./a.out")


AVR_MAIN = """int main(void) {
    float rows[][4] = {ROWS}, results[4];
    net_state state;
    UCSR0B = 1 << TXEN0;
    results[0] = net_self_test();
    net_init(&state, rows[0]);
    for (unsigned k = 0; k < sizeof rows / sizeof *rows; k++) {
        net_step(&state, rows[k], 0, results + 1);
        send(results, sizeof results);
    }
    __asm__ volatile("cli\\n sleep");
    return 0;
}
"""


@needs("avr-gcc")
@needs("simavr")
def test_a_simulated_atmega328p_matches_predict_with_its_tables_in_flash(tmp_path):
    export_model(model := full(("tanh", None)), tmp_path / "net.c", "float")
    rows = INPUTS[:12]
    text = ", ".join(f"{{{', '.join(map(str, row))}}}" for row in rows).replace("nan", "NAN")
    firmware = FIRMWARE.partition("int main")[0] + AVR_MAIN.replace("ROWS", text)
    (tmp_path / "main.c").write_text(firmware)
    shell(tmp_path, "avr-gcc", *AVR, "-c", "net.c")
    assert shell(tmp_path, "avr-size", "net.o").splitlines()[1].split()[1:3] == ["0", "0"]
    shell(tmp_path, "avr-gcc", *AVR, "main.c", "net.o", "-lm")
    printed = shell(tmp_path, "simavr", "-m", "atmega328p", "-f", "16000000", "a.out")
    results = np.frombuffer(bytes.fromhex("".join(re.findall(r"[0-9a-f]{32}", printed))), "<f4")
    assert results[::4].all()
    assert_allclose(results.reshape(-1, 4)[:, 1:], predict(model, rows), 1e-4, 1e-4)


@needs("avr-gcc")
def test_a_double_of_32_bits_does_not_compile(tmp_path):
    export_model(linear([0.5]), tmp_path / "net.c")
    with pytest.raises(AssertionError, match="Export as float"):
        shell(tmp_path, "avr-gcc", *AVR, "-c", "net.c")


@needs_octave
def test_octave_matches_predict_as_a_whole_and_step_by_step(tmp_path):
    export_model(model := full(), tmp_path / "net.m")
    script = """a = net(U, first(1:51, :)); b = net(U, late); c = net(U); none = net(U([], :));
        s = net('init'); z = net('init', U(1, :));
        for t = 1:80
            [d(t, :), s] = net('step', s, U(t, :), first(t, :));
            [e(t, :), z] = net('step', z, U(t, :));
        end
        [f, s] = net(U(1:31, :), first(1:31, :));
        f = [f; net('step', s, U(32:end, :), first(32:end, :))]"""
    found = octave(tmp_path, script, U=INPUTS, **MEASURED)
    for names, start in {"adf": "first", "b": "late", "ce": "never"}.items():
        for name in names:
            assert_allclose(found[name], predict(model, INPUTS, MEASURED[start]), 1e-11, 1e-11)
    assert found["none"].shape == (0, 3)


@needs_octave
def test_octave_explains_bad_calls(tmp_path):
    export_model(full((None,)), tmp_path / "net.m")
    messages = {
        "zeros(4, 9)": "U must have 4 column(s)",
        "[0 0 5 0]": "numbered 0 to 1",
        "[0 0 0 0], [0 Inf 0]": "infinity in measured(1, 2)",
        "[0 0 0 0], zeros(2, 3)": "2 rows of measured outputs, but only 1",
        "'step', [0 0 0 0]": "see help net",
        "'init', zeros(2, 4)": "one row of inputs",
    }
    calls = (f"try, net({x}); catch, m{k} = lasterr; end" for k, x in enumerate(messages))
    found = octave(tmp_path, "; ".join(calls), unused=0)
    assert all(text in found[f"m{k}"][0] for k, text in enumerate(messages.values()))


@pytest.fixture(scope="module")
def fitted():
    u = np.random.default_rng(0).normal(size=(100, 1))
    y = lfilter([1], [1, -0.5], u, axis=0) + np.random.default_rng(1).normal(0, 0.01, u.shape)
    return DynamicRegressor(lags=1, random_state=0).fit(u, y), u / 2, y[:5] / 2


def test_a_fit_exports_from_the_command_line(fitted, tmp_path):
    fitted[0].save(tmp_path / "fit.npz")
    command = [sys.executable, "-m", "goodshape", "export", "fit.npz", "-o", "net.c", "--json"]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert f"{report['multiply_adds']} multiply-adds" in (tmp_path / "net.h").read_text()
    assert report["weight_bytes"] > 8 * report["multiply_adds"]


@needs_octave
def test_a_fit_of_one_input_and_one_output_runs_in_octave(fitted, tmp_path):
    estimator, u, start = fitted
    estimator.export(tmp_path / "net.m")
    script = "a = net(u, y); b = net(u); c = net('step', net('init', u(1)), u(1))"
    found = octave(tmp_path, script, u=u, y=start)
    assert_allclose(found["a"], estimator.predict(u, start), atol=1e-11)
    assert_allclose(found["b"], estimator.predict(u), atol=1e-11)
    assert_allclose(found["c"], found["b"][:1], atol=1e-11)


@pytest.mark.parametrize("name", ["net.onnx", "net.xlsx", "net.txt"])
def test_other_formats_are_refused(name, tmp_path):
    with pytest.raises(ValueError, match=r"exports only as C \(\.c\) or as a MATLAB"):
        export_model(linear([0.5]), tmp_path / name)
