"""The bytes of a group's files that are not pixels, in one stream, as they are nearly equal."""

import lzma
from itertools import accumulate, pairwise

from goodshape.codec.container import MAX_METADATA

_FILTER = {"id": lzma.FILTER_LZMA2, "dict_size": 1 << 22}
_THOROUGH_BYTES = 1 << 22  # more than this is compressed at the fastest setting


def _check_total(sizes: list[int]) -> None:
    if min(sizes) < 0 or sum(sizes) > MAX_METADATA:
        raise ValueError(f"The file's other data are past the limit of {MAX_METADATA:,} bytes.")


def pack_residues(residues: list[bytes]) -> bytes:
    _check_total([len(each) for each in residues])
    content = b"".join(residues)
    effort = {"preset": 6 if len(content) < _THOROUGH_BYTES else 0, "lc": 0, "pb": 0}
    return lzma.compress(content, lzma.FORMAT_RAW, filters=[_FILTER | effort])


def unpack_residues(packed: bytes, sizes: list[int]) -> list[bytes]:
    _check_total(sizes)
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[_FILTER])
    content = decompressor.decompress(packed, sum(sizes))
    return [content[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
