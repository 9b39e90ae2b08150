"""Opening a `.gsi` file of any format."""

from pathlib import Path

from goodshape.arrays import Array
from goodshape.codec.archive.format1 import Format1
from goodshape.codec.archive.format2 import Format2
from goodshape.codec.container import MAGIC, version_of
from goodshape.codec.nets import Nets, load_nets
from goodshape.files import StrPath

Opened = Format1 | Format2
_FORMATS: dict[int, type[Opened]] = {1: Format1, 2: Format2}


def _format_of(start: bytes) -> type[Opened]:
    if (version := version_of(start)) not in _FORMATS:
        raise ValueError(f"The file has .gsi format {version}, a newer one; upgrade goodshape.")
    return _FORMATS[version]


def open_bytes(content: bytes, nets: Nets, n_jobs: int | None) -> Opened:
    return _format_of(content)(content, nets, n_jobs)


def open_file(path: Path, nets: Nets, n_jobs: int | None) -> Opened:
    with path.open("rb") as file:
        start = file.read(len(MAGIC) + 1)
        return _format_of(start)(start + file.read(), nets, n_jobs)


def decompress(
    data: bytes, *, model: StrPath | Nets | None = None, n_jobs: int | None = None
) -> Array:
    """The pixels, with their original shape and type. Damage raises `ValueError`."""
    return open_bytes(bytes(data), load_nets(model), n_jobs).pixels
