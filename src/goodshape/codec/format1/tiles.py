from dataclasses import dataclass

from goodshape.codec.format1.pixels import PixelDecoder
from goodshape.codec.nets import Net
from goodshape.codec.tiles import TileCoder


@dataclass(frozen=True)
class Format1Decoder(TileCoder):
    """It differs from the current format in how it predicts pixels, and block means."""

    @property
    def _pixel_net(self) -> Net:
        return self.nets.pixel

    def _pixel_coder(self, shape: tuple[int, ...], top: int, bound: int = 0) -> PixelDecoder:
        return PixelDecoder(shape, top, bound, self.nets.pixel)
