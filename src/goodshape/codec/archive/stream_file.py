"""A `.gsi` file that is a bare pixel stream. In format 1 it may have a note of its source."""

from functools import cached_property

from goodshape.arrays import Array
from goodshape.codec.container import MAX_METADATA, Mode, inflate, reporting_damage, unpack
from goodshape.codec.decoder import decode
from goodshape.codec.images.dicom_tags import marked_as_lossy, with_pixels
from goodshape.codec.images.export import SUFFIXES, export
from goodshape.codec.model_file import Nets


class StreamFile:
    is_plain = True

    def __init__(
        self, content: bytes, nets: Nets, n_jobs: int | None, may_be_damaged: bool = False
    ) -> None:
        self.stream = unpack(content, may_be_damaged)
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
