"""One tile to bytes and back, by whichever method is smaller."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.cells import LEAST_STEP, decode_cells, encode_cells
from goodshape.codec.container import Mode, inflate
from goodshape.codec.examples import Examples
from goodshape.codec.nets import CELL_NET, PIXEL_NET, Nets
from goodshape.codec.pixels import decode_pixels, encode_pixels
from goodshape.codec.smoothing import smooth
from goodshape.network.architecture import Network

_NETWORK, _DEFLATED = b"N", b"Z"
_ADAPTATION_STEP = 8  # in whole weights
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
        changed = weights + float(_ADAPTATION_STEP) * steps
        nets = (
            replace(self.nets, cell=changed)
            if self.mode == Mode.LOSSY
            else replace(self.nets, pixel=changed)
        )
        return replace(self, nets=nets)

    def encode(self, tile: Array, examples: Examples | None = None) -> tuple[bytes, Array]:
        """The bytes, and the pixels that they decode to."""
        if self.mode == Mode.LOSSY:
            content, image = encode_cells(tile, self.top, self._step, self.nets, examples)
            decoded = smooth(image, self.top, self._step, self.nets.filter)
        else:
            content, decoded = encode_pixels(
                tile, self.top, int(self.parameter), self.nets.pixel, examples
            )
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
        return _NETWORK + content, decoded

    def decode(self, content: bytes, shape: tuple[int, ...]) -> Array:
        method, content = content[:1], content[1:]
        if method == _DEFLATED:
            return np.frombuffer(
                inflate(content, 2 * shape[0] * shape[1]), self._stored_type
            ).reshape(shape)
        if self.mode == Mode.LOSSY:
            image = decode_cells(content, shape, self.top, self._step, self.nets)
            return smooth(image, self.top, self._step, self.nets.filter)
        return decode_pixels(content, shape, self.top, int(self.parameter), self.nets.pixel)
