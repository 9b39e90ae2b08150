"""PNG files. The expanded form has every chunk, but one IDAT that holds bare scanlines."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageSequence
from PIL.PngImagePlugin import PngImageFile

from goodshape.arrays import Array
from goodshape.codec.container import check_size
from goodshape.codec.images.layout import Layout, Region, pack_rows
from goodshape.codec.images.source import Source, grey_of, read_whole

_SIGNATURE_BYTES, _HEADER_END = 8, 33
_IHDR = struct.Struct(">IIBBBBB")
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_SAMPLES = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
_UP_FILTER = 2


class _Chunk(NamedTuple):
    name: bytes
    start: int
    end: int


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def _chunks(content: bytes) -> Iterator[_Chunk]:
    start, name = _SIGNATURE_BYTES, b""
    while name != b"IEND" and start < len(content):
        length, name = struct.unpack_from(">I4s", content, start)
        end = start + length + 12
        if _chunk(name, content[start + 8 : end - 4]) != content[start:end]:
            raise ValueError("This PNG file is damaged or cut short.")
        yield _Chunk(name, start, end)
        start = end


def _around_pixels(content: bytes) -> tuple[bytes, bytes]:
    """All that is before the first IDAT chunk, and all that follows and is not one."""
    chunks = [each for each in _chunks(content) if each.name == b"IDAT"]
    starts = [*(each.start for each in chunks[1:]), len(content)]
    after = (content[each.end : start] for each, start in zip(chunks, starts, strict=True))
    return content[: chunks[0].start], b"".join(after)


def _stored_values(frame: Image.Image, depth: int) -> Array:
    if frame.mode == "1":
        return np.asarray(frame).astype(np.uint8)
    if frame.mode == "L":  # Pillow stretches 2 and 4 bits to 8
        return np.asarray(frame) // (255 // (2**depth - 1))
    if frame.mode in ("I", "I;16"):
        return np.asarray(frame).astype(np.uint16)
    return grey_of(np.asarray(frame.convert("RGBA")), True)


def read_png(file: BinaryIO) -> Source:
    width, height, depth, colour, *_ = _IHDR.unpack_from(file.read(_HEADER_END), 16)
    check_size((height, width))
    if depth == 16 and colour != _GREY:
        raise ValueError("This image holds 16-bit colour channels, and only grey is taken.")
    samples, row_bytes = _SAMPLES[colour], -(-width * _SAMPLES[colour] * depth // 8)
    content = read_whole(file, height * row_bytes)
    before, after = _around_pixels(content)
    image = PngImageFile(io.BytesIO(content))  # Image.open would apply Pillow's own, lower limit
    check_size((image.n_frames, height, width))
    if "loop" in image.info:  # animated
        frames = [_stored_values(frame, depth) for frame in ImageSequence.Iterator(image)]
        return Source(".png", np.array(frames), content)
    pixels = _stored_values(image, depth)
    words = np.asarray(image) if colour == _PALETTE else pixels
    if samples > 1:
        rows = np.asarray(image).reshape(height, -1)
    elif depth < 8:
        rows = pack_rows(words, depth)
    else:
        rows = words.astype(f">u{depth // 8}").view(np.uint8)
    header = _chunk(b"IHDR", _IHDR.pack(width, height, depth, colour, 0, 0, 0))  # not interlaced
    before = before[:_SIGNATURE_BYTES] + header + before[_HEADER_END:]
    expansion = before + struct.pack(">I4s", rows.size, b"IDAT") + rows.tobytes() + after
    step = samples * max(depth // 8, 1)
    regions = [
        Region.contiguous(len(before) + 8 + channel, (1, height, row_bytes // step), step)
        for channel in range(3 if colour in (_RGB, _RGBA) else 1)
    ]
    layout = Layout(len(expansion), ">u2" if depth == 16 else "|u1", regions, depth % 8)
    indices = None if np.array_equal(words, pixels) else words
    return Source(".png", pixels, content, layout, expansion, indices)


def deflate_png(expansion: bytes, layout: Layout) -> bytes:
    """A PNG file from its expanded form."""
    start, height = layout.regions[0].offset, layout.regions[0].shape[1]
    (size,) = struct.unpack_from(">I", expansion, start - 8)
    rows = np.frombuffer(expansion, np.uint8, size, start).reshape(height, -1)
    differences = np.diff(rows, axis=0, prepend=np.uint8(0))
    scanlines = np.insert(differences, 0, _UP_FILTER, axis=1)
    pixels = _chunk(b"IDAT", zlib.compress(scanlines.tobytes()))
    return expansion[: start - 8] + pixels + expansion[start + size :]
