"""A DICOM slice's place in its series, from its header alone."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from goodshape.codec.images import is_dicom
from goodshape.extras import require

# Slices can share a pixel stream only if they agree in all of these.
_SHARED_TAGS = (
    "SeriesInstanceUID",
    "Rows",
    "Columns",
    "BitsAllocated",
    "BitsStored",
    "PixelRepresentation",
    "PhotometricInterpretation",
    "PixelPaddingValue",
    "PixelPaddingRangeLimit",
)
_PLACE_TAGS = ("ImageOrientationPatient", "ImagePositionPatient", "InstanceNumber", "EchoNumbers")
MAX_HEADER_BYTES = 1 << 22  # so that a whole group's headers are within the format's limit


@dataclass(frozen=True)
class Slice:
    series: str  # its UID, with the size and type of the pixels
    n_pixels: int
    normal: tuple[float, ...]  # empty if the plane is not known
    position: float  # along the normal, in millimetres
    echo: float
    instance: float


def _numbers(dataset: Any, keyword: str, count: int) -> list[float]:
    """Empty if the tag is missing or malformed."""
    try:
        values = np.array(dataset.get(keyword), float).reshape(count)
    except (ValueError, TypeError):
        return []
    return values.tolist() if np.isfinite(values).all() else []


def _plane(dataset: Any) -> tuple[tuple[float, ...], float]:
    """The normal is the cross product of the row and column directions (PS3.3 C.7.6.2.1.1)."""
    directions = _numbers(dataset, "ImageOrientationPatient", 6)
    corner = _numbers(dataset, "ImagePositionPatient", 3)
    if not (directions and corner):
        return (), 0.0
    normal = np.cross(directions[:3], directions[3:])
    return tuple(normal.round(2).tolist()), round(float(normal @ corner), 2)


def _slice_of(path: Path) -> Slice | None:
    tags = [*_SHARED_TAGS, *_PLACE_TAGS, "NumberOfFrames"]
    dataset = require("pydicom", "images").dcmread(
        path, defer_size="64 KB", stop_before_pixels=True, force=True, specific_tags=tags
    )
    n_pixels = int(dataset.Rows * dataset.Columns)
    if not (
        dataset.SeriesInstanceUID
        and n_pixels
        and int(dataset.get("NumberOfFrames") or 1) == 1
        and path.stat().st_size <= n_pixels * dataset.BitsAllocated // 8 + MAX_HEADER_BYTES
    ):
        return None
    series = repr([dataset.get(each) for each in _SHARED_TAGS])
    echo, instance = (sum(_numbers(dataset, each, 1)) for each in ("EchoNumbers", "InstanceNumber"))
    return Slice(series, n_pixels, *_plane(dataset), echo, instance)


def read_slice(path: Path) -> Slice | None:
    """None for anything but a single frame of a DICOM series."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _slice_of(path) if is_dicom(path) else None
    except Exception:  # whatever is wrong is reported when the file is stored by itself
        return None
