import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from goodshape.codec import compress, container, decompress
from goodshape.codec.padding import pack_mask, unpack_mask
from goodshape.codec.training.learning import CodeLength

GOLDEN = Path(__file__).with_name("golden")
HEADER = 60


def picture(shape, dtype=np.uint8, seed=0):
    """Smooth shapes and grain, clipped at both ends of the type's range."""
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    smooth = gaussian_filter(rng.normal(size=shape), 4) * 6 + rng.normal(0, 0.01, shape)
    return (limits.min + (0.5 + smooth).clip(0, 1) * (limits.max - limits.min)).astype(dtype)


def psnr(original, decoded, peak):
    return 10 * np.log10(peak**2 / np.mean((original.astype(float) - decoded) ** 2))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 70), (70, 1), (2, 3), (45, 67), (3, 17, 19), (1, 9, 9), (5, 1030)]
)
def test_every_type_and_shape_in_every_mode(dtype, shape):
    pixels = picture(shape, dtype)
    assert_array_equal(decompress(compress(pixels)), pixels, strict=True)
    for bound in (1, 7, 10**6):
        assert (
            np.abs(decompress(compress(pixels, max_error=bound)) - pixels.astype(int)).max()
            <= bound
        )
    decoded = decompress(compress(pixels, psnr=35, bits=8 * pixels.itemsize))
    assert (
        np.mean((decoded - pixels.astype(float)) ** 2) <= (256**pixels.itemsize - 1) ** 2 / 10**3.5
    )


@pytest.mark.parametrize(("dtype", "peak"), [(np.uint8, 255), (np.int16, 65535)])
def test_goals_are_met_closely(dtype, peak):
    pixels = picture((200, 240), dtype)
    for goal in (30, 44):
        assert goal <= psnr(pixels, decompress(compress(pixels, psnr=goal)), peak) <= goal + 0.1
    for goal in (6, 50):
        assert goal <= pixels.nbytes / len(compress(pixels, ratio=goal)) <= 1.02 * goal


def test_a_goal_that_lossless_meets_gets_lossless():
    pixels = picture((90, 90))
    for goal in ({"ratio": 1.1}, {"psnr": 99}):
        assert_array_equal(decompress(compress(pixels, **goal)), pixels)


@pytest.mark.parametrize("goal", [{}, {"max_error": 1}, {"psnr": 60}])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_hard_images_never_grow(goal, dtype):
    top, rng = np.iinfo(dtype).max, np.random.default_rng(0)
    board = np.indices((150, 150)).sum(0) % 2 * top
    for pixels in (
        rng.integers(0, top + 1, (150, 150)),
        rng.integers(0, top, (50, 1, 2)),
        board,
        0 * board + 7,
    ):
        content = compress(pixels := pixels.astype(dtype), **goal)
        assert len(content) <= 1.01 * pixels.nbytes + HEADER
        assert goal or (decompress(content) == pixels).all()
    assert len(compress(board.astype(dtype), **goal)) < 0.03 * board.size


def test_skipped_levels_cost_little():
    pixels = picture((100, 100))
    content = compress(wide := pixels.astype(np.uint16) * 257)
    assert len(content) < 1.1 * len(compress(pixels))
    assert_array_equal(decompress(content), wide)


def scanned_circle(side=160):
    is_outside = np.hypot(*(np.indices((side, side)) - side / 2)) > 0.45 * side
    return np.where(is_outside, -2000, picture((side, side)).astype(np.int16)), is_outside


def test_a_constant_surround_is_exact_and_cheap():
    pixels, is_outside = scanned_circle()
    content = compress(pixels, psnr=66, bits=12)
    decoded = decompress(content)
    assert_array_equal(decoded[is_outside], pixels[is_outside])
    assert 66 <= psnr(pixels, decoded, 4095) <= 66.1
    assert len(content) < len(compress(picture(pixels.shape), psnr=66, bits=12))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (40, 300)])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
def test_any_mask_comes_back(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    assert_array_equal(unpack_mask(pack_mask(mask), shape), mask)


def test_an_unusual_image_adapts_the_network():
    pixels = picture((200, 400)).repeat(2, 0)[:, ::-1] // 2 + np.tile([0, 40, 9], 134)[:400].astype(
        np.uint8
    )
    content = compress(pixels)
    assert container.unpack(content).adaptation
    assert_array_equal(decompress(content), pixels)


def scan(n_slices, side=140):
    """Slices that share most of their grain."""
    rng = np.random.default_rng(0)
    grain = rng.normal(0, 20, (side, side)) + rng.normal(0, 2, (n_slices, side, side))
    return (1000 + grain).astype(np.uint16)


@pytest.mark.parametrize("goal", [{}, {"max_error": 1}])
def test_the_slices_before_are_context(goal):
    pixels = scan(8)
    assert len(compress(pixels, **goal)) < 0.7 * sum(len(compress(each, **goal)) for each in pixels)


@pytest.mark.parametrize("bound", [0, 1])
def test_a_deflated_slice_is_context_too(bound):
    pixels = picture((6, 60, 60), np.uint16) // 64
    pixels[2] = np.resize(np.random.default_rng(0).integers(900, size=47), (60, 60))
    content = compress(pixels, max_error=bound)
    assert [tile[:1] for tile in container.unpack(content).tiles[1:4]] == [b"N", b"Z", b"N"]
    assert np.abs(decompress(content) - pixels.astype(int)).max() <= bound


@pytest.mark.parametrize("goal", [{}, {"psnr": 50}])
def test_slices_come_back_alone_and_damage_stays_in_its_group(goal):
    content = compress(scan(40, 24), **goal)
    expected, damaged = decompress(content), bytearray(content)
    damaged[-20] ^= 1
    for frames in (3, -40, slice(2, 19, 3), slice(5, 0, -1)):
        assert_array_equal(decompress(damaged, frames=frames), expected[frames], strict=True)
    for frames in (None, 39, slice(None)):
        with pytest.raises(ValueError, match="damaged"):
            decompress(damaged, frames=frames)
    for place in range(5, 38):  # the header serves every group
        damaged = bytearray(content)
        damaged[place] ^= 1
        with pytest.raises(ValueError):
            decompress(damaged, frames=3)
    with pytest.raises(ValueError, match="no frame 40"):
        decompress(content, frames=40)


def test_the_bytes_do_not_depend_on_the_threads():
    assert compress(scan(3), n_jobs=1) == compress(scan(3), n_jobs=2)


@pytest.mark.parametrize(
    ("pixels", "goal", "cause"),
    [
        (np.zeros((9, 9)), {}, "whole numbers"),
        (np.zeros((9, 9, 3), np.uint8), {}, "colour"),
        (np.zeros((0, 9), np.uint8), {}, "rows, columns"),
        (np.array([[0, 70000]]), {}, "16 bits"),
        (np.broadcast_to(np.uint8(0), (60000, 60000)), {}, "limit"),
        (picture((9, 9)), {"ratio": 5, "psnr": 30}, "only one"),
        (picture((9, 9)), {"max_error": -1}, "max_error"),
        (picture((9, 9)), {"ratio": 50}, "out of reach"),
    ],
)
def test_bad_input_is_refused(pixels, goal, cause):
    with pytest.raises(ValueError, match=cause):
        compress(pixels, **goal)


def repaired(content):
    return content[:-4] + struct.pack("<I", zlib.crc32(content[:-4]))


@pytest.mark.parametrize("goal", [{}, {"max_error": 2}, {"psnr": 35}, {"psnr": 58}])
def test_damage_never_gives_wrong_pixels(goal):
    pixels = scanned_circle(80)[0] if goal == {"psnr": 58} else picture((40, 40))
    content, rng = compress(pixels, **goal), np.random.default_rng(0)
    expected = decompress(content)
    for cut in range(0, len(content), 7):
        with pytest.raises(ValueError, match="damaged"):
            decompress(content[:cut])
    for _ in range(int(os.environ.get("FUZZ", "300"))):
        altered = bytearray(content)
        altered[rng.integers(60 if rng.random() < 0.5 else len(content))] ^= int(
            rng.integers(1, 256)
        )
        with pytest.raises(ValueError):
            decompress(altered)
        try:
            assert decompress(repaired(bytes(altered))).tobytes() == expected.tobytes()
        except ValueError as error:
            assert "file" in str(error) or "limit" in str(error)


def test_a_huge_or_newer_header_is_refused():
    content = compress(picture((9, 9)))
    with pytest.raises(ValueError, match="limit"):
        decompress(repaired(content[:12] + struct.pack("<II", 60000, 60000) + content[20:]))
    with pytest.raises(ValueError, match="upgrade"):
        decompress(repaired(content[:4] + b"\x03" + content[5:]))


def test_the_code_length_matches_autodiff():
    rng = np.random.default_rng(0)
    outputs, low = torch.tensor(rng.normal(size=(18, 20)), requires_grad=True), rng.normal(size=20)
    targets, gradient = np.array([low, low + 0.5, np.arange(20) % 2]), np.empty((18, 20))
    logits, means, logs = torch.where(
        torch.tensor(targets[2] == 0), outputs[:9], outputs[9:]
    ).split(3)
    under, over = (((torch.tensor(edge) - means) / logs.exp()).sigmoid() for edge in targets[:2])
    expected = -((logits.softmax(0) * (over - under)).sum(0) + 1e-9).log().sum()
    value = CodeLength.evaluate(
        CodeLength(), outputs.detach().numpy(), targets, np.ones((1, 20)), 0, gradient
    )
    assert_allclose(value, expected.item())
    assert_allclose(gradient, torch.autograd.grad(expected, outputs)[0], atol=1e-10)


@pytest.mark.parametrize("other", [False, True], ids=["this machine", "another processor"])
def test_golden_files_decode_to_the_same_pixels(other, tmp_path):
    """These files must open in every later release. Each is named for its pixels' hash."""
    script = """if True:
        import hashlib, pathlib, sys
        from goodshape.codec import decompress
        for path in sys.argv[1:]:
            print(hashlib.sha256(decompress(pathlib.Path(path).read_bytes()).tobytes()).hexdigest()[:12])
    """
    paths = sorted(GOLDEN.glob("*.gsi"))
    changes = {
        "NUMBA_CPU_NAME": "generic",
        "OPENBLAS_CORETYPE": "Nehalem",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    done = subprocess.run(
        [sys.executable, "-c", script, *paths],
        env=os.environ | (changes if other else {}),
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(paths) >= 6
    assert {path.read_bytes()[4] for path in paths} == {1, 2}
    assert done.stdout.split() == [path.stem.split("-")[-1] for path in paths]


@pytest.mark.parametrize("goal", [{}, {"max_error": 2}, {"psnr": 45}])
def test_damage_to_a_scan_never_gives_wrong_frames(goal):
    content, rng = compress(scan(34, 9), **goal), np.random.default_rng(0)
    expected = decompress(content)
    for trial in range(int(os.environ.get("FUZZ", "100"))):
        altered, frames = bytearray(content), (None, 2, slice(30, None))[trial % 3]
        for place in rng.integers(70 if trial % 2 else len(content), size=rng.integers(1, 4)):
            altered[place] = int(rng.integers(256))
        try:
            found = decompress(repaired(bytes(altered)), frames=frames)
        except ValueError as error:
            assert any(word in str(error) for word in ("file", "limit"))
        else:
            assert found.tobytes() == (expected if frames is None else expected[frames]).tobytes()
