"""Small image files of many kinds, written without goodshape."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
from pydicom.encaps import encapsulate

_NOISE = np.random.default_rng(0).integers(0, 4, (70, 75))
GREY = (np.add.outer(np.arange(70), np.arange(75)) + _NOISE).astype(np.uint8)
DEEP = GREY.astype(np.uint16) * 25 + 3  # 12 bits
STACK = np.array([DEEP + i for i in range(6)])


def dicom(path, pixels, bits=16, syntax=None, frames=None, preamble=True, **tags):
    """`pixels` are the words as they stand, and `frames` their compressed form."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PatientName = pydicom.uid.CTImageStorage, "Phantom"
    dataset.SeriesInstanceUID = "1.2.3"
    dataset.set_pixel_data(np.zeros(pixels.shape, pixels.dtype.str[1:]), "MONOCHROME2", bits)
    dataset.PixelData = encapsulate(frames) if frames else pixels.tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax or pydicom.uid.ExplicitVRLittleEndian
    dataset.update(tags)
    if not preamble:
        del dataset.file_meta
    dataset.save_as(path, enforce_file_format=preamble, implicit_vr=None if preamble else True)


def snapshot(root):
    def facts(path):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return status.st_mode, status.st_mtime_ns, content

    return {path.relative_to(root): facts(path) for path in (Path(root), *Path(root).rglob("*"))}


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(path, values, depth, colour=0, extra=b""):
    """With a pixel size before its pixels and a note after, and its rows not compressed."""
    rows = ["".join(f"{x:0{depth}b}" for x in row.ravel()) for row in values]
    size = -(-len(rows[0]) // 8)
    lines = b"".join(b"\0" + int(row.ljust(8 * size, "0"), 2).to_bytes(size) for row in rows)
    header = struct.pack(">IIBBBBB", values.shape[1], len(values), depth, colour, 0, 0, 0)
    Path(path).write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + extra
        + chunk(b"pHYs", struct.pack(">IIB", 5000, 5000, 1))
        + chunk(b"IDAT", zlib.compress(lines, 0))
        + chunk(b"tEXt", b"Comment\0kept")
        + chunk(b"IEND", b"")
    )
