"""The frame of every `.gsi` file, and the pixel stream, which is format 1. See docs/gsi.md."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from enum import IntEnum

import numpy as np

from goodshape.arrays import Array
from goodshape.extras import MissingExtra

MAGIC, VERSION = b"\x89GSI", 1
MAX_PIXELS = 1 << 29
MAX_SIDE = 1 << 16
MAX_METADATA = 1 << 28
TILE_ROWS, TILE_COLUMNS = 512, 1024  # so that even one megapixel is shared between cores
DTYPES = ("<u1", "<i1", "<u2", "<i2")

_HEADER = struct.Struct("<BBBIIIiHf4sI")
_WORD = struct.Struct("<I")
_DAMAGED = "The file is damaged: its parts do not fit together."


class Mode(IntEnum):
    LOSSLESS = 0
    BOUNDED = 1
    LOSSY = 2
    STORED = 3  # the pixels as they are, in one section


@dataclass(frozen=True)
class Header:
    mode: int
    dtype: int  # among DTYPES
    n_dimensions: int
    frames: int
    height: int
    width: int
    low: int  # the least pixel; tiles hold pixels minus this
    top: int  # the greatest value in the tiles
    parameter: float  # the error bound, or the quantiser's step
    model: bytes
    checksum: int  # of the decoded pixels

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.frames, self.height, self.width)[-self.n_dimensions :]


@dataclass(frozen=True)
class Container:
    header: Header
    metadata: bytes  # the source file's own, deflated
    levels: bytes  # the grey levels in use, if tiles hold their ranks
    adaptation: bytes  # changes to the network's weights for this image
    tiles: list[bytes]


def check_size(shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_PIXELS:
        raise ValueError(
            f"An image of {' × '.join(map(str, shape))} is past the limit of {MAX_PIXELS:,} "
            f"pixels and {MAX_SIDE:,} a side."
        )


def tile_places(frames: int, height: int, width: int) -> list[tuple[int, slice, slice]]:
    return [
        (frame, slice(y, y + TILE_ROWS), slice(x, x + TILE_COLUMNS))
        for frame in range(frames)
        for y in range(0, height, TILE_ROWS)
        for x in range(0, width, TILE_COLUMNS)
    ]


def checksum(pixels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)


def inflate(content: bytes, most: int) -> bytes:
    """At most `most` bytes, however many the stream claims."""
    return zlib.decompressobj().decompress(content, most) if content else b""


@contextmanager
def reporting_damage() -> Iterator[None]:
    """For parsing stored data, where each library has its own types for bad input."""
    try:
        yield
    except (MissingExtra, MemoryError):
        raise
    except Exception as error:
        raise ValueError(_DAMAGED) from error


def join_sections(sections: Iterable[bytes]) -> bytes:
    return b"".join(part for each in sections for part in (_WORD.pack(len(each)), each))


def split_sections(content: bytes) -> list[bytes]:
    sections, place = [], 0
    while place + 4 <= len(content):
        (size,) = _WORD.unpack_from(content, place)
        sections.append(content[place + 4 : place + 4 + size])
        place += 4 + size
    if place != len(content):
        raise ValueError(_DAMAGED)
    return sections


def version_of(start: bytes) -> int:
    if not start.startswith(MAGIC) or start[4:5] in (b"", b"\0"):
        raise ValueError("This is not a .gsi file, or its start is damaged.")
    return start[4]


def seal(version: int, body: bytes) -> bytes:
    content = MAGIC + bytes([version]) + body
    return content + _WORD.pack(zlib.crc32(content))


def unseal(content: bytes) -> bytes:
    if _WORD.pack(zlib.crc32(content[:-4])) != content[-4:]:
        raise ValueError("The file is damaged or cut short: its checksum does not match.")
    return content[len(MAGIC) + 1 : -4]


def pack(container: Container) -> bytes:
    sections = (container.metadata, container.levels, container.adaptation, *container.tiles)
    return seal(VERSION, _HEADER.pack(*astuple(container.header)) + join_sections(sections))


def unpack(content: bytes) -> Container:
    version, body = version_of(content), unseal(content)
    if version != VERSION or len(body) < _HEADER.size:
        raise ValueError(_DAMAGED)
    header = Header(*_HEADER.unpack_from(body))
    check_size((header.frames, header.height, header.width))
    sections = split_sections(body[_HEADER.size :])
    n_tiles = header.frames * -(-header.height // TILE_ROWS) * -(-header.width // TILE_COLUMNS)
    if not (
        header.mode in list(Mode)
        and header.dtype < len(DTYPES)
        and header.n_dimensions in ((2, 3) if header.frames == 1 else (3,))
        and n_tiles > 0
        and len(sections) == 3 + (1 if header.mode == Mode.STORED else n_tiles)
        and 0 <= header.parameter < 1e7
    ):
        raise ValueError(_DAMAGED)
    return Container(header, sections[0], sections[1], sections[2], sections[3:])
