"""Image files to a `.gsi` file's bytes, and the proof that those give them back."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.archive.residues import pack_residues
from goodshape.codec.archive.stream_file import StreamFile
from goodshape.codec.archive.versions import Opened
from goodshape.codec.archive.whole_files import Member, WholeFiles, pack, sha256
from goodshape.codec.container import Mode
from goodshape.codec.encoder import Encoded, peak_of
from goodshape.codec.goals import encode
from goodshape.codec.images import read_source
from goodshape.codec.images.layout import Layout
from goodshape.codec.images.source import Source
from goodshape.codec.model_file import Nets

_NOT_WHOLE = "Its pixels cannot be coded with the rest of it kept whole."


class NotKept(ValueError):
    """A grey image that is better carried unchanged."""


@dataclass(frozen=True)
class Settings:
    nets: Nets
    goal: dict[str, float]  # empty for lossless, or one of ratio, psnr and max_error
    verifies: bool = True

    @property
    def allows_groups(self) -> bool:
        """A group that meets a PSNR or a ratio could hold a slice that does not."""
        return self.goal.keys() <= {"max_error"}


@dataclass(frozen=True)
class Part:
    """An image file, split into its pixels and the rest."""

    source: Source
    member: Member
    words: Array
    residue: bytes


def _meets_goal(source: Source, restored: Source, goal: dict[str, float]) -> bool:
    before, after = source.pixels, restored.pixels
    if before.shape != after.shape:
        return False
    largest, squares = 0, 0.0
    low, high = source.padding or (1, 0)
    for old, new in zip(*(x.reshape(-1, *x.shape[-2:]) for x in (before, after)), strict=True):
        errors = np.abs(old.astype(np.int32) - new)
        if errors[((low <= old) & (old <= high)) | ((low <= new) & (new <= high))].any():
            return False
        largest = max(largest, int(errors.max()))
        squares += float(np.square(errors, dtype=float).sum())
    allowed = peak_of(before, source.bits) ** 2 * 10 ** (-goal.get("psnr", -math.inf) / 10)
    return (
        largest <= goal.get("max_error", math.inf) and squares <= allowed * before.size * 1.000001
    )


def prove(opened: Opened, source: Source, name: str = "") -> None:
    """Restore the file, read the result as any other image, and compare it with the source."""
    if isinstance(opened, StreamFile):
        header = opened.stream.header
        if header.mode == Mode.LOSSY:
            raise ValueError("A lossy file of format 1 records no goal to compare by.")
        goal = {"max_error": header.parameter if header.mode == Mode.BOUNDED else 0}
        is_same = _meets_goal(
            replace(source, padding=None), replace(source, pixels=opened.pixels), goal
        )
    elif (member := opened.member(name)).sha256 != sha256(source.original):
        is_same = False
    elif (content := opened.restored(name)) == source.original:
        is_same = True
    else:
        restored = read_source(io.BytesIO(content))
        if member.goal:
            is_same = _meets_goal(source, restored, member.goal)
        else:
            is_same = restored.expanded == source.expansion and np.array_equal(
                restored.pixels, source.pixels
            )
    if not is_same:
        raise ValueError("What is restored differs from the original.")


def _residue(layout: Layout, content: bytes, words: Array) -> bytes:
    """A file's tags can lie about its layout, so this is checked even with no proof."""
    with suppress(ValueError, TypeError):
        if layout.join(residue := layout.residue(content), words) == content:
            return residue
    raise NotKept(_NOT_WHOLE)


def split(source: Source, settings: Settings, *, name: str = "", suffix: str = "") -> Part:
    if source.layout is None:
        raise NotKept(_NOT_WHOLE)
    words = source.pixels if source.words is None else source.words
    residue = _residue(source.layout, source.expanded, words)
    member = Member(
        source.kind,
        sha256(source.original),
        settings.goal,
        len(residue),
        name,
        suffix,
        source.layout,
        expanded=sha256(source.expansion) if source.expansion else "",
        is_plain=source.words is None,
    )
    return Part(source, member, words, residue)


def pack_parts(parts: list[Part], settings: Settings, n_jobs: int) -> Encoded:
    """One image, or a group of slices with the same size, type and padding."""
    members, first = [each.member for each in parts], parts[0]
    # An error in palette indices or in spare bits would not be a small error in grey.
    goal = settings.goal if all(each.is_plain for each in members) else {}
    residues = pack_residues([each.residue for each in parts])
    encoded = encode(
        np.stack([each.words for each in parts]) if len(parts) > 1 else first.words,
        ratio=goal.get("ratio"),
        psnr=goal.get("psnr"),
        max_error=int(goal["max_error"]) if "max_error" in goal else None,
        model=settings.nets,
        bits=first.source.bits,
        n_jobs=n_jobs,
        overhead=len(pack(members, residues)),
        reserved=first.source.padding,
    )
    content = pack(members, residues, encoded.content)
    if len(content) >= sum(len(each.source.original) for each in parts):
        raise NotKept("It would grow.")
    if settings.verifies:
        try:
            opened = WholeFiles(content, settings.nets, n_jobs)
            for part in parts:
                prove(opened, part.source, part.member.name)
        except ValueError as error:
            raise NotKept("It did not come back the same from its coded form.") from error
    return replace(encoded, content=content)


def pack_unchanged(source: Source, suffix: str, settings: Settings) -> Encoded:
    """A `.gsi` file that carries the image file as it is."""
    original = source.original
    member = Member(source.kind, sha256(original), settings.goal, len(original), suffix=suffix)
    content = pack([member], pack_residues([original]))
    if settings.verifies:
        prove(WholeFiles(content, settings.nets, 1), source)
    return Encoded(content, math.inf, 0, source.pixels.nbytes / len(content))
