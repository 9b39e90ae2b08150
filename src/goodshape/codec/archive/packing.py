"""One image file to a `.gsi` file's bytes, and the proof that those give it back."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.archive.format1 import Format1
from goodshape.codec.archive.format2 import Format2, Member, deflate_residue, pack, sha256
from goodshape.codec.archive.versions import Opened
from goodshape.codec.container import Mode
from goodshape.codec.encoder import Encoded, encode, peak_of
from goodshape.codec.images import read_source
from goodshape.codec.images.layout import Layout
from goodshape.codec.images.source import Source
from goodshape.codec.nets import Nets

_NOT_WHOLE = "Its pixels cannot be coded with the rest of it kept whole."


class NotKept(ValueError):
    """A grey image that is better carried unchanged."""


@dataclass(frozen=True)
class Settings:
    nets: Nets
    goal: dict[str, float]  # empty for lossless, or one of ratio, psnr and max_error
    verifies: bool = True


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


def prove(opened: Opened, source: Source) -> None:
    """Restore the file, read the result as any other image, and compare it with the source."""
    if isinstance(opened, Format1):
        header = opened.stream.header
        if header.mode == Mode.LOSSY:
            raise ValueError("A lossy file of format 1 records no goal to compare by.")
        goal = {"max_error": header.parameter if header.mode == Mode.BOUNDED else 0}
        is_same = _meets_goal(
            replace(source, padding=None), replace(source, pixels=opened.pixels), goal
        )
    elif opened.member.sha256 != sha256(source.original):
        is_same = False
    elif opened.restored == source.original:
        is_same = True
    else:
        restored = read_source(io.BytesIO(opened.restored))
        if opened.member.goal:
            is_same = _meets_goal(source, restored, opened.member.goal)
        else:
            is_same = restored.expanded == source.expansion and np.array_equal(
                restored.pixels, source.pixels
            )
    if not is_same:
        raise ValueError("What is restored differs from the original.")


def _member(source: Source, suffix: str, settings: Settings) -> Member:
    return Member(source.kind, suffix, sha256(source.original), settings.goal)


def _residue(layout: Layout, content: bytes, words: Array) -> bytes:
    """Deflated. A file's tags can lie about its layout, so this is checked even with no proof."""
    with suppress(ValueError, TypeError):
        if layout.join(residue := layout.residue(content), words) == content:
            return deflate_residue(residue)
    raise NotKept(_NOT_WHOLE)


def pack_image(source: Source, suffix: str, settings: Settings, n_jobs: int) -> Encoded:
    if source.layout is None:
        raise NotKept(_NOT_WHOLE)
    member = replace(
        _member(source, suffix, settings),
        layout=source.layout,
        expanded=sha256(source.expansion) if source.expansion else "",
        is_plain=source.words is None,
    )
    # An error in palette indices or in spare bits would not be a small error in grey.
    words, goal = (source.pixels, settings.goal) if source.words is None else (source.words, {})
    residue = _residue(source.layout, source.expanded, words)
    encoded = encode(
        words,
        ratio=goal.get("ratio"),
        psnr=goal.get("psnr"),
        max_error=int(goal["max_error"]) if "max_error" in goal else None,
        model=settings.nets,
        bits=source.bits,
        n_jobs=n_jobs,
        overhead=len(pack(member, residue)),
        reserved=source.padding,
    )
    content = pack(member, residue, encoded.content, encoded.patches)
    if len(content) >= len(source.original):
        raise NotKept("It would grow.")
    if settings.verifies:
        try:
            prove(Format2(content, settings.nets, n_jobs), source)
        except ValueError as error:
            raise NotKept("It did not come back the same from its coded form.") from error
    return replace(encoded, content=content)


def pack_unchanged(source: Source, suffix: str, settings: Settings) -> Encoded:
    """A `.gsi` file that carries the image file as it is."""
    content = pack(_member(source, suffix, settings), deflate_residue(source.original))
    if settings.verifies:
        prove(Format2(content, settings.nets, 1), source)
    return Encoded(content, math.inf, 0, source.pixels.nbytes / len(content))
