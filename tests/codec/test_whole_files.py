"""One file at a time: what comes back, and what is refused."""

import json
import os
import struct
import tracemalloc
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from pydicom import uid
from specimens import DEEP, GREY, STACK, chunk, dicom, png

from goodshape.codec import compress, decompress
from goodshape.codec.archive.versions import open_bytes
from goodshape.codec.container import join_sections, seal, split_sections
from goodshape.codec.model_file import shipped_nets

SIGNED = DEEP.astype(np.int16) - 2000
BIG = DEEP.astype(">u2").tobytes()
SMOOTH = np.tile(DEEP, (2, 2))


def round_trip(run, *goal, is_coded=True):
    """Of the file `in`, whose pixels are returned; it comes back as `back/in`."""
    done = run("compress", "in", "-o", "in.gsi", "--json", *goal)
    assert done.code == 0, done.err
    assert json.loads(done.out)[0].get("reason") is None or not is_coded
    assert run("decompress", "in.gsi", "-o", "back").code == 0
    assert run("verify", "in.gsi", "--against", "in").code == 0
    return decompress(Path("in.gsi").read_bytes())


def tiff(pixels, **options):
    tifffile.imwrite("in", pixels, **options)


def with_sub_ifd():
    with tifffile.TiffWriter("in") as writer:
        writer.write(DEEP, subifds=1)
        writer.write(DEEP[::4, ::4], subfiletype=1)
        writer.write(GREY[:9, :9])


def npy(array):
    with Path("in").open("wb") as file:
        np.save(file, array)


def raw(content):
    Path("in").write_bytes(content)


def twelve_bit_tiff():
    bits = np.unpackbits(DEEP.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., 4:]
    data = np.packbits(bits.reshape(70, -1), axis=1).tobytes()
    tags = {256: 75, 257: 70, 258: 12, 259: 1, 262: 1, 273: 8, 278: 70, 279: len(data)}
    directory = b"".join(struct.pack("<HHII", code, 4, 1, x) for code, x in tags.items())
    raw(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + b"\x08\0" + directory + bytes(4))


UNCOMPRESSED = {
    "truncated stack": (STACK, lambda: tiff(STACK, imagej=True, truncate=True)),
    "hyperstack": (STACK, lambda: tiff(STACK.reshape(3, 2, 70, 75), imagej=True)),
    "sub-IFD": (DEEP, with_sub_ifd),
    "tiles": (DEEP, lambda: tiff(DEEP, tile=(32, 48), byteorder=">", bigtiff=True)),
    "RGB planes": (
        DEEP,
        lambda: tiff(np.array([DEEP] * 3), photometric="rgb", planarconfig="separate"),
    ),
    "12-bit TIFF": (DEEP, twelve_bit_tiff),
    "two PGMs": (np.array([DEEP] * 2), lambda: raw(2 * (b"P5\n# note\n75 70\n4095\n" + BIG))),
    "16-bit PPM": (
        DEEP,
        lambda: raw(b"P6 75 70 65535\n" + DEEP.repeat(3).astype(">u2").tobytes()),
    ),
    "Fortran npy": (STACK, lambda: npy(np.asfortranarray(STACK))),
    "wide npy": (SIGNED, lambda: npy(SIGNED.astype(">i8"))),
    "spare bits": (DEEP, lambda: dicom("in", DEEP | (GREY > 99).astype(np.uint16) << 15, 12)),
    "no sign extension": (SIGNED, lambda: dicom("in", SIGNED & 0xFFF, 12)),
    "high bit": (DEEP, lambda: dicom("in", DEEP << 4, 12, HighBit=15)),
    "no preamble": (STACK, lambda: dicom("in", STACK, preamble=False)),
    "big-endian": (DEEP, lambda: dicom("in", DEEP.astype(">u2"), 12, uid.ExplicitVRBigEndian)),
}


@pytest.mark.parametrize("case", UNCOMPRESSED)
def test_uncompressed_files_come_back_byte_for_byte(run, case):
    pixels, write = UNCOMPRESSED[case]
    write()
    assert_array_equal(round_trip(run), pixels)
    assert Path("back/in").read_bytes() == Path("in").read_bytes()
    assert Path("in.gsi").stat().st_size < 0.6 * Path("in").stat().st_size


def test_a_named_file_that_cannot_be_split_is_carried_inside(run):
    raw(b"P2 3 2 999\n1  2 3 # note\n4 5 999\n")
    assert round_trip(run, is_coded=False).tolist() == [[1, 2, 3], [4, 5, 999]]
    assert Path("back/in").read_bytes() == Path("in").read_bytes()


def test_a_layout_that_does_not_hold_is_caught_without_the_proof(run):
    twelve_bit_tiff()
    content = bytearray(Path("in").read_bytes())
    content[8 + 112] |= 1  # among the bits that fill up the first row
    raw(content)
    round_trip(run, "--no-verify", is_coded=False)
    assert Path("back/in").read_bytes() == content


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "rowsperstrip": 16},
        {"compression": "zlib", "predictor": True, "tile": (32, 32), "byteorder": ">"},
    ],
)
def test_a_compressed_tiff_keeps_its_values_and_tags(run, options):
    tags = [(274, "H", 1, 6), (65000, "s", 0, "private")]
    tiff(STACK[:2], resolution=(40, 50), extratags=tags, **options)
    assert_array_equal(round_trip(run), STACK[:2])
    storage = {259, 273, 279, 317, 324, 325}
    with tifffile.TiffFile("in") as before, tifffile.TiffFile("back/in") as after:
        assert_array_equal(after.asarray(), STACK[:2])
        for pages in zip(before.pages, after.pages, strict=True):
            old, new = ({t.code: t.value for t in p.tags if t.code not in storage} for p in pages)
            assert old == new
        assert after.pages[0].tags[274].value == 6


REVERSED = chunk(b"PLTE", bytes(np.arange(256, dtype=np.uint8)[::-1].repeat(3)))


@pytest.mark.parametrize(
    ("values", "depth", "colour", "pixels"),
    [
        (SMOOTH // 900 % 2, 1, 0, SMOOTH // 900 % 2),
        (GREY // 10, 4, 0, GREY // 10),
        (DEEP, 16, 0, DEEP),
        (np.dstack([GREY] * 3), 8, 2, GREY),
        (GREY, 8, 3, 255 - GREY),
    ],
)
def test_a_png_keeps_its_values_and_chunks(run, values, depth, colour, pixels):
    png("in", values, depth, colour, REVERSED * (colour == 3))
    assert_array_equal(round_trip(run), pixels)
    before, after = Path("in").read_bytes(), Path("back/in").read_bytes()
    start = before.index(b"IDAT") - 4
    assert (before[:start], before[-36:]) == (after[:start], after[-36:])
    assert_array_equal(Image.open("back/in"), Image.open("in"))


def test_pillows_limit_does_not_apply(run, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    png("in", GREY, 8)
    assert_array_equal(round_trip(run), GREY)


def lossless_jpeg(pixels):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [(uid.JPEGLosslessSV1, lossless_jpeg), (uid.JPEGLSLossless, imagecodecs.jpegls_encode)],
)
def test_compressed_dicom_keeps_its_values_and_tags(run, syntax, encode):
    frames = [bytes(encode(SIGNED.view(np.uint16) & 0xFFF))]
    dicom("in", SIGNED, 12, syntax, frames)
    assert_array_equal(round_trip(run), SIGNED)
    before, after = pydicom.dcmread("in"), pydicom.dcmread("back/in")
    assert after.PixelData == SIGNED.tobytes()
    del before.PixelData, after.PixelData
    assert before == after


def test_a_compressed_dicom_with_bytes_that_are_no_tag_is_carried(run):
    dicom("in", DEEP, 12, uid.JPEGLosslessSV1, [bytes(lossless_jpeg(DEEP))])
    raw(Path("in").read_bytes() + b"note")
    assert_array_equal(round_trip(run, is_coded=False), DEEP)
    assert Path("back/in").read_bytes() == Path("in").read_bytes()


def test_twelve_bit_jpeg_is_read_and_stays_marked_as_lossy(run):
    frame = bytes(imagecodecs.jpeg8_encode(SMOOTH, level=100, bitspersample=12))
    dicom("in", SMOOTH, 12, uid.JPEGExtended12Bit, [frame])
    assert np.abs(round_trip(run, is_coded=False) - SMOOTH.astype(int)).max() <= 3
    done = run("compress", "in", "-o", "lossy.gsi", "--psnr", 40)
    assert done.code == run("decompress", "lossy.gsi", "-o", "lossy.dcm").code == 0
    after = pydicom.dcmread("lossy.dcm")
    assert after.LossyImageCompression == "01"
    assert list(after.LossyImageCompressionMethod) == ["ISO_10918_1", "GOODSHAPE_GSI"]
    assert after.LossyImageCompressionRatio[0] == pytest.approx(SMOOTH.nbytes / len(frame), 0.02)


@pytest.mark.parametrize("goal", [("--psnr", 38), ("--max-error", 40), ("--ratio", 8)])
@pytest.mark.parametrize("padding", [0, 1503])
def test_lossy_dicom_keeps_its_padding_and_its_record(run, goal, padding):
    pixels = np.where(np.hypot(*(np.indices(SMOOTH.shape) - 70)) > 66, padding, SMOOTH)
    dicom(
        "in",
        pixels.astype(np.uint16),
        12,
        PixelPaddingValue=padding,
        LossyImageCompression="01",
        LossyImageCompressionRatio="5",
    )
    round_trip(run, *goal)
    after = pydicom.dcmread("back/in")
    errors = np.abs(after.pixel_array - pixels.astype(int))
    assert errors.any()
    assert_array_equal(after.pixel_array == padding, pixels == padding)
    reached = {
        "--psnr": 10 * np.log10(4095**2 / np.mean(errors**2)) >= 38,
        "--max-error": errors.max() <= 40,
        "--ratio": 8 <= 2 * pixels.size / Path("in.gsi").stat().st_size <= 8.2,
    }
    assert reached[goal[0]]
    assert list(after.LossyImageCompressionMethod) == ["UNKNOWN", "GOODSHAPE_GSI"]
    assert len(after.LossyImageCompressionRatio) == 2
    assert after.SeriesInstanceUID == "1.2.3"


@pytest.mark.parametrize(("goal", "copies"), [("max_error", 1), ("psnr", 1), ("max_error", 6)])
def test_no_goal_is_larger_than_lossless(goal, copies):
    pixels = np.tile(GREY, (copies, copies)).astype(np.uint16) << 6
    value = {"max_error": 2, "psnr": 72}[goal]
    assert len(compress(pixels, **{goal: value})) <= len(compress(pixels))


@pytest.mark.parametrize(
    ("start", "command", "cause"),
    [
        (b"junk", "compress", "not a PNG"),
        (b"junk", "decompress", "not a .gsi"),
        (b"P5 60000 60000 255\n", "compress", "limit"),
        (b"P5 6 6 255\n", "compress", "limit"),
    ],
)
def test_a_huge_file_is_refused_from_its_first_bytes(run, start, command, cause):
    raw(start)
    os.truncate("in", 3 << 30)
    tracemalloc.start()
    done, (_, peak) = run(command, "in", "-o", "out"), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert done.code == 1
    assert cause in done.err
    assert peak < 50 << 20


def test_an_image_is_never_overwritten(run):
    png("a.png", GREY, 8)
    for name in ("keep.png", "IM1.2"):
        Path(name).write_bytes(b"precious")
        assert run("compress", "a.png", "-o", name).code == 1
        assert Path(name).read_bytes() == b"precious"
    assert run("compress", "a.png", "-o", "a.gsi").code == 0
    Path("a.gsi").chmod(0o600)
    assert run("compress", "a.png", "-o", "a.gsi", "--psnr", 40).code == 0
    assert Path("a.gsi").stat().st_mode & 0o777 == 0o600


def altered(document, rng):
    """One value, at any depth, replaced by something that does not belong there."""
    if isinstance(document, dict | list) and document and rng.random() < 0.9:
        keys = list(document) if isinstance(document, dict) else range(len(document))
        key = keys[rng.integers(len(keys))]
        document[key] = altered(document[key], rng)
        return document
    choices = [None, -1, 0, 1, 7, 2**31, 2**70, 0.5, "", "O", "../x", [], [1], {}]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("write", [lambda: dicom("in", DEEP[:30, :40]), lambda: png("in", GREY, 8)])
def test_damage_never_gives_a_wrong_file(run, write):
    write()
    round_trip(run)
    content, rng = Path("in.gsi").read_bytes(), np.random.default_rng(0)
    for cut in range(0, len(content), 23):
        with pytest.raises(ValueError, match="damaged"):
            decompress(content[:cut])
    for trial in range(int(os.environ.get("FUZZ", "400"))):
        body = bytearray(content[6:-4])
        if trial % 2:
            body[rng.integers(len(body))] ^= int(rng.integers(1, 256))
        else:
            manifest, *others = split_sections(bytes(body))
            document = altered(json.loads(zlib.decompress(manifest)), rng)
            body = join_sections([zlib.compress(json.dumps(document).encode()), *others])
        try:
            opened = open_bytes(seal(b"F" + bytes(body)), shipped_nets(), 1)
            restored = opened.restored()
        except ValueError as error:
            assert "file" in str(error)
        else:
            assert restored == Path("back/in").read_bytes()
