"""`.gsi` format 2: a whole file, as a pixel stream and all its other bytes. See docs/gsi.md."""

import hashlib
import io
import math
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property

from goodshape.arrays import Array
from goodshape.codec import container
from goodshape.codec.archive.records import from_bytes, to_bytes, typed
from goodshape.codec.container import MAX_METADATA, Mode, inflate, reporting_damage
from goodshape.codec.decoder import decode
from goodshape.codec.images import read_source
from goodshape.codec.images.dicom_tags import marked_as_lossy
from goodshape.codec.images.export import export
from goodshape.codec.images.layout import Layout, Region
from goodshape.codec.images.png import deflate_png
from goodshape.codec.nets import Nets
from goodshape.codec.patches import apply_patches

VERSION = 2
_KINDS = (".dcm", ".png", ".tif", ".pgm", ".ppm", ".pbm", ".npy")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Member:
    """The manifest's record of one file."""

    kind: str
    suffix: str  # to follow the stem of the .gsi file's name
    sha256: str  # of the original
    goal: dict[str, float]
    layout: Layout | None = None  # None: the residue is the whole file
    expanded: str = ""  # the SHA-256 of the expanded form, if that is not the original
    is_plain: bool = False  # whether the stream holds just the stored values

    def __post_init__(self) -> None:
        if self.kind not in _KINDS or not all(0 < float(x) < math.inf for x in self.goal.values()):
            raise ValueError("The kind or the goal is unknown.")


def pack(member: Member, residue: bytes, stream: bytes = b"", patches: bytes = b"") -> bytes:
    """`residue` is deflated already."""
    sections = [to_bytes({"members": [asdict(member)]}), stream, patches, residue]
    return container.seal(VERSION, container.join_sections(sections))


class Format2:
    """An opened file. Its pixels are decoded when they are first needed."""

    def __init__(self, content: bytes, nets: Nets, n_jobs: int | None) -> None:
        body = container.unseal(content)
        with reporting_damage():
            manifest, stream, self._patches, *self._residues = container.split_sections(body)
            members = from_bytes(manifest)["members"]
            fields = members[0]
            if layout := fields["layout"]:
                regions = [Region(*each) for each in layout["regions"]]
                fields["layout"] = typed(Layout, layout | {"regions": regions})
            self.member = typed(Member, fields)
            if len(members) != len(self._residues) or bool(layout) != bool(stream):
                raise ValueError
        if len(members) > 1:
            raise ValueError("The file holds several images; upgrade goodshape to read it.")
        self.stream = container.unpack(stream) if stream else None
        self._nets, self._n_jobs, self._size = nets, n_jobs, len(content)

    def name_from(self, stem: str) -> str:
        return stem + self.member.suffix

    @cached_property
    def _words(self) -> Array:
        assert self.stream
        words = decode(self.stream, self._nets, self._n_jobs)
        with reporting_damage():
            apply_patches(words, self._patches)
        return words

    @cached_property
    def restored(self) -> bytes:
        """The original, or its like if its pixels were compressed before or have changed."""
        member, stream = self.member, self.stream
        words = self._words if stream else None
        with reporting_damage():
            content = inflate(self._residues[0], MAX_METADATA)
            if member.layout and words is not None:
                content = member.layout.join(content, words)
            if sha256(content) != (member.expanded or member.sha256):
                if not stream or stream.header.mode not in (Mode.BOUNDED, Mode.LOSSY):
                    raise ValueError
                if member.kind == ".dcm":
                    ratio = self._words.nbytes / self._size
                    return marked_as_lossy(content, ratio, stream.header.checksum)
            if member.kind == ".png" and member.layout:
                return deflate_png(content, member.layout)
        return content

    @property
    def pixels(self) -> Array:
        if self.stream and self.member.is_plain:
            return self._words
        return read_source(io.BytesIO(self.restored)).pixels.copy()

    def converted(self, suffix: str) -> bytes:
        is_own = suffix.replace(".tiff", ".tif") == self.member.kind
        return self.restored if is_own else export(self.pixels, suffix)


def deflate_residue(residue: bytes) -> bytes:
    if len(residue) > MAX_METADATA:
        raise ValueError(f"The file's other data are past the limit of {MAX_METADATA:,} bytes.")
    return zlib.compress(residue, 9 if len(residue) < 1 << 20 else 6)
