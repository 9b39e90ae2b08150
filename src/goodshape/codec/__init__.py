"""Grey-scale images to bytes and back."""

from goodshape.codec.archive.versions import decompress
from goodshape.codec.encoder import compress

__all__ = ["compress", "decompress"]
