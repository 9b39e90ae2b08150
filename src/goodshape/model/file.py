"""The model file: an uncompressed `.npz` with a versioned JSON entry. See docs/model-file.md.

Kernels do not check their bounds, so nothing is returned before every shape has been checked.
"""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.files import StrPath, atomic_write
from goodshape.model.columns import Column, Columns
from goodshape.model.error_bars import ErrorBars
from goodshape.model.model import Model, Record
from goodshape.network.architecture import Network
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason

FORMAT, VERSION = "goodshape-model", 1


class _NewerFile(Exception):
    pass


def save_model(model: Model, path: StrPath) -> None:
    record = model.record
    header = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": asdict(model.inputs),
        "outputs": asdict(model.outputs),
        "network": asdict(model.network),
        "flat": model.flat,
        "solver": record.solver,
        "stop_reason": record.stop_reason,
        "notes": record.notes,
        "settings": record.settings,
        "determined": None if np.isnan(record.determined) else record.determined,
        "label_name": model.label_name,
        "code_layer": model.code_layer,
        "labels": None if model.labels is None else model.labels.tolist(),
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=np.generic.item).encode(), np.uint8),
        "members": model.members,
        "shares": model.shares,
        # Times are left out, so that the same fit gives the same file.
        "history": np.column_stack([record.history["loss"], record.history["validation"]]),
    }
    optional = {"relevance": record.relevance, "noise": record.noise}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    arrays |= vars(model.error_bars) if model.error_bars else {}
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: StrPath) -> dict[str, Array]:
    """Unlike `np.load`, this never takes more memory than the file's own size."""
    arrays = {}
    content = Path(path).read_bytes()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _require(sum(entry.file_size for entry in archive.infolist()) <= len(content))
        for entry in archive.infolist():
            stream = io.BytesIO(archive.read(entry))
            np.lib.format.read_magic(stream)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            flat = np.frombuffer(stream.read(), dtype)
            arrays[entry.filename.removesuffix(".npy")] = flat.reshape(
                shape, order="F" if is_fortran else "C"
            )
    return arrays


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("its parts do not fit together")


def _numbers(array: Array, *shape: int) -> Array:
    """A finite, native copy with this shape, where -1 stands for any length above 0."""
    _require(array.dtype.kind == "f" and array.ndim == len(shape) and array.size)
    _require(all(wanted in (-1, length) for wanted, length in zip(shape, array.shape, strict=True)))
    _require(np.isfinite(array).all())
    return np.array(array, np.float64, order="C")


def _columns(entry: dict[str, Any]) -> Columns:
    columns = []
    for each in entry["columns"]:
        numbers = [float(each[key]) for key in ("low", "high", "softness", "centre", "scale")]
        categories = tuple(map(str, each["categories"]))
        frequencies = tuple(map(float, each["frequencies"]))
        _require(
            len(categories) == len(frequencies) and np.isfinite([*numbers, *frequencies]).all()
        )
        low, high, softness, centre, scale = numbers
        _require(softness >= 0 and (scale == 0 or scale > 1e-307))
        name = str(each["name"])
        columns.append(Column(name, low, high, softness, centre, scale, categories, frequencies))
    return Columns(tuple(columns), bool(entry["named"]))


def _record(
    header: dict[str, Any], arrays: dict[str, Array], inputs: Columns, outputs: Columns
) -> Record:
    curves = arrays["history"].reshape(-1, 2)
    history = np.zeros(len(curves), HISTORY)
    history["iteration"], history["seconds"] = 1 + np.arange(len(curves)), np.nan
    history["loss"], history["validation"] = curves.T
    return Record(
        str(header["solver"]),
        StopReason(header["stop_reason"]),
        history,
        tuple(map(str, header["notes"])),
        dict(header["settings"]),
        np.nan if header["determined"] is None else float(header["determined"]),
        _numbers(arrays["relevance"], len(inputs.names)) if "relevance" in arrays else None,
        _numbers(arrays["noise"], len(outputs.names)) if "noise" in arrays else None,
    )


def _error_bars(arrays: dict[str, Array], members: Array, n_outputs: int) -> ErrorBars:
    parts = [_numbers(arrays[name], n_outputs) for name in ("floor", "slope", "freedom", "width")]
    _require(np.min(parts) >= 0)
    return ErrorBars(_numbers(arrays["draws"], len(members), -1, members.shape[1]), *parts)


def _parse(arrays: dict[str, Array]) -> Model:
    header = json.loads(arrays["header"].tobytes())
    _require(header["format"] == FORMAT)
    if header["version"] > VERSION:
        raise _NewerFile(header["version"])
    inputs, outputs, shape = (
        _columns(header["inputs"]),
        _columns(header["outputs"]),
        header["network"],
    )
    sizes = tuple(map(int, shape["sizes"]))
    _require(max(sizes) <= arrays["members"].size and np.isfinite(shape["gain"]))
    network = Network(
        sizes, tuple(shape["activations"]), float(shape["gain"]), bool(shape["output_bias"])
    )
    _require(sizes[0] == inputs.n_features and sizes[-1] == outputs.n_features)
    _require(not any(outputs.layout.categories))
    members = _numbers(arrays["members"], -1, network.n_weights)
    shares = _numbers(arrays["shares"], len(members))
    record = _record(header, arrays, inputs, outputs)
    labels = None if header["labels"] is None else np.array(header["labels"]).reshape(sizes[-1])
    bars = _error_bars(arrays, members, sizes[-1]) if "draws" in arrays else None
    _require(bars is None or (labels is None and header["code_layer"] is None))
    code_layer = header["code_layer"]
    _require(code_layer is None or (type(code_layer) is int and 0 <= code_layer < len(sizes) - 2))
    flat, label_name = bool(header["flat"]), str(header["label_name"])
    return Model(
        inputs,
        outputs,
        network,
        members,
        shares,
        record,
        flat,
        labels,
        bars,
        label_name,
        code_layer,
    )


def load_model(path: StrPath) -> Model:
    try:
        return _parse(read_arrays(path))
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except _NewerFile as newer:
        raise ValueError(
            f"{path} has model format {newer}, which is newer than the {VERSION} that this "
            "goodshape reads; upgrade goodshape."
        ) from None
    except Exception as error:  # zipfile, NumPy and json raise a dozen types on damaged input
        raise ValueError(f"{path} is damaged, or is not a goodshape model file.") from error
