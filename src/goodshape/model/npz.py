"""Reading an `.npz` archive that anyone may have written."""

import io
import zipfile
from pathlib import Path

import numpy as np

from goodshape.arrays import Array
from goodshape.files import StrPath


def read_arrays(path: StrPath) -> dict[str, Array]:
    """Unlike `np.load`, this never takes more memory than the file's own size."""
    arrays = {}
    content = Path(path).read_bytes()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > len(content):
            raise ValueError("its entries are larger than the file")
        for entry in archive.infolist():
            stream = io.BytesIO(archive.read(entry))
            np.lib.format.read_magic(stream)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            flat = np.frombuffer(stream.read(), dtype)
            arrays[entry.filename.removesuffix(".npy")] = flat.reshape(
                shape, order="F" if is_fortran else "C"
            )
    return arrays
