"""Made these fixtures, run in this folder with goodshape 0.1.0. Do not run it with a later one.

`archive` is what that release compressed, and `restored` is what it made of that.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import tifffile
from PIL import Image


def goodshape(*arguments):
    subprocess.run([sys.executable, "-m", "goodshape", *map(str, arguments)], check=True)


if __name__ == "__main__":
    here, rng = Path.cwd(), np.random.default_rng(0)
    ramp = np.add.outer(np.arange(24), np.arange(28))
    pixels = (ramp * 30 + rng.integers(0, 40, ramp.shape)).astype(np.uint16)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.PatientName = pydicom.uid.CTImageStorage, "Phantom"
        dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
        dataset.private_block(0x0009, "TEST", create=True).add_new(1, "LO", "private")
        for name in ("exact.dcm", "lossy.dcm"):
            dataset.save_as(name, enforce_file_format=True)
        tifffile.imwrite("inverted.tif", pixels, photometric="miniswhite")
        Path("deep.pgm").write_bytes(b"P5 28 24 2000\n" + pixels.astype(">u2").tobytes())
        Image.fromarray(pixels).save("trained.png")
        archive, model = here / "archive", here / "model.npz"
        goodshape("train-codec", "trained.png", "-o", model, "--examples", 1e4)
        goodshape("compress", "exact.dcm", "inverted.tif", "deep.pgm", "-o", archive)
        goodshape("compress", "lossy.dcm", "-o", archive, "--psnr", 45)
        goodshape("compress", "trained.png", "-o", archive, "--model", model)
        goodshape("decompress", archive, "-o", here / "restored", "--model", model)
        os.chdir(here)
