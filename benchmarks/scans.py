"""Whole scans without loss, beside JPEG XL and tomoz, on one thread."""

import contextlib
import io
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import problems
import pydicom
import tomoz
from scipy.stats import gmean
from timing import seconds, verdict

from goodshape.cli import app
from goodshape.codec import compress, decompress

N_SLICES = 16  # from the middle; the shipped model learnt from the ends of two of the series
FOLDERS = sorted((problems.DATA / "series").iterdir())


def middle(folder):
    paths = sorted(folder.iterdir())
    start = (len(paths) - N_SLICES) // 2
    return np.array([pydicom.dcmread(path).pixel_array for path in paths[start:][:N_SLICES]])


def against_jpeg_xl(pixels):
    """Our bytes, decoding time and encoding time, each over JPEG XL's at effort 7."""
    frames = (pixels.astype(int) - min(0, pixels.min())).astype(f"u{pixels.itemsize}")

    def theirs():
        return [imagecodecs.jpegxl_encode(f, lossless=True, effort=7, numthreads=1) for f in frames]

    content, files = compress(pixels, n_jobs=1), theirs()
    assert (decompress(content) == pixels).all()
    decoding = seconds(lambda: decompress(content, n_jobs=1), 3)
    encoding = seconds(lambda: compress(pixels, n_jobs=1), 2)
    print(
        f"  {8 * len(content) / pixels.size:.3f} bits a pixel; seconds a megapixel: "
        f"encode {encoding / pixels.size * 1e6:.2f}, decode {decoding / pixels.size * 1e6:.3f}"
    )
    return (
        len(content) / sum(map(len, files)),
        decoding / seconds(lambda: [imagecodecs.jpegxl_decode(f, numthreads=1) for f in files], 3),
        encoding / seconds(theirs, 2),
    )


def arrays():
    ratios = np.array([against_jpeg_xl(middle(folder)) for folder in FOLDERS])
    for name, column, most in zip(
        ("Bytes", "Decoding", "Encoding"), ratios.T, (0.8, 3.5, 1.5), strict=True
    ):
        verdict(f"{name} over JPEG XL's {column.round(2)}", gmean(column), most=most)
    radiograph = against_jpeg_xl(problems.radiographs("test")[0][None])
    print("A radiograph's bytes, decoding and encoding:", np.round(radiograph, 2))


def command(*arguments):
    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(io.StringIO()):
        app([*map(str, arguments), "--jobs", "1", "--force"], standalone_mode=False)


def folders():
    for folder in FOLDERS:
        packed = tomoz.pack_dicom([(p.name, p.read_bytes()) for p in sorted(folder.iterdir())])[0]
        with tempfile.TemporaryDirectory() as work:
            archive, back = Path(work, "archive"), Path(work, "back")
            command("compress", folder, "-o", archive)
            size = sum(path.stat().st_size for path in archive.iterdir())
            ours = seconds(lambda: command("decompress", archive, "-o", back), 2)
        verdict(f"{folder.name}: bytes over tomoz's", size / len(packed), most=1)
        peer = seconds(lambda: tomoz.unpack_dicom(packed), 2)
        verdict(f"{folder.name}: restoring, over tomoz's decoding", ours / peer, most=1)


if __name__ == "__main__":
    arrays()
    folders()
