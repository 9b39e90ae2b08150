"""The frame of every `.gsi` file, and the pixel stream. See docs/gsi.md."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from enum import IntEnum

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.tiling import Group, groups_of_frames, tiles_by_frame
from goodshape.extras import MissingExtra

MAGIC, VERSION = b"\x89GSI", 2
MAX_PIXELS = 1 << 29
MAX_SIDE = 1 << 16
MAX_METADATA = 1 << 28
DTYPES = ("<u1", "<i1", "<u2", "<i2")

_HEADER = struct.Struct("<BBBIIIiHf4sI")
_WORD = struct.Struct("<I")
STORED_OVERHEAD = len(MAGIC) + 1 + _HEADER.size + 5 * _WORD.size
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

    @property
    def own_checksum(self) -> int:
        """Where each group's checksum starts, so that it also vouches for the header."""
        return zlib.crc32(_HEADER.pack(*astuple(self)))


def groups_for(version: int, mode: int, shape: tuple[int, ...]) -> list[Group]:
    return (tiles_by_frame if version == 1 or mode == Mode.LOSSY else groups_of_frames)(*shape)


@dataclass(frozen=True)
class Container:
    header: Header
    levels: bytes  # the grey levels in use, if tiles hold their ranks
    adaptation: bytes  # changes to the network's weights for this image
    tiles: list[bytes]  # by group, then by frame
    checksums: tuple[int, ...] = ()  # of each group's pixels, if there are several frames
    version: int = VERSION
    metadata: bytes = b""  # in version 1, the source file's own, deflated

    @property
    def groups(self) -> list[Group]:
        header = self.header
        return groups_for(self.version, header.mode, (header.frames, header.height, header.width))


def check_size(shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_PIXELS:
        raise ValueError(
            f"An image of {' × '.join(map(str, shape))} is past the limit of {MAX_PIXELS:,} "
            f"pixels and {MAX_SIDE:,} a side."
        )


def checksum(pixels: Array, start: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data, start)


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


def seal(body: bytes) -> bytes:
    content = MAGIC + bytes([VERSION]) + body
    return content + _WORD.pack(zlib.crc32(content))


def unseal(content: bytes, may_be_damaged: bool = False) -> bytes:
    if not may_be_damaged and _WORD.pack(zlib.crc32(content[:-4])) != content[-4:]:
        raise ValueError("The file is damaged or cut short: its checksum does not match.")
    return content[len(MAGIC) + 1 : -4]


def pack(container: Container) -> bytes:
    checksums = b"".join(map(_WORD.pack, container.checksums))
    sections = (checksums, container.levels, container.adaptation, *container.tiles)
    return seal(_HEADER.pack(*astuple(container.header)) + join_sections(sections))


def unpack(content: bytes, may_be_damaged: bool = False) -> Container:
    """If it `may_be_damaged`, the groups' own checksums stand in for the whole file's."""
    version, body = version_of(content), unseal(content, may_be_damaged)
    if version > VERSION or len(body) < _HEADER.size:
        raise ValueError(_DAMAGED)
    header = Header(*_HEADER.unpack_from(body))
    check_size((header.frames, header.height, header.width))
    if min(header.frames, header.height, header.width) < 1:
        raise ValueError(_DAMAGED)
    with reporting_damage():
        first, levels, adaptation, *tiles = split_sections(body[_HEADER.size :])
        checksums = tuple(word for (word,) in _WORD.iter_unpack(first)) if version > 1 else ()
    metadata = first if version == 1 else b""
    container = Container(header, levels, adaptation, tiles, checksums, version, metadata)
    depths = [1] if header.mode == Mode.STORED else [f.stop - f.start for f, *_ in container.groups]
    if not (
        header.mode in list(Mode)
        and header.dtype < len(DTYPES)
        and header.n_dimensions in ((2, 3) if header.frames == 1 else (3,))
        and len(tiles) == sum(depths)
        and len(checksums) in (0, 0 if header.mode == Mode.STORED else len(depths))
        and 0 <= header.parameter < 1e7
    ):
        raise ValueError(_DAMAGED)
    if may_be_damaged and not checksums:
        unseal(content)
    return container
