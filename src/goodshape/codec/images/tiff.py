"""TIFF files. The pixels are those of the first page and of every page like it.

Nothing in a file is ever moved, so tags that hold offsets stay true, known to us or not.
"""

import io
import logging
from collections.abc import Iterator
from itertools import product
from typing import Any, BinaryIO

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import check_size
from goodshape.codec.images.layout import Layout, Region, pack_rows
from goodshape.codec.images.source import Source, grey_of, read_whole, without_single_frame
from goodshape.extras import require

_COMPRESSION, _FILL_ORDER, _PREDICTOR = 259, 266, 317
_STRIP_TAGS, _TILE_TAGS = (273, 279), (324, 325)  # offsets and byte counts
_STORAGE_TAGS = (_COMPRESSION, _FILL_ORDER, _PREDICTOR, *_STRIP_TAGS, *_TILE_TAGS)
_RGB, _LONG, _LONG8 = 2, 4, 16

# With no handler, Python prints tifffile's remarks on tags, which are kept just as they are.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def _open(file: BinaryIO) -> Any:
    file.seek(0)
    return require("tifffile", "images").TiffFile(file, is_ome=False)  # which opens other files


def _main_pages(tiff: Any) -> list[Any]:
    def form(page: Any) -> tuple[Any, ...]:
        return page.shaped, page.dtype, page.bitspersample, page.photometric

    pages = [page.aspage() for page in tiff.pages]
    return [page for page in pages if form(page) == form(pages[0])]


def _depth(page: Any) -> int:
    """The bits of a pixel, if rows are packed."""
    return int(page.bitspersample) if page.bitspersample % 8 else 0


def _word(page: Any) -> np.dtype:
    return np.dtype("u1") if _depth(page) else page.dtype.newbyteorder(page.parent.byteorder)


def _segments(page: Any) -> Iterator[tuple[int, int, int, int, int]]:
    """The plane, top, left, rows and columns of each strip or tile, in the file's order."""
    planes, _, height, width, _ = page.shaped
    rows, columns = (
        (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    )
    for plane, y, x in product(range(planes), range(0, height, rows), range(0, width, columns)):
        yield plane, y, x, rows if page.is_tiled else min(rows, height - y), columns


def _regions(page: Any, frame: int) -> Iterator[Region]:
    _, _, height, width, samples = page.shaped
    size, copies = _word(page).itemsize, 3 if page.photometric == _RGB else 1
    segments = list(zip(page.dataoffsets, _segments(page), strict=True))
    if page.is_contiguous and page.shaped[0] == 1:
        segments = [(page.dataoffsets[0], (0, 0, 0, height, width))]
    for offset, (plane, y, x, rows, columns) in segments:
        shown = min(columns, width - x)
        if depth := _depth(page):
            x, shown, columns = (-(-each * depth // 8) for each in (x, shown, columns))
        shape, strides = (1, min(rows, height - y), shown), (0, columns * samples * size)
        for channel in range(min(samples, copies - plane)):
            yield Region(offset + channel * size, (frame, y, x), shape, (*strides, samples * size))


def _layout(content: bytes) -> Layout:
    pages = _main_pages(_open(io.BytesIO(content)))
    regions = [each for frame, page in enumerate(pages) for each in _regions(page, frame)]
    return Layout(len(content), _word(pages[0]).str, regions, _depth(pages[0]))


def _metadata(content: bytes) -> list[list[tuple[int, str]]]:
    return [
        [(tag.code, repr(tag.value)) for tag in page.aspage().tags if tag.code not in _STORAGE_TAGS]
        for page in _open(io.BytesIO(content)).pages
    ]


def _expand(content: bytes, samples: Array) -> bytes:
    """The file with its compressed segments blanked, and uncompressed ones added at its end."""
    tiff = _open(file := io.BytesIO(content))
    for page, planes in zip(_main_pages(tiff), samples, strict=True):
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True):
            file.seek(min(offset, len(content)))
            file.write(bytes(len(content[offset : offset + count])))
        file.write(bytes(-file.seek(0, io.SEEK_END) % 8))
        offsets, counts = [], []
        for plane, y, x, rows, columns in _segments(page):
            part = planes[plane, 0, y : y + rows, x : x + columns]
            part = np.pad(part, [(0, rows - len(part)), (0, columns - part.shape[1]), (0, 0)])
            part = pack_rows(part[..., 0], _depth(page)) if _depth(page) else part
            offsets.append(file.tell())
            counts.append(file.write(part.astype(_word(page)).tobytes()))
        codes = _TILE_TAGS if page.is_tiled else _STRIP_TAGS
        for code, values in zip(codes, (offsets, counts), strict=True):
            page.tags[code].overwrite(values, dtype=_LONG8 if tiff.is_bigtiff else _LONG)
        for code in (_COMPRESSION, _FILL_ORDER, _PREDICTOR):
            if code in page.tags:
                page.tags[code].overwrite(1)
    return file.getvalue()


def _read_truncated(file: BinaryIO, series: Any) -> Source:
    """ImageJ's layout: one directory, and the other frames straight after the first."""
    page = series.keyframe
    shape, word = (series.size // page.size, *page.shape), _word(page)
    check_size(shape)
    content = read_whole(file, series.nbytes)
    region = Region.contiguous(series.dataoffset, shape, word.itemsize)
    layout = Layout(len(content), word.str, [region])
    return Source(".tif", region.view(content, word.str), content, layout)


def read_tiff(file: BinaryIO) -> Source:
    pages = _main_pages(tiff := _open(file))
    first = pages[0]
    planes, slices, height, width, interleaved = first.shaped
    check_size((len(pages) * slices, height, width))
    if first.photometric > _RGB or first.dtype.kind not in "iub" or planes * interleaved > 4:
        raise ValueError(
            "This TIFF holds colour or fractions, and only whole-number grey is taken."
        )
    if len(pages) == 1 and first.ndim == 2 and tiff.series[0].is_truncated:
        return _read_truncated(file, tiff.series[0])
    content = read_whole(file, len(pages) * first.nbytes)
    samples = np.array([page.asarray(maxworkers=1).reshape(page.shaped) for page in pages])
    samples = samples.astype(np.uint8) if samples.dtype == bool else samples
    channels = np.moveaxis(samples, 1, -1).reshape(-1, height, width, planes * interleaved)
    pixels = without_single_frame(grey_of(channels, bool(first.extrasamples)))
    if slices > 1 or first.bitspersample == 24 or (_depth(first) and channels.shape[-1] > 1):
        return Source(".tif", pixels, content)
    if all(page.compression == 1 for page in pages):
        return Source(".tif", pixels, content, _layout(content))
    expansion = _expand(content, samples)
    if _metadata(expansion) != _metadata(content):  # a segment overlapped a tag
        return Source(".tif", pixels, content)
    return Source(".tif", pixels, content, _layout(expansion), expansion)
