"""Reading and writing DICOM data sets, and their record of lossy coding (PS3.3 C.7.6.1.1.5)."""

import io
import warnings
from typing import Any, BinaryIO

from goodshape.arrays import Array
from goodshape.extras import require

_ALWAYS_LOSSY = "ISO_10918_1"
_LOSSY_METHODS = {
    "1.2.840.10008.1.2.4.50": _ALWAYS_LOSSY,
    "1.2.840.10008.1.2.4.51": _ALWAYS_LOSSY,
    "1.2.840.10008.1.2.4.81": "ISO_14495_1",
    "1.2.840.10008.1.2.4.91": "ISO_15444_1",
    "1.2.840.10008.1.2.4.203": "ISO_15444_15",
}


def read_dataset(file: BinaryIO, defer_size: str | None = None) -> Any:
    return require("pydicom", "images").dcmread(file, defer_size, force=True)


def written(dataset: Any) -> bytes:
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def set_pixels(dataset: Any, pixels: Array) -> None:
    order: Any = "<" if dataset.original_encoding[1] else ">"
    content = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
    representation = "OW" if pixels.itemsize > 1 else "OB"
    dataset.add_new("PixelData", representation, content + b"\0" * (len(content) % 2))


def with_pixels(tags: bytes, pixels: Array) -> bytes:
    """A file from the tags that `.gsi` format 1 keeps."""
    with warnings.catch_warnings(action="ignore"):
        set_pixels(dataset := read_dataset(io.BytesIO(tags)), pixels)
        return written(dataset)


def _values(dataset: Any, keyword: str) -> list[Any]:
    count = dataset[keyword].VM if keyword in dataset else 0
    return list(dataset[keyword].value) if count > 1 else [dataset.get(keyword)][:count]


def _add_lossy_step(dataset: Any, ratio: float, method: str) -> None:
    """The nth ratio belongs to the nth method, so what earlier steps left out is filled in."""
    ratios = _values(dataset, "LossyImageCompressionRatio")
    methods = _values(dataset, "LossyImageCompressionMethod")
    steps = max(len(ratios), len(methods))
    dataset.LossyImageCompression = "01"
    dataset.LossyImageCompressionRatio = [*ratios, *[""] * (steps - len(ratios)), f"{ratio:.2f}"]
    dataset.LossyImageCompressionMethod = [*methods, *["UNKNOWN"] * (steps - len(methods)), method]


def keep_lossy_mark(dataset: Any, ratio: float) -> None:
    """Say in the tags what only the transfer syntax says, before that is replaced."""
    method = _LOSSY_METHODS.get(dataset.file_meta.TransferSyntaxUID)
    mark = dataset.get("LossyImageCompression")
    if method and mark != "01" and (not mark or method == _ALWAYS_LOSSY):
        _add_lossy_step(dataset, ratio, method)


def marked_as_lossy(content: bytes, ratio: float, checksum: int) -> bytes:
    """A new instance in the same series. The same pixels always get the same UID."""
    pydicom = require("pydicom", "images")
    with warnings.catch_warnings(action="ignore"):
        dataset = read_dataset(io.BytesIO(content))
        _add_lossy_step(dataset, ratio, "GOODSHAPE_GSI")
        dataset.ImageType = ["DERIVED", *(_values(dataset, "ImageType")[1:] or ["SECONDARY"])]
        source, original = pydicom.Dataset(), str(dataset.get("SOPInstanceUID", ""))
        source.ReferencedSOPClassUID = dataset.get("SOPClassUID")
        source.ReferencedSOPInstanceUID = original
        dataset.SourceImageSequence = [*dataset.get("SourceImageSequence", []), source]
        dataset.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[original, str(checksum)])
        if dataset.file_meta:
            dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
        return written(dataset)
