"""Exact values laid over a lossy tile, where it or its original has a reserved value."""

import zlib

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import inflate, join_sections, split_sections
from goodshape.codec.padding import pack_mask, unpack_mask

_PATCHED = b"X"


def with_patch(content: bytes, original: Array, mask: Array) -> bytes:
    values = zlib.compress(original[mask].astype("<u2").tobytes(), 9)
    return _PATCHED + join_sections([pack_mask(mask), values, content])


def split_patch(content: bytes, shape: tuple[int, ...]) -> tuple[bytes, Array, Array]:
    """The tile's own bytes, a mask, and the values beneath it."""
    if not content.startswith(_PATCHED):
        return content, np.zeros(shape, bool), np.empty(0, "<u2")
    packed, values, content = split_sections(content[1:])
    mask = unpack_mask(packed, shape)
    return content, mask, np.frombuffer(inflate(values, 2 * mask.size), "<u2")
