"""Users' image files to pixels, and back. Values are never rescaled, inverted or clipped."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from goodshape.arrays import Array
from goodshape.codec.arguments import as_pixels
from goodshape.codec.container import MAX_METADATA, Container, Mode, check_size, inflate
from goodshape.codec.dicom import dicom_bytes, read_dicom
from goodshape.extras import MissingExtra, require

SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy", ".dcm")


@dataclass(frozen=True)
class Source:
    pixels: Array
    suffix: str
    details: bytes = b""  # a DICOM's tags, a PGM's greatest value, or a TIFF's white-is-zero mark
    bits: int | None = None

    @property
    def metadata(self) -> bytes:
        return self.suffix.encode() + b"\n" + self.details


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _grey(channels: Array, has_alpha: bool) -> Array:
    if has_alpha and (channels[..., -1] != np.iinfo(channels.dtype).max).any():
        raise ValueError("This image has transparent pixels, and only opaque grey is taken.")
    if (channels[..., : channels.shape[-1] - has_alpha] != channels[..., :1]).any():
        raise ValueError("This is a colour image, and only grey is taken.")
    return channels[..., 0]


def _read_tiff(path: Path) -> Source:
    with require("tifffile", "images").TiffFile(path) as file:
        first, pages = file.pages[0], list(file.pages)
        check_size((len(pages), first.imagelength, first.imagewidth))
        if len({(page.shape, page.dtype) for page in pages}) > 1:
            raise ValueError("This TIFF's pages differ in size or type.")
        if first.photometric not in (0, 1, 2) or first.dtype.kind not in "iu":
            raise ValueError(
                "This TIFF holds colour or fractions, and only whole-number grey is taken."
            )
        try:
            frames = np.array([page.asarray() for page in pages])
        except (ValueError, KeyError, ImportError):  # LZW and the like, which Pillow decodes
            if first.photometric == 0 or (first.samplesperpixel > 1 and first.dtype.itemsize > 1):
                raise
            frames = np.array(
                [np.asarray(frame) for frame in ImageSequence.Iterator(Image.open(path))],
                first.dtype,
            )
        if first.samplesperpixel > 1:
            frames = _grey(
                np.moveaxis(frames, 1 + first.axes.index("S"), -1), bool(first.extrasamples)
            )
        return Source(
            frames[0] if len(frames) == 1 else frames, ".tif", b"w" * (first.photometric == 0)
        )


def _read_with_pillow(path: Path) -> Source:
    with (
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=["PNG", "PPM"]) as image,
    ):
        check_size((getattr(image, "n_frames", 1), *image.size))
        arguments = image.tile[0][3]
        if image.format == "PPM" and image.mode in ("L", "I"):
            # Pillow stretches a PGM's values to the full range, which this undoes exactly.
            full = 255 if image.mode == "L" else 65535
            top = (
                int(arguments[-1])
                if isinstance(arguments, tuple) and "ppm" in image.tile[0][0]
                else full
            )
            pixels = np.round(np.asarray(image) * (top / full)).astype(
                np.uint8 if top < 256 else np.uint16
            )
            return Source(pixels, ".pgm", str(top).encode(), top.bit_length())
        if image.mode == "F" or (image.mode.startswith(("RGB", "LA")) and ";16" in str(arguments)):
            raise ValueError(
                "This image holds fractions or 16-bit colour channels, and only grey is taken."
            )
        frames = [
            np.asarray(frame)
            if frame.mode in ("L", "I", "I;16")
            else _grey(np.asarray(frame.convert("RGBA")), True)
            for frame in ImageSequence.Iterator(image)
        ]
        return Source(frames[0] if len(frames) == 1 else np.array(frames), ".png")


def read_image(path: Path) -> Source:
    suffix = path.suffix.lower()
    try:
        if is_dicom(path):
            pixels, tags, bits = read_dicom(path)
            source = Source(pixels, ".dcm", tags, bits)
        elif suffix == ".npy":
            source = Source(np.load(path, mmap_mode="r", allow_pickle=False), ".npy")
        else:
            source = _read_tiff(path) if suffix in (".tif", ".tiff") else _read_with_pillow(path)
    except (ValueError, MissingExtra, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # each library has its own types for a damaged file
        raise ValueError(
            f"This cannot be read as PNG, TIFF, PGM, .npy or DICOM: {error}"
        ) from error
    return Source(as_pixels(source.pixels), source.suffix, source.details, source.bits)


def origin_of(container: Container) -> tuple[str, bytes]:
    """The suffix and details of the file that was compressed."""
    suffix, _, details = inflate(container.metadata, MAX_METADATA).partition(b"\n")
    return next((each for each in SUFFIXES if each.encode() == suffix), ".npy"), details


def image_bytes(pixels: Array, suffix: str, container: Container, n_bytes: int) -> bytes:
    """The file of type `suffix` for pixels that were decoded from `n_bytes` of `container`."""
    (origin, details), file, header = origin_of(container), io.BytesIO(), container.header
    if suffix not in SUFFIXES:
        raise ValueError(f"The output must end in one of {', '.join(SUFFIXES)}.")
    if suffix == ".dcm":
        if origin != ".dcm":
            raise ValueError(
                "This image did not come from DICOM, so it has no tags to write one with."
            )
        is_lossy = header.mode in (Mode.BOUNDED, Mode.LOSSY)
        return dicom_bytes(
            pixels, details, (pixels.nbytes / n_bytes, header.checksum) if is_lossy else None
        )
    if suffix == ".npy":
        np.save(file, pixels)
    elif suffix in (".tif", ".tiff"):
        is_inverted = (origin, details) == (".tif", b"w")
        require("tifffile", "images").imwrite(
            file, pixels, photometric="miniswhite" if is_inverted else "minisblack"
        )
    elif pixels.size > np.prod(pixels.shape[-2:]) or pixels.min() < 0:
        raise ValueError(
            f"{suffix} cannot hold several frames or negative pixels; use .tif or .npy."
        )
    else:
        plane = pixels.reshape(pixels.shape[-2:]).astype(f"u{pixels.itemsize}")
        if suffix == ".png":
            Image.fromarray(plane).save(file, "PNG")
        else:
            top = int(details) if origin == ".pgm" else np.iinfo(plane.dtype).max
            file.write(
                f"P5\n{pixels.shape[-1]} {len(plane)}\n{top}\n".encode()
                + plane.astype(f">u{plane.itemsize}").tobytes()
            )
    return file.getvalue()
