"""Export a model, and run the file on (rows, columns)."""

import ctypes
import subprocess

import numpy as np
import onnxruntime

from goodshape.export import export_model

TYPES = {"double": np.float64, "float": np.float32}
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
FLAGS = "-std=c99 -O2 -Wdouble-promotion -shared -fPIC -o net.so"


def build_c(model, dtype, folder):
    export_model(model, folder / "2 nets.c", dtype)
    subprocess.run(["cc", *STRICT, *FLAGS.split(), "2 nets.c", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "net.so")
    assert library.net_2_nets_self_test() == 1
    first_name = ctypes.c_char_p.in_dll(library, "net_2_nets_input_names").value.decode()
    assert first_name == model.inputs.names[0]
    return library


def call_c(function, rows, dtype, shape, result_type=None):
    outputs = np.empty((len(rows), *shape), result_type or TYPES[dtype])
    for row, output in zip(rows.astype(TYPES[dtype], order="C"), outputs, strict=True):
        function(*(ctypes.c_void_p(each.ctypes.data) for each in (row, output)))
    return outputs


def run_c(model, rows, dtype, folder):
    library = build_c(model, dtype, folder)
    return call_c(library.net_2_nets_predict, rows, dtype, [len(model.outputs.names)])


def c_jacobian(model, rows, dtype, folder):
    shape = len(model.outputs.names), len(model.inputs.names)
    return call_c(build_c(model, dtype, folder).net_2_nets_jacobian, rows, dtype, shape)


def run_onnx(model, rows, dtype, folder, options=None):
    export_model(model, folder / "net.onnx", dtype)
    session = onnxruntime.InferenceSession(folder / "net.onnx", options)
    parts = np.split(rows.astype(TYPES[dtype], order="C"), [1])
    return np.vstack([session.run(None, {"inputs": part})[0] for part in parts])
