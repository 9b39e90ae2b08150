import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

GREY = (
    np.add.outer(np.arange(33), np.arange(35)) * 3
    + np.random.default_rng(0).integers(0, 9, (33, 35))
).astype(np.uint8)
DEEP = GREY.astype(np.uint16) * 200 + 3


def write_pgm(path, pixels):
    Path(path).write_bytes(
        b"P5 35 33 %d\n" % pixels.max() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    )


def write_dicom(path, pixels, bits, syntax=pydicom.uid.ExplicitVRLittleEndian):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PatientName = pydicom.uid.SecondaryCaptureImageStorage, "Phantom"
    dataset.ImageType = ["ORIGINAL", "PRIMARY"]
    dataset.set_pixel_data(pixels, "MONOCHROME1", bits)
    dataset.private_block(0x0009, "TEST", create=True).add_new(1, "LO", "private")
    if syntax.is_compressed:
        dataset.compress(syntax)
    else:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return pydicom.dcmread(path)


def pillow(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)


@pytest.mark.parametrize(
    ("name", "pixels", "write"),
    [
        ("a.png", GREY, pillow),
        ("a.png", DEEP, pillow),
        ("a.png", GREY, lambda path, grey: Image.fromarray(grey).convert("RGBA").save(path)),
        ("a.pgm", GREY, write_pgm),
        ("a.pgm", DEEP, write_pgm),
        ("a.pgm", GREY, pillow),
        ("a.pgm", DEEP, pillow),
        ("a.tif", np.array([DEEP, DEEP // 2]).astype(np.int16), tifffile.imwrite),
        ("a.tif", DEEP, lambda path, deep: pillow(path, deep, compression="tiff_lzw")),
        (
            "a.tif",
            DEEP,
            lambda path, deep: tifffile.imwrite(path, np.dstack([deep] * 3), photometric="rgb"),
        ),
        ("a.npy", DEEP.astype(">u2"), np.save),
    ],
)
def test_formats_round_trip(run, name, pixels, write):
    write(name, pixels)
    assert (
        run("compress", name, "-o", "a.gsi").code
        == run("decompress", "a.gsi", "-o", "back").code
        == 0
    )
    assert (
        run("compress", f"back/{name}", "-o", "b.gsi").code
        == run("decompress", "b.gsi", "-o", "b.npy").code
        == 0
    )
    assert_array_equal(np.load("b.npy"), pixels)


@pytest.mark.parametrize(
    ("pixels", "bits", "syntax"),
    [
        (np.array([GREY] * 3), 8, pydicom.uid.ImplicitVRLittleEndian),
        (GREY.astype(np.int16) - 2048, 12, pydicom.uid.ExplicitVRLittleEndian),
        (GREY + np.uint16(40000), 16, pydicom.uid.RLELossless),
    ],
)
def test_dicom_keeps_its_tags_and_marks_loss(run, pixels, bits, syntax):
    original = write_dicom("in.dcm", pixels, bits, syntax)
    for name, goal in (("exact", ()), ("near", ("--max-error", "2"))):
        assert run("compress", "in.dcm", "-o", f"{name}.gsi", *goal).code == 0
        assert run("decompress", f"{name}.gsi", "-o", f"{name}.dcm").code == 0
    exact, near = pydicom.dcmread("exact.dcm"), pydicom.dcmread("near.dcm")
    assert_array_equal(exact.pixel_array, pixels)
    assert [e for e in exact if e.keyword != "PixelData"] == [
        e for e in original if e.keyword != "PixelData"
    ]
    assert 0 < np.abs(near.pixel_array - pixels.astype(int)).max() <= 2
    assert (near.LossyImageCompression, list(near.ImageType)) == ("01", ["DERIVED", "PRIMARY"])
    assert (
        original.SOPInstanceUID != near.SOPInstanceUID == near.file_meta.MediaStorageSOPInstanceUID
    )
    assert near[0x0009, 0x1001] == original[0x0009, 0x1001]


def test_one_bad_file_does_not_stop_a_folder_and_originals_are_safe(run):
    Path("in/deeper").mkdir(parents=True)
    pillow("in/a.png", GREY)
    pillow("in/deeper/a.png", DEEP)
    pillow("in/colour.png", np.dstack([GREY, GREY, GREY // 2]))
    tifffile.imwrite("in/float.tif", GREY / 2)
    Path("in/cut.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    done = run("compress", "in", "-o", "out", "--psnr", "40", "--json")
    assert done.code == 0
    results = {Path(each["input"]).as_posix(): each for each in json.loads(done.out)}
    assert "colour" in results["in/colour.png"]["reason"]
    assert sum(each["kind"] == "carried" for each in results.values()) == 3
    assert results["in/a.png"]["bytes"] == Path("out/a.gsi").stat().st_size
    assert "exists already" in run("decompress", "out", "-o", "in").err
    assert_array_equal(Image.open("in/a.png"), GREY)
    assert "overwrite" in run("compress", "in/a.png", "-o", "in/a.png").err


@pytest.mark.parametrize(
    ("name", "cause"), [("b.png", "negative"), ("b.dcm", "no tags"), ("b.jpg", "must end in")]
)
def test_a_format_that_cannot_hold_the_pixels_is_refused(run, name, cause):
    np.save("a.npy", -DEEP.astype(np.int16) // 4)
    run("compress", "a.npy", "-o", "a.gsi")
    assert cause in run("decompress", "a.gsi", "-o", name).err
    assert not Path(name).exists()


def test_a_trained_model_is_better_on_its_images_and_is_needed_to_decode(run):
    stripes = np.tile(GREY // 8, (3, 3)) + (np.arange(105) % 3 * 50).astype(np.uint8)
    pillow("a.png", stripes + np.random.default_rng(0).integers(0, 3, stripes.shape, np.uint8))
    assert run("train-codec", "a.png", "-o", "own.npz", "--examples", "1e6").code == 0
    run("compress", "a.png", "-o", "shipped.gsi", "--max-error", "1")
    run("compress", "a.png", "-o", "own.gsi", "--max-error", "1", "--model", "own.npz")
    assert Path("own.gsi").stat().st_size < Path("shipped.gsi").stat().st_size
    assert "another model" in run("decompress", "own.gsi", "-o", "b.png").err
    assert run("decompress", "own.gsi", "-o", "b.png", "--model", "own.npz").code == 0
