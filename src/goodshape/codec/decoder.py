"""From a pixel stream to pixels."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, tee

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import DTYPES, Container, Mode, checksum, inflate
from goodshape.codec.format1.tiles import Format1Decoder
from goodshape.codec.model_file import SHIPPED, Nets, shipped_nets
from goodshape.codec.patches import split_patch
from goodshape.codec.tiles import TileCoder
from goodshape.runtime.workers import count_threads, workers

_MISMATCH = "The file is damaged: the decoded pixels do not match their checksum."


def _nets_for(container: Container, given: Nets) -> Nets:
    for nets in chain([given], map(shipped_nets, SHIPPED)):
        if nets.identity == container.header.model:
            return nets
    raise ValueError(
        f"The file was compressed with another model, {container.header.model.hex()}; "
        "pass that one (--model on the command line)."
    )


@contextmanager
def _reporting_bad_tiles() -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, zlib.error, struct.error) as error:
        raise ValueError("The file is damaged: a tile cannot be decoded.") from error


def _decode_groups(
    container: Container, nets: Nets, wanted: Array, pixels: Array, n_jobs: int | None
) -> None:
    """Fill `pixels` with the `wanted` frames, from only the groups that hold them."""
    header, groups = container.header, container.groups
    kind = Format1Decoder if container.version == 1 else TileCoder
    with _reporting_bad_tiles():
        coder = kind(header.mode, header.top, header.parameter, nets).adapted(container.adaptation)
        used = np.unpackbits(np.frombuffer(inflate(container.levels, 8192), np.uint8))
    levels = np.flatnonzero(used) if container.levels else np.arange(header.top + 1)
    levels = (levels + header.low).astype(pixels.dtype)
    starts = [0, *accumulate(run.stop - run.start for run, *_ in groups)]

    def decode_group(index: int) -> None:
        run, rows, columns = groups[index]
        shape, total = pixels[0, rows, columns].shape, header.own_checksum
        sections = container.tiles[starts[index] : starts[index + 1]]
        parts, patches = tee(split_patch(each, shape) for each in sections)
        tiles = coder.decode((content for content, *_ in parts), shape)
        with _reporting_bad_tiles():
            for frame, (tile, (_, mask, exact)) in enumerate(zip(tiles, patches, strict=True)):
                values = levels[tile]
                values[mask] = levels[exact]
                pixels[wanted == run.start + frame, rows, columns] = values
                total = checksum(values, total)
        if container.checksums and total != container.checksums[index]:
            raise ValueError(f"{_MISMATCH[:-1]}, in frames {run.start} to {run.stop - 1}.")

    is_wanted = np.bincount(wanted, minlength=header.frames) > 0
    with workers(count_threads(n_jobs)) as pool:
        pool.map(decode_group, [i for i, (run, *_) in enumerate(groups) if is_wanted[run].any()])


def decode(
    container: Container, nets: Nets, n_jobs: int | None, frames: int | slice | None = None
) -> Array:
    header, nets = container.header, _nets_for(container, nets)
    every = np.arange(header.frames)
    chosen = select_frames(every, frames)
    is_partial = frames is not None and bool(container.checksums) and chosen.size > 0
    wanted = chosen.ravel() if is_partial else every
    pixels = np.empty((len(wanted), header.height, header.width), DTYPES[header.dtype])
    if header.mode == Mode.STORED:
        with _reporting_bad_tiles():
            pixels[:] = np.frombuffer(container.tiles[0], pixels.dtype).reshape(pixels.shape)
    else:
        _decode_groups(container, nets, wanted, pixels, n_jobs)
    if is_partial:
        return pixels.reshape(*chosen.shape, *pixels.shape[1:])
    if checksum(pixels) != header.checksum:
        raise ValueError(_MISMATCH)
    return pixels.reshape(header.shape) if frames is None else pixels[frames]


def select_frames(every: Array, frames: int | slice | None) -> Array:
    if not isinstance(frames, int | np.integer | slice | None):
        raise ValueError(f"frames must be a number or a slice, not {frames!r}.")
    try:
        return every if frames is None else np.asarray(every[frames])
    except IndexError:
        raise ValueError(f"There is no frame {frames}: the file has {len(every)}.") from None
