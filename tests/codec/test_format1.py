"""What goodshape 0.1.0 wrote must open in every later release."""

import shutil
from pathlib import Path

import pydicom
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

FIXTURES = Path(__file__).with_name("format1")
ARCHIVE, RESTORED, MODEL = (FIXTURES / name for name in ("archive", "restored", "model.npz"))


def test_released_files_and_models_give_what_they_gave(run):
    assert all(path.read_bytes()[4] == 1 for path in ARCHIVE.iterdir())
    assert run("decompress", ARCHIVE, "-o", "back", "--model", MODEL).code == 0
    assert {p.name for p in Path("back").iterdir()} == {p.name for p in RESTORED.iterdir()}
    for name in ("exact.dcm", "lossy.dcm"):
        assert pydicom.dcmread(f"back/{name}") == pydicom.dcmread(RESTORED / name)
    assert Path("back/deep.pgm").read_bytes() == (RESTORED / "deep.pgm").read_bytes()
    assert_array_equal(Image.open("back/trained.png"), Image.open(RESTORED / "trained.png"))
    with tifffile.TiffFile("back/inverted.tif") as tiff:
        assert tiff.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
        assert_array_equal(tiff.asarray(), tifffile.imread(RESTORED / "inverted.tif"))
    assert run("verify", ARCHIVE, "--model", MODEL).code == 0
    assert "another model" in run("verify", ARCHIVE).err
    assert run("verify", ARCHIVE / "exact.gsi", "--against", RESTORED / "exact.dcm").code == 0
    assert run("verify", ARCHIVE / "exact.gsi", "--against", RESTORED / "lossy.dcm").code == 1


def test_released_names_no_longer_clash(run):
    Path("old").mkdir()
    shutil.copy(ARCHIVE / "exact.gsi", "old/IM1.gsi")
    shutil.copy(ARCHIVE / "lossy.gsi", "old/IM1.dcm.gsi")
    assert run("decompress", "old", "-o", "back").code == 0
    assert pydicom.dcmread("back/IM1") == pydicom.dcmread(RESTORED / "exact.dcm")
    assert pydicom.dcmread("back/IM1.dcm") == pydicom.dcmread(RESTORED / "lossy.dcm")


def test_a_released_model_also_writes_the_new_format(run):
    assert run("compress", RESTORED / "deep.pgm", "-o", "new.gsi", "--model", MODEL).code == 0
    assert Path("new.gsi").read_bytes()[4] == 2
    assert run("verify", "new.gsi", "--model", MODEL, "--against", RESTORED / "deep.pgm").code == 0
