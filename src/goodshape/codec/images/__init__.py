"""Users' image files to pixels, and back. Values are never rescaled, inverted or clipped."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from goodshape.codec.arguments import as_pixels
from goodshape.codec.images.dicom import read_dicom
from goodshape.codec.images.netpbm import read_netpbm
from goodshape.codec.images.npy import read_npy
from goodshape.codec.images.png import read_png
from goodshape.codec.images.source import Source
from goodshape.codec.images.tiff import read_tiff
from goodshape.extras import MissingExtra

# DICOM is first, since its preamble may be a TIFF header. With no preamble, it starts at a tag.
_READERS = {
    rb".{128}DICM|[\x02\x08]\0[\0-\x20]\0": read_dicom,
    rb"\x89PNG\r\n\x1a\n": read_png,
    rb"II[*+]\0|MM\0[*+]": read_tiff,
    rb"P[1-6][\s#]": read_netpbm,
    rb"\x93NUMPY": read_npy,
}
_SIGNATURE_BYTES = 132


def _signature_of(file: BinaryIO) -> bytes | None:
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    return next((each for each in _READERS if re.match(each, start, re.DOTALL)), None)


def is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return _signature_of(file) is not None


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        signature = _signature_of(file)
    return signature is not None and _READERS[signature] is read_dicom


def read_source(file: BinaryIO) -> Source:
    """A file is known by its first bytes, whatever its name."""
    if (signature := _signature_of(file)) is None:
        raise ValueError("This is not a PNG, TIFF, PGM, .npy or DICOM file.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about tags that are kept just as they are
            source = _READERS[signature](file)
    except (ValueError, MissingExtra):
        raise
    except Exception as error:  # each library has its own types for a damaged file
        raise ValueError(
            f"This image is damaged, or of a kind that is not read: {error}"
        ) from error
    return replace(source, pixels=as_pixels(source.pixels))


def read_image(path: Path) -> Source:
    with path.open("rb") as file:
        return read_source(file)
