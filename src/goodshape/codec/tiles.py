"""One tile to bytes and back, by whichever method is smaller."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.cells import LEAST_STEP, decode_cells, encode_cells
from goodshape.codec.container import Mode, inflate
from goodshape.codec.examples import Examples
from goodshape.codec.nets import CELL_NET, MAX_WHOLE, PIXEL_NET, Nets
from goodshape.codec.padding import filled, find_padding, pack_mask, unpack_mask
from goodshape.codec.pixels import decode_pixels, encode_pixels
from goodshape.codec.smoothing import smooth
from goodshape.network.architecture import Network

_NETWORK, _PADDED, _DEFLATED = b"N", b"P", b"Z"
MAX_FILTERED_BITS = 1.0  # for each pixel; above it the filter finds nothing to mend
_ADAPTATION_STEP = 4  # in whole weights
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
        return max(self.parameter, LEAST_STEP)

    @property
    def entropy_net(self) -> tuple[Network, Array]:
        """The network that gives this mode's probabilities, and its weights."""
        return (
            (CELL_NET, self.nets.cell) if self.mode == Mode.LOSSY else (PIXEL_NET, self.nets.pixel)
        )

    def adaptation_to(self, weights: Array) -> bytes:
        steps = np.round((weights - self.entropy_net[1]) / _ADAPTATION_STEP).clip(-127, 127)
        return zlib.compress(steps.astype(np.int8).tobytes(), 9)

    def adapted(self, adaptation: bytes) -> "TileCoder":
        if not adaptation:
            return self
        weights = self.entropy_net[1]
        steps = np.frombuffer(inflate(adaptation, len(weights)), np.int8).reshape(weights.shape)
        changed = (weights + np.float32(_ADAPTATION_STEP) * steps).clip(-MAX_WHOLE, MAX_WHOLE)
        nets = (
            replace(self.nets, cell=changed)
            if self.mode == Mode.LOSSY
            else replace(self.nets, pixel=changed)
        )
        return replace(self, nets=nets)

    def _whole_pixels(self, image: Array, cells: bytes | None) -> Array:
        if cells and 8 * len(cells) <= MAX_FILTERED_BITS * image.size:
            return smooth(image, self.top, self._step, self.nets.filter)
        return (image.clip(0, self.top) + 0.5).astype(np.int64)

    def _by_network(self, tile: Array, examples: Examples | None) -> tuple[bytes | None, Array]:
        if self.mode != Mode.LOSSY:
            bound = int(self.parameter)
            content, decoded = encode_pixels(tile, self.top, bound, self.nets.pixel, examples)
            return content and _NETWORK + content, decoded
        mask = find_padding(tile, self._step)
        source = tile if mask is None else filled(tile, mask)
        content, image = encode_cells(source, self.top, self._step, self.nets, examples)
        decoded = self._whole_pixels(image, content)
        if mask is None:
            return content and _NETWORK + content, decoded
        packed = pack_mask(mask)
        front = _PADDED + len(packed).to_bytes(4, "little") + packed
        return content and front + content, decoded * ~mask

    def encode(self, tile: Array, examples: Examples | None = None) -> tuple[bytes, Array]:
        """The bytes, and the pixels that they decode to."""
        content, decoded = self._by_network(tile, examples)
        # Noise and exact repeats do better without a network. A piece tells whether to try.
        raw = tile.astype(self._stored_type).tobytes()
        piece = raw[len(raw) // 2 :][:_DEFLATE_TRIAL]
        if (
            content is None
            or len(zlib.compress(piece)) / len(piece) < 1.5 * len(content) / len(raw) + 0.01
        ):
            deflated = zlib.compress(raw)
            if content is None or len(deflated) < len(content):
                return _DEFLATED + deflated, tile
        return content, decoded

    def decode(self, content: bytes, shape: tuple[int, ...]) -> Array:
        method, content = content[:1], content[1:]
        if method == _DEFLATED:
            return np.frombuffer(
                inflate(content, 2 * shape[0] * shape[1]), self._stored_type
            ).reshape(shape)
        if self.mode != Mode.LOSSY:
            return decode_pixels(content, shape, self.top, int(self.parameter), self.nets.pixel)
        mask = np.zeros(shape, bool)
        if method == _PADDED:
            end = 4 + int.from_bytes(content[:4], "little")
            mask, content = unpack_mask(content[4:end], shape), content[end:]
        image = decode_cells(content, shape, self.top, self._step, self.nets)
        return np.asarray(self._whole_pixels(image, content) * ~mask)
