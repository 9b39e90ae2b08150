"""From pixels to a pixel stream, in one mode and with one parameter."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import (
    DTYPES,
    STORED_OVERHEAD,
    VERSION,
    Container,
    Header,
    Mode,
    checksum,
    groups_for,
    pack,
)
from goodshape.codec.examples import Examples
from goodshape.codec.model_file import Nets
from goodshape.codec.padding import filled
from goodshape.codec.patches import with_patch
from goodshape.codec.tiles import TileCoder
from goodshape.codec.tiling import Group, tiles_by_frame
from goodshape.codec.training.adaptation import find_adaptation
from goodshape.runtime.workers import Workers

# Less than these could hardly repay the weights.
_ADAPTED_PIXELS, ADAPTED_BYTES = 30_000, 60_000
_ADAPTATION_EXAMPLES, _ADAPTATION_TILES = 250_000, 4
# Lossless coding takes its examples from boxes of these frames and rows, spread over the image.
_BOX_FRAMES, _BOX_ROWS, _BOXED_PIXELS = 6, 32, 400_000


@dataclass(frozen=True)
class Encoded:
    content: bytes
    psnr: float
    max_error: int
    ratio: float

    @property
    def size(self) -> int:
        return len(self.content)


def peak_of(pixels: Array, bits: int | None) -> int:
    """What PSNR is measured against."""
    span = int(pixels.max()) - min(int(pixels.min()), 0)
    return int(2 ** (bits or max(8, span.bit_length())) - 1)


class Encoder:
    def __init__(
        self,
        pixels: Array,
        nets: Nets,
        pool: Workers,
        bits: int | None = None,
        overhead: int = 0,
        reserved: tuple[int, int] | None = None,
    ) -> None:
        self.pixels, self.frames = pixels, pixels.reshape(-1, *pixels.shape[-2:])
        self.nets, self.pool, self.places = nets, pool, tiles_by_frame(*self.frames.shape)
        self.overhead, self.reserved = overhead, reserved
        low, high = int(pixels.min()), int(pixels.max())
        self.low, self.top = low, high - low
        self.peak = peak_of(pixels, bits)
        self.levels, self.ranks = b"", np.arange(self.top + 1)

    def tile(self, place: Group) -> Array:
        return self.frames[place].astype(np.int64) - self.low

    def _is_reserved(self, tile: Array) -> Array:
        low, high = self.reserved or (1, 0)
        return (low - self.low <= tile) & (tile <= high - self.low)

    def use_ranks(self) -> None:
        """If the image skips grey levels, code each pixel's rank among those in use."""
        counts = np.zeros(self.top + 1, np.int64)
        for place in self.places:
            counts += np.bincount(self.tile(place).ravel(), minlength=len(counts))
        used = np.flatnonzero(counts)
        levels = zlib.compress(np.packbits(counts > 0).tobytes(), 9)
        gaps = np.diff(used, prepend=-len(counts), append=2 * len(counts))
        nearer, farther = np.sort([gaps[1:], gaps[:-1]], axis=0)
        saved_bits = counts[used] @ np.log2((nearer + np.minimum(farther, 3 * nearer)) / 2)
        if saved_bits > 32 * len(levels) + 0.03 * self.pixels.size:
            self.levels, self.ranks = levels, np.cumsum(counts > 0) - 1

    def coder(self, mode: Mode, parameter: float) -> TileCoder:
        return TileCoder(mode, int(self.ranks[-1]), float(np.float32(parameter)), self.nets)

    def _finished(
        self, coder: TileCoder, adaptation: bytes, tiles: list[bytes], decoded: Array
    ) -> bytes:
        frames, height, width = self.frames.shape
        dtype, model = DTYPES.index(self.pixels.dtype.str.replace("|", "<")), self.nets.identity
        header = Header(
            coder.mode,
            dtype,
            self.pixels.ndim,
            frames,
            height,
            width,
            self.low,
            coder.top,
            coder.parameter,
            model,
            checksum(decoded),
        )
        if coder.mode == Mode.STORED:
            return pack(Container(header, b"", b"", tiles))
        groups = self._groups(coder) if frames > 1 else []
        checksums = tuple(checksum(decoded[group], header.own_checksum) for group in groups)
        return pack(Container(header, self.levels, adaptation, tiles, checksums))

    def _groups(self, coder: TileCoder) -> list[Group]:
        return groups_for(VERSION, coder.mode, self.frames.shape)

    def _tiles(self, group: Group) -> Iterator[Array]:
        return (frame.astype(np.int64) - self.low for frame in self.frames[group])

    def _to_code(self, coder: TileCoder, group: Group) -> Iterator[Array]:
        for tile in self._tiles(group):
            if coder.mode == Mode.LOSSY and 0 < (mask := self._is_reserved(tile)).mean() < 1:
                tile = np.rint(filled(tile, mask)).astype(np.int64)
            yield self.ranks[tile] if self.levels else tile

    def encode(
        self, coder: TileCoder, adaptation: bytes = b"", examples: dict[int, Examples] | None = None
    ) -> Encoded:
        adapted, groups = coder.adapted(adaptation), self._groups(coder)
        decoded = self.frames if coder.mode == Mode.LOSSLESS else np.empty_like(self.frames)

        def run(index: int) -> Iterator[tuple[bytes, float, int]]:
            group = groups[index]
            coded = adapted.encode(self._to_code(coder, group), (examples or {}).get(index))
            if coder.mode == Mode.LOSSLESS:
                yield from ((content, 0.0, 0) for content, _ in coded)
                return
            for (content, result), tile, out in zip(
                coded, self._tiles(group), decoded[group], strict=True
            ):
                mask = self._is_reserved(tile) | self._is_reserved(result)
                if (result != tile)[mask].any():
                    content, result = with_patch(content, tile, mask), np.where(mask, tile, result)
                out[:], errors = result + self.low, np.abs(result - tile)
                yield content, float((errors * errors).sum()), int(errors.max())

        by_group = self.pool.map(lambda index: list(run(index)), range(len(groups)))
        tiles, squares, largest = zip(*chain.from_iterable(by_group), strict=True)
        content = self._finished(coder, adaptation, list(tiles), decoded)
        if len(content) > self.pixels.nbytes + STORED_OVERHEAD:
            content = self._finished(
                replace(coder, mode=Mode.STORED), b"", [self.frames.tobytes()], self.frames
            )
            return Encoded(content, math.inf, 0, self._ratio(len(content)))
        error = sum(squares) / self.pixels.size
        psnr = 10 * math.log10(self.peak**2 / error) if error else math.inf
        return Encoded(content, psnr, max(largest), self._ratio(len(content)))

    def _ratio(self, size: int) -> float:
        return self.pixels.nbytes / (size + self.overhead)

    def encode_and_adapt(self, coder: TileCoder) -> tuple[Encoded, bytes]:
        """A plain encoding, and changes to the network if they would save more than they cost."""
        if self.pixels.size < _ADAPTED_PIXELS:
            return self.encode(coder), b""
        sizes = np.array([self.frames[group].size for group in self._groups(coder)])
        chosen = range(0, len(sizes), max(1, int(sizes.sum() / (_ADAPTATION_TILES << 20))))
        every = int(sizes[chosen].sum() // _ADAPTATION_EXAMPLES) | 1
        examples = {i: Examples(coder.entropy_net, sizes[i] // every + 256, every) for i in chosen}
        plain = self.encode(coder, b"", examples)
        rows = np.concatenate([each.rows for each in examples.values()])
        if len(rows) < 1000 or (coder.mode == Mode.LOSSY and len(plain.content) < ADAPTED_BYTES):
            return plain, b""
        n_values = len(rows) * every * sizes.sum() / sizes[chosen].sum()
        return plain, find_adaptation(coder, rows, n_values)

    def bounded(self, bound: int) -> Encoded:
        """Predictions feed on predictions, so only a second pass shows what adapting saves."""
        coder = self.coder(Mode.BOUNDED, min(bound, self.top))
        plain, adaptation = self.encode_and_adapt(coder)
        adapted = self.encode(coder, adaptation) if adaptation else plain
        return min(plain, adapted, key=lambda each: each.size)

    def _boxed_examples(self, coder: TileCoder) -> Array:
        n_frames, height, width = self.frames.shape
        tiles = tiles_by_frame(1, height, width, _BOX_ROWS)
        runs = np.array_split(np.arange(n_frames), -(-n_frames // _BOX_FRAMES))
        boxes = [(slice(run[0], run[-1] + 1), *tile[1:]) for run in runs for tile in tiles]
        count = math.ceil(len(boxes) * min(1.0, _BOXED_PIXELS / self.pixels.size))
        # By the golden ratio, which no count of boxes in a frame can fall in step with.
        places = np.arange(0.5, count) * (5**0.5 - 1) / 2 % 1 * len(boxes)

        def gather(box: Group) -> Array:
            examples = Examples(coder.entropy_net, self.frames[box].size)
            list(coder.encode(self._to_code(coder, box), examples))
            return examples.rows

        chosen = boxes if count == len(boxes) else [boxes[i] for i in np.unique(places.astype(int))]
        return np.concatenate(self.pool.map(gather, chosen))

    @cached_property
    def exact(self) -> Encoded:
        """Only after any lossy coding, as this may switch to ranks."""
        self.use_ranks()
        coder = self.coder(Mode.LOSSLESS, 0)
        if self.pixels.size < _ADAPTED_PIXELS:
            return self.encode(coder)
        return self.encode(
            coder, find_adaptation(coder, self._boxed_examples(coder), self.pixels.size)
        )
