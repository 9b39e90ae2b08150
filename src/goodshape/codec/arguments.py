"""Checking what `compress` is given."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import DTYPES, check_size


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "iu":
        raise ValueError(
            f"Pixels must be whole numbers, not {dtype}; nothing is converted silently."
        )
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise ValueError(f"Pixels must be (rows, columns) or (frames, rows, columns), not {shape}.")
    if len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 4:
        raise ValueError(
            f"An array of shape {shape} looks like a colour image, and only grey is taken."
        )
    check_size(shape)


def as_pixels(image: Any) -> Array:
    """A checked array of one of the format's four types."""
    pixels = np.asarray(image)
    check_array(pixels.shape, pixels.dtype)
    if pixels.dtype.itemsize <= 2:
        return pixels.astype(pixels.dtype.newbyteorder("<"), copy=False)
    low, high = int(pixels.min()), int(pixels.max())
    for dtype in DTYPES:
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return pixels.astype(dtype)
    raise ValueError(f"Pixels from {low} to {high} need more than 16 bits.")


def check_goal(ratio: Any, psnr: Any, max_error: Any) -> None:
    if sum(goal is not None for goal in (ratio, psnr, max_error)) > 1:
        raise ValueError("Give only one of ratio, psnr and max_error.")
    for name, goal in (("ratio", ratio), ("psnr", psnr)):
        if goal is not None and not (isinstance(goal, Real) and 1 <= float(goal) < math.inf):
            raise ValueError(f"{name} must be a number from 1 up, not {goal!r}.")
    if max_error is not None and not (isinstance(max_error, Integral) and int(max_error) >= 0):
        raise ValueError(f"max_error must be a whole number from 0 up, not {max_error!r}.")
