"""The codec's networks, with whole-number weights so that every machine agrees.

Weights and values are whole numbers below 2¹², held in float32. So each product is exact, fused
with its sum or not, and the engine adds the products in one order on every processor.
"""

import hashlib
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from goodshape.arrays import Array
from goodshape.files import StrPath, atomic_write
from goodshape.model.npz import read_arrays
from goodshape.network.architecture import FAN_IN, OFFSET, SOURCE, TARGET, WIDTH, Network
from goodshape.network.products import combine
from goodshape.runtime.compiler import exact_kernel

VALUE_SCALE, WEIGHT_SCALE = 128.0, 512.0
MAX_WHOLE = 4095.0
_MOST, _PER_WEIGHT, _HALF = map(np.float32, (MAX_WHOLE, 1 / WEIGHT_SCALE, 0.5))
LANES = 32  # values that go through a network together
N_PARAMETERS = 9  # of a mixture of three logistics

PIXEL_NET = Network.uniform((40, 80, 40, N_PARAMETERS), "relu")
CELL_NET = Network.uniform((44, 64, 32, 2 * N_PARAMETERS), "relu")  # a mixture for each quantiser
FILTER_NET = Network.uniform((36, 32, 16, 1), "relu")

_SHIPPED = Path(__file__).with_name("weights") / "radiographs-1.npz"


@exact_kernel
def feature(value: float, scale: float) -> float:
    """A network's whole-number input: value / scale, squeezed into ±8."""
    return np.floor(VALUE_SCALE * value / (scale + 0.125 * abs(value)) + 0.5)


@exact_kernel
def run_net(plan: Array, weights: Array, units: Array) -> Array:
    """From whole inputs in the first rows of (units, LANES), the outputs times VALUE_SCALE."""
    flat = units.reshape(-1)
    for layer in range(len(plan)):
        source, target = plan[layer, SOURCE] * LANES, plan[layer, TARGET] * LANES
        fan_in, width = plan[layer, FAN_IN], plan[layer, WIDTH]
        flat[target - LANES : target] = VALUE_SCALE
        out, w = flat[target : target + width * LANES], weights[plan[layer, OFFSET] :]
        combine(
            out,
            w,
            flat[source:],
            width,
            fan_in,
            units.shape[1],
            fan_in,
            plan[0, OFFSET] + 1,
            layer < 0,
        )
        least = np.float32(0.0) if layer < len(plan) - 1 else -_MOST
        for i in range(len(out)):
            value = np.floor(out[i] * _PER_WEIGHT + _HALF)
            value = least if value < least else value
            out[i] = _MOST if value > _MOST else value
    return units[plan[-1, TARGET] :]


def to_whole(weights: Array) -> Array:
    return np.asarray(np.round(weights * WEIGHT_SCALE).clip(-MAX_WHOLE, MAX_WHOLE), np.float32)


def to_real(whole: Array) -> Array:
    return whole.astype(np.float64) / WEIGHT_SCALE


@dataclass(frozen=True)
class Nets:
    pixel: Array
    cell: Array
    filter: Array

    @cached_property
    def identity(self) -> bytes:
        """What a compressed file records of the model that it needs."""
        joined = np.concatenate([self.pixel, self.cell, self.filter]).astype("<i2")
        return hashlib.sha256(joined.tobytes()).digest()[:4]

    def save(self, path: StrPath) -> None:
        with atomic_write(path) as file:
            np.savez(
                file, **{each.name: getattr(self, each.name).astype("<i2") for each in fields(self)}
            )


def _read(path: StrPath) -> Nets:
    Path(path).stat()  # a missing file is reported as that
    try:
        arrays, shapes = read_arrays(path), (PIXEL_NET, CELL_NET, FILTER_NET)
        whole = (arrays[each.name].astype(np.int16, casting="equiv") for each in fields(Nets))
        pairs = zip(whole, shapes, strict=True)
        return Nets(*(to_whole(to_real(each)).reshape(net.n_weights) for each, net in pairs))
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not a model from train-codec.") from error


@cache
def shipped_nets() -> Nets:
    return _read(_SHIPPED)


def load_nets(model: StrPath | Nets | None) -> Nets:
    return shipped_nets() if model is None else model if isinstance(model, Nets) else _read(model)
