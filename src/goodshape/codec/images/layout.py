"""Where a file keeps its pixels, so that it can be split into those and all its other bytes."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from goodshape.arrays import Array

WORDS = [f"{order}{kind}{size}" for order in "<>|" for kind in "iu" for size in (1, 2, 4, 8)]
MAX_COPIES = 3  # of a pixel, as in grey that is stored as RGB


class Region(NamedTuple):
    """A box of (frames, rows, columns) that lies in the file at even strides."""

    offset: int
    corner: tuple[int, ...]
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes

    @classmethod
    def contiguous(cls, offset: int, shape: tuple[int, ...], step: int, frame: int = 0) -> "Region":
        strides = (shape[1] * shape[2] * step, shape[2] * step, step)
        return cls(offset, (frame, 0, 0), shape, strides)

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(i, i + n) for i, n in zip(self.corner, self.shape, strict=True))

    def view(self, buffer: bytes | Array, word: str) -> Array:
        """NumPy refuses a view that reaches outside the buffer."""
        return np.ndarray(self.shape, word, buffer, self.offset, self.strides)


def pack_rows(values: Array, depth: int) -> Array:
    """Values of `depth` bits, highest bit first, with each row filled up to a whole byte."""
    bits = np.unpackbits(values.astype(">u2")[..., None].view(np.uint8), axis=-1)
    return np.packbits(bits[..., 16 - depth :].reshape(*values.shape[:-1], -1), axis=-1)


@dataclass(frozen=True)
class Layout:
    size: int  # of the file
    word: str  # the type of a pixel in the file
    regions: list[Region]
    depth: int = 0  # if not 0, rows are packed at this many bits a pixel, and a column is a byte

    def _is_residue(self) -> Array:
        mask = np.zeros(self.size, np.uint8)
        for region in self.regions:
            region.view(mask, self.word)[...] = ~np.zeros((), self.word)
        return np.asarray(mask == 0)

    def residue(self, content: bytes) -> bytes:
        """Every byte that is not a pixel's."""
        return np.frombuffer(content, np.uint8)[self._is_residue()].tobytes()

    def join(self, residue: bytes, words: Array) -> bytes:
        """The file, from its residue and its pixels."""
        volume = sum(prod(region.shape) for region in self.regions)
        if (
            self.word not in WORDS
            or self.depth not in range(16)
            or any(
                min(region.offset, *region.shape, *region.strides) < 0 for region in self.regions
            )
            or volume > MAX_COPIES * words.size
            or self.size > len(residue) + volume * np.dtype(self.word).itemsize
        ):
            raise ValueError("The pixels do not fit the file's layout.")
        frames = words.reshape(-1, *words.shape[-2:])
        frames = pack_rows(frames, self.depth) if self.depth else frames
        content = np.empty(self.size, np.uint8)
        content[self._is_residue()] = np.frombuffer(residue, np.uint8)
        for region in self.regions:
            region.view(content, self.word)[...] = frames[region.box]
        return content.tobytes()
