"""Grey-scale images to bytes and back."""

from goodshape.codec.archive.versions import decompress
from goodshape.codec.goals import compress

__all__ = ["compress", "decompress"]
