"""Export a model, and run the file on (rows, columns)."""

import ctypes
import subprocess

import numpy as np
import onnxruntime

from goodshape.export import export_model

TYPES = {"double": np.float64, "float": np.float32}
FLAGS = "-std=c99 -pedantic -O2 -Wall -Wextra -Wdouble-promotion -Werror -shared -fPIC -o net.so"


def run_c(model, rows, dtype, folder):
    export_model(model, folder / "2 nets.c", dtype)
    subprocess.run(["cc", *FLAGS.split(), "2 nets.c", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "net.so")
    outputs = np.empty((len(rows), len(model.outputs.names)), TYPES[dtype])
    for row, output in zip(rows.astype(TYPES[dtype], order="C"), outputs, strict=True):
        library.net_2_nets_predict(*(ctypes.c_void_p(each.ctypes.data) for each in (row, output)))
    assert library.net_2_nets_self_test() == 1
    first_name = ctypes.c_char_p.in_dll(library, "net_2_nets_input_names").value.decode()
    assert first_name == model.inputs.names[0]
    return outputs


def run_onnx(model, rows, dtype, folder):
    export_model(model, folder / "net.onnx", dtype)
    session = onnxruntime.InferenceSession(folder / "net.onnx")
    parts = np.split(rows.astype(TYPES[dtype], order="C"), [1])
    return np.vstack([session.run(None, {"inputs": part})[0] for part in parts])
