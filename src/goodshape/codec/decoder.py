"""From a pixel stream to pixels."""

import struct
import zlib

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import (
    DTYPES,
    Container,
    Mode,
    checksum,
    inflate,
    tile_places,
)
from goodshape.codec.nets import Nets, load_nets, shipped_nets
from goodshape.codec.tiles import TileCoder
from goodshape.files import StrPath
from goodshape.runtime.workers import count_threads, workers


def _nets_for(container: Container, model: StrPath | Nets | None) -> Nets:
    for nets in (load_nets(model), shipped_nets()):
        if nets.identity == container.header.model:
            return nets
    raise ValueError(
        f"The file was compressed with another model, {container.header.model.hex()}; "
        "pass that one (--model on the command line)."
    )


def _pixels(container: Container, nets: Nets, n_jobs: int | None) -> Array:
    header = container.header
    shape, dtype = (header.frames, header.height, header.width), np.dtype(DTYPES[header.dtype])
    if header.mode == Mode.STORED:
        return np.frombuffer(container.tiles[0], dtype).reshape(shape).copy()
    coder = TileCoder(header.mode, header.top, header.parameter, nets).adapted(container.adaptation)
    levels = np.arange(header.top + 1)
    if container.levels:
        levels = np.flatnonzero(
            np.unpackbits(np.frombuffer(inflate(container.levels, 8192), np.uint8))
        )
    levels, pixels = (levels + header.low).astype(dtype), np.empty(shape, dtype)

    def decode(job: tuple[tuple[int, slice, slice], bytes]) -> None:
        place, content = job
        pixels[place] = levels[coder.decode(content, pixels[place].shape)]

    with workers(count_threads(n_jobs)) as pool:
        pool.map(decode, list(zip(tile_places(*shape), container.tiles, strict=True)))
    return pixels


def decode(container: Container, model: StrPath | Nets | None, n_jobs: int | None) -> Array:
    nets = _nets_for(container, model)
    try:
        pixels = _pixels(container, nets, n_jobs)
    except (ValueError, IndexError, zlib.error, struct.error) as error:
        raise ValueError("The file is damaged: a tile cannot be decoded.") from error
    if checksum(pixels) != container.header.checksum:
        raise ValueError("The file is damaged: the decoded pixels do not match their checksum.")
    return pixels.reshape(container.header.shape)
