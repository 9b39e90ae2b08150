"""Exact values laid over a lossy image, where it or its original has a reserved value."""

import zlib

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import inflate, join_sections, split_sections, tile_places
from goodshape.codec.padding import pack_mask, unpack_mask


def make_patch(original: Array, mask: Array) -> bytes:
    """For one tile."""
    return join_sections([pack_mask(mask), zlib.compress(original[mask].tobytes(), 9)])


def apply_patches(pixels: Array, patches: bytes) -> None:
    """`patches` is empty, or has a section for each tile."""
    if not patches:
        return
    frames = pixels.reshape(-1, *pixels.shape[-2:])
    for place, patch in zip(tile_places(*frames.shape), split_sections(patches), strict=True):
        if patch:
            tile, (mask, values) = frames[place], split_sections(patch)
            exact = np.frombuffer(inflate(values, tile.nbytes), tile.dtype)
            tile[unpack_mask(mask, tile.shape)] = exact
