"""DICOM files: the pixels apart from every other tag, and the two put back together."""

import io
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from goodshape.arrays import Array
from goodshape.codec.container import check_size
from goodshape.extras import require

# What describes compressed pixel data, and would be false of the plain data that is written.
_OFFSET_TAGS = (
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "EncapsulatedPixelDataValueTotalLength",
)
_ABSENT = SimpleNamespace(value=None)


def _written(dataset: Any) -> bytes:
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def read_dicom(path: Path) -> tuple[Array, bytes, int]:
    """The stored values, the file without them, and the bits stored."""
    pydicom = require("pydicom", "images")
    with warnings.catch_warnings(action="ignore"):  # about tags that are kept just as they are
        dataset = pydicom.dcmread(path)
        if "PixelData" not in dataset:
            raise ValueError("This DICOM file has no whole-number pixel data.")
        if not str(dataset.PhotometricInterpretation).startswith("MONOCHROME"):
            raise ValueError("This is a colour image, and only grey is taken.")
        if dataset.BitsAllocated not in (8, 16) or dataset.HighBit != dataset.BitsStored - 1:
            raise ValueError("Only DICOM pixels in the lowest bits of 8 or 16 are taken.")
        if any(dataset.get((group, 0x0102), _ABSENT).value for group in range(0x6000, 0x6020, 2)):
            raise ValueError(
                "This DICOM file hides an overlay in its pixels' spare bits, which would be lost."
            )
        check_size((int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns))
        pixels = dataset.pixel_array
        if dataset.file_meta.TransferSyntaxUID.is_compressed:
            dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        for keyword in ("PixelData", *_OFFSET_TAGS):
            dataset.pop(keyword, None)
        return pixels, _written(dataset), int(dataset.BitsStored)


def _values(dataset: Any, keyword: str) -> list[Any]:
    count = dataset[keyword].VM if keyword in dataset else 0
    return (
        list(dataset[keyword].value)
        if count > 1
        else [dataset[keyword].value][:count]
        if count
        else []
    )


def _mark_as_lossy(dataset: Any, ratio: float, checksum: int) -> None:
    """As DICOM PS3.3 C.7.6.1.1.5 requires. The same pixels always get the same new UID."""
    pydicom = require("pydicom", "images")
    dataset.LossyImageCompression = "01"
    for keyword, value in (
        ("LossyImageCompressionRatio", f"{ratio:.2f}"),
        ("LossyImageCompressionMethod", "GOODSHAPE_GSI"),
    ):
        setattr(dataset, keyword, [*_values(dataset, keyword), value])
    dataset.ImageType = ["DERIVED", *(_values(dataset, "ImageType")[1:] or ["SECONDARY"])]
    source, original = pydicom.Dataset(), str(dataset.get("SOPInstanceUID", ""))
    source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = (
        dataset.get("SOPClassUID"),
        original,
    )
    dataset.SourceImageSequence = [*dataset.get("SourceImageSequence", []), source]
    uid = pydicom.uid.generate_uid(entropy_srcs=[original, str(checksum)])
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = uid


def dicom_bytes(pixels: Array, tags: bytes, loss: tuple[float, int] | None) -> bytes:
    """`loss` is the ratio and the pixels' checksum, if they may have changed."""
    with warnings.catch_warnings(action="ignore"):
        dataset = require("pydicom", "images").dcmread(io.BytesIO(tags))
        order: Any = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
        content = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
        dataset.add_new(
            "PixelData", "OW" if pixels.itemsize > 1 else "OB", content + b"\0" * (len(content) % 2)
        )
        if loss:
            _mark_as_lossy(dataset, *loss)
        return _written(dataset)
