"""Bare pixels as a new image file."""

import io

import numpy as np
from PIL import Image

from goodshape.arrays import Array
from goodshape.extras import require

SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy", ".dcm")


def export(pixels: Array, suffix: str, top: int | None = None, is_inverted: bool = False) -> bytes:
    """`top` is a PGM's greatest value, and `is_inverted` a TIFF's white-is-zero mark."""
    file = io.BytesIO()
    if suffix not in SUFFIXES:
        raise ValueError(f"The output must end in one of {', '.join(SUFFIXES)}.")
    if suffix == ".dcm":
        raise ValueError("This image did not come from DICOM, so it has no tags to write one with.")
    if suffix == ".npy":
        np.save(file, pixels)
    elif suffix in (".tif", ".tiff"):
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
            top = top or np.iinfo(plane.dtype).max
            file.write(
                f"P5\n{pixels.shape[-1]} {len(plane)}\n{top}\n".encode()
                + plane.astype(f">u{plane.itemsize}").tobytes()
            )
    return file.getvalue()
