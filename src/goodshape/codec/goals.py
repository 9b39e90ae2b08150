"""The smallest pixel stream that meets a goal."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from goodshape.codec.arguments import as_pixels, check_goal
from goodshape.codec.container import Mode
from goodshape.codec.encoder import ADAPTED_BYTES, Encoded, Encoder
from goodshape.codec.model_file import Nets, load_nets
from goodshape.codec.search import find_step
from goodshape.files import StrPath
from goodshape.runtime.workers import count_threads, workers

# Lossless coding is tried unless a goal's result is far smaller than a sample of rows suggests.
_SAMPLED_PIXELS, _BAND_ROWS, _BAND_SPACING, _FAR_SMALLER = 1 << 17, 16, 8, 0.4


def _or_exact(encoder: Encoder, found: Encoded) -> Encoded:
    """Lossless coding meets every goal, and may be smaller."""
    if encoder.pixels.size > _SAMPLED_PIXELS:
        rows = encoder.frames.reshape(-1, encoder.frames.shape[-1])
        bands = np.arange(len(rows)) // _BAND_ROWS
        sample = Encoder(rows[bands % _BAND_SPACING == 0], encoder.nets, encoder.pool)
        sample.use_ranks()
        size = sample.encode(sample.coder(Mode.LOSSLESS, 0)).size
        if found.size < _FAR_SMALLER * size * encoder.pixels.size / sample.pixels.size:
            return found
    return min(encoder.exact, found, key=lambda each: each.size)


def _lossy(
    encoder: Encoder,
    margin: Callable[[Encoded], float],
    step: float,
    slope: float,
    tolerance: float,
    may_adapt: bool = True,
) -> Encoded | None:
    coder = encoder.coder(Mode.LOSSY, step)
    first, adaptation = (
        encoder.encode_and_adapt(coder) if may_adapt else (encoder.encode(coder), b"")
    )
    if 0 <= margin(first) <= tolerance and not adaptation:
        return first

    def attempt(step: float) -> tuple[float, Encoded]:
        encoded = encoder.encode(encoder.coder(Mode.LOSSY, step), adaptation)
        return margin(encoded), encoded

    step *= math.exp(min(max((tolerance / 2 - margin(first)) / slope, -1.5), 1.5))
    if (found := find_step(attempt, step, slope, tolerance)) is None and adaptation:
        adaptation = b""  # the weights alone may have been too large
        return find_step(attempt, step, slope, tolerance)
    return found


def _at_psnr(encoder: Encoder, psnr: float) -> Encoded:
    step = 1.9 * encoder.peak * 10 ** (-min(psnr, 200) / 20)
    found = _lossy(encoder, lambda encoded: encoded.psnr - psnr, step, -5.0, 0.08)
    return _or_exact(encoder, found) if found else encoder.exact


def _at_ratio(encoder: Encoder, ratio: float) -> Encoded:
    sample = encoder.tile(encoder.places[len(encoder.places) // 2]).ravel()
    roughness = float(np.abs(np.diff(sample, append=sample[-1])).mean()) + 0.2
    step = 0.85 * roughness * (ratio / encoder.pixels.itemsize / 10) ** 0.75
    may_adapt = encoder.pixels.nbytes / ratio >= ADAPTED_BYTES
    found = _lossy(encoder, lambda each: math.log(each.ratio / ratio), step, 1.35, 0.019, may_adapt)
    if found:
        return _or_exact(encoder, found)
    if encoder.exact.ratio < ratio:
        raise ValueError(
            f"A ratio of {ratio:g} is out of reach: the file's fixed parts alone are larger."
        )
    return encoder.exact


def encode(
    image: Any,
    ratio: float | None = None,
    psnr: float | None = None,
    max_error: int | None = None,
    model: StrPath | Nets | None = None,
    bits: int | None = None,
    n_jobs: int | None = None,
    overhead: int = 0,
    reserved: tuple[int, int] | None = None,
) -> Encoded:
    """`overhead` is the bytes that will surround the stream, which count towards its ratio.

    No pixel enters or leaves the `reserved` range, or changes within it.
    """
    check_goal(ratio, psnr, max_error)
    if bits is not None and bits not in range(1, 17):
        raise ValueError(f"bits must be from 1 to 16, not {bits!r}.")
    with workers(count_threads(n_jobs)) as pool:
        encoder = Encoder(as_pixels(image), load_nets(model), pool, bits, overhead, reserved)
        if ratio is not None:
            return _at_ratio(encoder, ratio)
        if psnr is not None:
            return _at_psnr(encoder, psnr)
        return _or_exact(encoder, encoder.bounded(int(max_error))) if max_error else encoder.exact


def compress(
    pixels: Any,
    *,
    ratio: float | None = None,
    psnr: float | None = None,
    max_error: int | None = None,
    model: StrPath | Nets | None = None,
    bits: int | None = None,
    n_jobs: int | None = None,
) -> bytes:
    """Compress (rows, columns) or (frames, rows, columns) of up to 16 bits; losslessly by default.

    `ratio` is the pixels' bytes over the file's. `psnr` is in dB against a peak of 2^bits − 1,
    where `bits` is by default the fewest, from 8, that hold the pixels. `max_error` bounds every
    pixel's error. `model` is a file from `goodshape train-codec`.
    """
    return encode(pixels, ratio, psnr, max_error, model, bits, n_jobs).content
