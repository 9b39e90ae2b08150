"""`.gsi` format 1: a pixel stream, with a note of its source. These files must always open."""

from functools import cached_property

from goodshape.arrays import Array
from goodshape.codec.container import MAX_METADATA, Mode, inflate, reporting_damage, unpack
from goodshape.codec.decoder import decode
from goodshape.codec.images.dicom_tags import marked_as_lossy, with_pixels
from goodshape.codec.images.export import SUFFIXES, export
from goodshape.codec.nets import Nets


class Format1:
    def __init__(self, content: bytes, nets: Nets, n_jobs: int | None) -> None:
        self.stream = unpack(content)
        with reporting_damage():
            kind, _, self._details = inflate(self.stream.metadata, MAX_METADATA).partition(b"\n")
        self._kind = next((each for each in SUFFIXES if each.encode() == kind), ".npy")
        self._nets, self._n_jobs, self._size = nets, n_jobs, len(content)

    def files(self, stem: str) -> dict[str, str]:
        return {stem if stem.lower().endswith(self._kind) else stem + self._kind: ""}

    @cached_property
    def pixels(self) -> Array:
        return decode(self.stream, self._nets, self._n_jobs)

    def restored(self, name: str = "") -> bytes:
        if name:
            raise ValueError("The file is not the group that the index says it is.")
        return self.converted(self._kind)

    def converted(self, suffix: str) -> bytes:
        pixels, header = self.pixels, self.stream.header
        with reporting_damage():
            if suffix == self._kind == ".dcm":
                content = with_pixels(self._details, pixels)
                if header.mode in (Mode.BOUNDED, Mode.LOSSY):
                    return marked_as_lossy(content, pixels.nbytes / self._size, header.checksum)
                return content
            top = int(self._details) if self._kind == ".pgm" else None
        return export(pixels, suffix, top, (self._kind, self._details) == (".tif", b"w"))
