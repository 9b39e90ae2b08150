"""The three networks of a codec model, and their file. See docs/gsi.md."""

import hashlib
import json
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lossy import context, smoothing
from goodshape.codec.nets import MAX_INTEGER, N_PARAMETERS, Net
from goodshape.codec.predictive import features
from goodshape.files import StrPath, atomic_write
from goodshape.model.npz import read_arrays

VERSION = 2
# What each network may read, and how many outputs it has: a block's code has two quantisers.
ROLES = {
    "pixel": (features.FEATURES, N_PARAMETERS),
    "block": (context.FEATURES, 2 * N_PARAMETERS),
    "filter": (smoothing.FEATURES, 1),
}
# A file of version 1 has only the weights, and calls the block network "cell".
_VERSION_1 = {
    "version": 1,
    "pixel": {"features": features.IN_SLICE_FEATURES, "widths": (80, 40, 9)},
    "block": {"features": context.FEATURES, "widths": (64, 32, 18)},
    "filter": {"features": smoothing.FEATURES, "widths": (32, 16, 1)},
}
SHIPPED = ("scans-2", "radiographs-1")  # the default first


@dataclass(frozen=True)
class Nets:
    pixel: Net
    block: Net
    filter: Net

    @property
    def _by_role(self) -> dict[str, Net]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def identity(self) -> bytes:
        """What a compressed file records of the model that it needs."""
        joined = np.concatenate([net.weights for net in self._by_role.values()]).astype("<i2")
        return hashlib.sha256(joined.tobytes()).digest()[:4]

    def save(self, path: StrPath) -> None:
        shapes = {
            role: {"features": net.features, "widths": net.widths}
            for role, net in self._by_role.items()
        }
        description = json.dumps({"version": VERSION, **shapes}).encode()
        arrays: dict[str, Any] = {
            role: net.weights.astype("<i2") for role, net in self._by_role.items()
        }
        with atomic_write(path) as file:
            np.savez(file, description=np.frombuffer(description, np.uint8), **arrays)


def _net(role: str, shape: dict, weights: Array) -> Net:
    known, n_outputs = ROLES[role]
    integers = weights.astype(np.int16, casting="equiv").clip(-MAX_INTEGER, MAX_INTEGER)
    net = Net(tuple(shape["features"]), tuple(shape["widths"]), integers.astype(np.float32))
    if not (
        net.weights.shape == (net.network.n_weights,)
        and net.sizes.dtype.kind == "i"
        and net.widths[-1] == n_outputs
        and len(net.widths) > 1
        and len(set(net.features) & set(known)) == len(net.features)
    ):
        raise ValueError
    return net


def _read(path: StrPath) -> Nets:
    Path(path).stat()  # a missing file is reported as that
    try:
        arrays = read_arrays(path)
        if "description" in arrays:
            description = json.loads(arrays["description"].tobytes())
        else:
            description, arrays["block"] = _VERSION_1, arrays["cell"]
        if description["version"] <= VERSION:
            return Nets(*(_net(role, description[role], arrays[role]) for role in ROLES))
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not a model from train-codec.") from error
    raise ValueError(f"{path} is a model of a newer format; upgrade goodshape.")


@cache
def shipped_nets(name: str = SHIPPED[0]) -> Nets:
    return _read(Path(__file__).with_name("weights") / f"{name}.npz")


def load_nets(model: StrPath | Nets | None) -> Nets:
    return shipped_nets() if model is None else model if isinstance(model, Nets) else _read(model)
