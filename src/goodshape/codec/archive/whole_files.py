"""`.gsi` format 2: whole files, as a pixel stream and all their other bytes. See docs/gsi.md."""

import hashlib
import io
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.codec import container
from goodshape.codec.archive.records import from_bytes, to_bytes, typed
from goodshape.codec.archive.residues import unpack_residues
from goodshape.codec.container import Mode, reporting_damage
from goodshape.codec.decoder import decode
from goodshape.codec.images import read_source
from goodshape.codec.images.dicom_tags import marked_as_lossy
from goodshape.codec.images.export import export
from goodshape.codec.images.layout import Layout, Region
from goodshape.codec.images.png import deflate_png
from goodshape.codec.model_file import Nets

HOLDS_FILES = b"F"  # where a bare pixel stream has its mode
_KINDS = (".dcm", ".png", ".tif", ".pgm", ".ppm", ".pbm", ".npy")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Member:
    """The manifest's record of one file."""

    kind: str
    sha256: str  # of the original
    goal: dict[str, float]
    residue_bytes: int
    name: str = ""  # in a group
    suffix: str = ""  # for a file by itself, to follow the stem of the .gsi file's name
    layout: Layout | None = None  # None: the residue is the whole file
    expanded: str = ""  # the SHA-256 of the expanded form, if that is not the original
    is_plain: bool = False  # whether the stream holds just the stored values

    def __post_init__(self) -> None:
        if self.kind not in _KINDS or not all(0 < float(x) < math.inf for x in self.goal.values()):
            raise ValueError("The kind or the goal is unknown.")


def pack(members: list[Member], residues: bytes, stream: bytes = b"") -> bytes:
    """`residues` are packed already."""
    sections = [to_bytes({"members": list(map(asdict, members))}), stream, residues]
    return container.seal(HOLDS_FILES + container.join_sections(sections))


def _read_member(fields: dict[str, Any]) -> Member:
    if layout := fields["layout"]:
        regions = [Region(*each) for each in layout["regions"]]
        layout = typed(Layout, layout | {"regions": regions})
    return typed(Member, fields | {"layout": layout or None})


class WholeFiles:
    """An opened file. Its pixels are decoded when they are first needed.

    It has one member with no name, or is a group: named members, with one frame each.
    """

    def __init__(
        self, content: bytes, nets: Nets, n_jobs: int | None, may_be_damaged: bool = False
    ) -> None:
        body = container.unseal(content, may_be_damaged)
        with reporting_damage():
            manifest, stream, self._packed = container.split_sections(body[len(HOLDS_FILES) :])
        self.stream = container.unpack(stream, may_be_damaged) if stream else None
        with reporting_damage():
            members = [_read_member(each) for each in from_bytes(manifest)["members"]]
            self.members = {each.name: each for each in members}
            self.is_group = list(self.members) != [""]
            n_frames = self.stream.header.frames if self.stream else -1
            if (
                len(self.members) != len(members)
                or any(bool(each.layout) != bool(stream) for each in members)
                or (self.is_group and ("" in self.members or len(members) != n_frames))
            ):
                raise ValueError
        self._nets, self._n_jobs, self._size = nets, n_jobs, len(content)

    def files(self, stem: str) -> dict[str, str]:
        """The name of each file to restore, with the name of its member."""
        return {name or stem + each.suffix: name for name, each in self.members.items()}

    def member(self, name: str) -> Member:
        if name not in self.members:
            raise ValueError("The file does not hold what the index says it does.")
        return self.members[name]

    @property
    def is_lossy(self) -> bool:
        return self.stream is not None and self.stream.header.mode in (Mode.BOUNDED, Mode.LOSSY)

    @cached_property
    def words(self) -> Array | None:
        return decode(self.stream, self._nets, self._n_jobs) if self.stream else None

    @cached_property
    def residues(self) -> list[bytes]:
        with reporting_damage():
            return unpack_residues(
                self._packed, [each.residue_bytes for each in self.members.values()]
            )

    def restored(self, name: str = "") -> bytes:
        """The original, or its like if its pixels were compressed before or have changed."""
        member, stream, words = self.member(name), self.stream, self.words
        place = list(self.members).index(name)
        with reporting_damage():
            content = self.residues[place]
            if member.layout and words is not None:
                content = member.layout.join(content, words[place] if self.is_group else words)
            has_changed = sha256(content) != (member.expanded or member.sha256)
            if has_changed and not self.is_lossy:
                raise ValueError
            # Viewers split a series by Image Type, so a lossy group's slices are all marked.
            if self.is_lossy and member.kind == ".dcm" and (has_changed or self.is_group):
                assert stream
                assert words is not None
                return marked_as_lossy(content, words.nbytes / self._size, stream.header.checksum)
            if member.kind == ".png" and member.layout:
                return deflate_png(content, member.layout)
        return content

    @property
    def is_plain(self) -> bool:
        """Whether the stream holds the pixels themselves."""
        return all(each.is_plain for each in self.members.values())

    @property
    def pixels(self) -> Array:
        if self.words is not None and self.is_plain:
            return self.words
        images = [read_source(io.BytesIO(self.restored(name))).pixels for name in self.members]
        return np.array(images if self.is_group else images[0])

    def converted(self, suffix: str) -> bytes:
        if all(suffix.replace(".tiff", ".tif") != each.kind for each in self.members.values()):
            return export(self.pixels, suffix)
        if self.is_group:
            raise ValueError(f"It holds {len(self.members)} files, so the output must be a folder.")
        return self.restored()
