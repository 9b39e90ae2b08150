"""DICOM files. The expanded form is explicit little-endian, with every other tag as it was."""

import io
from dataclasses import replace
from math import prod
from typing import Any, BinaryIO

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import check_size
from goodshape.codec.images.dicom_tags import keep_lossy_mark, read_dataset, set_pixels, written
from goodshape.codec.images.layout import Layout, Region
from goodshape.codec.images.source import Source, read_whole, without_single_frame
from goodshape.extras import require

# What describes compressed pixel data, and would be false of the plain data that is written.
_OFFSET_TAGS = (
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "EncapsulatedPixelDataValueTotalLength",
)
_GROUP_LENGTH_BYTES = 12  # a retired element, which is not written back
_END_OF_IMAGE = b"\xff\xd9"


def _shape(dataset: Any) -> tuple[int, int, int]:
    return int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns


def _word(dataset: Any) -> np.dtype:
    order = "<" if dataset.original_encoding[1] else ">"
    kind = "i" if dataset.PixelRepresentation else "u"
    return np.dtype(f"{order}{kind}{dataset.BitsAllocated // 8}")


def _check(dataset: Any) -> None:
    if "PixelData" not in dataset:
        raise ValueError("This DICOM file has no whole-number pixel data.")
    if not str(dataset.PhotometricInterpretation).startswith("MONOCHROME"):
        raise ValueError("This is a colour image, and only grey is taken.")
    if dataset.BitsAllocated not in (8, 16):
        raise ValueError("Only DICOM pixels of 8 or 16 bits are taken.")
    check_size(_shape(dataset))


def _stored_values(words: Array, dataset: Any) -> Array:
    """Bits Stored bits that end at High Bit, with their sign (PS3.5 8.1.1)."""
    above = dataset.BitsAllocated - 1 - dataset.HighBit
    return np.asarray((words << above) >> (dataset.BitsAllocated - dataset.BitsStored))


def _padding(dataset: Any) -> tuple[int, int] | None:
    ends = [dataset.get(each) for each in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Writers confuse US with SS, so the pixels' own type decides.
    values = np.array([each for each in ends if isinstance(each, int)]).astype(_word(dataset))
    return (int(values.min()), int(values.max())) if len(values) else None


def _decode(dataset: Any) -> Array:
    pydicom, syntax = require("pydicom", "images"), dataset.file_meta.TransferSyntaxUID
    is_jpeg_ls = syntax in pydicom.uid.JPEGLSTransferSyntaxes
    if not is_jpeg_ls and syntax not in pydicom.uid.JPEGTransferSyntaxes:
        words = pydicom.pixels.pixel_array(dataset, correct_unused_bits=False)
        return np.asarray(words).reshape(_shape(dataset))
    codecs = require("imagecodecs", "images")
    words = np.empty(_shape(dataset), f"u{dataset.BitsAllocated // 8}")
    frames = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=len(words))
    for frame, out in zip(frames, words, strict=True):
        if _END_OF_IMAGE not in frame[-8:]:  # libjpeg would make up the rest
            raise ValueError("This DICOM file's pixel data are cut short.")
        out[...] = (codecs.jpegls_decode if is_jpeg_ls else codecs.jpeg8_decode)(frame, out=out)
    has_spare_bits = int(words.max()) >> dataset.BitsStored
    words = words.view(_word(dataset))  # neither codec knows of signs
    return words if has_spare_bits else _stored_values(words, dataset)


def _expand(dataset: Any) -> bytes:
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        words = _decode(dataset)
        keep_lossy_mark(dataset, words.nbytes / len(dataset.PixelData))
        for keyword in _OFFSET_TAGS:
            dataset.pop(keyword, None)
        set_pixels(dataset, words)
    dataset.file_meta.TransferSyntaxUID = require("pydicom", "images").uid.ExplicitVRLittleEndian
    return written(dataset)


def _split(content: bytes) -> Source:
    dataset = read_dataset(io.BytesIO(content))
    element, shape, word = dataset.get_item("PixelData"), _shape(dataset), _word(dataset)
    if not prod(shape) * word.itemsize <= len(element.value or b""):
        raise ValueError("This DICOM file's pixel data are cut short.")
    if word.itemsize == 1 and element.VR == "OW" and not element.is_little_endian:
        return Source(".dcm", dataset.pixel_array, content)  # its bytes are swapped in pairs
    region = Region.contiguous(element.value_tell, shape, word.itemsize)
    words = without_single_frame(region.view(content, word.str))
    pixels = _stored_values(words, dataset)
    return Source(
        ".dcm",
        pixels,
        content,
        Layout(len(content), word.str, [region]),
        words=None if np.array_equal(words, pixels) else words,
        bits=int(dataset.BitsStored),
        padding=_padding(dataset),
    )


def _can_be_rewritten(dataset: Any, size: int) -> bool:
    """pydicom drops what it cannot parse, and a compressed icon needs the old transfer syntax."""
    if dataset.file_meta.TransferSyntaxUID.is_deflated:
        return True
    n_group_lengths = sum(tag.element == 0 for tag in dataset.keys())  # noqa: SIM118 (unparsed)
    return len(written(dataset)) + _GROUP_LENGTH_BYTES * n_group_lengths == size and not any(
        icon["PixelData"].is_undefined_length for icon in dataset.get("IconImageSequence", [])
    )


def read_dicom(file: BinaryIO) -> Source:
    _check(header := read_dataset(file, defer_size="64 KB"))
    content = read_whole(file, prod(_shape(header)) * _word(header).itemsize)
    syntax = header.file_meta.get("TransferSyntaxUID")
    if not syntax or not (syntax.is_compressed or syntax.is_deflated):
        return _split(content)
    dataset = read_dataset(io.BytesIO(content))
    is_whole = _can_be_rewritten(dataset, len(content))
    source = replace(_split(expansion := _expand(dataset)), original=content)
    return replace(source, expansion=expansion) if is_whole else replace(source, layout=None)
