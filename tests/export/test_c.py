"""The C export: its derivatives and flags, its header, and a microcontroller."""

import ctypes
import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from export import handmade
from export.handmade import table
from export.runtimes import STRICT, TYPES, build_c, c_jacobian, call_c
from numpy.testing import assert_allclose, assert_array_equal

from goodshape.export import export_model
from goodshape.export.c_body import Body, Unit
from goodshape.export.recorder import record_function

ROWS = handmade.rows()
AVR = ["-mmcu=atmega328p", "-Os", *STRICT]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def shell(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def check(model, folder, rows=ROWS):
    library, expected = build_c(model, "double", folder), model.jacobian(table(model, rows))
    outputs = call_c(library.net_2_nets_predict, rows, "double", expected.shape[1:2])
    assert_allclose(outputs, model.predict(table(model, rows)), rtol=1e-10, atol=1e-10)
    slopes = call_c(library.net_2_nets_jacobian, rows, "double", expected.shape[1:])
    assert_allclose(slopes, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ", "8"))))
def test_buffers_are_shared_safely_whatever_the_widths(seed, tmp_path):
    check(handmade.shuffled(seed), tmp_path)


def test_one_input_and_one_output(tmp_path):
    check(handmade.scalar(), tmp_path, ROWS[:, :1])


@pytest.mark.parametrize("kind", [handmade.regressor, handmade.classifier])
def test_a_wide_layer_takes_no_stack_and_members_share_their_code(kind, tmp_path):
    check(kind(n_sines=2048, width=64), tmp_path)
    source = (tmp_path / "2 nets.c").read_text()
    sizes = [re.findall(r"\[(\d+)\]", line) for line in re.findall(r"double a0.*", source)]
    predict, jacobian, _ = (sum(map(int, each)) for each in sizes)
    assert predict < 100 and jacobian < 300
    forward = source.split("_predict(")[2].split("_jvp(")[0]
    assert forward.count("m < 5") == 1
    tables = partial(re.findall, r"_weights_\d+")
    assert set(tables(source)) == set(tables(forward))  # the Jacobian adds no copy of the weights


def test_a_saturated_unit_has_a_slope_of_zero_in_float(tmp_path):
    model, rows = handmade.scalar("silu"), np.array([[-1e4], [0.5], [1e4]])
    expected = model.jacobian(table(model, rows))
    assert_allclose(c_jacobian(model, rows, "float", tmp_path), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dtype", TYPES)
def test_flags_and_the_range_agree_with_the_model(dtype, tmp_path):
    model, rows = handmade.alone(handmade.regressor(), 0), ROWS.copy()
    ranges = np.array([[-4.1, 0, 0, 3], [4.1, 99.9, 0, 3]])
    model = replace(model, inputs=replace(model.inputs, ranges=ranges))
    rows[20:24, :2] = [-4.1, 0], [4.1, 99.9], [4.1001, 1], [0, 99.901]
    library, expected = build_c(model, dtype, tmp_path), model.flags(table(model, rows))
    flags = call_c(library.net_2_nets_flags, rows, dtype, [4], np.uint8)
    kinds = dict(enumerate(["imputed", "unseen category", "outside the data"], 1))
    names = np.array(model.inputs.names)
    texts = [
        "; ".join(f"{kinds[k]}: {', '.join(names[row == k])}" for k in kinds if k in row)
        for row in flags
    ]
    assert texts == list(expected) and set(flags.flat) == {0, 1, 2, 3}
    typed = rows.astype(TYPES[dtype], order="C")
    inside = [library.net_2_nets_in_range(ctypes.c_void_p(row.ctypes.data)) for row in typed]
    assert_array_equal(inside, expected == "")


def test_any_function_of_vectors_is_written_and_may_update_its_state_in_place(tmp_path):
    def step(ops, state, u, unused):
        moved = ops.columns(state, np.array([1, 0])) + u
        return {"next": moved, "y": ops.row_sum(moved * state)}

    unit = Unit("f", "double")
    body = Body(record_function(step, {"state": 2, "u": 1, "unused": 1}), unit)
    (tmp_path / "f.c").write_text(
        f"#define F_READ_INT(x) x\nint {next(iter(unit.tables))}[] = {{1, 0}};\n"
        "void f(double *state, double *u, double *unused, double *next, double *y) {\n"
        + "\n".join(body.lines)
        + "}\nint main(void) { double s[] = {1, 2}, u = 10, y; f(s, &u, 0, s, &y);\n"
        "return !(s[0] == 12 && s[1] == 11 && y == 34); }\n"
    )
    shell(tmp_path, "cc", *STRICT, "f.c")
    shell(tmp_path, "./a.out")


MAIN = "int main(void) { return !(net_self_test() && net_output_names[0][0] == 'y'); }\n"


@needs("g++")
@pytest.mark.parametrize("compiler", ["cc", "g++"])
def test_the_header_serves_cpp(compiler, tmp_path):
    export_model(handmade.scalar(), tmp_path / "net.c")
    (tmp_path / "main.cpp").write_text('#include "net.h"\n#include "net.h"\n' + MAIN)
    shell(tmp_path, compiler, *STRICT, "-c", "net.c")
    shell(tmp_path, "g++", *STRICT, "main.cpp", "net.o")
    shell(tmp_path, "./a.out")


@pytest.mark.parametrize("includes", [["net.c"], ["net.h", "net.c", "other.c", "other.h"]])
def test_sources_may_be_included_with_or_without_headers(includes, tmp_path):
    export_model(handmade.scalar(), tmp_path / "net.c")
    export_model(handmade.alone(handmade.regressor(), 3), tmp_path / "other.c", "float")
    if "net.h" not in includes:
        (tmp_path / "net.h").unlink()
    (tmp_path / "main.c").write_text("".join(f'#include "{name}"\n' for name in includes) + MAIN)
    shell(tmp_path, "cc", *STRICT, "main.c", "-lm")
    shell(tmp_path, "./a.out")


def test_only_a_header_of_our_own_is_replaced(tmp_path):
    source, header = tmp_path / "net.c", tmp_path / "net.h"
    export_model(handmade.scalar(), source)
    export_model(handmade.scalar(), source, "float")
    assert "double" not in header.read_text()
    header.write_bytes(b"int mine; /* \xff */")
    with pytest.warns(UserWarning, match=r"net\.h was not written by goodshape"):
        export_model(handmade.scalar(), source)
    assert header.read_bytes() == b"int mine; /* \xff */" and "double" in source.read_text()


# Sends the bytes of its results down the serial port in hexadecimal, and stops the simulator.
FIRMWARE = """
#include <avr/pgmspace.h>
#include <math.h>
#include "net.h"
static void put(char c) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = c; }
static void send(const void *data, int n) {
    for (const unsigned char *byte = data; n--; byte++) {
        put(pgm_read_byte(PSTR("0123456789abcdef") + (*byte >> 4)));
        put(pgm_read_byte(PSTR("0123456789abcdef") + (*byte & 15)));
    }
    put('\\n');
}
int main(void) {
    REAL rows[][4] = {ROWS}, results[17];
    UCSR0B = 1 << TXEN0;
    for (unsigned k = 0; k < sizeof rows / sizeof *rows; k++) {
        results[0] = net_self_test() && !strcmp_P("rate", pgm_read_ptr(&net_input_names[1]));
        results[1] = net_in_range(rows[k]);
        net_predict(rows[k], results + 2);
        net_jacobian(rows[k], (REAL (*)[4])(results + 5));
        send(results, sizeof results);
    }
    __asm__ volatile("cli\\n sleep");
    return 0;
}
"""


def small_model(kind, bags):
    model = kind(n_sines=100, width=9)
    weights = np.full((len(bags), 3), 1 / len(bags))
    return replace(model, bags=tuple(model.bags[k] for k in bags), ensemble_weights=weights)


SMALL = [(handmade.regressor, (1, 3), "float"), (handmade.classifier, (2, 4), "double")]


@needs("avr-gcc")
@pytest.mark.parametrize(("kind", "bags", "dtype"), SMALL)
def test_an_atmega328p_has_room_and_holds_no_table_in_ram(kind, bags, dtype, tmp_path):
    export_model(model := small_model(kind, bags), tmp_path / "net.c", dtype)
    assert model.n_weights > 950
    (tmp_path / "main.cpp").write_text('#include "net.h"\nint main() { return net_self_test(); }')
    shell(tmp_path, "avr-gcc", *AVR, "-std=c99", "-fstack-usage", "-c", "net.c")
    shell(tmp_path, "avr-gcc", *AVR, "main.cpp", "net.o", "-lm")
    flash, data, bss = map(int, shell(tmp_path, "avr-size", "a.out").splitlines()[1].split()[:3])
    frames = re.findall(r"\t(\d+)\t", (tmp_path / "net.su").read_text())
    assert flash < 32_768 and data + bss == 0 and sum(map(int, frames)) < 1024


@needs("avr-gcc")
@needs("simavr")
@pytest.mark.parametrize(("kind", "bags", "dtype"), SMALL)
def test_a_simulated_atmega328p_matches_the_model(kind, bags, dtype, tmp_path):
    export_model(model := small_model(kind, bags), tmp_path / "net.c", dtype)
    rows = np.vstack([ROWS[[0, 1, 3, 5, 8, 30]], [[1, 1e-5, 0, 3], [1, 1e20, 0, 3]]])
    text = ", ".join(f"{{{', '.join(map(str, row))}}}" for row in rows).replace("nan", "NAN")
    (tmp_path / "main.c").write_text(FIRMWARE.replace("REAL", dtype).replace("ROWS", text))
    shell(tmp_path, "avr-gcc", *AVR, "main.c", "net.c", "-lm")
    printed = shell(tmp_path, "simavr", "-m", "atmega328p", "-f", "16000000", "a.out")
    sent = bytes.fromhex("".join(re.findall(r"[0-9a-f]{136}", printed)))
    results, cells = np.frombuffer(sent, "<f4").reshape(len(rows), 17), table(model, rows)
    assert results[:, 0].all()
    assert_array_equal(results[:, 1], model.flags(cells) == "")
    assert_allclose(results[:, 2:5], model.predict(cells), rtol=1e-4, atol=1e-4)
    assert_allclose(results[:, 5:].reshape(-1, 3, 4), model.jacobian(cells), rtol=1e-3, atol=1e-4)
