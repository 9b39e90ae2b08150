"""The model file: an uncompressed `.npz` with a versioned JSON entry. See docs/model-file.md.

A model is a tree of frozen dataclasses, which are written and read by their fields' types. Kernels
do not check their bounds, so the reader checks every type, and each dataclass its own shapes.
"""

import json
import math
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from goodshape.arrays import Array
from goodshape.files import StrPath, atomic_write
from goodshape.model.migration import from_format_1
from goodshape.model.model import Model
from goodshape.model.npz import read_arrays
from goodshape.model.record import Record
from goodshape.network.architecture import Network
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason
from goodshape.transforms.bins import Bins
from goodshape.transforms.dates import Dates
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import Encoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.smooth_clip import SmoothClip
from goodshape.transforms.transform import OutputTransform, Transform, require

FORMAT, VERSION = "goodshape-model", 2

TRANSFORMS: dict[str, type] = {
    "bins": Bins,
    "dates": Dates,
    "decoding": Decoding,
    "encoding": Encoding,
    "projection": Projection,
    "smooth_clip": SmoothClip,
}
_KINDS = {transform: kind for kind, transform in TRANSFORMS.items()}

# The fields whose arrays do not hold floats.
_LAYOUTS = {
    (Bins, "sources"): "integers",
    (Dates, "columns"): "integers",
    (Record, "history"): "history",
    (Model, "labels"): "list",
}
_CURVES = ("iteration", "loss", "validation")  # no times, so that equal fits give equal files
_MAX_LABEL_CHARACTERS = 10**7  # NumPy pads every label to the longest


class _NewerFile(Exception):
    pass


class _DynamicFile(Exception):
    pass


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {
        each.name: hints[each.name] for each in fields(kind) if each.metadata.get("is_stored", True)
    }


def _narrowed(values: Array) -> Array:
    """In single precision, if that loses nothing."""
    values = np.ascontiguousarray(values, "<f8")
    with np.errstate(all="ignore"):
        single = values.astype("<f4")
    return single if np.array_equal(single, values, equal_nan=True) else values


def _write(value: Any, path: str, arrays: dict[str, Any], layout: str | None = None) -> Any:
    """`value` as JSON can hold it. An array goes into `arrays`, and leaves its name."""
    if isinstance(value, np.ndarray):
        if layout == "list":
            return value.tolist()
        if layout == "history":
            value = np.column_stack([value[name] for name in _CURVES])
        arrays[path] = value.astype("<i8") if layout == "integers" else _narrowed(value)
        return path
    if isinstance(value, tuple | list):
        return [_write(each, f"{path}.{place}", arrays) for place, each in enumerate(value)]
    if not is_dataclass(value):
        return value
    kind: Any = type(value)
    return ({"kind": _KINDS[kind]} if kind in _KINDS else {}) | {
        name: _write(getattr(value, name), f"{path}.{name}", arrays, _LAYOUTS.get((kind, name)))
        for name in _field_types(kind)
    }


def save_model(model: Any, path: StrPath) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "class": type(model).__name__}
    header["model"] = _write(model, "model", arrays)
    text = json.dumps(header, default=lambda numpy_value: numpy_value.tolist())
    arrays = {"header": np.frombuffer(text.encode(), np.uint8)} | arrays
    try:
        _parse(arrays, (type(model),))
    except ValueError as error:
        raise ValueError(
            "This model holds NaN, infinity or a value of the wrong type, so it cannot be saved."
        ) from error
    with atomic_write(path) as file:
        np.savez(file, **arrays)


class _Reader:
    """Builds a value of a given type from its JSON."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays, self.n_values = dict(arrays), sum(each.size for each in arrays.values())

    def read(self, kind: Any, entry: Any, owner: Any = None, name: str = "") -> Any:
        if kind in (str, bool, int):
            require(type(entry) is kind)
            return entry
        # No kernel sees the record, where NaN stands for what was not measured.
        if kind is float:
            require(type(entry) in (int, float) and (owner is Record or math.isfinite(entry)))
            return float(entry)
        if kind == Array:
            return self._array(entry, _LAYOUTS.get((owner, name)), owner is not Record)
        if kind is StopReason:
            return StopReason(entry)
        origin = get_origin(kind)
        if origin is None:
            return self._dataclass(kind, entry)
        part = get_args(kind)[0]
        if origin is tuple:
            require(type(entry) is list)
            return tuple(self.read(part, each, owner, name) for each in entry)
        if origin is dict:
            require(type(entry) is dict)
            return entry
        require(get_args(kind)[1:] == (type(None),))
        return None if entry is None else self.read(part, entry, owner, name)

    def _array(self, entry: Any, layout: str | None, is_finite: bool) -> Array:
        """A native copy in C order. A migration gives the array itself, and a file its name."""
        if layout == "list":
            require(type(entry) is list and {*map(type, entry)} <= {str, bool, int, float})
            require(len(entry) * max(len(str(each)) for each in entry) < _MAX_LABEL_CHARACTERS)
            return np.array(entry)
        # An entry serves once, or a short header could have it copied without end.
        values = entry if isinstance(entry, np.ndarray) else self.arrays.pop(entry)
        require(values.dtype.kind == ("i" if layout == "integers" else "f"))
        values = np.array(values, np.intp if layout == "integers" else np.float64, order="C")
        require(not is_finite or np.isfinite(values).all())
        if layout != "history":
            return values
        require(values.shape[1:] == (len(_CURVES),) and (np.abs(values[:, 0]) < 2**53).all())
        history = np.zeros(len(values), HISTORY)
        history["seconds"] = np.nan
        for name, curve in zip(_CURVES, values.T, strict=True):
            history[name] = curve
        return history

    def _dataclass(self, kind: Any, entry: Any) -> Any:
        require(type(entry) is dict)
        entry = dict(entry)
        if kind in (Transform, OutputTransform):
            require(type(entry["kind"]) is str)
            if entry["kind"] not in TRANSFORMS:
                raise _NewerFile(f"the transform {entry['kind'][:40]!r}")
            require(kind is Transform or hasattr(TRANSFORMS[entry["kind"]], "deviation"))
            kind = TRANSFORMS[entry["kind"]]
        if kind in _KINDS:
            require(entry.pop("kind") == _KINDS[kind])
        types = _field_types(kind)
        if unknown := entry.keys() - types.keys():
            raise _NewerFile(f"the field {min(unknown)[:40]!r}")
        value = kind(**{name: self.read(types[name], entry[name], kind, name) for name in entry})
        # Wider layers could overflow the count of weights, which is checked against the members.
        require(kind is not Network or max(value.sizes) <= self.n_values)
        return value


def _parse(arrays: dict[str, Array], kinds: tuple[type, ...]) -> Any:
    header = json.loads(arrays["header"].tobytes())
    version = header["version"]
    require(header["format"] == FORMAT and type(version) is int and version > 0)
    if version > VERSION:
        raise _NewerFile(f"model format {version}")
    tree = from_format_1(header, arrays) if version == 1 else header["model"]
    name = header.get("class", "Model")
    if name not in (known := {kind.__name__: kind for kind in kinds}):
        raise _DynamicFile if name == "DynamicModel" else _NewerFile(f"a {name[:40]!r}")
    model = _Reader(arrays).read(known[name], tree)
    record = model.record
    for values, columns in ((record.relevance, model.inputs), (record.noise, model.outputs)):
        require(values is None or values.shape == (len(columns.names),))
    return model


def load_model(path: StrPath) -> Model:
    model: Model = load_model_of(path, (Model,))
    return model


def load_model_of(path: StrPath, kinds: tuple[type, ...]) -> Any:
    try:
        return _parse(read_arrays(path), kinds)
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except _DynamicFile:
        raise ValueError(
            f"{path} is a dynamic model, and this takes one from a fit without --dynamic."
        ) from None
    except _NewerFile as newer:
        raise ValueError(
            f"{path} has {newer}, which is newer than the format {VERSION} that this goodshape "
            "reads; upgrade goodshape."
        ) from None
    except Exception as error:  # zipfile, NumPy and json raise a dozen types on damaged input
        raise ValueError(f"{path} is damaged, or is not a goodshape model file.") from error
