"""An image file as each format's reader describes it."""

import os
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import MAX_METADATA
from goodshape.codec.images.layout import Layout


@dataclass(frozen=True)
class Source:
    kind: str  # the format's usual suffix
    pixels: Array  # the stored values
    original: bytes
    layout: Layout | None = None  # of `expanded`; None if the file cannot be split and kept whole
    expansion: bytes | None = None  # the same file with its pixels uncompressed, if they were not
    words: Array | None = None  # what the layout holds, if that is not just the stored values
    bits: int | None = None
    padding: tuple[int, int] | None = None  # the range of values that mean "no image here"

    @property
    def expanded(self) -> bytes:
        return self.expansion or self.original


def read_whole(file: BinaryIO, pixel_bytes: int) -> bytes:
    """All of a file whose header has been checked, and claims this many bytes of pixels."""
    if file.seek(0, os.SEEK_END) > pixel_bytes + MAX_METADATA:
        raise ValueError(f"The file's other data are past the limit of {MAX_METADATA:,} bytes.")
    file.seek(0)
    return file.read()


def grey_of(channels: Array, has_alpha: bool) -> Array:
    if has_alpha and (channels[..., -1] != np.iinfo(channels.dtype).max).any():
        raise ValueError("This image has transparent pixels, and only opaque grey is taken.")
    if (channels[..., : channels.shape[-1] - has_alpha] != channels[..., :1]).any():
        raise ValueError("This is a colour image, and only grey is taken.")
    return channels[..., 0]


def without_single_frame(frames: Array) -> Array:
    return frames[0] if len(frames) == 1 else frames
