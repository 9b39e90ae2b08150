"""Opening a `.gsi` file of any format."""

from pathlib import Path

from goodshape.arrays import Array
from goodshape.codec.archive.stream_file import StreamFile
from goodshape.codec.archive.whole_files import HOLDS_FILES, WholeFiles
from goodshape.codec.container import MAGIC, VERSION, version_of
from goodshape.codec.decoder import decode, select_frames
from goodshape.codec.model_file import Nets, load_nets
from goodshape.files import StrPath

Opened = StreamFile | WholeFiles


def _format_of(start: bytes) -> type[Opened]:
    if (version := version_of(start)) > VERSION:
        raise ValueError(f"The file has .gsi format {version}, a newer one; upgrade goodshape.")
    return WholeFiles if start.startswith(MAGIC + b"\x02" + HOLDS_FILES) else StreamFile


def open_bytes(content: bytes, nets: Nets, n_jobs: int | None) -> Opened:
    return _format_of(content)(content, nets, n_jobs)


def open_file(path: Path, nets: Nets, n_jobs: int | None) -> Opened:
    with path.open("rb") as file:
        start = file.read(len(MAGIC) + 2)
        return _format_of(start)(start + file.read(), nets, n_jobs)


def decompress(
    data: bytes,
    *,
    frames: int | slice | None = None,
    model: StrPath | Nets | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The pixels, with their original shape and type. Damage raises `ValueError`.

    `frames` picks from a scan. Only their groups are decoded, and others may be damaged.
    """
    content, nets = bytes(data), load_nets(model)
    if frames is None:
        return open_bytes(content, nets, n_jobs).pixels
    opened = _format_of(content)(content, nets, n_jobs, may_be_damaged=True)
    if opened.stream and opened.is_plain:
        return decode(opened.stream, nets, n_jobs, frames)
    pixels = open_bytes(content, nets, n_jobs).pixels
    return select_frames(pixels.reshape(-1, *pixels.shape[-2:]), frames)
