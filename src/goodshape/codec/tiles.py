"""A group's tiles to bytes and back, each by whichever method is smaller."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import Mode, inflate
from goodshape.codec.examples import Examples
from goodshape.codec.lossy.blocks import MIN_STEP, decode_blocks, encode_blocks
from goodshape.codec.lossy.smoothing import smooth
from goodshape.codec.model_file import Nets
from goodshape.codec.nets import MAX_INTEGER, Net
from goodshape.codec.padding import filled, find_padding, pack_mask, unpack_mask
from goodshape.codec.predictive.features import FEATURES
from goodshape.codec.predictive.slices import SliceCoder

_NETWORK, _PADDED, _DEFLATED = b"N", b"P", b"Z"
MAX_FILTERED_BITS = 1.0  # for each pixel; above it the filter finds nothing to mend
_ADAPTATION_STEP = 4  # in integer weights
_DEFLATE_TRIAL = 1 << 15  # bytes


@dataclass(frozen=True)
class TileCoder:
    mode: int
    top: int
    parameter: float
    nets: Nets

    @property
    def _stored_type(self) -> str:
        return "<u1" if self.top < 256 else "<u2"

    @property
    def _step(self) -> float:
        return max(self.parameter, MIN_STEP)

    @property
    def _pixel_net(self) -> Net:
        return self.nets.pixel.reading(FEATURES)

    def _pixel_coder(self, shape: tuple[int, ...], top: int, bound: int = 0) -> Any:
        return SliceCoder(shape, top, bound, self.nets.pixel)

    @property
    def entropy_net(self) -> Net:
        """The network that gives this mode's probabilities."""
        return self.nets.block if self.mode == Mode.LOSSY else self._pixel_net

    def adaptation_to(self, weights: Array) -> bytes:
        steps = np.round((weights - self.entropy_net.weights) / _ADAPTATION_STEP).clip(-127, 127)
        return zlib.compress(steps.astype(np.int8).tobytes(), 9)

    def adapted(self, adaptation: bytes) -> Self:
        if not adaptation:
            return self
        weights = self.entropy_net.weights
        steps = np.frombuffer(inflate(adaptation, len(weights)), np.int8).reshape(weights.shape)
        changed = (weights + np.float32(_ADAPTATION_STEP) * steps).clip(-MAX_INTEGER, MAX_INTEGER)
        role = "block" if self.mode == Mode.LOSSY else "pixel"
        nets = replace(self.nets, **{role: replace(self.entropy_net, weights=changed)})
        return replace(self, nets=nets)

    def _rounded(self, image: Array, blocks: bytes | None) -> Array:
        if blocks and 8 * len(blocks) <= MAX_FILTERED_BITS * image.size:
            return smooth(image, self.top, self._step, self.nets.filter)
        return (image.clip(0, self.top) + 0.5).astype(np.int64)

    def _encode_lossy(self, tile: Array, examples: Examples | None) -> tuple[bytes | None, Array]:
        mask = find_padding(tile, self._step)
        source = tile if mask is None else filled(tile, mask)
        content, image = encode_blocks(
            source, self.top, self._step, self.nets.block, self._pixel_coder, examples
        )
        decoded = self._rounded(image, content)
        if mask is None:
            return content and _NETWORK + content, decoded
        packed = pack_mask(mask)
        front = _PADDED + len(packed).to_bytes(4, "little") + packed
        return content and front + content, decoded * ~mask

    def _decode_lossy(self, method: bytes, content: bytes, shape: tuple[int, ...]) -> Array:
        mask = np.zeros(shape, bool)
        if method == _PADDED:
            end = 4 + int.from_bytes(content[:4], "little")
            mask, content = unpack_mask(content[4:end], shape), content[end:]
        image = decode_blocks(
            content, shape, self.top, self._step, self.nets.block, self._pixel_coder
        )
        return np.asarray(self._rounded(image, content) * ~mask)

    def _deflated_if_smaller(self, tile: Array, content: bytes | None) -> bytes | None:
        """Noise and exact repeats do better without a network. A piece tells whether to try."""
        raw = tile.astype(self._stored_type).tobytes()
        piece = raw[len(raw) // 2 :][:_DEFLATE_TRIAL]
        if (
            content
            and len(zlib.compress(piece)) / len(piece) > 1.5 * len(content) / len(raw) + 0.01
        ):
            return None
        deflated = _DEFLATED + zlib.compress(raw)
        return deflated if content is None or len(deflated) <= len(content) else None

    def encode(
        self, tiles: Iterable[Array], examples: Examples | None = None
    ) -> Iterator[tuple[bytes, Array]]:
        """For each tile, its bytes and the pixels that they decode to."""
        slices = None
        for tile in tiles:
            if self.mode == Mode.LOSSY:
                content, decoded = self._encode_lossy(tile, examples)
            else:
                slices = slices or self._pixel_coder(tile.shape, self.top, int(self.parameter))
                content, decoded = slices.encode(tile, examples)
                content = None if content is None else _NETWORK + content
            if deflated := self._deflated_if_smaller(tile, content):
                content, decoded = deflated, tile
            assert content
            yield content, decoded

    def decode(self, contents: Iterable[bytes], shape: tuple[int, ...]) -> Iterator[Array]:
        slices, unseen = None, []
        for method, content in ((each[:1], each[1:]) for each in contents):
            if method == _DEFLATED:
                raw = inflate(content, 2 * shape[0] * shape[1])
                unseen.append(np.frombuffer(raw, self._stored_type).reshape(shape))
                yield unseen[-1]
            elif self.mode == Mode.LOSSY:
                yield self._decode_lossy(method, content, shape)
            else:
                slices = slices or self._pixel_coder(shape, self.top, int(self.parameter))
                while unseen:  # deflated tiles are context too, as the encoder had coded them
                    slices.encode(unseen.pop(0).clip(0, self.top))
                yield slices.decode(content)
