"""NumPy's `.npy` files."""

from math import prod
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from goodshape.codec.arguments import check_array
from goodshape.codec.images.layout import Layout, Region
from goodshape.codec.images.source import Source, read_whole


def read_npy(file: BinaryIO) -> Source:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    check_array(shape, dtype)
    offset, content = file.tell(), read_whole(file, prod(shape) * dtype.itemsize)
    pixels = np.frombuffer(content, dtype, prod(shape), offset)
    pixels = pixels.reshape(shape, order="F" if is_fortran else "C")
    frames = pixels if pixels.ndim == 3 else pixels[None]
    region = Region(offset, (0, 0, 0), frames.shape, frames.strides)
    return Source(".npy", pixels, content, Layout(len(content), dtype.str, [region]))
