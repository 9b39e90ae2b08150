"""PGM files, and their PBM and PPM relatives. A file may hold several images, end to end."""

import re
from math import prod
from typing import BinaryIO

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from goodshape.codec.container import check_size
from goodshape.codec.images.layout import Layout, Region
from goodshape.codec.images.source import Source, grey_of, read_whole, without_single_frame

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,9})"
_HEADER = re.compile(rb"\s*+P([2356])" + 3 * _NUMBER + rb"\s")
_MAX_HEADER = 1 << 20


def _read_bitmap(file: BinaryIO) -> Source:
    image = PpmImageFile(file)
    check_size(image.size)
    return Source(".pbm", np.asarray(image).astype(np.uint8), read_whole(file, 0))


def read_netpbm(file: BinaryIO) -> Source:
    start = file.read(_MAX_HEADER)
    if start[:2] in (b"P1", b"P4"):
        file.seek(0)
        return _read_bitmap(file)
    if not (first := _HEADER.match(start)) or not 0 < int(first[4]) < 1 << 16:
        raise ValueError("This PGM file's header is damaged.")
    variant, width, height, top = map(int, first.groups())
    check_size((height, width))
    kind, samples = (".pgm", 1) if variant in (2, 5) else (".ppm", 3)
    shape, word = (height, width, samples), np.dtype(">u2" if top > 255 else "u1")
    content = read_whole(file, prod(shape) * word.itemsize)
    if variant < 4:  # decimal text, whose spacing no layout describes
        values = np.array(re.sub(rb"#.*", b"", content[first.end() :]).split()[: prod(shape)], int)
        if values.max() > top or values.min() < 0:
            raise ValueError("This PGM file has values outside the range in its header.")
        pixels = grey_of(values.reshape(shape), False).astype(word)
        return Source(kind, pixels, content, bits=top.bit_length())
    frames: list[np.ndarray] = []
    regions, end = [], 0
    while (header := _HEADER.match(content, end)) and header.groups() == first.groups():
        end = header.end() + prod(shape) * word.itemsize
        if end > len(content):
            raise ValueError("This PGM file is cut short.")
        regions += [
            Region.contiguous(offset, (1, height, width), samples * word.itemsize, len(frames))
            for offset in range(header.end(), end, word.itemsize)[:samples]
        ]
        channels = np.frombuffer(content, word, prod(shape), header.end()).reshape(shape)
        frames.append(grey_of(channels, False))
    layout = Layout(len(content), word.str, regions)
    pixels = without_single_frame(np.array(frames))
    return Source(kind, pixels, content, layout, bits=top.bit_length())
